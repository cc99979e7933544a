"""Handing a worker's result back in a file.

A pool waits for ever if a worker dies while it sends more than a pipe holds. A file's name is sent at once.
"""

import pickle
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar, cast

R = TypeVar("R")


class FiledResults(Executor):
    def __init__(self, pool: Executor, folder: Path) -> None:
        self._pool, self._folder = pool, folder

    def submit(self, function: Callable[..., R], /, *arguments: Any, **keywords: Any) -> Future[R]:
        job = partial(function, *arguments, **keywords)
        return cast("Future[R]", self._pool.submit(_FiledResult, job, self._folder))


class _FiledResult:
    """It is made in the worker, and turns into the result itself as the pool unpickles it."""

    def __init__(self, job: Callable[[], object], folder: Path) -> None:
        result = job()
        with NamedTemporaryFile(dir=folder, delete=False) as file:
            pickle.dump(result, file)
        self._path = Path(file.name)

    def __reduce__(self) -> tuple[Callable[[Path], object], tuple[Path]]:
        return _take, (self._path,)


def _take(path: Path) -> object:
    content = path.read_bytes()
    path.unlink()
    return pickle.loads(content)
