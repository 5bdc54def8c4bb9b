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
        raise _refusal(param, reason) from None

    def write(result: Grounding) -> str:
        try:
            return to_json(trim(result.model_dump())).decode()
        except LookupError as error:
            raise _refusal(param, error.args[0]) from None

    return write


def _refusal(param: str, reason: str) -> ApiError:
    message = f"{param} must be dart_vtg.Grounding or a subset of its fields, but {reason}"
    return ApiError(400, "unsupported_schema", message, param)


def _trimmer(theirs: Schema, root: Schema, ours: Schema, name: str) -> Trim:
    [ours] = (branch for branch in _branches(ours, _RESULT) if branch["type"] != "null")
    trim = _value_trimmer(theirs, root, ours, name)
    allows_null = any("null" in branch.get("type", "null") for branch in _branches(theirs, root))

    def trim_or_null(value: Any) -> Any:
        if value is None and not allows_null:
            raise LookupError(f"{name} is null in this result; make it optional")
        return None if value is None else trim(value)

    return trim_or_null


def _value_trimmer(theirs: Schema, root: Schema, ours: Schema, name: str) -> Trim:
    accepted = {ours["type"], "number"} if ours["type"] == "integer" else {ours["type"]}
    for branch in _branches(theirs, root):
        types = branch.get("type", list(accepted))
        values = [branch["const"]] if "const" in branch else branch.get("enum")
        allows_values = values is None or set(ours.get("enum", [...])) <= set(values)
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
        return lambda value: {field: trim(value[field]) for field, trim in fields.items()}
    return lambda value: value


def _branches(schema: Schema, root: Schema) -> list[Schema]:
    return [_followed(branch, root) for branch in _followed(schema, root).get("anyOf", [schema])]


def _followed(schema: Schema, root: Schema) -> Schema:
    for _ in range(_MAX_INDIRECTION):
        if "$ref" not in schema:
            return schema
        path = schema["$ref"].split("/")
        schema = root[path[1]][path[2]]
    raise LookupError("its references go round in circles")
