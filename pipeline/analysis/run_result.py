"""One run's results, computed from its files alone."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from math import nan
from pathlib import Path

from tidegauge.pipeline.analysis.behaviour.profile import Profile
from tidegauge.pipeline.analysis.caveats import caveats
from tidegauge.pipeline.analysis.diagnosis.finding import Finding
from tidegauge.pipeline.analysis.metrics.custom import CustomValues
from tidegauge.pipeline.analysis.metrics.intervals import Metrics, named
from tidegauge.pipeline.analysis.metrics.members import pooled
from tidegauge.pipeline.analysis.metrics.model_labels import declarations
from tidegauge.pipeline.analysis.metrics.score import Member, Score
from tidegauge.pipeline.analysis.metrics.summary import Curve, by_kind, success_curve, summarize
from tidegauge.pipeline.analysis.metrics.table import Metric
from tidegauge.pipeline.analysis.outlines import Outline
from tidegauge.pipeline.analysis.scoring import score_episodes
from tidegauge.pipeline.spec.keys import AGENT_ROLES, roles_in
from tidegauge.pipeline.spec.run import Definition
from tidegauge.pipeline.spec.search import Decision
from tidegauge.pipeline.store.manifest import Manifest
from tidegauge.pipeline.store.run_files.labels import RunLabels
from tidegauge.pipeline.store.run_folder import EpisodeKey, RunFolder
from tidegauge.tasks.record.episode import Usage

FEWEST_TASKS = 5
"""That a remark on a part of a run may rest on."""

_SPENDING = {*Usage.__struct_fields__, "tokens", "failed_cost_usd"}


@dataclass(eq=False, kw_only=True)
class RunResult:
    folder: Path
    manifest: Manifest
    scores: Sequence[Score]
    stored: RunFolder
    """It has indexed the episodes, for reading some of them again."""
    outlines: dict[EpisodeKey, Outline]
    unplayed: Sequence[Score] = ()
    """A stand-in for each episode that was planned and is not there."""
    retries: Sequence[Score] = ()
    """A gate's further tries."""
    horizon: int
    metrics: Metrics
    curve: Curve
    by_kind: dict[str, Metrics]
    warnings: list[str]
    model_labelled: Sequence[str] = ()
    """The warnings that say which of its figures rest on a model's labels."""
    labelled_verdicts: int = 0
    """The episodes whose verdict is a model's label."""
    prompts_cut: bool = False
    openings: dict[str, str] = field(default_factory=dict)
    """By task, for logs that leave the task set to be guessed."""
    profile: Profile = field(default_factory=Profile)
    custom: dict[str, Metric] = field(default_factory=dict)
    """The user's own metrics. Their figures are in `metrics`."""

    # The rest depends on the other runs of the sweep.
    label: str = ""
    """What sets this run apart, such as `a, memory=none`."""
    short_label: str = ""
    """For where a long label would be cut before the part that differs."""
    columns: dict[str, object] = field(default_factory=dict)
    """`task`, `model`, `controller`, `memory`, `remedy`, `max_turns`, and every other swept key."""
    settings: dict[str, str] = field(default_factory=dict)
    """Those of its settings that may explain a difference from another run."""
    task_set: str = ""
    """Runs with the same name here met the same tasks. No others are ranked together."""
    without_memory: "RunResult | None" = None
    """The run that its Memory Index is measured against."""
    among_windows: bool = False
    """It is one of several runs that differ in their memory's window."""
    decision: Decision | None = None
    """Of the search that it is a part of."""
    diagnose: Callable[[], list[Finding]] = list

    @cached_property
    def diagnosis(self) -> list[Finding]:
        """Made when it is first read, which only the terminal and the report do."""
        return self.diagnose()

    @property
    def definition(self) -> Definition:
        return self.manifest.definition

    @property
    def max_turns(self) -> int:
        """What it was played with, whatever horizon it is scored at."""
        return int(self.definition.config["max_turns"])

    @property
    def models(self) -> dict[str, str]:
        """For each role's preset or label that does not say so itself, the model that it stands for."""
        config, choices = self.definition.config, self.definition.choices
        ids = ((choices.get(role), (config.get(role) or {}).get("id")) for role in roles_in(config))
        return {name: str(model) for name, model in ids if name and model and str(model) not in name}

    @property
    def is_dropped(self) -> bool:
        return self.manifest.is_dropped

    @property
    def is_ranked(self) -> bool:
        return not (self.manifest.outdated or self.is_dropped)

    @property
    def planned(self) -> list[Score]:
        return [*self.scores, *self.unplayed]

    @cached_property
    def task_hashes(self) -> dict[str, str | None]:
        return {each.task_id: each.task_hash for each in self.planned[::-1]}

    @cached_property
    def members(self) -> list[Member]:
        return pooled(each.members for each in self.scores)

    @property
    def uses_model(self) -> bool:
        return not self.definition.baseline

    @property
    def environment_roles(self) -> list[str]:
        """Those that made a call, such as `user`."""
        roles = roles_in(self.definition.config)
        return [role for role in roles if role not in AGENT_ROLES and self.metrics.get(f"{role}_calls")]

    @property
    def complete(self) -> bool:
        """Every planned episode is there, and none ended in error."""
        return sum(each.ending != "error" for each in self.scores) >= self.manifest.planned

    @property
    def tasks_with_loops(self) -> int:
        return len({each.task_id for each in self.scores if each.loop_turns})

    @property
    def shows_cost_of_loops(self) -> bool:
        """Whether enough tasks were scored with a loop, and enough without, to set the two side by side."""
        names = "auv_with_loops", "auv_without_loops"
        counts = [len({each.task_id for each in self.scores if each.has(name)}) for name in names]
        return min(counts) >= FEWEST_TASKS and all(self.metrics[name] is not None for name in names)

    @property
    def controls_its_end(self) -> bool:
        ends_itself = self.definition.config["task"]["termination"] == "self"
        shown = (self.metrics.get(name) for name in ("effective_patch_rate", "true_reason_rate"))
        return ends_itself or any(each is not None for each in shown)


def decision_of(runs: Sequence[RunResult]) -> Decision | None:
    return next((run.decision for run in runs if run.decision), None)


def measure(
    folder: RunFolder,
    horizon: int | None = None,
    helper: Executor | None = None,
    *,
    profiled: bool = True,
    for_report: bool = False,
) -> RunResult:
    """AUV covers `horizon` turns. Every other figure is of the whole episodes.

    Unless `profiled`, it leaves out what no comparison reads: the behaviour, the curve and the kinds of task.
    """
    scored = score_episodes(folder, helper, profiled=profiled, outlined=for_report)
    manifest, labels, scores, health = folder.manifest, RunLabels(folder), scored.scores, scored.health
    values = CustomValues(manifest.metrics | declarations(labels), roles_in(manifest.definition.config))
    for numbers, each in zip(scored.own_numbers, scores, strict=True):
        values.add(numbers, each)
    for each in scores if health.agent.never_called else ():
        each.values.update(dict.fromkeys(each.values.keys() & _SPENDING, nan))
    horizon = horizon or int(manifest.definition.config["max_turns"])
    custom = values.metrics()
    metrics = summarize(scores, horizon, manifest.planned, manifest.repeats, custom.values())
    return RunResult(
        folder=folder.path,
        manifest=manifest,
        scores=scores,
        stored=folder,
        outlines=dict(scored.outlines),
        unplayed=[*islice(_absent(folder, scores), max(0, manifest.planned - len(scores)))],
        retries=scored.retries,
        horizon=horizon,
        metrics=metrics | named("saturation_window", None),
        profile=Profile(scored.behaviours),
        custom=custom,
        curve=success_curve(scores, horizon) if profiled else Curve(),
        by_kind=by_kind(scores, horizon, custom.values()) if profiled else {},
        warnings=[
            *scored.labels.warnings(labels),
            *health.warnings(manifest.definition.config),
            *caveats(manifest, scores, metrics, horizon),
            *values.warnings(),
        ],
        model_labelled=[*scored.labels.warnings(labels)],
        labelled_verdicts=scored.labels.verdicts,
        prompts_cut=bool(health.episodes_with_cut_prompts),
        openings=scored.openings,
    )


def _absent(folder: RunFolder, scores: Sequence[Score]) -> Iterator[Score]:
    present, tasks = {(each.task_id, each.repeat) for each in scores}, folder.tasks().values()
    for repeat in range(folder.manifest.repeats):
        yield from (Score.unplayed(task, repeat) for task in tasks if (task.id, repeat) not in present)
