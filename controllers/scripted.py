"""Reference controllers for the code arena. They are scripts, not models."""

import json
from collections.abc import Sequence
from typing import ClassVar

from tidegauge.controllers.contract import Scene
from tidegauge.tasks.code.problem import is_test
from tidegauge.tasks.common.abilities import required
from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.settings import configurable
from tidegauge.tasks.optional import HasFiles

TEST = json.dumps({"type": "test"})


@configurable
class Always(NonBlocking):
    """Takes one action, whatever it sees."""

    baseline: ClassVar[bool] = True

    action: str

    def decide(self, scene: Scene) -> str:
        return self.action


@configurable
class Preset(NonBlocking):
    """Writes one fixed patch, tests, and finishes whatever the tests say."""

    baseline: ClassVar[bool] = True
    needs: ClassVar[Sequence[str]] = ["files"]

    path: str
    content: str

    def decide(self, scene: Scene) -> str:
        return {1: _patch(self.path, self.content), 2: TEST}.get(scene.turn, "finish")


@configurable
class Runaway(NonBlocking):
    """Rewrites a file unchanged and tests, for ever."""

    baseline: ClassVar[bool] = True
    needs: ClassVar[Sequence[str]] = ["files"]

    def decide(self, scene: Scene) -> str:
        if scene.turn % 2 == 0:
            return TEST
        files = required(scene.environment, HasFiles).files
        path = min(files, key=lambda path: (not path.endswith(".py"), is_test(path), path))
        return _patch(path, files[path].decode("utf-8-sig").replace("\r\n", "\n"))


def _patch(path: str, content: str) -> str:
    return json.dumps({"type": "patch", "path": path, "content": content})
