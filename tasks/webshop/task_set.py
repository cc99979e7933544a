"""The WebShop task set."""

import sys
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

import msgspec

from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.errors import UserError, missing_extra
from tidegauge.tasks.common.settings import configurable
from tidegauge.tasks.contract import Task
from tidegauge.tasks.webshop.environment import Shop
from tidegauge.tasks.webshop.files import Files, find, find_files
from tidegauge.tasks.webshop.goals import Goal, Split, human_goals, select, synthetic_goals
from tidegauge.tasks.webshop.store import Store, open_store

PUBLISHED_SYNTHETIC, PUBLISHED_HUMAN = 6_910, 12_087


@configurable
class WebShop(NonBlocking):
    """The original's products and goals, from `path`. conf/task/webshop.yaml explains the settings."""

    incidental: ClassVar = ("path", "cache")
    observability: ClassVar = "partial"

    path: str | None = None
    split: Split = "tide"
    seed: int = 0
    cache: str = "~/.cache/tidegauge/webshop"

    def tasks(self) -> list[Task]:
        goals = self._goals()
        source = {"catalogue": self.store.fingerprint, "nouns": "listed" if self._files.nouns else "words"}
        return [
            Task(
                f"{self.split}-{n:03}",
                {"goal": msgspec.to_builtins(goal), **source},
                self.store[goal.asin].category,
            )
            for n, goal in enumerate(goals)
        ]

    def environment(self, task: Task) -> Shop:
        if task.data["catalogue"] != self.store.fingerprint:
            raise UserError(
                f"Task {task.id} was made from other data than {self._files.products} and the files with it. "
                "Restore them (title_nouns.json counts too), or launch the sweep again on the present data."
            )
        return Shop(self.store, msgspec.convert(task.data["goal"], Goal), self.seed)

    @cached_property
    def store(self) -> Store:
        if not all(map(find_spec, ("ijson", "rapidfuzz", "Stemmer"))):
            raise missing_extra("webshop", "WebShop")
        return open_store(self._files, Path(self.cache).expanduser().resolve())

    @cached_property
    def _files(self) -> Files:
        return find_files(self.path, small=self.split == "tide")

    def _goals(self) -> list[Goal]:
        if self.split == "tide":
            file, read, published = self._files.attributes, synthetic_goals, PUBLISHED_SYNTHETIC
        else:
            file, read, published = find(self.path, "items_human_ins.json"), human_goals, PUBLISHED_HUMAN
        goals = list(read(self.store, file, self.seed))
        found = f"{file} gives {len(goals):,} goals where the original has {published:,}"
        if not (selected := select(goals, self.split)):
            raise UserError(f"{found}, and none is in the '{self.split}' split. Use the complete files.")
        if len(goals) != published:
            print(f"{found}: this is not the published '{self.split}' split.", file=sys.stderr)
        return selected
