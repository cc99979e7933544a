import jsonschema
import pytest
from pydantic import BaseModel

from tidegauge.controllers.llm.action_schema import schema_of
from tidegauge.controllers.models.codecs.fields import named_schema
from tidegauge.tasks.code.actions import TOOLS
from tidegauge.tasks.contract import Tool
from tidegauge.tasks.custom.functions import typed


class Address(BaseModel):
    street: str
    floor: int = 0


def ship(order: int, items: list[int], to: Address, note: str | None = None): ...
def find(order: str): ...
def tag(labels: dict[str, int]): ...


SCHEMA = schema_of([typed(ship).tool, typed(find).tool, Tool("wait", "", {"type": "object"})])
UNUSED = dict.fromkeys(["order", "items", "to", "note"])


@pytest.mark.parametrize(
    "action",
    [
        {"type": "ship", "order": 3, "items": [1, 2], "to": {"street": "High St", "floor": 2}},
        {"type": "find", "order": "A-3"},
        {"type": "wait"},
    ],
)
def test_each_argument_keeps_its_type(action):
    jsonschema.validate(UNUSED | action, SCHEMA)


def test_a_list_written_as_text_is_not_allowed():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(UNUSED | {"type": "ship", "items": "[1, 2]"}, SCHEMA)


def test_a_schema_is_called_strict_only_if_openai_could_enforce_it():
    assert named_schema(SCHEMA)["strict"]
    assert not named_schema(schema_of([typed(tag).tool]))["strict"]


def test_the_code_tasks_keep_the_schema_that_stored_journals_are_keyed_by():
    names = ["command", "content", "diff", "lines", "path", "query", "reason", "replace", "search"]
    _, *arguments = schema_of(TOOLS)["properties"].items()
    assert arguments == [(name, {"type": ["string", "null"]}) for name in names]
