"""A run's folder: what the run is, its tasks, and its episodes."""

import shutil
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct

from tidegauge.pipeline.store.journal import Journal
from tidegauge.pipeline.store.lines import document_of, line_of, replace
from tidegauge.pipeline.store.manifest import Manifest
from tidegauge.pipeline.store.migration import Upgrade
from tidegauge.pipeline.store.records import HOW_TO_MEND, decode, is_whole, records_in
from tidegauge.pipeline.store.safety.masking import MaskedTask
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.contract import Task
from tidegauge.tasks.record.episode import VERSION, Ending, Episode, Turn

EpisodeKey = tuple[str, int]

BUFFER_BYTES = 2**18
"""An episode is one line, and lines longer than the buffer are read several times more slowly."""


class _Head(Struct):
    task_id: str
    repeat: int
    ending: Ending
    turns: list[msgspec.Raw] = []
    version: int = VERSION

    @property
    def can_go_on(self) -> bool:
        return not (self.turns and msgspec.json.decode(self.turns[-1], type=Turn).out_of_turns)


class _Location(Struct):
    path: Path
    line: int
    offset: int
    length: int
    ending: Ending


class RunFolder:
    """Workers append to `parts/`, and the parent merges those into `episodes.jsonl`. Readers see both."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._indexed: tuple[object, dict[EpisodeKey, _Location]] = None, {}
        """With the state of the files that it was made from."""

    @cached_property
    def manifest(self) -> Manifest:
        return self._upgrade.manifest() if self.is_old else self._stored

    @property
    def is_old(self) -> bool:
        """Whether it is stored in an earlier format."""
        return self.exists and self._stored.version < VERSION

    @cached_property
    def _upgrade(self) -> Upgrade:
        return Upgrade(self._stored)

    @cached_property
    def _stored(self) -> Manifest:
        path = self.path / "run.json"
        if not path.is_file():
            raise UserError(f"{self.path} has no run.json. {HOW_TO_MEND}")
        return decode(path.read_bytes(), Manifest, path)

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def owner(self) -> str:
        """Under `share_replies=false`, all versions of a cell still share theirs."""
        return (self.exists and self.manifest.owner) or self.path.name

    @property
    def was_shown(self) -> bool:
        """Whether a launch has reported results of this run."""
        return (self.path / "metrics.json").exists() and any(
            end != "error" for end in self.endings().values()
        )

    def save(self, manifest: Manifest, tasks: Sequence[Task]) -> None:
        """Record what is about to be played. Tasks only ever join those already stored."""
        self.path.mkdir(parents=True, exist_ok=True)
        known = self.tasks() | {task.id: task for task in tasks}
        replace(self.path / "tasks.jsonl", map(line_of, known.values()))
        config = yaml.safe_dump(manifest.definition.config, sort_keys=False, allow_unicode=True)
        replace(self.path / "config.yaml", [config.encode()])
        replace(self.path / "run.json", [document_of(manifest)])
        self.manifest = self._stored = manifest

    def tasks(self) -> dict[str, Task]:
        path = self.path / "tasks.jsonl"
        lines = path.read_bytes().splitlines() if path.exists() else []
        tasks = (
            decode(line, MaskedTask, f"{path}, line {n}") for n, line in enumerate(lines, 1) if line.strip()
        )
        found = (task if task.true_hash else Task(task.id, task.data, task.kind) for task in tasks)
        return {task.id: self._upgrade.task(task) if self.is_old else task for task in found}

    def agrees_with(self, tasks: Sequence[Task], source_ids: Collection[str] | None) -> bool:
        """Whether no task that is known here has been changed, or taken out of its source."""
        known = self.tasks()
        if source_ids is not None and any(task_id not in source_ids for task_id in known):
            return False
        return all(known[task.id].hash == task.hash for task in tasks if task.id in known)

    def endings(self) -> dict[EpisodeKey, Ending]:
        return {key: location.ending for key, location in self._index().items()}

    def sizes(self) -> dict[EpisodeKey, int]:
        """Of each episode's record, in bytes and in the order of the tasks."""
        return {key: location.length for key, location in self._in_order()}

    def episodes(self, only: Container[EpisodeKey] | None = None) -> Iterator[Episode]:
        """The latest attempt at each episode, one at a time, in the order of the tasks."""
        for location, line in self._latest(only):
            yield self._episode(line, location)

    def first_tries(self) -> Iterator[Episode]:
        """The episodes that the run's figures rest on."""
        return (each for each in self.episodes() if not self.manifest.is_further_try(each.repeat))

    def reader(self) -> Callable[[EpisodeKey], Episode]:
        """For reading many episodes singly, while the folder stays as it is."""
        index = self._index()

        def read(key: EpisodeKey) -> Episode:
            location = index[key]
            with location.path.open("rb") as file:
                file.seek(location.offset)
                return self._episode(file.read(location.length), location)

        return read

    def replace_episodes(self, episodes: Iterable[Episode]) -> None:
        """They may be read from this folder as they are written. Merge first, or `parts/` overrules them."""
        replace(self.path / "episodes.jsonl", map(line_of, episodes))

    def journal_of(self, episode: Episode) -> Journal:
        return Journal(self.path.parents[1], self.manifest.journal, episode.task_id, episode.repeat)

    def merge(self) -> None:
        parts = self.path / "parts"
        if parts.exists():
            replace(self.path / "episodes.jsonl", (line.rstrip() + b"\n" for _, line in self._latest()))
            shutil.rmtree(parts)

    def set_damage_aside(self) -> Iterator[Path]:
        """Each damaged file is copied to NAME.damaged, and keeps only the records that can be read."""
        for name, kind in (("run.json", Manifest), ("tasks.jsonl", Task), ("episodes.jsonl", Episode)):
            path = self.path / name
            if path.is_file() and not all(is_whole(record, kind, path) for record in records_in(path)):
                copy = shutil.copyfile(path, path.with_name(f"{name}.damaged"))
                if kind is Manifest:
                    path.unlink()
                else:
                    replace(path, (record for record in records_in(copy) if is_whole(record, kind, path)))
                yield path

    def _episode(self, line: bytes, location: _Location) -> Episode:
        episode = decode(line, Episode, f"{location.path}, line {location.line}")
        return self._upgrade.episode(episode) if episode.version < VERSION else episode

    def _latest(self, only: Container[EpisodeKey] | None = None) -> Iterator[tuple[_Location, bytes]]:
        locations = [location for key, location in self._in_order() if only is None or key in only]
        with ExitStack() as stack:
            paths = {location.path for location in locations}
            files = {path: stack.enter_context(path.open("rb")) for path in paths}
            for location in locations:
                files[location.path].seek(location.offset)
                yield location, files[location.path].read(location.length)

    def _in_order(self) -> list[tuple[EpisodeKey, _Location]]:
        index, order = self._index(), {task_id: n for n, task_id in enumerate(self.tasks())}
        return [
            (key, index[key]) for key in sorted(index, key=lambda key: (order.get(key[0], len(order)), key))
        ]

    def _index(self) -> dict[EpisodeKey, _Location]:
        index, grown_to = {}, 0
        if self.exists and self.manifest.definition.exploratory:
            grown_to = self.manifest.definition.config["max_turns"]
        paths = [*self.path.glob("episodes.jsonl"), *self.path.glob("parts/*.jsonl")]
        state = grown_to, [(each.st_ino, each.st_size, each.st_mtime_ns) for each in map(Path.stat, paths)]
        if state == self._indexed[0]:
            return self._indexed[1]
        for path in paths:
            with path.open("rb", BUFFER_BYTES) as file:
                offset = 0
                for number, line in enumerate(file, 1):
                    if head := _head(line, path, number):
                        key = head.task_id, head.repeat
                        index[key] = _Location(path, number, offset, len(line), head.ending)
                        # The horizon has grown, so it is open again. Its replies are in the journal.
                        if head.ending == "max_turns" and len(head.turns) < grown_to and head.can_go_on:
                            del index[key]
                    offset += len(line)
        self._indexed = state, index
        return index


def _head(line: bytes, path: Path, number: int) -> _Head | None:
    """None for a blank line, and for a write that was cut off: that episode is played again, for free."""
    if line.isspace():
        return None
    try:
        return decode(line, _Head, f"{path}, line {number}")
    except UserError:
        if line.endswith(b"\n") and path.parent.name != "parts":
            raise
        return None
