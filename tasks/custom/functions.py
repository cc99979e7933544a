"""A Python function as a tool. Its type hints give the schema, and its docstring the descriptions."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Annotated, Any, get_type_hints

from docstring_parser import parse
from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.contract import Refused, Tool

MOST_PROBLEMS_TOLD = 5

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


class TypedFunction:
    """With `bound`, the function is a method, and its first parameter is no argument."""

    def __init__(self, function: Callable[..., Any], bound: bool) -> None:
        named = function.func if isinstance(function, partial) else function
        name = getattr(named, "__name__", repr(named))
        if not (inspect.isroutine(named) and re.fullmatch(r"[\w-]{1,64}", name, re.ASCII)):
            raise UserError(f"A tool should be a function with a name of ASCII letters, unlike {name}.")
        given = function.keywords if isinstance(function, partial) else {}
        parameters = [*inspect.signature(function).parameters.values()][bound:]
        docstring = parse(inspect.getdoc(named) or "")
        meanings = {each.arg_name: each.description for each in docstring.params}
        try:
            hints = get_type_hints(named, include_extras=True)
            # By alias, since a model keeps names such as `schema` and `copy` for itself.
            fields: dict[str, Any] = {
                f"argument_{n}": _field(name, each, hints, meanings.get(each.name))
                for n, each in enumerate(parameters)
                if each.name not in given
            }
            self._model = create_model(name, __config__=_STRICT, **fields)
            schema = self._model.model_json_schema(schema_generator=_Untitled)
        except (NameError, PydanticUserError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise UserError(f"The type hints of the tool {name} do not describe JSON: {cause}.") from error
        del schema["title"]
        summary = "\n\n".join(filter(None, [docstring.short_description, docstring.long_description]))
        self.tool = Tool(name, summary, schema)

    def validated(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments as the types that the function asks for. Raises `Refused` with what is wrong."""
        try:
            model = self._model.model_validate_json(json.dumps(arguments), strict=True)
        except ValidationError as error:
            problems = "; ".join(map(_worded, error.errors()[:MOST_PROBLEMS_TOLD]))
            takes = ", ".join(self.tool.parameters["properties"]) or "no arguments"
            raise Refused(f"{self.tool.name} was not run: {problems}. It takes {takes}.") from None
        return {str(field.alias): getattr(model, name) for name, field in type(model).model_fields.items()}


def typed(function: Callable[..., Any]) -> TypedFunction:
    """A method is analysed once, and not again for each episode's object."""
    return _analysed(function.__func__, True) if inspect.ismethod(function) else _analysed(function, False)


_analysed = lru_cache(maxsize=256)(TypedFunction)


class _Untitled(GenerateJsonSchema):
    """A title only repeats a name, in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _field(tool: str, parameter: inspect.Parameter, hints: Mapping[str, Any], meaning: str | None) -> Any:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise UserError(f"The tool {tool} is called with named arguments, so it cannot take {parameter}.")
    if parameter.name not in hints:
        raise UserError(f"The tool {tool} needs a type hint for `{parameter.name}`.")
    settings: dict[str, Any] = {"alias": parameter.name} | ({"description": meaning} if meaning else {})
    if isinstance(parameter.default, FieldInfo):
        return Annotated[hints[parameter.name], Field(**settings)], parameter.default
    default = ... if parameter.default is parameter.empty else parameter.default
    return hints[parameter.name], Field(default, **settings)


def _worded(problem: Any) -> str:
    place = ".".join(map(str, problem["loc"]))[:80]
    match problem["type"]:
        case "missing":
            return f"{place} is missing"
        case "extra_forbidden":
            return f"there is no argument {place}"
    got = json.dumps(problem["input"], ensure_ascii=False, default=str)
    return f"{place}: {problem['msg']}, not {got if len(got) <= 80 else f'{got[:80]}...'}"
