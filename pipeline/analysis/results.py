"""A sweep's results: each run's own, and what follows from setting runs side by side."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

from tidegauge.pipeline.analysis.caveats import missed_aims
from tidegauge.pipeline.analysis.comparisons.contrast import Match
from tidegauge.pipeline.analysis.comparisons.factors import Design, changed_key
from tidegauge.pipeline.analysis.comparisons.saturation import saturation
from tidegauge.pipeline.analysis.comparisons.wording import changes
from tidegauge.pipeline.analysis.diagnosis.finding import Case, Finding, Tried
from tidegauge.pipeline.analysis.diagnosis.rules import diagnose
from tidegauge.pipeline.analysis.grouping import grouped
from tidegauge.pipeline.analysis.metrics.differences import auv_per_hint, fault_loss, memory_index
from tidegauge.pipeline.analysis.metrics.intervals import Metrics, named
from tidegauge.pipeline.analysis.naming.labels import columns, labels, settings
from tidegauge.pipeline.analysis.naming.short_labels import shortened
from tidegauge.pipeline.analysis.naming.task_sets import name_task_sets
from tidegauge.pipeline.analysis.run_result import RunResult, measure
from tidegauge.pipeline.spec.run import WINDOW_MEMORY
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.tasks.common.errors import UserError


def analyse(
    folders: Sequence[RunFolder],
    launched: Collection[Path] = (),
    horizon: int | None = None,
    *,
    for_report: bool = True,
    profiled: bool = True,
    helper: Executor | None = None,
) -> list[RunResult]:
    """Score every run but the false starts: those that an earlier launch left with nothing scored."""
    runs = [measure(folder, horizon, helper, profiled=profiled, for_report=for_report) for folder in folders]
    runs = [
        run for run in runs if run.folder in launched or run.definition.has_no_tasks or run.metrics["scored"]
    ]
    describe(runs)
    _note_search(runs)
    eligible = [
        run
        for run in runs
        if run.uses_model and run.is_ranked and not (run.definition.imported or run.prompts_cut)
    ]
    eligible = [run for run in eligible if "memory" not in missed_aims(run.definition, run.scores)]
    arms = grouped(eligible, lambda run: run.definition.memory_arms)
    design = Design(runs)
    for run in runs:
        if run in eligible:
            run.metrics |= _memory_metrics(run, arms[run.definition.memory_arms])
        run.metrics |= _hint_metrics(run, runs) | _fault_metrics(run, runs)
        run.diagnose = partial(_diagnose, run, design)
    return runs


def describe(runs: Sequence[RunResult]) -> None:
    """Name the runs and their task sets by what differs between them."""
    definitions = [run.definition for run in runs]
    names = zip(labels(definitions), columns(definitions), settings(definitions), strict=True)
    for run, own in zip(runs, names, strict=True):
        run.label, run.columns, run.settings = own
    for run, short in zip(runs, shortened([run.label for run in runs]), strict=True):
        run.short_label = short
    for run, name in zip(runs, name_task_sets(runs), strict=True):
        run.task_set = name


def _note_search(runs: Sequence[RunResult]) -> None:
    if not any(run.manifest.looks and run.manifest.looks.find for run in runs):
        return
    decision = SweepFolder(runs[0].folder.parents[1]).decision()
    searched = {arm.run for arm in decision.arms} if decision else ()
    for run in runs:
        run.decision = decision if run.folder.name in searched and not run.manifest.outdated else None
        standing = run.manifest.looks.standing if run.decision and run.manifest.looks else None
        run.columns["search"] = "dropped" if run.is_dropped else standing
        if run.is_dropped:
            run.label, run.short_label = f"{run.label} (dropped)", f"{run.short_label} (dropped)"


def _diagnose(run: RunResult, design: Design) -> list[Finding]:
    def tried(key: str, value: str) -> Tried | None:
        for other in design.task_sets.get(run.task_set, ()) if run.is_ranked else ():
            if changed_key(run, other) == key and other.settings[key] == value and other.metrics["scored"]:
                contrast = design.contrast(Match(run, other))
                return Tried(helps=contrast.verdict == "better", result=changes(contrast))
        return None

    partner = run.without_memory
    case = Case(
        run.folder,
        run.manifest,
        run.planned,
        run.horizon,
        run.prompts_cut,
        partner.planned if partner else (),
        tried,
        run.profile,
        design.contrast(Match(partner, run)).difference("auv") if partner else None,
    )
    return diagnose(case)


def _hint_metrics(run: RunResult, runs: Sequence[RunResult]) -> Metrics:
    for partner in _partners(run, runs, run.definition.unhinted):
        with suppress(UserError):
            return auv_per_hint(run.scores, partner.scores, run.horizon)
    return {}


def _fault_metrics(run: RunResult, runs: Sequence[RunResult]) -> Metrics:
    count = {"faults": run.metrics.get("faults", 0)} if "fault" in run.definition.choices else {}
    for partner in _partners(run, runs, run.definition.faultless):
        with suppress(UserError):
            return count | fault_loss(run.planned, partner.planned, run.horizon)
    return count


def _partners(run: RunResult, runs: Sequence[RunResult], identity: str | None) -> list[RunResult]:
    if run.manifest.outdated or identity == run.definition.identity:
        return []
    return [each for each in runs if each.definition.identity == identity and not each.manifest.outdated]


def _memory_metrics(run: RunResult, arms: Sequence[RunResult]) -> Metrics:
    metrics: Metrics = {}
    arms = [arm for arm in arms if arm.max_turns == run.max_turns]
    # Where several arms recall nothing, `memory=none` is the baseline of the others too.
    partners = sorted(
        (arm for arm in arms[::-1] if arm.definition.no_memory), key=lambda arm: _window(arm) is not None
    )
    for partner in takewhile(lambda arm: arm is not run, partners):
        # An arm that was played on other data under the same task ids is no partner.
        with suppress(UserError):
            metrics |= memory_index(run.planned, partner.planned, run.horizon)
            run.without_memory = partner
            break
    windows = {
        window: arm
        for arm in arms
        if (window := _window(arm)) is not None
        and arm.metrics["auv"] is not None
        and arm.task_set == run.task_set
    }
    if len(windows) > 1 and _window(run) is not None:
        run.among_windows = run in windows.values()
        metrics |= named("saturation_window", saturation(windows))
    return metrics


def _window(run: RunResult) -> int | None:
    memory = run.definition.config["memory"]
    return int(memory["window"]) if memory["_target_"] == WINDOW_MEMORY else None
