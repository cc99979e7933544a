"""The user's files that a part depends on: those that its settings name, and the modules that it imports."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from itertools import pairwise
from pathlib import Path

from hydra.utils import get_object

from tidegauge.controllers.outside.program import interpreter_of, located, words_of
from tidegauge.pipeline.spec.targets import Node, is_users_file
from tidegauge.tasks.abilities import HasIncidentalSettings, offers

_GYM = "tidegauge.tasks.gym.GymTasks"  # Ours, but its settings name and feed the user's environment.
_CASES, _COMMAND = "tidegauge.tasks.cases.Cases", "tidegauge.controllers.outside.command.CommandAgent"
_DOTTED_NAME = re.compile(r"(\w+(?:\.\w+)*)[.:][\w/-]+")
_NAMES_A_FOLDER = re.compile("dir|folder|path|root", re.I)


def incidental_settings(node: Node) -> tuple[str, ...]:
    target = get_object(node["_target_"])
    return (*target.incidental,) if offers(target, HasIncidentalSettings) else ("base_url", "api_key_env")


def named_paths(node: Node) -> list[str]:
    """The settings that name a file or a folder, or would if there were one, as they were typed."""

    def may_count(key: str, text: str) -> bool:
        if not 0 < len(text) < 1000 or "\n" in text or "\0" in text or key == "_target_":
            return False
        path = Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises on an unknown user)
        if not os.path.isdir(path):  # noqa: PTH112 (and on a name that is too long)
            return True
        # A word such as `test` may be a folder's name by chance, and `.` holds the results themselves.
        return bool("/" in text or _NAMES_A_FOLDER.search(key)) and not Path.cwd().is_relative_to(
            path.resolve()
        )

    return [text for key, text in _users_settings(node) if may_count(key, text)]


def imported_modules(node: Node) -> dict[str, Path]:
    """By their path from the import root. The source is read, so imports inside functions count too."""
    queue = [found[1] for _, text in _users_settings(node) if (found := _DOTTED_NAME.fullmatch(text))]
    seen, files = set(), {}
    # A script imports from its own folder.
    scripts = [Path(each) for each in _of_command(node) if each.endswith(".py") and Path(each).is_file()]
    root = scripts[0].parent if scripts else None
    queue += (name for script in scripts for name in _imports(script, ""))
    while queue:
        if (name := queue.pop()) in seen:
            continue
        seen.add(name)
        for module, spec in _users_modules(name, root):
            if spec.origin and spec.origin.endswith(".py"):
                is_package = spec.submodule_search_locations is not None
                relative = module.replace(".", "/") + ("/__init__.py" if is_package else ".py")
                relative = str(root / relative) if root else relative
                if relative not in files:
                    files[relative] = Path(spec.origin)
                    queue += _imports(Path(spec.origin), module if is_package else module.rpartition(".")[0])
    return files


def _users_settings(value: object, key: str = "", theirs: bool = False) -> Iterator[tuple[str, str]]:
    """Our own parts account for their files themselves, by a fingerprint or by their tasks' data."""
    if isinstance(value, dict) and value.get("_target_") == _CASES:
        yield from _users_settings(value.get("checker"), "checker", True)
    elif isinstance(value, dict) and value.get("_target_") == _COMMAND:
        yield from _users_settings(_of_command(value), "command", True)
    elif isinstance(value, dict):
        ignored: tuple[str, ...] = ()
        if target := value.get("_target_"):
            theirs, ignored = (
                target == _GYM or not target.startswith("tidegauge."),
                incidental_settings(value),
            )
        for name, each in value.items():
            if name not in ignored:
                yield from _users_settings(each, str(name), theirs)
    elif isinstance(value, list):
        for each in value:
            yield from _users_settings(each, key, theirs)
    elif theirs and isinstance(value, str):
        yield key, value


def _of_command(node: Node) -> list[str]:
    """The words of an outside agent's command, which may name the user's files, or after `-m` a module."""
    if node["_target_"] != _COMMAND:
        return []
    words = words_of(node["command"])
    modules = [f"{name}.__main__" for flag, name in pairwise(words) if flag == "-m"]
    # A program that is no script is installed, as an interpreter is, and is no file of the project.
    installed = (program := located(words[0])) and not interpreter_of(program)
    return [*(words[1:] if installed else words), *modules]


def _users_modules(dotted: str, root: Path | None = None) -> Iterator[tuple[str, ModuleSpec]]:
    """The packages and the module that a dotted name leads through. None of them is imported."""
    name, *rest = dotted.split(".")
    with suppress(ImportError, ValueError):
        spec = PathFinder.find_spec(name, [str(root.absolute())]) if root else None
        if not (root or name in ("tidegauge", "__main__")):
            spec = find_spec(name)
        while spec:
            places = [*(spec.submodule_search_locations or ())]
            if not any(map(is_users_file, [spec.origin] if spec.has_location and spec.origin else places)):
                return
            yield name, spec
            if not (rest and places):
                return
            # By its last word alone, since a namespace package would expect its parent to be imported.
            spec, name = PathFinder.find_spec(rest[0], places), f"{name}.{rest.pop(0)}"


def _imports(file: Path, package: str) -> Iterator[str]:
    with suppress(OSError, SyntaxError, ValueError):
        for statement in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(statement, ast.Import):
                yield from (alias.name for alias in statement.names)
            elif isinstance(statement, ast.ImportFrom):
                with suppress(ImportError):
                    module = resolve_name("." * statement.level + (statement.module or ""), package)
                    yield from (f"{module}.{alias.name}" for alias in statement.names)
