"""The user's folders, from which `_target_` may import."""

import importlib
import sys
from pathlib import Path

imported_folders: list[str] = []
"""What `import_from` was given, for workers to repeat."""


def import_from(*folders: str | Path) -> None:
    """Let `_target_` name the modules in these folders, as if a script there had been started."""
    importlib.invalidate_caches()
    for path in (str(Path(folder).resolve()) for folder in folders):
        if path not in sys.path:
            sys.path.insert(0, path)
        if path not in imported_folders:
            imported_folders.append(path)
