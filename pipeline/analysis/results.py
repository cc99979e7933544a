"""A sweep's results, computed from its files alone."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from tidegauge.pipeline.analysis.diagnosis.finding import Case, Finding
from tidegauge.pipeline.analysis.diagnosis.rules import diagnose
from tidegauge.pipeline.analysis.health import Health
from tidegauge.pipeline.analysis.metrics.differences import auv_per_hint, memory_index, saturation_point
from tidegauge.pipeline.analysis.metrics.intervals import Metrics
from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.analysis.metrics.summary import Curve, by_kind, estimate, success_curve, summarize
from tidegauge.pipeline.analysis.metrics.table import METRICS, score
from tidegauge.pipeline.analysis.naming import columns, labels
from tidegauge.pipeline.spec.run import WINDOW_MEMORY, Definition
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.tasks.errors import UserError


@dataclass
class RunResult:
    folder: Path
    label: str
    """What sets this run apart from the others of its sweep, such as `a, memory=none`."""
    columns: dict[str, object]
    """`task`, `model`, `controller`, `memory`, `remedy`, `max_turns`, and every other swept key."""
    uses_model: bool
    """False for our scripted baselines."""
    horizon: int
    metrics: Metrics
    curve: Curve
    warnings: list[str] = field(default_factory=list)
    by_kind: dict[str, Metrics] = field(default_factory=dict)
    observability: str | None = None
    show_kinds: bool = False
    controls_its_end: bool = False
    exploratory: bool = False
    """The horizon was chosen from the data."""
    diagnosis: list[Finding] = field(default_factory=list)
    scores: Sequence[Score] = ()
    without_memory: Sequence[Score] = ()
    """The scores that its Memory Index is measured against."""


@dataclass
class _Scored:
    folder: RunFolder
    scores: list[Score]
    health: Health
    without_memory: Sequence[Score] = ()

    @property
    def definition(self) -> Definition:
        return self.folder.manifest.definition


def analyse(
    folders: Sequence[RunFolder], launched: Collection[Path] = (), horizon: int | None = None
) -> list[RunResult]:
    """Score every run but the false starts: those that an earlier launch left with nothing scored."""
    runs = [_score(folder) for folder in folders]
    runs = [
        run
        for run in runs
        if run.folder.path in launched or run.definition.imported or any(s.scored for s in run.scores)
    ]
    definitions = [run.definition for run in runs]
    arms = defaultdict(list)
    for run in runs:
        if not (run.definition.baseline or run.definition.imported or run.health.prompts_cut):
            arms[run.definition.memory_arms].append(run)

    results, asked = [], horizon
    for run, label, row in zip(runs, labels(definitions), columns(definitions), strict=True):
        manifest, played = run.folder.manifest, run.definition.config["max_turns"]
        horizon = asked or played
        warnings = run.health.warnings()
        if horizon > played and not run.definition.imported:
            warnings.append(f"It was played for {played} turns, so its AUV at {horizon} is a lower bound.")
        metrics = summarize(run.scores, horizon, manifest.planned, manifest.repeats)
        metrics["saturation_window"] = None
        if any(run is arm for arm in arms[run.definition.memory_arms]):
            metrics |= _memory_metrics(run, arms[run.definition.memory_arms], horizon)
        metrics |= _hint_metrics(run, runs, horizon)
        if run.definition.exploratory:
            warnings.append(f"Its horizon of {played} turns grew with the data, so its AUV is exploratory.")
        task = run.definition.config["task"]
        results.append(
            RunResult(
                folder=run.folder.path,
                label=label,
                columns=row,
                uses_model=not run.definition.baseline,
                horizon=horizon,
                metrics=metrics,
                curve=success_curve(run.scores, horizon),
                warnings=warnings,
                scores=run.scores,
                without_memory=run.without_memory,
                by_kind=by_kind(run.scores, horizon),
                observability=run.definition.observability,
                exploratory=run.definition.exploratory,
                diagnosis=_diagnosis(run, horizon),
                show_kinds=task["show_kinds"],
                controls_its_end=task["termination"] == "self" or metrics["effective_patch_rate"] is not None,
            )
        )
    return results


def _score(folder: RunFolder) -> _Scored:
    run = _Scored(folder, [], Health())
    for episode in folder.episodes():
        run.scores.append(score(episode))
        run.health.add(episode)
    return run


def _diagnosis(run: _Scored, horizon: int) -> list[Finding]:
    case = Case(
        folder=run.folder.path,
        manifest=run.folder.manifest,
        scores=run.scores,
        horizon=horizon,
        prompts_cut=run.health.prompts_cut,
        without_memory=run.without_memory,
    )
    return diagnose(case)


def _hint_metrics(run: _Scored, runs: Sequence[_Scored], horizon: int) -> Metrics:
    for partner in runs:
        if (
            partner is not run
            and partner.definition.identity == run.definition.unhinted != run.definition.identity
        ):
            with suppress(UserError):
                return auv_per_hint(run.scores, partner.scores, horizon)
    return {}


def _memory_metrics(run: _Scored, arms: Sequence[_Scored], horizon: int) -> Metrics:
    metrics: Metrics = {}
    arms = [arm for arm in arms if arm.definition.config["max_turns"] == run.definition.config["max_turns"]]
    # Where several arms recall nothing, `memory=none` is the baseline of the others too.
    partners = sorted(
        (arm for arm in arms[::-1] if arm.definition.no_memory), key=lambda arm: _window(arm) is not None
    )
    for partner in takewhile(lambda arm: arm is not run, partners):
        # An arm that was played on other data under the same task ids is no partner.
        with suppress(UserError):
            metrics |= memory_index(run.scores, partner.scores, horizon)
            run.without_memory = partner.scores
            break
    auv_by_window = {
        window: auv.estimate
        for arm in arms
        if (window := _window(arm)) is not None and (auv := estimate(METRICS["auv"], arm.scores, horizon))
    }
    if len(auv_by_window) > 1 and _window(run) is not None:
        metrics["saturation_window"] = saturation_point(auv_by_window)
    return metrics


def _window(run: _Scored) -> int | None:
    memory = run.definition.config["memory"]
    return int(memory["window"]) if memory["_target_"] == WINDOW_MEMORY else None
