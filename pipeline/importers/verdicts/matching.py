"""Giving one PATH's episodes their verdicts, and finding the tasks that were judged but left no log."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from tidegauge.pipeline.importers.batch_reader import EpisodeHead
from tidegauge.pipeline.importers.contract import Trajectory
from tidegauge.pipeline.importers.verdicts.files import Verdicts
from tidegauge.pipeline.importers.verdicts.nearby import OF_LOGS, Judgement, NearbyVerdicts, VerdictIndex
from tidegauge.tasks.common.wording import counted

MOST_LISTED = 5


class VerdictMatcher:
    def __init__(self, nearby: NearbyVerdicts, logged: Collection[str], given: Verdicts | None) -> None:
        self.root, self.nearby, self.logged, self.given = nearby.root, nearby, logged, given
        self.files: set[Path] = set()
        """Those that gave a verdict, beside --verdicts."""
        self.by_given: Counter[str] = Counter()
        self._given = VerdictIndex([given] if given else [])
        self._named: dict[str, str] = {}
        """The logged tasks that a file names, by its spelling of them."""
        self._failed_by_omission: Verdicts | None = None
        self._overruled = 0
        self._remarks: list[str] = []

    def on(self, path: Path, head: EpisodeHead) -> Judgement | None:
        """None leaves the episode with the log's own verdict, if it has one."""
        judgement = next(iter(self._given.on(head.task_id, self.logged)), None)
        if judgement:
            judgement = judgement._replace(
                outcome=judgement.file.on_attempt(judgement.task_id or "", head.repeat)
            )
            self.by_given[head.task_id] += 1
            self._overruled += head.success not in (None, judgement.outcome.success)
        elif head.lacks_a_verdict and (judgement := self.nearby.find(path, head.task_id, self.logged)):
            self.files.add(judgement.file.path)
        if judgement and judgement.task_id is None:
            self._failed_by_omission = judgement.file
        elif judgement and judgement.task_id:
            self._named[judgement.task_id] = head.task_id
        return judgement

    def unlogged(self, given_is_shared: bool) -> Iterator[tuple[Path, Trajectory]]:
        """Once every log is judged. Where PATH is only a part of the run, the others are not counted."""
        if not (self._named and self.root.is_dir()):
            return
        indexes = [(self._is_whole_run(folder), index) for folder, index in self.nearby.used.items()]
        if self.given and self.by_given:
            indexes.insert(0, (self.given.by_harness and not given_is_shared, self._given))
        seen = {*self.logged, *self._named}
        for counts, index in indexes:
            tasks = [
                *dict.fromkeys(task for file in index.files for task in file.by_task if task not in seen)
            ]
            if not tasks or self.root.name in self.logged:
                continue
            found = [max(index.on(task), key=lambda each: each.grading is not None) for task in tasks]
            solved, file = sum(bool(each.outcome.success) for each in found), found[0].file.path
            self._remarks.append(
                f"{file} judges {counted(len(tasks), 'task')} with no log in {self.root}, such as "
                f"{tasks[0]}; {solved:,} of them solved. "
                + ("They count, with no turns." if counts else "They are not counted here.")
            )
            for task, each in zip(tasks, found, strict=True) if counts else ():
                agreed = all(other.outcome == each.outcome for other in index.on(task))
                success = each.outcome.success if agreed else None
                yield file, Trajectory(task_id=task, success=success, grading=each.grading, has_turns=False)
            seen.update(tasks)

    def caveats(self) -> Iterator[str]:
        yield from self._remarks
        yield from self.nearby.contradictions[:MOST_LISTED]
        if (more := len(self.nearby.contradictions) - MOST_LISTED) > 0:
            yield f"Verdict files disagree on {more:,} more."
        if self._overruled:
            yield f"--verdicts overrules the verdict of {counted(self._overruled, 'episode')}."
        if respelled := [(theirs, ours) for theirs, ours in self._named.items() if theirs != ours]:
            theirs, ours = respelled[0]
            yield (
                f"The verdicts write {counted(len(respelled), 'task id')} in another letter case than the "
                f"logs do. They were matched all the same, such as '{theirs}' with '{ours}'."
            )
        by_repeat = self.given.by_repeat if self.given else {}
        if shared := sum(count > 1 and task not in by_repeat for task, count in self.by_given.items()):
            tasks = counted(shared, "task")
            yield f"--verdicts judges all attempts at {tasks} alike. A column `repeat` tells them apart."
        yield from self._mismatches()

    def _mismatches(self) -> Iterator[str]:
        ours = next(iter(self.logged), None)
        if self.given and ours and not self.by_given:
            theirs = next(iter(self.given.by_task), "")
            yield f"--verdicts names no task of {self.root}: it has ids like '{theirs}', not '{ours}'."
        if (file := self._failed_by_omission) and file.by_task and not self._named:
            theirs = next(iter(file.by_task))
            yield (
                f"{file.path} lists the tasks that were solved, and none of {self.root} is among them, so "
                f"all count as failed. Check the ids: it has '{theirs}', and the logs '{ours}'."
            )

    def _is_whole_run(self, folder_of_verdicts: Path) -> bool:
        holds_all_logs = OF_LOGS.fullmatch(self.root.name) and folder_of_verdicts == self.root.parent
        return bool(holds_all_logs) or folder_of_verdicts.is_relative_to(self.root)
