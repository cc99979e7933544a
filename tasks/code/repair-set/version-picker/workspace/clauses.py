import operator


def parse_version(text):
    major, minor, patch = text.split(".")
    return int(major), int(minor), int(patch)


def compatible(version, base):
    return version[0] == base[0]


OPERATORS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "^": compatible,
}


def parse_clause(text):
    for symbol, compare in OPERATORS.items():
        if text.startswith(symbol):
            return compare, parse_version(text.removeprefix(symbol))
    raise ValueError(f"cannot read clause {text!r}")
