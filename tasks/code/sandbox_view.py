"""What a sandbox sees of this machine: the system's programs and this interpreter, read-only."""

import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

PACKAGES = "/sandbox-packages"
"""Where pytest appears when it is installed outside the interpreter's folders."""

_PROGRAMS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec")
_SYSTEM = (
    *(Path(base, name) for base in ("/", "/usr", "/usr/local") for name in _PROGRAMS),
    *map(Path, ("/usr/share", "/usr/include", "/etc/alternatives", "/etc/ld.so.cache")),
)
_PYTEST = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")


def mounts(private: Iterable[Path], more: Sequence[Path] = ()) -> list[str]:
    """Arguments for bubblewrap. Folders in `private` stay unseen even inside one that is shown."""
    links = {path: path.resolve() for path in _SYSTEM if path.is_symlink()}
    shown = {path for path in (*_SYSTEM, *_interpreter(), *more) if path.exists()}
    shown = {path for path in shown if not any(map(path.is_relative_to, links))}
    secrets = {path.resolve() for path in (*private, *_our_own()) if path.is_dir()}
    masked = {
        path / secret.relative_to(real)
        for path, real in ((path, path.resolve()) for path in shown)
        for secret in secrets
        if real in secret.parents
    }
    # Parents come first, so a virtual environment shows through the mask on the project around it.
    visible: dict[Path, bool] = {}
    for path in sorted(shown | masked):
        if (path in shown) != _is_visible(path, visible):
            visible[path] = path in shown
    links |= {
        hop: hop.resolve() for hop in _hops(Path(sys.executable)) if not _is_visible(hop, visible, links)
    }

    arguments: list[str | Path] = []
    for path, show in visible.items():
        # Left to bubblewrap, the folders on the way would be closed to other users.
        arguments += ("--dir", path.parent)
        arguments += ("--ro-bind", path, path) if show else ("--tmpfs", path)
    for path, target in links.items():
        if not _is_visible(path, visible):
            arguments += ("--dir", path.parent, "--symlink", target, path)
    # A project that is shown for an agent's sake is likely to keep its keys there.
    for keys in (folder / ".env" for folder in more if (folder / ".env").is_file()):
        arguments += ("--ro-bind", "/dev/null", keys)
    for package in stray_packages():
        arguments += ("--dir", PACKAGES, "--ro-bind", package, f"{PACKAGES}/{package.name}")
    for path, show in visible.items():
        arguments += () if show else ("--remount-ro", path)
    return list(map(str, arguments))


def stray_packages() -> list[Path]:
    """The parts of pytest that come from PYTHONPATH, a .pth file or the user's own site folder."""
    found = []
    for name in _PYTEST:
        if (spec := find_spec(name)) and spec.origin:
            origin = Path(spec.origin)
            found.append(origin.parent if spec.submodule_search_locations else origin)
    return [path for path in found if str(path.parent) not in site.getsitepackages()]


def _is_visible(path: Path, visible: dict[Path, bool], links: Iterable[Path] = ()) -> bool:
    nearest = next((visible[each] for each in (path, *path.parents) if each in visible), False)
    return nearest or any(map(path.is_relative_to, links))


def _interpreter() -> Iterator[Path]:
    # Never a whole prefix: that may be a project, or a home folder.
    for prefix in map(Path, (sys.prefix, sys.base_prefix)):
        for name in ("bin", "lib", "lib64", "pyvenv.cfg"):
            yield from (prefix / name, prefix.resolve() / name)
    yield from map(Path, (sysconfig.get_path("stdlib"), *site.getsitepackages()))
    yield Path(sys.executable).resolve()


def _our_own() -> Iterator[Path]:
    """Wherever the shipped hidden tests and solutions, or the user's project, may lie."""
    yield from (Path(__file__).resolve().parent, Path(__file__).resolve().parents[2], Path.cwd(), Path.home())
    for folder in site.getsitepackages([sys.prefix, sys.base_prefix, "/usr", "/usr/local"]):
        yield Path(folder, "tidegauge")


def _hops(path: Path) -> Iterator[Path]:
    while path.is_symlink():
        yield path
        target = path.readlink()
        path = target if target.is_absolute() else (path.parent / target.parent).resolve() / target.name
