"""The Parquet columns of a result, derived from its model."""

from typing import Any

import pyarrow as pa

from dart_vtg.results import Grounding

_SIMPLE = {
    "string": pa.string(),
    "number": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
}


def result_columns() -> dict[str, pa.DataType]:
    schema = Grounding.model_json_schema(mode="serialization")

    def columns(node: dict[str, Any]) -> dict[str, pa.DataType]:
        return {name: arrow_type(field) for name, field in node["properties"].items()}

    def arrow_type(node: dict[str, Any]) -> pa.DataType:
        if "$ref" in node:
            return arrow_type(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node:  # every Arrow type can be null
            [other] = [one for one in node["anyOf"] if one.get("type") != "null"]
            return arrow_type(other)
        if node["type"] == "array":
            return pa.list_(arrow_type(node["items"]))
        return pa.struct(columns(node)) if node["type"] == "object" else _SIMPLE[node["type"]]

    return columns(schema)
