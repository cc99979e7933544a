import sqlite3
from copy import copy
from dataclasses import dataclass
from datetime import date
from enum import Enum
from functools import partial
from types import SimpleNamespace
from typing import Annotated

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field

from tidegauge import ContractError, Refused, Step, Task, UserError, check_environment
from tidegauge.tasks.contract import checked
from tidegauge.tasks.custom.functions import typed
from tidegauge.tasks.record.tool_calls import as_action, json_object, name_and_arguments


class Size(Enum):
    SMALL = "small"


@dataclass
class Line:
    sku: str
    count: int = 1


def order(
    lines: list[Line],
    size: Size,
    on: date,
    schema: Annotated[int, Field(ge=1)] = 1,
    gift: bool = Field(False, description="Wrap it."),
):
    """Place an order.

    It ships at once.

    :param on: the day of delivery.
    """


def test_hints_and_the_docstring_make_the_tool():
    tool = typed(order).tool
    properties = tool.parameters["properties"]
    assert (tool.name, tool.description) == ("order", "Place an order.\n\nIt ships at once.")
    assert tool.parameters["required"] == ["lines", "size", "on"]
    assert properties["on"] == {"type": "string", "format": "date", "description": "the day of delivery."}
    assert (properties["schema"]["minimum"], properties["gift"]["description"]) == (1, "Wrap it.")


def test_arguments_arrive_as_the_types_that_were_asked_for():
    arguments = typed(order).validated({"lines": [{"sku": "a"}], "size": "small", "on": "2026-01-02"})
    assert arguments == {
        "lines": [Line("a")],
        "size": Size.SMALL,
        "on": date(2026, 1, 2),
        "schema": 1,
        "gift": False,
    }


def test_each_problem_is_named_by_its_place():
    with pytest.raises(
        Refused, match=r"lines\.0\.count: .* not true; size is missing; .*schema: .* equal to 1"
    ):
        typed(order).validated({"lines": [{"sku": "a", "count": True}], "on": "2026-01-02", "schema": 0})


def test_what_a_partial_has_bound_is_hidden_from_the_model():
    def find(database: sqlite3.Connection, key: str): ...

    for bound in (partial(find, None), partial(find, database=None)):
        assert [*typed(bound).tool.parameters["properties"]] == ["key"]


def unhinted(key): ...
def spread(*keys: str): ...
def connected(database: sqlite3.Connection): ...
def misspelt(key: "strng"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (unhinted, "needs a type hint for `key`"),
        (spread, r"cannot take \*keys"),
        (connected, "do not describe JSON: .*Connection"),
        (misspelt, "do not describe JSON: name 'strng'"),
        (lambda: 1, "should be a function with a name"),
        ("search", "should be a function with a name"),
    ],
)
def test_a_function_that_cannot_be_a_tool_says_why(function, message):
    with pytest.raises(UserError, match=message):
        typed(function)


KEYS = st.sampled_from(["type", "arguments", "x"])
VALUES = st.recursive(st.integers() | st.text(), lambda inner: st.dictionaries(KEYS, inner), max_leaves=5)


@settings(derandomize=True)
@given(st.text(), st.dictionaries(KEYS, VALUES))
def test_any_call_survives_as_an_action(name, arguments):
    assert name_and_arguments(json_object(as_action(name, arguments))) == (name, arguments)


class Counters:
    def __init__(self, shared=None):
        self.shared = shared

    def tasks(self):
        return [Task("t")]

    def environment(self, task, user):
        class Counter:
            rules = goal = "Count."
            solved = False

            def __init__(inner):
                inner.database = self.shared or sqlite3.connect(":memory:")
                inner.database.execute("CREATE TABLE IF NOT EXISTS marks (n)")
                inner.tools, inner.respond = [inner.mark], user

            def mark(inner, n: int):
                inner.database.execute("INSERT INTO marks VALUES (?)", [n])

            def state(inner):
                return inner.database.execute("SELECT * FROM marks").fetchall()

        return Counter()


def test_check_environment_plays_tools_and_finds_shared_state():
    mark = ['{"type": "mark", "n": 1}']
    check_environment(Counters(), actions=mark)
    with pytest.raises(ContractError, match="not deterministic"):
        check_environment(Counters(sqlite3.connect(":memory:", check_same_thread=False)), actions=mark)


def test_tools_with_no_verdict_are_refused():
    world = SimpleNamespace(rules="", goal="", tools=[order], is_solved=False)
    with pytest.raises(ContractError, match="Nothing says when SimpleNamespace is solved"):
        check_environment(SimpleNamespace(tasks=lambda: [Task("t")], environment=lambda _: copy(world)))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"image": b"<svg/>"}, "bytes of a PNG"),
        ({"image": "lobby.png"}, "bytes of a PNG"),
        ({"image": b"\x89PNG" + bytes(21 * 10**6)}, "over the limit of 20 MB"),
        ({"metrics": {"n": float("nan")}}, "'n' should be a finite number"),
        ({"metrics": {"n": "3"}}, "'n' should be a finite number"),
    ],
)
def test_a_step_that_cannot_be_shown_or_counted_is_refused(fields, message):
    with pytest.raises(ContractError, match=message):
        checked(Step(observation="", state="", **fields))
