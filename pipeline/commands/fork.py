"""`tidegauge fork`: would another model, memory or remedy have saved these episodes?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from tidegauge.controllers.own_loop import OwnLoop
from tidegauge.pipeline.commands.dry_run import dry_run
from tidegauge.pipeline.judging.compare import compare
from tidegauge.pipeline.planning.cell import Cell
from tidegauge.pipeline.planning.grid import Grid
from tidegauge.pipeline.planning.imports import import_from
from tidegauge.pipeline.planning.plan import plan
from tidegauge.pipeline.planning.planner import SWEEP_WIDE
from tidegauge.pipeline.planning.spec import Fork
from tidegauge.pipeline.playing.launch import launch
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.store.sweep_folder import run_at
from tidegauge.pipeline.views.comparison import print_comparison
from tidegauge.pipeline.views.terminal import say
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.loops import loop_turns
from tidegauge.tasks.record import Episode, Turn
from tidegauge.tasks.seeds import digest

Point = int | Literal["first-loop"]

# These set the stage for both arms: a difference in them would not be the answer to the question.
_SHARED = {*SWEEP_WIDE, "task", "max_turns", "max_tokens", "max_seconds", "max_cost", "diagnosis"}
_ACCESS = ("base_url", "api_key_env", "timeout", "headers")


def fork(run: Path, turn: str, overrides: Sequence[str], command: Sequence[str]) -> bool:
    """Both arms go on from the same turns with the same fresh luck. Returns whether all was played."""
    if not (turn.isdecimal() or turn == "first-loop"):
        raise UserError(f"--at takes a number of turns, or first-loop, not '{turn}'.")
    at: Point = int(turn) if turn.isdecimal() else "first-loop"
    folder = run_at(run.absolute())
    definition = folder.manifest.definition
    if definition.imported:
        raise UserError(f"{run} was imported from logs, so there is no environment to go on in.")
    if refused := [
        each for each in overrides if _key(each) in ("task", "repeats", "experiment", "task.seed")
    ]:
        raise UserError(f"A fork keeps the stored tasks and repeats, so '{refused[0]}' cannot apply.")
    # The stored seed made the stored turns. A new one draws the luck of what follows.
    luck = [each for each in overrides if _key(each) == "seed"]
    overrides = [each for each in overrides if each not in luck]

    turns = {(e.task_id, e.repeat): kept for e in folder.episodes() if (kept := _kept(e, at)) is not None}
    if not turns:
        went_on = "had a loop and went on" if at == "first-loop" else f"went on after turn {at}"
        raise UserError(f"No episode of {run} {went_on}, so there is nothing to fork.")
    where = "the first loop" if at == "first-loop" else f"turn {at}"
    branch = Fork(
        identity=digest(definition.identity, at, luck),
        description=f"{len(turns)} episodes of {folder.path.name}, from {where}",
        turns=turns,
    )

    import_from(".")
    planned = plan(_cells(folder, branch, overrides), branch)
    if len(planned.runs) < 2:
        raise UserError("Name what to change, such as remedy=loop_breaker, memory=none or model=b.")
    if (
        Path(planned.options.output_dir, str(planned.options.name)).resolve()
        == folder.path.parents[1].resolve()
    ):
        raise UserError("A fork is a sweep of its own: give it another name.")
    stored = folder.tasks()
    for each in planned.runs:
        if isinstance(each.parts["controller"], OwnLoop):
            raise UserError(
                "An agent that owns its loop cannot be started in mid-episode, so it cannot fork."
            )
        if each.spec.budget.max_turns <= max(map(len, turns.values())):
            raise UserError(f"max_turns={each.spec.budget.max_turns} leaves no turn after the fork.")
        if changed := [
            task.id for task in each.tasks if task.id in stored and stored[task.id].hash != task.hash
        ]:
            raise UserError(f"The task {changed[0]} is no longer the one that was played.")
    say(f"Forking {branch.description}.")
    if planned.options.dry_run:
        dry_run(planned)
        return True
    outcome = launch(planned, command)
    for changed_arm in outcome.runs[1:] if outcome.complete else ():
        say("", stderr=False)
        print_comparison(compare(outcome.runs[0].folder, changed_arm.folder))
    return outcome.complete


def _cells(folder: RunFolder, branch: Fork, overrides: Sequence[str]) -> list[Cell]:
    definition, sweep = folder.manifest.definition, folder.path.parents[1]
    config: dict[str, Any] = definition.config | {
        "task": definition.config["task"]
        | {"limit": None, "ids": sorted({task for task, _ in branch.turns})},
        "repeats": folder.manifest.repeats,
        "output_dir": str(sweep.parent),
        "name": f"{sweep.name}-fork-{branch.identity[:6]}",
        "max_sweep_cost": None,
        "scheduler": None,
    }
    if "count" in config["task"]:
        config["task"]["count"] = max(config["task"]["count"], len(folder.tasks()))
    replaced = {_key(each) for each in overrides}

    def is_shared(override: str) -> bool:
        group, _, rest = _key(override).partition(".")
        return group in _SHARED or (group not in replaced and rest.startswith(_ACCESS))

    grid, base = Grid(), Cell(definition.choices, config, [], [], [])
    [unchanged] = grid.varied(base, [each for each in overrides if is_shared(each)], single=True)
    cells = [unchanged, *grid.varied(base, overrides)]
    for cell in cells:
        cell.typed = cells[-1].typed
        for role in ("model", "worker"):
            node = cell.config.get(role) or {}
            for key in ("base_url", "headers"):
                if "***" in str(node.get(key)):
                    raise UserError(f"{role}.{key} held a secret, which was not stored. Give it again.")
    return cells


def _kept(episode: Episode, at: Point) -> list[Turn] | None:
    """The turns before the fork; None if the episode is unscored or was over by then."""
    turns = episode.turns
    if at == "first-loop":
        steps = [(turn.state, turn.action) for turn in turns]
        marks = loop_turns(steps)
        if not any(marks):
            return None
        # Up to where the loop can first be seen, which takes the whole of its second round.
        at = next(n for n in range(marks.index(True) + 1, len(steps) + 1) if any(loop_turns(steps[:n])))
    return turns[:at] if episode.success is not None and at < len(turns) else None


def _key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]
