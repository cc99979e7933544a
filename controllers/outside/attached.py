"""The controller for an agent that something else has launched, and whose requests simply arrive."""

import asyncio

from tidegauge.controllers.contract import Decision, Scene
from tidegauge.controllers.models.contract import ModelFailure
from tidegauge.controllers.optional import SeesEnd, UsesModel
from tidegauge.controllers.outside.contract import Host, IsOutside
from tidegauge.controllers.outside.dialogues import Dialogues
from tidegauge.controllers.outside.own_tools import OwnTools
from tidegauge.tasks.abilities import Closes
from tidegauge.tasks.blocking import NonBlocking


class AttachedAgent(NonBlocking, IsOutside, UsesModel, SeesEnd, Closes):
    uses_model = True
    scene: Scene

    def __init__(self, dialogues: Dialogues | None = None) -> None:
        self.session: OwnTools | None = None
        self.started = asyncio.Event()
        self._dialogues = dialogues or Dialogues()

    def connect(self, host: Host) -> None:
        self._host = host

    async def decide(self, scene: Scene) -> Decision:
        if self.session is None:
            self.scene, self.session = scene, OwnTools(scene, self._host, self._dialogues)
            # We cannot start it again, so after an outage it is left to try again by itself.
            self.session.passing = ModelFailure
            self.started.set()
        return await self.session.decide(scene)

    async def end(self, scene: Scene) -> None:
        if self.session:
            await self.session.end()

    def close(self) -> None:
        if self.session:
            self.session.close()
