"""What makes a run the run that it is, across launches."""

from collections.abc import Mapping

from tidegauge.pipeline.planning.components import essence
from tidegauge.pipeline.planning.spec import Identity, RunSpec
from tidegauge.tasks.seeds import digest

HINTS = "tidegauge.controllers.remedies.Hints"


def identify(spec: RunSpec, parts: Mapping[str, object], extent: object = None) -> Identity:
    """`parts` are the built controller, memory and remedies. `extent` tells apart sizes of one run."""

    def marks(name: str, node: dict[str, object]) -> object:
        return essence(node), getattr(parts[name], "fingerprint", None)

    prices = [(model.options.input_price, model.options.output_price) for model in spec.models.values()]
    budget = {key: value for key, value in vars(spec.budget).items() if value is not None}
    common = (
        essence(spec.task),
        spec.termination,
        {role: model.identity for role, model in spec.models.items()},
        prices if spec.budget.max_cost else None,
        marks("controller", spec.controller),
        budget | ({"max_turns": vars(spec.growth)} if spec.growth else {}),
        spec.seed,
        spec.fork and spec.fork.identity,
        extent,
    )
    remembers = not spec.baseline and getattr(parts["controller"], "uses_memory", True)
    memory = marks("memory", spec.memory) if remembers else None
    remedies = [marks(f"remedy.{name}", node) for name, node in spec.remedies.items()]
    unhinted = [
        mark for mark, node in zip(remedies, spec.remedies.values(), strict=True) if node["_target_"] != HINTS
    ]
    return Identity(
        run=digest(common, prices, memory, remedies),
        memory_arms=digest(common, remedies),
        unhinted=digest(common, prices, memory, unhinted),
    )
