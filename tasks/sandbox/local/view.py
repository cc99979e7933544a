"""What a sandbox sees of this machine: the system's programs and this interpreter, read-only."""

import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tidegauge.tasks.sandbox.shown import PACKAGES, is_visible, key_files, pytest_packages, visibility

_PROGRAMS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec")
_SYSTEM = (
    *(Path(base, name) for base in ("/", "/usr", "/usr/local") for name in _PROGRAMS),
    *map(Path, ("/usr/share", "/usr/include", "/etc/alternatives", "/etc/ld.so.cache")),
)


def mounts(private: Iterable[Path], more: Sequence[Path] = ()) -> list[str]:
    """Arguments for bubblewrap. Folders in `private` stay unseen even inside one that is shown."""
    links = {path: path.resolve() for path in _SYSTEM if path.is_symlink()}
    shown = {path for path in (*_SYSTEM, *_interpreter(), *more) if path.exists()}
    shown = {path for path in shown if not any(map(path.is_relative_to, links))}
    visible = visibility(shown, private)
    links |= {
        hop: hop.resolve() for hop in _hops(Path(sys.executable)) if not is_visible(hop, visible, links)
    }

    arguments: list[str | Path] = []
    for path, show in visible.items():
        # Left to bubblewrap, the folders on the way would be closed to other users.
        arguments += ("--dir", path.parent)
        arguments += ("--ro-bind", path, path) if show else ("--tmpfs", path)
    for path, target in links.items():
        if not is_visible(path, visible):
            arguments += ("--dir", path.parent, "--symlink", target, path)
    for keys in key_files(more, visible):
        arguments += ("--ro-bind", "/dev/null", keys)
    for package in stray_packages():
        arguments += ("--dir", PACKAGES, "--ro-bind", package, f"{PACKAGES}/{package.name}")
    for path, show in visible.items():
        arguments += () if show else ("--remount-ro", path)
    return list(map(str, arguments))


def stray_packages() -> list[Path]:
    """The parts of pytest that come from PYTHONPATH, a .pth file or the user's own site folder."""
    return [path for path in pytest_packages() if str(path.parent) not in site.getsitepackages()]


def _interpreter() -> Iterator[Path]:
    # Never a whole prefix: that may be a project, or a home folder.
    for prefix in map(Path, (sys.prefix, sys.base_prefix)):
        for name in ("bin", "lib", "lib64", "pyvenv.cfg"):
            yield from (prefix / name, prefix.resolve() / name)
    yield from map(Path, (sysconfig.get_path("stdlib"), *site.getsitepackages()))
    yield Path(sys.executable).resolve()


def _hops(path: Path) -> Iterator[Path]:
    while path.is_symlink():
        yield path
        target = path.readlink()
        path = target if target.is_absolute() else (path.parent / target.parent).resolve() / target.name
