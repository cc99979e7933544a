"""What is tried before any call is paid for: one episode of each run, and each model's server or weights."""

import asyncio
from collections.abc import Iterable

from tidegauge.controllers.models.contract import Prepares
from tidegauge.pipeline.episode.runner import EpisodeRunner
from tidegauge.pipeline.spec.plan import Plan
from tidegauge.pipeline.spec.run import ModelSpec
from tidegauge.pipeline.spec.targets import attributed_to
from tidegauge.tasks.abilities import offers
from tidegauge.tasks.blocking import awaited, run_to_end
from tidegauge.tasks.errors import UserError


def rehearse(plan: Plan) -> None:
    for run in plan.runs:
        with attributed_to(f"task '{run.tasks[0].id}'"):
            plan.notices += run_to_end(EpisodeRunner(run.spec, run.task_set).rehearse(run.tasks[0]))


async def prepare_models(plan: Plan, models: Iterable[ModelSpec]) -> dict[str, str]:
    """Reach each server and fetch each model. Returns, by identity, why those that failed did."""
    failures = {}

    async def prepare(identity: str, name: str) -> None:
        try:
            with attributed_to("model"):
                if offers(model := plan.models[identity], Prepares):
                    await awaited(model.prepare())
        except UserError as error:
            failures[identity] = f"{name}: {error}"

    names = {model.identity: model.name for model in models}
    await asyncio.gather(*(prepare(identity, name) for identity, name in names.items()))
    return failures
