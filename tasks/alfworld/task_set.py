"""The ALFWorld task set."""

from importlib.util import find_spec
from typing import ClassVar

from tidegauge.tasks.alfworld.data import Split, find_split, list_games
from tidegauge.tasks.alfworld.environment import HouseEnvironment
from tidegauge.tasks.common.abilities import ChecksSetup
from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.errors import missing_extra
from tidegauge.tasks.common.settings import configurable
from tidegauge.tasks.contract import Task


@configurable
class AlfWorld(NonBlocking, ChecksSetup):
    """The official games of one split. conf/task/alfworld.yaml explains the settings."""

    incidental: ClassVar = ("path",)
    observability: ClassVar = "partial"

    split: Split = "seen"
    path: str | None = None
    show_commands: bool = False

    def tasks(self) -> list[Task]:
        # The command that fetches the data comes with the extra, so that is asked for first.
        self.check()
        return list_games(find_split(self.path, self.split))

    def check(self) -> None:
        if not all(map(find_spec, ("alfworld", "textworld", "fast_downward"))):
            raise missing_extra("alfworld", "ALFWorld")
        find_split(self.path, self.split)

    def environment(self, task: Task) -> HouseEnvironment:
        file = find_split(self.path, self.split).parent / task.data["path"]
        return HouseEnvironment(file, task.data["hash"], self.show_commands)
