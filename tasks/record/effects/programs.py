"""What well-known programs do, by their names and arguments."""

import re
from collections.abc import Sequence
from posixpath import basename, join

from tidegauge.tasks.record.effects import git
from tidegauge.tasks.record.effects.part import Change, Part, names

READERS = names(
    "cat head tail nl wc diff cmp comm xxd od hexdump file stat less more bat tac strings sort uniq cut tr "
    "column zcat md5sum sha1sum sha256sum readlink realpath objdump readelf nm rev paste fold base64"
)
FILTERS = names("sed awk gawk jq yq")
"""Their first operand is a program, and the rest are files."""
GREPS = names("grep egrep fgrep zgrep rg ag ack")
LISTERS = names("ls ll find fd tree which whereis locate type du")
IDLE = names(
    "cd pushd popd pwd echo printf export unset set sleep wait whoami id env printenv ps pgrep top df free "
    "date uname hostname true false : test [ exit return clear history alias read source . nproc uptime "
    "basename dirname seq jobs lsof netstat ss lscpu groups break continue shift trap ulimit umask yes man"
)
_CHANGES: dict[str, Change] = {
    **dict.fromkeys(names("rm rmdir unlink shred"), "remove"),
    **dict.fromkeys(names("mkdir touch chmod chown chgrp ln"), "arrange"),
    **dict.fromkeys(names("cp mv rsync install"), "write"),
    **dict.fromkeys(names("patch truncate dos2unix vi vim nano ed"), "modify"),
}
_TEST_RUNNERS = names("pytest py.test unittest tox nox nosetests jest vitest mocha rspec phpunit ctest bats")
_TASK_RUNNERS = names(
    "make npm yarn pnpm bun deno mise just task go cargo mvn gradle gradlew dotnet rake mix"
)
_HAVE_A_TEST_COMMAND = names(
    "bazel bazelisk swift flutter dart sbt mvnw lein stack cabal zig meson ninja ng rails artisan composer "
    "django django-admin hatch pdm playwright dbt forge helm terraform dune rebar3 xcodebuild"
)
_FORMATTERS = names("black isort rustfmt autoflake")
_FIXERS = names("gofmt goimports prettier eslint ruff golangci-lint clang-format autopep8 yapf biome shfmt")
_CHORES = names(
    "pip pip3 uv conda apt apt-get dpkg yum apk brew gh wget kill pkill killall tmux tar unzip zip gzip"
)
"""Running these checks nothing."""
KNOWN = READERS | FILTERS | GREPS | LISTERS | IDLE | {*_CHANGES} | _TEST_RUNNERS | _TASK_RUNNERS | _CHORES

_DISKS = ("/dev/sd", "/dev/nvme", "/dev/vd", "/dev/disk")
_TEST_NAME = re.compile(r"(?:^|[_.:-]|run|unit|doc)tests?(?:$|[_.:\d-])|\.spec\.")
_IN_PLACE = re.compile(r"-[a-zA-Z0]{0,4}i|--in-place")
_BY_NUMBER = re.compile(r"\d+(?:,\d+)? ?[a-z{]")
_ADDRESS = r"(?:\d+|\$|/(?:[^/\\]|\\.)*/)"
_ADDS = re.compile(rf"{_ADDRESS} ?[air]")
_SUBSTITUTES = re.compile(rf"(?:{_ADDRESS}(?:,{_ADDRESS})? ?)?s\W")
_FLAGS_WITH_VALUES = {
    **dict.fromkeys(GREPS, names("-A -B -C -m -g -t --include --exclude --exclude-dir --type --glob")),
    **dict.fromkeys(("head", "tail", "xxd", "od", "stat"), names("-n -c -l -s")),
    **dict.fromkeys(("cut", "sort", "awk", "truncate"), names("-d -f -k -t -F -v -s")),
}


def part_of(program: str, arguments: Sequence[str]) -> Part:
    if program in IDLE:
        return Part("other")
    if program in LISTERS:
        return Part("edit", change="remove") if "-delete" in arguments else Part("search")
    operands = _operands(program, arguments)
    if program in READERS:
        return Part("read", operands)
    if program in GREPS:
        return Part("search", operands[1:])
    if program in FILTERS or program == "perl":
        return _filter(program, arguments, operands)
    if program in _CHANGES:
        return _change(program, arguments, operands)
    if program == "dd" and (targets := tuple(word[3:] for word in arguments if word.startswith("of="))):
        return Part("edit", targets, "write", destructive=targets[0].startswith(_DISKS))
    if program == "git":
        return git.part_of(arguments)
    if _formats(program, arguments, operands):
        return Part("edit", tuple(each for each in operands if "." in each.strip("./")))
    if program not in _CHORES and _tests(program, operands):
        return Part("test", check="test")
    installs = program in _CHORES or "install" in operands[:2] or "--version" in arguments
    return Part("run", check=None if installs else "tool", destructive=program.startswith("mkfs"))


def names_a_test(name: str) -> bool:
    return bool(_TEST_NAME.search(name.rpartition("/")[2].lower()))


def _operands(program: str, arguments: Sequence[str]) -> tuple[str, ...]:
    valued = _FLAGS_WITH_VALUES.get(program, ())
    pairs = zip(["", *arguments], arguments, strict=False)
    return tuple(word for before, word in pairs if word and word[0] != "-" and before not in valued)


def _filter(program: str, arguments: Sequence[str], operands: tuple[str, ...]) -> Part:
    scripts = max(arguments.count("-e"), 1)
    if not any(map(_IN_PLACE.match, arguments)):
        return Part("run", check="code") if program == "perl" else Part("read", operands[scripts:])
    edits = operands[:scripts] if program == "sed" else ("",)
    return Part(
        "edit",
        operands[scripts:],
        "modify_lines" if any(map(_BY_NUMBER.match, edits)) else "modify",
        only_adds=all(map(_ADDS.match, edits)),
        keeps_lines=all(
            _SUBSTITUTES.match(each) and "\\n" not in each and "\n" not in each for each in edits
        ),
    )


def _change(program: str, arguments: Sequence[str], operands: tuple[str, ...]) -> Part:
    change = _CHANGES[program]
    if program == "patch":
        return Part("run" if "--dry-run" in arguments else "edit")
    if change == "write":
        *sources, target = operands or ("",)
        into_folder = target.endswith(("/", ".")) or len(sources) > 1
        operands = tuple(join(target, basename(each)) for each in sources) if into_folder else (target,)
    elif program.startswith("ch"):
        operands = operands[1:]
    recursive = any(word[:1] == "-" and "r" in word.lower().replace("--force", "") for word in arguments)
    return Part("edit", operands, change, destructive=program == "rm" and recursive)


def _formats(program: str, arguments: Sequence[str], operands: tuple[str, ...]) -> bool:
    if not {"--check", "--diff", "--check-only", "--version"}.isdisjoint(arguments):
        return False
    if program in _FIXERS and not {"-w", "-i", "--write", "--fix", "--in-place"}.isdisjoint(arguments):
        return True
    has_tasks = program in _TASK_RUNNERS or program in _FIXERS
    return program in _FORMATTERS or (has_tasks and not {"fmt", "format"}.isdisjoint(operands[:2]))


def _tests(program: str, operands: tuple[str, ...]) -> bool:
    if program in _TASK_RUNNERS:
        tasks = operands[:1] if program in ("go", "cargo") else operands[:3]
        return any("/" not in task and names_a_test(task) for task in tasks)
    return (
        program in _TEST_RUNNERS
        or names_a_test(program)
        or (program in _HAVE_A_TEST_COMMAND and "test" in operands[:1])
    )
