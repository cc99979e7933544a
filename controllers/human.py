"""A person at the terminal."""

import signal
import sys
import threading
from typing import ClassVar

from tidegauge.controllers.contract import Scene
from tidegauge.controllers.optional import SeesEnd
from tidegauge.tasks.common.abilities import offers
from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.optional import DescribesTools

MOST_LISTED = 40


class Human(NonBlocking, SeesEnd):
    """It holds up the event loop on purpose: only the main thread can read Ctrl-C."""

    interactive: ClassVar[bool] = True
    uses_memory: ClassVar[bool] = False

    def decide(self, scene: Scene) -> str:
        if scene.turn == 1:
            _show(f"\n{'=' * 60}\n{scene.environment.rules}\n\nGoal: {scene.environment.goal}")
            if offers(scene.environment, DescribesTools):
                _show(scene.environment.tool_guide)
            _show("Type an action, `finish`, `give_up REASON`, or `?` for the legal actions.")
        _show("\n".join(["", scene.observation, *scene.advice]))
        while (action := _read(f"{scene.turn}/{scene.max_turns}> ")) in ("", "?"):
            legal = scene.legal_actions()
            _show(", ".join(legal[:MOST_LISTED]) + ", ..." * (len(legal) > MOST_LISTED) or "See the rules.")
        return action

    def end(self, scene: Scene) -> None:
        _show(f"\n{scene.observation}\nThe episode is over.")


def _show(text: str) -> None:
    shown = "".join(each if each.isprintable() or each in "\n\t" else "?" for each in text)
    print(shown.encode(encoding := sys.stdout.encoding or "utf-8", "backslashreplace").decode(encoding))


def _read(prompt: str) -> str:
    # asyncio's own handler would let Ctrl-C wait for the Enter key.
    in_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, signal.default_int_handler) if in_main else None
    try:
        return input(prompt).strip()
    except EOFError:
        raise UserError("The input ended before the episode did.") from None
    finally:
        if before:
            signal.signal(signal.SIGINT, before)
