"""`compare --gate`: conditions on B that a CI job can act on."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tidegauge.pipeline.analysis.comparisons.compare import Comparison
from tidegauge.pipeline.analysis.comparisons.contrast import MARGIN_Z
from tidegauge.pipeline.analysis.comparisons.wording import change, listed, pair_name, quoted, size
from tidegauge.pipeline.analysis.metrics.arguments import Amount, metric_named
from tidegauge.pipeline.analysis.metrics.differences import Difference
from tidegauge.pipeline.analysis.metrics.score import by_task
from tidegauge.pipeline.analysis.metrics.table import METRICS, Metric
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.wording import counted

_SIGNS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}


class Outcome(NamedTuple):
    status: Literal["passed", "undecided", "failed"]
    """Undecided where unscored episodes could turn it either way."""
    reason: str


def check(text: str, comparison: Comparison) -> Outcome:
    outcome = parse(text, comparison.whole.table).check(comparison)
    if outcome.status == "passed" and (
        old := [quoted(b) for _, b in comparison.whole.matches if b.manifest.outdated]
    ):
        return Outcome("undecided", f"An edit has been made since {listed(old)} was played. Launch it again.")
    return outcome


def parse(
    text: str, table: Mapping[str, Metric] = METRICS
) -> "NotWorse | WithinMargin | Limit | NoBrokenTasks":
    parts = re.split(r"([<>]=?|[:=])", text, maxsplit=1)
    name, sign, number = map(str.strip, [*parts, "", ""][:3])
    if text.strip().lower() == "broken_tasks":
        return NoBrokenTasks()
    if sign in _SIGNS:
        return Limit(name.lower(), sign, Amount.read(number, f"--gate {text}"))
    if sign == "=":
        raise UserError(
            f"--gate {text} is unclear. A margin is {name}:{number}, and a limit is '{name}>={number}'."
        )
    if not (metric := metric_named(name, table)).better:
        raise UserError(
            f"--gate {text} needs to know which way is better. Declare CustomMetric('{metric.name}', "
            f"better=...), or set a limit: --gate '{metric.name}<=0'."
        )
    return (
        WithinMargin(metric, Amount.read(number, f"--gate {text}").of(metric)) if sign else NotWorse(metric)
    )


@dataclass(frozen=True)
class NotWorse:
    """Fails if B is credibly worse, over all pairs of runs or in any one."""

    metric: Metric

    def check(self, comparison: Comparison) -> Outcome:
        name, whole = self.metric.name, _difference(comparison, self.metric)
        if whole.verdict == "worse":
            return Outcome("failed", f"B is credibly worse. It takes {change(name, whole)}.")
        for place, part in _parts(comparison, self.metric):
            if part.verdict == "worse":
                return Outcome("failed", f"B is credibly worse in {place}. It takes {change(name, part)}.")
        if whole.unknown:
            return Outcome(
                "undecided", f"{_unknown(whole)} may hide a regression. B takes {change(name, whole)}."
            )
        return Outcome("passed", f"B is not credibly worse. It takes {change(name, whole)}.")


@dataclass(frozen=True)
class WithinMargin:
    """Passes only if B is shown to be at most this much worse. A negative margin asks for a gain."""

    metric: Metric
    margin: Amount

    def check(self, comparison: Comparison) -> Outcome:
        name, whole = self.metric.name, _difference(comparison, self.metric, MARGIN_Z)
        margin = self.margin.given(whole.a)
        claim = (
            f"at most {size(name, margin)} worse" if margin > 0 else f"at least {size(name, -margin)} better"
        )
        claim, figures = claim if margin else "better", f"It takes {change(name, whole)}."
        for place, part in _parts(comparison, self.metric):
            if self._losses(part.widest_low, part.widest_high)[0] > max(self.margin.given(part.a), 0):
                return Outcome("failed", f"B is past the margin in {place}. It takes {change(name, part)}.")
        least, most = self._losses(whole.widest_low, whole.widest_high)
        if most < margin:
            return Outcome("passed", f"B is shown to be {claim}. {figures}")
        if self._losses(whole.low, whole.high)[1] < margin or (whole.unknown and least < margin):
            return Outcome("undecided", f"{_unknown(whole)} leave it open whether B is {claim}. {figures}")
        is_within = self._losses(whole.difference)[0] < margin
        advice = " More tasks might show it: see tidegauge power." if is_within else ""
        return Outcome("failed", f"B is not shown to be {claim}. {figures}{advice}")

    def _losses(self, *differences: float) -> list[float]:
        """How much worse B is, smallest first."""
        return sorted(-each if self.metric.better == "higher" else each for each in differences)


@dataclass(frozen=True)
class Limit:
    """Holds each run of B to a figure of its own row in results.csv. A is not looked at."""

    name: str
    sign: str
    bound: Amount

    def check(self, comparison: Comparison) -> Outcome:
        outcomes = [*map(self._check_run, comparison.runs_of_b)]
        status = max((each.status for each in outcomes), key=["passed", "undecided", "failed"].index)
        return Outcome(status, listed([each.reason for each in outcomes if each.status == status]) + ".")

    def _check_run(self, run: RunResult) -> Outcome:
        total = self.name.removesuffix("_per_episode")
        if total not in run.metrics:
            total = metric_named(total, METRICS | run.custom).name
        if (figure := run.metrics.get(total)) is None:
            raise UserError(f"--gate needs {total}, which is unknown for {quoted(run)}.")
        custom = run.custom.get(total.removesuffix("_low").removesuffix("_high"))
        figure /= len(run.scores) if self.name.endswith("_per_episode") and not custom else 1
        cases = [
            each for case in ("worst", "best") if (each := run.metrics.get(f"{total}_{case}")) is not None
        ]
        holds = {
            _SIGNS[self.sign](round(each, 9), self.bound.as_limit(total, METRICS | run.custom))
            for each in cases or [figure]
        }
        reason = f"{quoted(run)} has " + " to ".join(f"{each:,.6g}" for each in cases or [figure])
        if holds == {False}:
            return Outcome("failed", reason)
        known = run.complete and not (custom and any(map(custom.is_unknown, run.scores)))
        if holds == {True} and (cases or known):
            return Outcome("passed", reason)
        return Outcome("undecided", f"{reason}, with episodes that are unscored or missing")


class NoBrokenTasks:
    """Fails on any task that A solved in every repeat, and B in none."""

    def check(self, comparison: Comparison) -> Outcome:
        _difference(comparison, metric_named("success_rate"))
        broken, open_ = list[str](), list[str]()
        for runs in comparison.whole.matches:
            before, after = (by_task(run.planned) for run in runs)
            for task in filter(after.__contains__, before):
                always = all(each.success is not False for each in before[task])
                if always and not any(each.success for each in after[task]):
                    known = all(each.scored for each in (*before[task], *after[task]))
                    name = f"{task[:80]} (in {pair_name(runs)})" if comparison.parts else task[:80]
                    (broken if known else open_).append(name)
        if broken:
            return Outcome(
                "failed",
                f"A always solved {counted(len(broken), 'task')} that B never does: {listed(broken)}.",
            )
        if open_:
            return Outcome("undecided", f"Unscored episodes may hide a broken task: {listed(open_)}.")
        return Outcome("passed", "B solves, at least once, each shared task that A always solved.")


def _difference(comparison: Comparison, metric: Metric, least_z: float = 0) -> Difference:
    if found := comparison.whole.difference(metric.name, least_z):
        return found
    if all(run.metrics.get(metric.name) == 0 for runs in comparison.whole.matches for run in runs):
        figures = dict.fromkeys(("a", "b", "difference", "low", "high", "worst", "best"), 0)
        return Difference(**figures, widest_low=0, widest_high=0, verdict="inconclusive", tasks=0)
    raise UserError(f"--gate needs {metric.name}, but no episode has it on both sides.")


def _parts(comparison: Comparison, metric: Metric) -> Iterator[tuple[str, Difference]]:
    for part in comparison.parts:
        if found := part.difference(metric.name):
            yield pair_name(part.matches[0]), found


def _unknown(found: Difference) -> str:
    return f"The unscored or missing episodes ({found.unknown:,} of the pairs)"
