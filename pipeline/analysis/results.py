"""A sweep's results, computed from its files alone."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from tidegauge.pipeline.analysis.diagnosis.finding import Case, Finding
from tidegauge.pipeline.analysis.diagnosis.rules import diagnose
from tidegauge.pipeline.analysis.health import Health, unscored_warning
from tidegauge.pipeline.analysis.metrics.differences import auv_per_hint, memory_index, saturation_point
from tidegauge.pipeline.analysis.metrics.intervals import Metrics
from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.analysis.metrics.summary import Curve, by_kind, success_curve, summarize
from tidegauge.pipeline.analysis.metrics.table import score
from tidegauge.pipeline.analysis.naming import columns, labels
from tidegauge.pipeline.spec.run import WINDOW_MEMORY, Definition
from tidegauge.pipeline.store.run_folder import Manifest, RunFolder
from tidegauge.tasks.errors import UserError


@dataclass(eq=False, kw_only=True)
class RunResult:
    folder: Path
    manifest: Manifest
    scores: Sequence[Score]
    horizon: int
    metrics: Metrics
    curve: Curve
    by_kind: dict[str, Metrics]
    warnings: list[str]
    prompts_cut: bool = False
    label: str = ""
    """What sets this run apart from the others of its sweep, such as `a, memory=none`."""
    columns: dict[str, object] = field(default_factory=dict)
    """`task`, `model`, `controller`, `memory`, `remedy`, `max_turns`, and every other swept key."""
    diagnosis: list[Finding] = field(default_factory=list)
    without_memory: Sequence[Score] = ()
    """The scores that its Memory Index is measured against."""

    @property
    def definition(self) -> Definition:
        return self.manifest.definition

    @property
    def uses_model(self) -> bool:
        return not self.definition.baseline

    @property
    def complete(self) -> bool:
        """Every planned episode is there, and none ended in error."""
        return sum(each.ending != "error" for each in self.scores) >= self.manifest.planned

    @property
    def controls_its_end(self) -> bool:
        ends_itself = self.definition.config["task"]["termination"] == "self"
        return ends_itself or self.metrics["effective_patch_rate"] is not None


def analyse(
    folders: Sequence[RunFolder], launched: Collection[Path] = (), horizon: int | None = None
) -> list[RunResult]:
    """Score every run but the false starts: those that an earlier launch left with nothing scored."""
    runs = [_score(folder, horizon) for folder in folders]
    runs = [run for run in runs if run.folder in launched or run.definition.imported or run.metrics["scored"]]
    definitions = [run.definition for run in runs]
    arms = defaultdict(list)
    for run in runs:
        if run.uses_model and not (run.definition.imported or run.prompts_cut):
            arms[run.definition.memory_arms].append(run)
    for run, label, row in zip(runs, labels(definitions), columns(definitions), strict=True):
        run.label, run.columns = label, row
        if run in arms[run.definition.memory_arms]:
            run.metrics |= _memory_metrics(run, arms[run.definition.memory_arms])
        run.metrics |= _hint_metrics(run, runs)
        case = Case(run.folder, run.manifest, run.scores, run.horizon, run.prompts_cut, run.without_memory)
        run.diagnosis = diagnose(case)
    return runs


def _score(folder: RunFolder, horizon: int | None) -> RunResult:
    manifest, scores, health = folder.manifest, [], Health()
    for episode in folder.episodes():
        scores.append(score(episode))
        health.add(episode)
    played, warnings = manifest.definition.config["max_turns"], health.warnings()
    horizon = horizon or int(played)
    if horizon > played and not manifest.definition.imported:
        warnings.append(f"It was played for {played} turns, so its AUV at {horizon} is a lower bound.")
    if manifest.definition.exploratory:
        warnings.append(f"Its horizon of {played} turns grew with the data, so its AUV is exploratory.")
    metrics = summarize(scores, horizon, manifest.planned, manifest.repeats) | {"saturation_window": None}
    return RunResult(
        folder=folder.path,
        manifest=manifest,
        scores=scores,
        horizon=horizon,
        metrics=metrics,
        curve=success_curve(scores, horizon),
        by_kind=by_kind(scores, horizon),
        warnings=[*unscored_warning(metrics), *warnings],
        prompts_cut=health.prompts_cut,
    )


def _hint_metrics(run: RunResult, runs: Sequence[RunResult]) -> Metrics:
    for partner in runs:
        if partner.definition.identity == run.definition.unhinted != run.definition.identity:
            with suppress(UserError):
                return auv_per_hint(run.scores, partner.scores, run.horizon)
    return {}


def _memory_metrics(run: RunResult, arms: Sequence[RunResult]) -> Metrics:
    metrics: Metrics = {}
    arms = [arm for arm in arms if arm.definition.config["max_turns"] == run.definition.config["max_turns"]]
    # Where several arms recall nothing, `memory=none` is the baseline of the others too.
    partners = sorted(
        (arm for arm in arms[::-1] if arm.definition.no_memory), key=lambda arm: _window(arm) is not None
    )
    for partner in takewhile(lambda arm: arm is not run, partners):
        # An arm that was played on other data under the same task ids is no partner.
        with suppress(UserError):
            metrics |= memory_index(run.scores, partner.scores, run.horizon)
            run.without_memory = partner.scores
            break
    auvs = {_window(arm): arm.metrics["auv"] for arm in arms}
    by_window = {window: auv for window, auv in auvs.items() if window is not None and auv is not None}
    if len(by_window) > 1 and _window(run) is not None:
        metrics["saturation_window"] = saturation_point(by_window)
    return metrics


def _window(run: RunResult) -> int | None:
    memory = run.definition.config["memory"]
    return int(memory["window"]) if memory["_target_"] == WINDOW_MEMORY else None
