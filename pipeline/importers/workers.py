"""Reading every file of every PATH, on several workers."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from itertools import count, starmap
from pathlib import Path

from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline.importers.batch_reader import Contents, Reading, read_batch
from tidegauge.pipeline.importers.cache import Cache
from tidegauge.pipeline.importers.contract import Options
from tidegauge.pipeline.importers.sources import Batch, Source
from tidegauge.pipeline.spec.progress import Progress
from tidegauge.pipeline.store.sweep_folder import SweepFolder

CHUNKS = 100
"""The files go to the workers in about this many messages. One costs as much as reading a small file."""

Job = tuple[Batch, Reading, Path]
"""The arguments of `read_batch`."""


class Reader:
    def __init__(
        self, sources: Sequence[Source], insisted: str | None, options: Options, sweep: SweepFolder
    ) -> None:
        secrets = Secrets()
        self.progress = Progress()
        self._batches = [source.batches for source in sources]
        self.files = sum(len(batch.files) for batches in self._batches for batch in batches)
        self._readings = [Reading(source.path, insisted, options, secrets) for source in sources]
        self._caches = [Cache(sweep.path, reading) for reading in self._readings]
        self._spools = (sweep.scratch / f"{number}.jsonl" for number in count())

    def new_batches(self) -> list[Batch]:
        pairs = zip(self._batches, self._caches, strict=True)
        return [batch for batches, cache in pairs for batch in batches if not cache.holds(batch)]

    def read_all(self, workers: Executor | None) -> Iterator[tuple[int, Contents]]:
        """Each after the number of its source. Files that share a conversation are read again, together."""
        waiting: list[list[Contents]] = [[] for _ in self._readings]
        for source, contents in self._read(self._batches, workers):
            if contents.links is None:
                yield source, contents
            else:
                waiting[source].append(contents)
        yield from self._read(map(_linked, waiting), workers)
        for cache in self._caches:
            cache.save()

    def _read(
        self, batches: Iterable[Sequence[Batch]], workers: Executor | None
    ) -> Iterator[tuple[int, Contents]]:
        known = [
            (source, batch, self._caches[source].recall(batch))
            for source, own in enumerate(batches)
            for batch in own
        ]
        jobs = [
            (batch, self._readings[source], next(self._spools))
            for source, batch, recalled in known
            if recalled is None
        ]
        results = _read_on(workers, jobs) if workers else starmap(read_batch, jobs)
        for source, batch, contents in known:
            if contents is None:
                self._caches[source].keep(batch, contents := next(results))
            self.progress.done += len(batch.files) if contents.links is None else 0
            yield source, contents


def _read_on(workers: Executor, jobs: Sequence[Job]) -> Iterator[Contents]:
    """`workers.map` would cancel the waiting jobs at a Ctrl-C, and loky then fails to end its workers."""
    size = len(jobs) // CHUNKS + 1
    chunks = [workers.submit(_read_chunk, jobs[start : start + size]) for start in range(0, len(jobs), size)]
    for chunk in chunks:
        yield from chunk.result()


def _read_chunk(jobs: Sequence[Job]) -> list[Contents]:
    return [*starmap(read_batch, jobs)]


def _linked(waiting: Sequence[Contents]) -> list[Batch]:
    """The groups of files that are connected by their links, found by union-find."""
    leaders = [*range(len(waiting))]

    def leader(file: int) -> int:
        while leaders[file] != file:
            leaders[file] = leaders[leaders[file]]
            file = leaders[file]
        return file

    first_with: dict[tuple[str | None, str], int] = {}
    for file, contents in enumerate(waiting):
        for link in contents.links or ():
            leaders[leader(file)] = leader(first_with.setdefault((contents.format, link), file))
    groups: dict[int, Batch] = {}
    for file, contents in enumerate(waiting):
        groups.setdefault(leader(file), Batch([], format=contents.format)).files.append(contents.path)
    return [*groups.values()]
