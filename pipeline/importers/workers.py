"""Reading every file of every PATH, on several workers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from joblib import Parallel, delayed

from tidegauge.pipeline.importers.batch_reader import Contents, read_batch
from tidegauge.pipeline.importers.contract import Options
from tidegauge.pipeline.importers.sources import Batch, Source
from tidegauge.pipeline.spec.progress import Progress


def read_all(
    sources: Sequence[Source], insisted: str | None, options: Options, scratch: Path, progress: Progress
) -> list[list[Contents]]:
    """Each source's contents. Files that turn out to share a conversation are read again, together."""
    all_contents: list[list[Contents]] = [[] for _ in sources]
    spools = (scratch / f"{number}.jsonl" for number in count())

    def read(batches: Sequence[Iterable[Batch]]) -> Iterator[Contents]:
        jobs = [(number, batch) for number, own in enumerate(batches) for batch in own]
        results = Parallel(return_as="generator")(
            delayed(read_batch)(batch, sources[number].path, insisted, options, next(spools))
            for number, batch in jobs
        )
        for contents, (number, _) in zip(results, jobs, strict=True):
            all_contents[number].append(contents)
            yield contents

    for contents in read([source.batches for source in sources]):
        progress.done += contents.links is None
    linked = [_linked(own) for own in all_contents]
    for batch, _ in zip([batch for own in linked for batch in own], read(linked), strict=True):
        progress.done += len(batch.files)
    return [[each for each in own if each.links is None] for own in all_contents]


def _linked(all_contents: Sequence[Contents]) -> list[Batch]:
    """The groups of files that are connected by their links, found by union-find."""
    waiting = [each for each in all_contents if each.links is not None]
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
