"""Who leads on a task set, and whether the agents beat the scripts."""

from collections.abc import Iterator, Mapping

from tidegauge.pipeline.analysis.comparisons.claim import Claim
from tidegauge.pipeline.analysis.comparisons.contrast import Contrast, Match
from tidegauge.pipeline.analysis.comparisons.factors import Design
from tidegauge.pipeline.analysis.comparisons.wording import MOST_NAMED, NOUNS, gap, listed, quoted
from tidegauge.pipeline.analysis.metrics.intervals import interval_of
from tidegauge.pipeline.analysis.metrics.score import by_task
from tidegauge.pipeline.analysis.metrics.summary import summarize
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.tasks.common.wording import counted


def leader(design: Design, task_set: str) -> Claim:
    agents, where = design.agents(task_set), _where(design, task_set)
    if len(agents) == 1:
        return Claim.on(_success(agents[0]) + where, _speed(agents[0]))
    if not any(each.success for run in agents for each in run.scores):
        return Claim.on(f"No {'model' if design.floors(task_set) else 'run'} solved a task{where}", [])

    first = _highest(agents)
    rivals = {run: design.contrast(Match(first, run)) for run in agents if run is not first}
    solving_more = [run for run, each in rivals.items() if each.verdict_on("success_rate") == "better"]
    level = [run for run, each in rivals.items() if each.verdict != "worse"]
    details = [f"{_success(first)}.", *_gaps(rivals)]
    if solving_more:
        more = listed([*map(quoted, solving_more)])
        headline = f"{quoted(first)} has the highest AUV{where}, but fewer successes than {more}"
    elif not level:
        headline = f"{quoted(first)} leads{where}"
    elif len(level) < len(rivals):
        headline = f"{listed([*map(quoted, [first, *level])])} share the lead{where}"
    else:
        return Claim.undecided(f"which run leads{where}", details, rivals.values())
    return Claim.on(headline, details, exploratory=any(each.exploratory for each in rivals.values()))


def against_scripts(design: Design, task_set: str) -> Iterator[Claim]:
    """Losing to a script is an alarm, and so is a field of which no one is shown to beat it."""
    agents, where, beaten = design.agents(task_set), _where(design, task_set), []
    for floor in design.floors(task_set):
        contrasts = {run: design.contrast(Match(floor, run)) for run in agents}
        behind, ahead = ([run for run in agents if contrasts[run].verdict == v] for v in ("worse", "better"))
        script = f"the script {quoted(floor)}"
        if floor.definition.choices["controller"].startswith("random"):
            script = f"random play ({quoted(floor)})"
        if len(ahead) == len(agents):
            beaten.append(script)
            continue
        if behind:
            headline = f"{_who(behind, agents, 'loses', 'lose')} to {script}{where}"
        elif ahead:
            headline = f"Only {_who(ahead, agents, 'is', 'are')} shown to beat {script}{where}"
        else:
            headline = f"No model is shown to beat {script}{where}"
        yield Claim.on(
            headline,
            [f"{_success(floor)}.", *_gaps(contrasts)],
            alarm=bool(behind or not ahead),
            exploratory=any(each.exploratory for each in contrasts.values()),
        )
    if beaten:
        extended = any(run.manifest.shown_at for run in agents)
        yield Claim.on(
            f"{_who(agents, agents, 'beats', 'beat')} {listed(beaten)}{where}", [], exploratory=extended
        )


def _highest(runs: list[RunResult]) -> RunResult:
    """By the worst case, so that no run leads by breaking on the hard tasks."""
    horizon = max(run.horizon for run in runs)
    metric = "auv" if all(run.metrics["auv"] is not None for run in runs) else "success_rate"
    shared = set.intersection(*({each.task_id for each in run.planned} for run in runs))

    def assured(run: RunResult) -> float:
        figures = run.metrics
        if run.horizon != horizon or 0 < len(shared) < len(by_task(run.planned)):
            figures = summarize(
                [each for each in run.planned if each.task_id in shared or not shared], horizon
            )
        worst = figures[f"{metric}_worst"]
        return (figures[metric] or 0) if worst is None else worst

    return max(runs, key=assured)


def _success(run: RunResult) -> str:
    worst, best = run.metrics["success_rate_worst"], run.metrics["success_rate_best"]
    tasks = counted(len(by_task(run.planned)), "task")
    if worst is not None:
        return (
            f"{quoted(run)} solves between {worst:.1%} and {best:.1%} of {tasks}, given its unscored episodes"
        )
    return f"{quoted(run)} solves {interval_of(run.metrics, 'success_rate'):.1%} of {tasks}"


def _speed(run: RunResult) -> list[str]:
    worst, best, turns = run.metrics["auv_worst"], run.metrics["auv_best"], counted(run.horizon, "turn")
    if (auv := interval_of(run.metrics, "auv")) is None:
        return []
    figure = f"{auv:.3f}" if worst is None else f"between {worst:.3f} and {best:.3f}"
    return [f"Its {'exploratory AUV' if run.definition.exploratory else 'AUV'} over {turns} is {figure}."]


def _gaps(contrasts: Mapping[RunResult, Contrast]) -> list[str]:
    """A sentence for each kind of result, with each run's figure less that of the run just named."""
    openings = {
        "better": "Ahead of it",
        "mixed": "Ahead of it on one of success and AUV, and behind on the other",
        "inconclusive": "Not shown to differ from it",
        "worse": "Behind it",
    }
    sentences = []
    for verdict, words in openings.items():
        alike = [
            f"{quoted(run)} ({_margin(each)})" for run, each in contrasts.items() if each.verdict == verdict
        ]
        sentences += [f"{words}: {listed(alike)}."] if alike else []
    return sentences


def _margin(contrast: Contrast) -> str:
    """The figures that the verdict rests on."""
    decided = [name for name in ("auv", "success_rate") if contrast.verdict_on(name) != "inconclusive"]
    names = decided[: 2 if contrast.verdict == "mixed" else 1] or [contrast.primary]
    gaps = [f"{NOUNS[name]} {gap(name, found)}" for name in names if (found := contrast.difference(name))]
    return "; ".join(gaps) or "no scored task in common"


def _who(some: list[RunResult], among: list[RunResult], singular: str, plural: str) -> str:
    if len(some) == len(among) > 1:
        return f"Every model {singular}"
    if len(some) > MOST_NAMED:
        return f"{len(some)} of {len(among)} runs {plural}"
    return f"{listed([*map(quoted, some)])} {singular if len(some) == 1 else plural}"


def _where(design: Design, task_set: str) -> str:
    return f" on {task_set}" if len(design.task_sets) > 1 else ""
