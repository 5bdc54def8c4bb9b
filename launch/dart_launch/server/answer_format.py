"""Structured outputs: any schema that a result can satisfy, by leaving fields out."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field
from pydantic_core import to_json

from dart_launch.server.errors import ApiError
from dart_vtg import Grounding

Schema: TypeAlias = dict[str, Any]
Trim: TypeAlias = Callable[[Any], Any]

_RESULT = Grounding.model_json_schema()
_MAX_INDIRECTION = 4


class NamedSchema(BaseModel):
    body: Schema | None = Field(default=None, alias="schema")


class AnswerFormat(NamedSchema):
    """Chat Completions nests the schema under `json_schema`; Responses does not."""

    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


def answer_writer(format: AnswerFormat | None, param: str) -> Callable[[Grounding], str]:
    if not format or format.type != "json_schema":
        return Grounding.model_dump_json
    schema = (format.json_schema or format).body
    try:
        if schema is None:
            raise LookupError("it holds no schema")
        trim = _trimmer(schema, schema, _RESULT, "the result")
    except (LookupError, TypeError, AttributeError) as error:
        reason = error.args[0] if type(error) is LookupError else "its schema is malformed"
        message = f"{param} must be dart_vtg.Grounding or a subset of its fields, but {reason}"
        raise ApiError(400, "unsupported_schema", message, param) from None
    return lambda result: to_json(trim(result.model_dump())).decode()


def _trimmer(theirs: Schema, root: Schema, ours: Schema, name: str) -> Trim:
    [ours] = _branches(ours, _RESULT)
    accepted = {ours["type"], "number"} if ours["type"] == "integer" else {ours["type"]}
    for branch in _branches(theirs, root):
        types = branch.get("type", list(accepted))
        allows_values = "enum" not in branch or set(ours.get("enum", [None])) <= set(branch["enum"])
        if accepted & ({types} if isinstance(types, str) else set(types)) and allows_values:
            break
    else:
        raise LookupError(f"{name} is of type {ours['type']} {ours.get('enum', '')}".strip())

    if ours["type"] == "array":
        item = _trimmer(branch.get("items", {}), root, ours["items"], f"each of {name}")
        return lambda values: [item(value) for value in values]
    if ours["type"] == "object" and "properties" in branch:
        if unknown := {*branch["properties"], *branch.get("required", [])} - set(
            ours["properties"]
        ):
            raise LookupError(f'{name} has no field "{min(unknown)[:80]}"')
        fields = {
            field: _trimmer(schema, root, ours["properties"][field], field)
            for field, schema in branch["properties"].items()
        }
        return lambda value: value and {field: trim(value[field]) for field, trim in fields.items()}
    return lambda value: value


def _branches(schema: Schema, root: Schema) -> list[Schema]:
    """What a schema allows, apart from null."""
    branches = [
        _followed(branch, root) for branch in _followed(schema, root).get("anyOf", [schema])
    ]
    return [branch for branch in branches if branch.get("type") != "null"]


def _followed(schema: Schema, root: Schema) -> Schema:
    for _ in range(_MAX_INDIRECTION):
        if "$ref" not in schema:
            return schema
        path = schema["$ref"].split("/")
        schema = root[path[1]][path[2]]
    raise LookupError("its references go round in circles")
