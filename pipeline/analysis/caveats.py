"""Warnings on what a run's figures allow, from its manifest and its metrics."""

from collections.abc import Iterator, Sequence

from tidegauge.pipeline.analysis.metrics.intervals import Metrics
from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.store.manifest import Manifest
from tidegauge.tasks.common.wording import counted


def caveats(manifest: Manifest, scores: Sequence[Score], metrics: Metrics, horizon: int) -> Iterator[str]:
    """What limits the conclusions that a run's figures allow."""
    definition, played = manifest.definition, manifest.definition.config["max_turns"]
    if manifest.outdated:
        yield "It was played before an edit, and is left out of the findings. Launch it again to check it."
    if (scored := metrics["scored"]) and metrics["success_rate_worst"] is not None:
        worst, best = (_case(metrics, case) for case in ("worst", "best"))
        yield (
            f"{(metrics['planned'] or 0) - scored} of {metrics['planned']} episodes are unscored. "
            f"Success is {worst} if they all failed, and {best} if they all succeeded at once."
        )
    if untimed := sum(bool(each.success) and not each.turns for each in scores):
        fate = "AUV is unknown" if metrics["auv"] is None else "AUV leaves them out"
        yield f"The log has no turns for {counted(untimed, 'solved episode')}, so {fate}."
    yield from _of_the_cost(manifest, metrics)
    if horizon > played and not definition.has_no_tasks:
        yield f"It was played for {played} turns, so its AUV at {horizon} is a lower bound."
    if definition.exploratory:
        yield f"Its horizon of {played} turns grew with the data, so its AUV is exploratory."
    if sizes := ", ".join(f"{size:,}" for size in manifest.shown_at):
        yield f"It was extended after {sizes} episodes had been reported, so its verdicts are exploratory."
    if (
        (looks := manifest.looks)
        and looks.reached < looks.count
        and manifest.planned <= looks.tasks_so_far * manifest.repeats
    ):
        yield (
            f"It stands at look {looks.reached} of {looks.count}, on {looks.tasks_so_far:,} of "
            f"{looks.tasks:,} tasks. A difference that stops a comparison early tends to be overstated."
        )


def _of_the_cost(manifest: Manifest, metrics: Metrics) -> Iterator[str]:
    role = "worker" if "worker" in manifest.prices else "model"
    if not (metrics["cost_usd"] and (prices := manifest.prices.get(role))):
        return
    rates, cached = prices.rates[0], metrics["cached_tokens"]
    if cached and rates.cached_input is None and rates.input:
        yield (
            f"{cached / (metrics['prompt_tokens'] or cached):.0%} of its prompt tokens were read from the "
            f"server's cache, and are charged in full. Set {role}.cached_input_price."
        )
    if cached is None and rates.cached_input is not None:
        yield "Some replies do not say how much of their prompt was cached, so those are charged in full."
    if metrics["cache_write_tokens"] and rates.cache_write is None and rates.input and not prices.listed_as:
        yield f"Writes to the server's cache are charged as plain input. Set {role}.cache_write_price."


def _case(metrics: Metrics, case: str) -> str:
    auv = metrics[f"auv_{case}"]
    return f"{metrics[f'success_rate_{case}']:.1%}" + ("" if auv is None else f" (AUV {auv:.3f})")
