"""Which files a piece of Python or JavaScript writes, as far as its text shows."""

import re
from functools import lru_cache

from tidegauge.tasks.record.effects.part import Part

_NAME = r"""[\w.]{1,60}|[rf]?["'][^"'\n]{1,300}["']"""
_OPENS = re.compile(
    rf"""open\(\s*(?:({_NAME})|[^\n]{{1,200}}?)\s*,\s*(?:mode ?= ?)?["'](w|a|x|r\+)[bt+]{{0,2}}["']"""
)
_WRITES = re.compile(r"\.write_(?:text|bytes)\(")
_RECEIVER = re.compile(rf"(?:Path\(({_NAME})\)|(\w+))$")
_CALLS = [
    re.compile(rf"{start}\(\s*({_NAME})?")
    for start in (
        r"os\.(?:remove|unlink|rename|replace|makedirs|mkdir)",
        r"shutil\.(?:copy\w{0,4}|move|rmtree)",
        r"writeFile(?:Sync)?",
        r"fileinput\.\w{5,9}(?=\([^\n]{0,200}inplace)",
    )
]
_LITERAL = re.compile(r"""(?:[\w.]{0,20}(?:Path|abspath)\()?r?["']([^"'\n]{1,300})["']""")
_MAKES_FOLDER = re.compile(rf"os\.(?:makedirs|mkdir)\(\s*({_NAME})")
_MKDIR = re.compile(r"mkdir (?:-p )?([\w./ -]{1,300})")
MOST_WRITES = 20


@lru_cache(maxsize=256)
def edit_in(code: str) -> Part | None:
    """It modifies a file if it also reads it. Otherwise it writes it anew."""
    names = [name for name, _ in _OPENS.findall(code)]
    for call in _WRITES.finditer(code):
        receiver = _RECEIVER.search(code[max(call.start() - 200, 0) : call.start()])
        names.append(receiver[1] or receiver[2] if receiver else "")
    names = names[:MOST_WRITES]
    rewritten = [name for name in names if name and _is_read(name, code)]
    names += [name for pattern in _CALLS for name in pattern.findall(code)[:MOST_WRITES]]
    if not names:
        return None
    files = dict.fromkeys(filter(None, (_value(name, code) for name in rewritten or names)))
    return Part("edit", tuple(files), "modify" if rewritten or "inplace=True" in code else "write")


def folders_made_by(script: str) -> list[str]:
    """In Python or in shell."""
    named = [_value(name, script) for name in _MAKES_FOLDER.findall(script)[:MOST_WRITES]]
    return [*filter(None, named), *" ".join(_MKDIR.findall(script)).split()]


def _is_read(name: str, code: str) -> bool:
    """Before it is written: a script that makes a file and then reads it back changes nothing older."""
    reads = [f"open({name})", f"open({name}, 'r", f'open({name}, "r', f"open({name}, enc", f"{name}.read_"]
    reads += [f"open({name},'r", f'open({name},"r', f"({name}).read_"]
    first = min((place for read in reads if (place := code.find(read)) >= 0), default=-1)
    return first >= 0 and not any(each == name for each, _ in _OPENS.findall(code, 0, first))


def _value(name: str, code: str) -> str:
    """A literal, or the literal that a variable is given."""
    if name.endswith(("'", '"')):
        return "" if "{" in name else name.lstrip("rf")[1:-1]
    for assignment in (f"{name} = ", f"{name}=") if name else ():
        if (place := code.find(assignment)) >= 0:
            literal = _LITERAL.match(code, place + len(assignment))
            return literal[1] if literal else ""
    return ""
