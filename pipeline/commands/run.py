"""`tidegauge run` and `python run.py`.

Start-up is mostly imports, so each waits for its use, and none is done twice where that can be helped.
"""

import gc
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from tidegauge.pipeline.planning.cell import Order
from tidegauge.pipeline.planning.imports import import_from
from tidegauge.pipeline.playing.forks import Forks, can_fork

if TYPE_CHECKING:
    from tidegauge.pipeline.playing.launch import Outcome

_FLAGS_OF_A_LAUNCH = ("-m", "--multirun", "--config-dir", "--config-path", "--config-name")


def run(arguments: Sequence[str]) -> bool:
    """Whether all that was asked for is done."""
    script = Path(sys.argv[0])
    program = ["python", str(script)] if script.name == "run.py" else ["tidegauge", "run"]
    flags = [argument.partition("=")[0] for argument in arguments if argument.startswith("-")]
    # Hydra's plugins are the user's code: what they set up must hold in this process, and may not be copied.
    forking = (
        can_fork() and all(flag in _FLAGS_OF_A_LAUNCH for flag in flags) and not find_spec("hydra_plugins")
    )
    with _no_collecting():
        order = _read_aside(arguments) if forking else _read(arguments)
    if order is None:
        return True

    from tidegauge.pipeline.playing.workers import forked_workers

    import_from(*order.import_folders)
    with forked_workers(order) if forking else nullcontext() as forks:
        return run_order(order, program, arguments, forks).complete


def run_order(
    order: Order, program: Sequence[str], arguments: Sequence[str], forks: Forks | None = None
) -> "Outcome":
    from tidegauge.pipeline.commands.dry_run import dry_run
    from tidegauge.pipeline.planning.plan import plan
    from tidegauge.pipeline.playing.launch import Outcome, launch
    from tidegauge.pipeline.views.terminal import say

    if order.targets(ours=False):
        from tidegauge.pipeline.planning.hydra_setup import resume_hydra

        resume_hydra(order)
    planned = plan(order.cells)
    for notice in planned.notices:
        say(notice, "yellow")
    if planned.options.dry_run:
        dry_run(planned)
        return Outcome(Path(planned.options.output_dir, str(planned.options.name or "")), [], complete=True)
    return launch(planned, [*program, *arguments], (*program, *order.flags), forks)


def _read(arguments: Sequence[str]) -> Order | None:
    from tidegauge.pipeline.commands.hydra_flags import read_order

    return read_order(arguments)


def _read_aside(arguments: Sequence[str]) -> Order | None:
    """Hydra composes in a copy of this process, while this one imports what the workers will inherit."""
    try:
        with Forks(1) as aside:
            reading = aside.submit(_read, arguments)
            import_module("tidegauge.pipeline.playing.launch")
            return reading.result()
    except BrokenExecutor:
        return _read(arguments)


@contextmanager
def _no_collecting() -> Iterator[None]:
    """Modules are no garbage, now or at the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
