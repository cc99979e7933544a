"""Checking the model in one role of a cell, and giving it its identity and its prices."""

from tidegauge.controllers.models.contract import HasAddress, HasHeaders
from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline.config.dependencies import DependencyFinder
from tidegauge.pipeline.config.identity import defining_settings, fingerprint
from tidegauge.pipeline.config.price_table import PriceTable, described
from tidegauge.pipeline.spec.cell import Cell
from tidegauge.pipeline.spec.keys import AGENT_ROLES, in_role
from tidegauge.pipeline.spec.plan import Plan
from tidegauge.pipeline.spec.run import ModelSpec
from tidegauge.pipeline.spec.settings import Budget, ModelOptions, split
from tidegauge.pipeline.spec.targets import build, check_setup
from tidegauge.tasks.abilities import offers
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.seeds import digest


class ModelPlanner:
    def __init__(self, plan: Plan, dependencies: DependencyFinder, price_table: PriceTable) -> None:
        self._plan, self._dependencies, self._price_table = plan, dependencies, price_table

    def spec(self, cell: Cell, role: str, budget: Budget) -> ModelSpec:
        try:
            return self._checked(cell, role, budget)
        except UserError as error:
            raise UserError(in_role(error, role)) from error

    def _checked(self, cell: Cell, role: str, budget: Budget) -> ModelSpec:
        options, node = split(ModelOptions, cell.config.get(role) or {}, role)
        if not node:
            part = "controller" if role in AGENT_ROLES else "task set"
            raise UserError(f"This {part} needs a {role}: add {role}=PRESET or {role}=PROVIDER/ID.")
        model = build(node, role, ["complete"])
        check_setup(model, role)
        secrets = Secrets(node)
        label = None if options.label is None else secrets.hide_in_setting(str(options.label))
        name, address = label or cell.choices[role], _address(model)
        settings = defining_settings(node, self._dependencies.of(node).mark)
        identity = digest(secrets.hide_in_config(settings), label, fingerprint(model))

        first = self._plan.models.setdefault(identity, model)
        if offers(first, HasHeaders) and offers(model, HasHeaders) and first.headers != model.headers:
            raise UserError(f"Cells of {name} differ in their headers. Give each a model.label of its own.")
        if (known := _address(first)) != address:
            raise UserError(
                f"{name} is at both {known} and {address}. Give each address a model.label of its own, "
                "as with 'model.label=${model.base_url}'."
            )
        prices = self._price_table.prices(node, options)
        if prices and options.input_price is None:
            self._plan.notices.append(f"{name} is priced at {described(prices)}.")
        if not prices and ((budget.max_cost and role in AGENT_ROLES) or self._plan.options.max_sweep_cost):
            raise UserError(f"A cost cap needs {role}.input_price and {role}.output_price for {name}.")
        return ModelSpec(
            role=role,
            name=name,
            identity=identity,
            node=node,
            options=options,
            address=address,
            prices=prices,
        )


def _address(model: object) -> str | None:
    return model.address if offers(model, HasAddress) else None
