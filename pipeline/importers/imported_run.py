"""One PATH's episodes, gathered into a run."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tidegauge.pipeline.importers.convert import ending_of
from tidegauge.pipeline.importers.reading import FileContents, Head
from tidegauge.pipeline.importers.sources import Source
from tidegauge.pipeline.importers.verdict_files import Verdicts
from tidegauge.pipeline.importers.verdicts import NearbyVerdicts
from tidegauge.tasks.contract import Task
from tidegauge.tasks.wording import counted

MOST_LISTED = 5


class ImportedRun:
    """Episodes go straight to `draft`, a folder that becomes the run's once all is read."""

    def __init__(self, source: Source, draft: Path, given: Verdicts | None) -> None:
        self.source = source
        self.draft = draft
        self.given = given
        self.tasks: dict[str, Task] = {}
        self.repeats: dict[str, set[int]] = defaultdict(set)
        self.formats: Counter[str] = Counter()
        self.models: set[str] = set()
        self.judged_by_given: set[str] = set()
        self.episodes = self.scored = self.longest = 0
        self._nearby = NearbyVerdicts(source.path)
        self._faults: dict[Path, str] = {}
        self._passed_over = self._renumbered = self._overruled = 0
        draft.mkdir(parents=True)

    def add(self, path: Path, reading: FileContents) -> None:
        if reading.fault:
            kept = f"; the {counted(len(reading.heads), 'episode')} before that are scored"
            self._faults[path] = reading.fault.rstrip(".") + kept * bool(reading.heads)
        elif reading.format is None:
            self._passed_over += 1
        if reading.format and reading.heads:
            self.formats[reading.format] += len(reading.heads)
            with reading.spool.open("rb") as spool, (self.draft / "episodes.jsonl").open("ab") as file:
                for head, line in zip(reading.heads, spool, strict=True):
                    success = self._verdict(path, head)
                    file.write(self._completed(head, line, success) + b"\n")
            reading.spool.unlink()

    def faults(self) -> list[str]:
        files = self._nearby.faults | self._faults
        return [*self.source.faults, *(f"{path}: {cause}" for path, cause in files.items())]

    def summary(self) -> str:
        found = f"{counted(self.episodes, 'episode')} ({', '.join(self.formats)})"
        words = [f"{self.source.path}: {found}, {self.scored:,} with a verdict"]
        if used := sorted(self._nearby.used):
            words.append(f"verdicts from {used[0]}" + f" and {len(used) - 1:,} more" * (len(used) > 1))
        if self._passed_over:
            words.append(f"passed over {counted(self._passed_over, 'other file')}")
        return "; ".join(words) + "."

    def caveats(self) -> Iterator[str]:
        if links := self.source.links:
            yield f"{counted(links, 'link')} in {self.source.path} not followed. Give the target as a PATH."
        if own := self.source.own_results:
            yield f"Passed over {counted(len(own), 'folder')} of our results. Give {own[0]} as a PATH."
        if len(self.formats) > 1:
            yield f"{self.source.path} holds several formats, pooled as one run. Give each run as a PATH."
        if self._renumbered:
            yield (
                f"{counted(self._renumbered, 'episode')} in {self.source.path} counted as repeats of "
                "a task of the same id. If they are of other runs or tasks, give each run as a PATH."
            )
        contradictions = self._nearby.contradictions
        yield from contradictions[:MOST_LISTED]
        if len(contradictions) > MOST_LISTED:
            yield f"Verdict files disagree on {len(contradictions) - MOST_LISTED:,} more."
        if self._overruled:
            yield f"--verdicts overrules the verdict of {counted(self._overruled, 'episode')}."
        if self.given and self.episodes and not self.judged_by_given:
            theirs, ours = next(iter(self.given.by_task), ""), next(iter(self.tasks))
            yield f"--verdicts names no task of {self.source.path}: it has ids like '{theirs}', not '{ours}'."

    def _verdict(self, path: Path, head: Head) -> bool | None:
        if self.given and (head.task_id in self.given.by_task or self.given.others_failed):
            verdict = self.given.by_task.get(head.task_id, False)
            self.judged_by_given.add(head.task_id)
            self._overruled += head.success not in (None, verdict)
            return verdict
        if head.success is None and not head.recorded:
            return self._nearby.find(path, head.task_id)
        return head.success

    def _completed(self, head: Head, line: bytes, success: bool | None) -> bytes:
        ending = head.ending if success == head.success else ending_of(success, head.stop)
        self.tasks.setdefault(head.task_id, Task(head.task_id, kind=head.task_kind))
        self.models.update([str(head.model)] if head.model else [])
        self.episodes += 1
        self.scored += success is not None
        self.longest = max(self.longest, head.turns)
        changes = {"repeat": self._repeat(head), "success": success, "ending": ending}
        if ending != "error" and not head.recorded:
            # Its verdict stands, so it must not be reported among the episodes that broke.
            changes["error"] = None
        return msgspec.json.encode(msgspec.json.decode(line, type=dict[str, msgspec.Raw]) | changes)

    def _repeat(self, head: Head) -> int:
        """The log's own number, unless it has none or that is taken."""
        taken, repeat = self.repeats[head.task_id], head.repeat
        if repeat is None or repeat in taken:
            self._renumbered += bool(taken)
            repeat = len(taken)
            while repeat in taken:
                repeat += 1
        taken.add(repeat)
        return repeat
