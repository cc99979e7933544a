"""`tidegauge power`: the tasks, and the cost, that it takes to show an effect."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from tidegauge.pipeline.analysis.comparisons.compare import compare
from tidegauge.pipeline.analysis.comparisons.sample_size import (
    MOST_TASKS,
    Spread,
    from_pairs,
    from_rates,
    from_run,
)
from tidegauge.pipeline.analysis.comparisons.selection import Selection, select
from tidegauge.pipeline.analysis.comparisons.wording import noun, size
from tidegauge.pipeline.analysis.metrics.arguments import Amount, metric_named
from tidegauge.pipeline.analysis.metrics.table import METRICS
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.commands import Arg, Sides, Where
from tidegauge.pipeline.execution.gateway.finishing import finish_if_killed
from tidegauge.pipeline.views.terminal import say
from tidegauge.tasks.common.errors import UserError


def power(
    sides: Sides = (),
    where: Where = (),
    rates: Annotated[list[str] | None, Arg("--rates A B", "two success rates, in place of a pilot")] = None,
    disagreement: Annotated[
        str | None, Arg("--disagreement SHARE", "with --rates: the share of tasks that only one side solves")
    ] = None,
    metric: Annotated[str, Arg("--metric METRIC", "such as auv or cost_usd")] = "success_rate",
    effect: Annotated[str | None, Arg("--effect X", "the true difference to show, such as 0.05")] = None,
    margin: Annotated[
        str | None, Arg("--margin X", "plan for --gate METRIC:X, with agents equal or --effect apart")
    ] = None,
    asked_chance: Annotated[str, Arg("--power CHANCE", "the chance of showing it")] = "0.8",
    cost: Annotated[float | None, Arg("--cost USD", "of one episode")] = None,
) -> None:
    """Work out how many tasks it takes to show an effect.

    The sides are a pilot. By default, it also gives the effect and the cost.
    """
    if not 0.5 <= (chance := _share(asked_chance, "--power")) < 1:
        raise UserError(f"--power should be from 0.5 to just under 1, not {asked_chance}.")
    if cost is not None and not 0 <= cost < float("inf"):
        raise UserError(f"--cost is the US dollars that one episode takes, not {cost}.")
    if bool(sides) == bool(rates):
        raise UserError("Give either a pilot's folder, or two success rates such as --rates 0.6 0.7.")
    if rates:
        if metric_named(metric).name != "success_rate" or effect:
            raise UserError("--rates states the effect on success. --metric and --effect need a pilot.")
        a, b = (_share(each, "--rates") for each in rates)
        spread = from_rates(a, b, _share(disagreement, "--disagreement") if disagreement else None)
        pilot: list[RunResult] = []
    elif disagreement:
        raise UserError("A pilot shows its own disagreement, so --disagreement goes with --rates.")
    else:
        for side in sides:
            finish_if_killed(Path(side))
        spread, pilot = _from_pilot(select(sides, where), metric)
    gain, allowed = _target(spread, effect, margin, is_stated=bool(rates))
    name, needed = spread.metric.name, spread.tasks_needed(gain, allowed, chance)
    if needed is None:
        raise UserError(
            f"Even {MOST_TASKS:,} tasks would not show that. Ask for a larger --effect or --margin."
        )

    goal = f"show a true difference of {size(name, gain)} in {noun(name)}"
    if allowed is not None:
        truth = (
            "the two are equal"
            if not gain
            else f"B is {size(name, gain)} {'better' if gain > 0 else 'worse'}"
        )
        goal = f"pass a margin of {size(name, allowed)} on {noun(name)}, if in truth {truth}"
    say(f"About {needed:,} tasks give a chance of {chance:.0%} to {goal}.", "bold", stderr=False)
    for line in _spending(needed, spread, pilot, cost):
        say(line, stderr=False)
    fewest, most = (each.tasks_needed(gain, allowed, chance) or MOST_TASKS for each in spread.extremes())
    if fewest != most:
        say(
            f"A pilot of {spread.tasks:,} tasks leaves that size between {fewest:,} and {most:,}.",
            stderr=False,
        )
    if len(pilot) < 2 and disagreement is None:
        say(
            "This takes the two agents to fail independently. If they fail on the same tasks, fewer will do.",
            stderr=False,
        )
    if pilot and effect is None and margin is None:
        say(
            "That difference is the pilot's own, which may be luck. --effect names the one that matters.",
            stderr=False,
        )


def _from_pilot(sides: Sequence[Selection], metric: str) -> tuple[Spread, list[RunResult]]:
    if len(sides) == 1:
        [run] = sides[0].runs
        return from_run(metric_named(metric, METRICS | run.custom), run), [run]
    whole = compare(sides[0], sides[1]).whole
    pilot = [run for each in whole.matches for run in each]
    return from_pairs(metric_named(metric, whole.table), whole), pilot


def _target(
    spread: Spread, effect: str | None, margin: str | None, is_stated: bool
) -> tuple[float, float | None]:
    """The true gain to plan for, and the margin if one is to be passed."""
    asked, allowed = (
        None if text is None else Amount.read(text, flag).of(spread.metric).given(spread.baseline)
        for flag, text in (("--effect", effect), ("--margin", margin))
    )
    if allowed is not None:
        return spread.seen if is_stated else asked or 0.0, allowed
    if not (gain := abs(spread.seen if asked is None else asked)):
        raise UserError(
            "Name the difference to show with --effect 0.05, or the loss to rule out with --margin 0.05."
        )
    return gain, None


def _spending(tasks: int, spread: Spread, pilot: Sequence[RunResult], cost: float | None) -> Iterator[str]:
    episodes = round(2 * tasks * spread.repeats)

    def mean(name: str) -> float | None:
        totals = [run.metrics[name] if run.uses_model else 0 for run in pilot]
        played = sum(len(run.scores) for run in pilot)
        return sum(filter(None, totals)) / played if played and None not in totals else None

    amounts = [f"{episodes:,} episodes over both sides"]
    if tokens := mean("tokens"):
        amounts.append(f"about {tokens * episodes:,.0f} tokens")
    if cost := mean("cost_usd") if cost is None else cost:
        amounts.append(f"about ${cost * episodes:,.2f}")
    hint = " With --cost, the dollars that an episode takes, this gives the price." if cost is None else ""
    yield f"That is {', '.join(amounts)}.{hint}"


def _share(text: str, flag: str) -> float:
    if not 0 <= (share := Amount.read(text, flag).number) <= 1:
        raise UserError(f"{flag} takes a share such as 0.6 or 60%, not {text}.")
    return share
