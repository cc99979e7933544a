"""`tidegauge compare`: did the change from run A to run B help?"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from tidegauge.pipeline.analysis.metrics.differences import (
    Difference,
    Verdict,
    differences,
    paired,
    smallest_effect,
    task_changes,
)
from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.analysis.metrics.table import METRICS, score
from tidegauge.pipeline.analysis.naming import labels
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.store.sweep_folder import run_at
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Episode, Usage

JSON_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Side:
    folder: str
    label: str
    episodes: int
    complete: bool
    """Every planned episode is there, and none ended in error."""
    unshared: list[str]
    """The tasks that only this run has."""
    unscored: list[str]
    """The shared tasks of which it has an episode with no verdict."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Its fields are the JSON's."""

    version: int = JSON_VERSION
    a: Side
    b: Side
    horizon: int
    shared_tasks: int
    verdict: Verdict | None
    """B's AUV against A's; None where no episode is scored in both."""
    smallest_effect: float | None
    metrics: dict[str, Difference]
    gained: list[str]
    """The tasks that B solved more often than A."""
    lost: list[str]
    notes: list[str]


def compare(a: Path, b: Path, horizon: int | None = None) -> Comparison:
    """B minus A, paired by task and repeat. `horizon` defaults to the shorter budget."""
    folders = run_at(a), run_at(b)
    definitions = [folder.manifest.definition for folder in folders]
    own = [int(definition.config["max_turns"]) for definition in definitions]
    # A log's horizon is only its longest episode: an agent that crashes early must not shrink the window.
    budgets = [turns for turns, each in zip(own, definitions, strict=True) if not each.imported]
    horizon = horizon or min(budgets, default=max(own))
    cut = None if any(each.imported for each in definitions) else max(horizon, min(own))
    in_a, in_b = ([score(_within(episode, cut)) for episode in folder.episodes()] for folder in folders)

    if not (pairs := paired(in_a, in_b)):
        raise UserError(f"These runs have no episode in common. A has {_ids(in_a)}; B has {_ids(in_b)}.")
    if not (metrics := differences(pairs, horizon)):
        raise UserError("These runs have nothing to compare: each shared episode is empty or ended in error.")

    shared = {each.task_id for each, _ in pairs}
    notes = _horizon_notes(folders, horizon, cut)
    if spare := sum(each.task_id in shared for each in (*in_a, *in_b)) - 2 * len(pairs):
        notes.append(f"Repeats that only one run has are left out: {spare} of the shared tasks' episodes.")
    solved = task_changes(METRICS["success_rate"], pairs, horizon)
    label_a, label_b = labels(definitions)
    return Comparison(
        a=_side(folders[0], label_a, in_a, shared),
        b=_side(folders[1], label_b, in_b, shared),
        horizon=horizon,
        shared_tasks=len(shared),
        verdict=metrics["auv"].verdict if "auv" in metrics else None,
        smallest_effect=smallest_effect(pairs, horizon),
        metrics=metrics,
        gained=[task for task, change in solved.items() if change > 0],
        lost=[task for task, change in solved.items() if change < 0],
        notes=notes,
    )


def _within(episode: Episode, budget: int | None) -> Episode:
    """The episode as it would have ended under this budget of turns."""
    if budget is None or len(episode.turns) <= budget:
        return episode
    cut = replace(
        episode, turns=episode.turns[:budget], unfinished_calls=[], ending="max_turns", success=False
    )
    if episode.usage.calls is not None:
        cut.usage = Usage.total(call.usage for call in cut.calls())
    return cut


def _horizon_notes(folders: Sequence[RunFolder], horizon: int, cut: int | None) -> list[str]:
    definitions = [folder.manifest.definition for folder in folders]
    own = [definition.config["max_turns"] for definition in definitions]
    notes = []
    if own[0] != own[1]:
        used = "the shorter" if horizon == min(own) else f"{horizon} turns"
        notes.append(f"The horizons differ ({own[0]} turns in A, {own[1]} in B), and AUV covers {used}.")
    for name, definition, turns in zip("AB", definitions, own, strict=True):
        if cut and turns > cut:
            notes.append(f"{name}'s episodes are cut after turn {cut}, for every metric.")
        if turns < horizon and not definition.imported:
            notes.append(f"{name} was played for {turns} turns, so its AUV at {horizon} is a lower bound.")
        if turns != horizon and definition.config.get("controller", {}).get("show_budget"):
            notes.append(f"{name} was told of a budget of {turns} turns, and may have paced itself by that.")
        if definition.exploratory:
            notes.append(f"{name}'s horizon grew with the data, so its AUV there is exploratory.")
    return notes


def _side(folder: RunFolder, label: str, scores: Sequence[Score], shared: set[str]) -> Side:
    return Side(
        folder=str(folder.path),
        label=label,
        episodes=len(scores),
        complete=sum(each.ending != "error" for each in scores) >= folder.manifest.planned,
        unshared=[*dict.fromkeys(each.task_id for each in scores if each.task_id not in shared)],
        unscored=[*dict.fromkeys(s.task_id for s in scores if s.task_id in shared and not s.scored)],
    )


def _ids(scores: Sequence[Score]) -> str:
    return f"tasks such as {scores[0].task_id[:80]!r}" if scores else "no episodes"
