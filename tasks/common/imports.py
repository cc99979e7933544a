"""The modules that a user's Python file imports, found by reading it. None of them is run."""

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path

Finder = Callable[[str], ModuleSpec | None]
"""Finds a top-level module."""
Filter = Callable[[ModuleSpec], bool]


def modules_behind(names: Iterable[str], find: Finder, counts: Filter = lambda _: True) -> dict[str, Path]:
    """These and all that they import, also inside functions, by their path from the import root."""
    queue, seen, files = [*names], set(), {}
    while queue:
        if (name := queue.pop()) in seen:
            continue
        seen.add(name)
        for module, spec in _along(name, find, counts):
            if spec.origin and spec.origin.endswith(".py"):
                is_package = spec.submodule_search_locations is not None
                relative = module.replace(".", "/") + ("/__init__.py" if is_package else ".py")
                if relative not in files:
                    files[relative] = Path(spec.origin)
                    queue += _imports(Path(spec.origin), module if is_package else module.rpartition(".")[0])
    return files


def modules_beside(script: Path) -> dict[str, Path]:
    """Those that a script imports from its own folder."""
    folder = [str(script.parent.absolute())]
    found = modules_behind(_imports(script, ""), lambda name: PathFinder.find_spec(name, folder))
    return {str(script.parent / name): path for name, path in found.items()}


def _along(dotted: str, find: Finder, counts: Filter) -> Iterator[tuple[str, ModuleSpec]]:
    """The packages and the module that a dotted name leads through."""
    name, *rest = dotted.split(".")
    with suppress(ImportError, ValueError):
        spec = find(name)
        while spec and counts(spec):
            yield name, spec
            if not (rest and (places := [*(spec.submodule_search_locations or ())])):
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
