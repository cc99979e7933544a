"""The images that a Dockerfile takes something from."""

import platform
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import takewhile

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?([-+])((?:\$\{\w+\}|\$\w+|[^${}])*+))?\})")
_HEREDOC = re.compile(r"""(?<!\S)\d?<<-?["']?([A-Za-z_]\w*)["']?(?!\S)""")
_SOURCE = re.compile(r"--from=(.+)|--mount=(?:.*,)?from=([^,]+)")
_ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
_AUTOMATIC = {
    "TARGETOS": "linux",
    "BUILDOS": "linux",
    "TARGETARCH": _ARCHITECTURE,
    "BUILDARCH": _ARCHITECTURE,
}


def bases_of(dockerfile: str) -> list[str]:
    """Those of each FROM, `COPY --from` and `RUN --mount`. Its own stages are not among them."""
    before_stages = variables = dict(_AUTOMATIC)
    stages, bases = {"scratch"}, list[str]()
    for instruction, *words in _instructions(dockerfile):
        flags = [*takewhile(lambda word: word.startswith("--"), words)]
        named, stage = [], []
        match instruction.upper():
            case "ARG" | "ENV":
                for name, given, value in (word.partition("=") for word in words):
                    variables[name] = _expanded(value, variables) if given else before_stages.get(name, "")
            case "FROM":
                named = [_expanded(word, before_stages) for word in words[len(flags) :][:1]]
                stage, variables = words[len(flags) + 2 :], variables | before_stages
            case "COPY" | "RUN":
                sources = filter(None, map(_SOURCE.match, flags))
                named = [_expanded(found[1] or found[2], variables) for found in sources]
        bases += (name for name in named if name and not name.isdigit() and name.lower() not in stages)
        stages.update(map(str.lower, stage))
    return [*dict.fromkeys(bases)]


def _instructions(dockerfile: str) -> Iterator[list[str]]:
    uncommented = re.sub(r"(?m)^[ \t]*(#.*)?\n", "", dockerfile)
    lines = re.sub(r"\\[ \t]*\n", "", uncommented).split("\n")
    while lines:
        line = lines.pop(0)
        for end in _HEREDOC.findall(line):
            if end in (stripped := [each.strip() for each in lines]):
                del lines[: stripped.index(end) + 1]
        words = line.split()
        with suppress(ValueError):  # A shell's command need not have its quotes in pairs.
            words = shlex.split(line)
        if words:
            yield words


def _expanded(text: str, variables: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        own, other = variables.get(found[1] or found[2], ""), _expanded(found[4] or "", variables)
        return own and other if found[3] == "+" else own or other

    return _VARIABLE.sub(value, text)
