"""All that one PATH held: its runs, and what the user should know of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline.analysis.grouping import grouped
from tidegauge.pipeline.importers.batch_reader import Contents, EpisodeHead, encoded
from tidegauge.pipeline.importers.contract import MOST_PLANNED, Stated
from tidegauge.pipeline.importers.convert import encodable
from tidegauge.pipeline.importers.imported_run import ImportedRun
from tidegauge.pipeline.importers.sources import Source
from tidegauge.pipeline.importers.verdicts.files import Verdicts
from tidegauge.pipeline.importers.verdicts.matching import MOST_LISTED, VerdictMatcher
from tidegauge.pipeline.importers.verdicts.nearby import NearbyVerdicts
from tidegauge.pipeline.store.run_folder import BUFFER_BYTES
from tidegauge.tasks.common.wording import counted

MOST_NOTICES = 12


class ImportedPath:
    def __init__(self, source: Source, given: Verdicts | None) -> None:
        self.source = source
        self.contents: list[Contents] = []
        self.runs: list[ImportedRun] = []
        self._given, self._nearby, self._secrets = given, NearbyVerdicts(source.path), Secrets()

    def add(self, contents: Contents) -> None:
        """Its verdicts are read now, while this process only waits for the workers."""
        self.contents.append(contents)
        for head in contents.heads:
            if head.lacks_a_verdict and not self._given:
                self._nearby.read_for(contents.path, head.task_id)

    @cached_property
    def heads(self) -> list[EpisodeHead]:
        """Once all contents are added."""
        return _latest([head for each in self.contents for head in each.heads])

    @cached_property
    def verdicts(self) -> VerdictMatcher:
        return VerdictMatcher(self._nearby, dict.fromkeys(head.task_id for head in self.heads), self._given)

    def write(self, drafts: Path, given_is_shared: bool) -> None:
        """Draft a run for each part that the logs name."""
        if len(named := {head.run for head in self.heads if head.run}) == 1:
            # Such as a trial that was interrupted before it could name its agent.
            for head in self.heads:
                head.run = min(named)
        # The first run is the baseline, and one file has its own order.
        parts = [*dict.fromkeys(head.run or "" for head in self.heads)]
        parts = parts if len(self.contents) == 1 else sorted(parts)
        runs = {
            part: ImportedRun(
                (part or "unnamed") if len(parts) > 1 else None, drafts / str(number), self._secrets
            )
            for number, part in enumerate(parts)
        }
        self.runs, kept = [*runs.values()], {*map(id, self.heads)}
        for contents in (each for each in self.contents if each.heads):
            with contents.spool.open("rb", BUFFER_BYTES) as spool:
                for head, line in zip(contents.heads, spool, strict=True):
                    if id(head) in kept:
                        runs[head.run or ""].add(head, line, self.verdicts.on(contents.path, head))
                        runs[head.run or ""].formats[str(contents.format)] += 1
            if not contents.is_cached:
                contents.spool.unlink()
        for contents in self._current():
            for stated in (each for each in contents.stated if each.planned or each.attempts):
                for head, task_id, repeat in _planned(stated, self._heads_of(contents, stated)):
                    runs[head.run or ""].expect(
                        self._secrets.hide(encodable(task_id)), repeat, head.task_kind
                    )
        for file, trajectory in self.verdicts.unlogged(given_is_shared) if len(runs) == 1 else ():
            self.runs[0].add(*encoded(trajectory, file, self._secrets), None)

    def faults(self) -> list[str]:
        files = {each.path: _cause(each.fault, len(each.heads)) for each in self.contents if each.fault}
        return [
            *self.source.faults,
            *(f"{path}: {cause}" for path, cause in (self.verdicts.nearby.faults | files).items()),
            *(notice.text for each in self.contents for notice in each.notices if notice.is_fault),
        ]

    def summary(self) -> str:
        episodes, scored = sum(run.episodes for run in self.runs), sum(run.scored for run in self.runs)
        formats = dict.fromkeys(name for run in self.runs for name in run.formats)
        found = f"{counted(episodes, 'episode')} ({', '.join(formats)})"
        if len(self.runs) > 1:
            found += f" in {len(self.runs)} runs"
        words = [f"{self.source.path}: {found}, {scored:,} with a verdict"]
        if unplayed := sum(run.unplayed for run in self.runs):
            words.append(f"incomplete, with {unplayed:,} more planned")
        if used := sorted(self.verdicts.files):
            words.append(f"verdicts from {_first_of(used[0], len(used))}")
        if copies := sum(len(each.heads) for each in self.contents) - len(self.heads):
            words.append(f"left out {copies:,} that another file repeats or replaces")
        if others := sum(not (each.heads or each.stated or each.fault) for each in self.contents):
            words.append(f"passed over {counted(others, 'other file')}")
        if masked := self._secrets.found.union(*(each.secrets for each in self.contents)):
            words.append(f"masked {counted(len(masked), 'text')} that looked like a key or a password")
        return "; ".join(words) + "."

    def caveats(self) -> Iterator[str]:
        path = self.source.path
        if links := self.source.links:
            yield f"{counted(links, 'link')} in {path} not followed. Give the target as a PATH."
        if own := self.source.own_results:
            yield f"Passed over {counted(len(own), 'folder')} of our results. Give {own[0]} as a PATH."
        if any(len(run.formats) > 1 for run in self.runs):
            yield f"{path} holds several formats, pooled as one run. Give each run as a PATH."
        if renumbered := sum(run.renumbered for run in self.runs):
            yield (
                f"{counted(renumbered, 'episode')} in {path} counted as repeats of "
                "a task of the same id. If they are of other runs or tasks, give each run as a PATH."
            )
        yield from self._notices()
        differences = [
            text for each in self.contents for stated in each.stated if (text := self._check(each, stated))
        ]
        yield from differences[:MOST_LISTED]
        if len(differences) > MOST_LISTED:
            yield f"{len(differences) - MOST_LISTED:,} more logs state other counts than were read."
        yield from self.verdicts.caveats()

    def _current(self) -> list[Contents]:
        """Less the files that others have replaced."""
        kept = {*map(id, self.heads)}
        return [each for each in self.contents if not each.heads or kept & {*map(id, each.heads)}]

    def _notices(self) -> Iterator[str]:
        counts: Counter[str] = Counter()
        places: dict[str, Path] = {}
        for each in self._current():
            for text in dict.fromkeys(notice.text for notice in each.notices if not notice.is_fault):
                counts[text] += 1
                places.setdefault(text, each.path)
        for text, count in counts.most_common(MOST_NOTICES):
            place = places[text] if self.source.experiment is None else self.source.path
            yield f"{_first_of(place, count)}: {text}"
        if len(counts) > MOST_NOTICES:
            yield f"{len(counts) - MOST_NOTICES:,} more warnings on single logs are not shown."

    def _heads_of(self, contents: Contents, stated: Stated) -> list[EpisodeHead]:
        """The episodes that the statement is about."""
        if not stated.of_folder:
            return contents.heads
        below = (each for each in self.contents if each.path.is_relative_to(contents.path.parent))
        return _latest([head for each in below for head in each.heads])

    def _check(self, contents: Contents, stated: Stated) -> str | None:
        heads = self._heads_of(contents, stated)
        ours = len(heads), sum(bool(head.success) for head in heads)
        differing = [
            (f"{theirs:,} {what}", f"{own:,}")
            for theirs, own, what in zip(
                (stated.episodes, stated.solved), ours, ("episodes", "solved"), strict=True
            )
            if theirs not in (None, own)
        ]
        said, read = (" and ".join(each[side] for each in differing) for side in (0, 1))
        return (
            f"{contents.path} states {said}, but the logs that were read give {read}." if differing else None
        )


def _planned(stated: Stated, heads: Sequence[EpisodeHead]) -> Iterator[tuple[EpisodeHead, str, int]]:
    """Each task and repeat, after an episode of its run. The runs of one job have an equal part of it."""
    runs = grouped([head for head in heads if head.run] or heads, lambda head: head.run)
    for own in runs.values():
        planned = stated.planned
        if stated.attempts:
            tasks = [*dict.fromkeys(head.task_id for head in own)]
            size = min(stated.episodes or 0, MOST_PLANNED) // len(runs) // stated.attempts
            tasks += [f"unplayed-{number}" for number in range(len(tasks) + 1, size + 1)]
            planned = [*product(tasks[:size], range(stated.attempts))]
        yield from ((own[0], task_id, repeat) for task_id, repeat in planned)


def _cause(fault: str, episodes: int) -> str:
    cause = fault.rstrip(".")
    return f"{cause}; the {counted(episodes, 'episode')} before that are scored" if episodes else cause


def _first_of(first: Path, files: int) -> str:
    return f"{first} and {files - 1:,} more" if files > 1 else str(first)


def _latest(heads: Sequence[EpisodeHead]) -> list[EpisodeHead]:
    """Of each attempt's versions, the one that counts."""
    versions = defaultdict(list)
    for head in heads:
        versions[head.attempt_id or id(head)].append(head)
    latest = [max(alike, key=lambda head: head.precedence) for alike in versions.values()]
    for head, alike in zip(latest, versions.values(), strict=True):
        head.replaced = [
            *dict.fromkeys(each.tried for each in alike if each.tried and each.tried != head.tried)
        ]
    return latest
