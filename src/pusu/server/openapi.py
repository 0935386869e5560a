"""The OpenAPI 3.1 description of the server, with the model's columns and classes."""

from typing import Any

from pusu.server.inputs import Input
from pusu.server.service import MAX_BODY_BYTES, NumberService, Service

Schema = dict[str, Any]

MAX_EXAMPLES = 50
_JSON_TYPES = {"number": ["number"], "category": ["string", "number", "boolean"], "vector": ["array"]}
_STRINGS = {"type": "array", "items": {"type": "string"}}
_WARNINGS = _STRINGS | {"description": "About this row. The first answer also has those about the request."}
_NUMBERS = {
    "prediction": "The posterior mean of the label.",
    "low": "The label is from `low` to `high` as often as the server was asked.",
    "high": "See `low`.",
    "novelty": "The share of ordinary rows that are less strange than this one.",
}
_ERRORS = {
    "400": "The body is not JSON.",
    "413": f"The body is over {MAX_BODY_BYTES:,} bytes, or has too many rows.",
    "422": "A row can't be read. The message names the row and the column.",
}


def openapi(service: Service) -> Schema:
    label, rows = service.classifier.spec.label, {"type": "array", "items": _ref("Row"), "maxItems": service.max_rows}
    tag = {
        "name": "tag",
        "in": "query",
        "description": "By default, the likeliest.",
        "schema": {"enum": service.labels},
    }
    explain = _post("explain", "Explain one row's prediction.", _ref("Row"), _ref("Explanation"))
    answers = {"oneOf": [_ref("Answer"), {"type": "array", "items": _ref("Answer")}]}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"Predict {label}", "version": service.loaded},
        "paths": {
            "/predict": _post(
                "predict", "Predict for a row, or a list of rows.", {"oneOf": [_ref("Row"), rows]}, answers
            ),
            "/explain": explain | {"parameters": [tag] * service.has_tags},
            "/health": {
                "get": {
                    "operationId": "health",
                    "responses": {"200": _json("The model in use, and the limits.", {"type": "object"})},
                }
            },
        },
        "components": {"schemas": _schemas(service)},
    }


def _schemas(service: Service) -> Schema:
    answer, explanation, term = (
        _number_schemas(service) if isinstance(service, NumberService) else _class_schemas(service)
    )
    row = _object({each.name: _column(each) for each in service.inputs}, [])
    about_row = "Null is an empty cell, which may count as evidence. A column that you leave out is ignored."
    return {
        "Row": row | {"description": about_row, "examples": [service.example]},
        "Answer": answer,
        "Explanation": _object(explanation | {"terms": {"type": "array", "items": term}}, ["prediction", "terms"]),
        "Error": _object({"error": {"type": "string"}}, ["error"]),
    }


def _class_schemas(service: Service) -> tuple[Schema, Schema, Schema]:
    """An answer, the properties of an explanation, and one of its terms."""
    labels = list(service.labels)
    keys = [str(label).lower() if isinstance(label, bool) else str(label) for label in labels]
    answer = {
        "prediction": {"enum": [*labels, None], "description": "Null where the model abstains."},
        "posterior": _object({key: {"type": "number", "minimum": 0, "maximum": 1} for key in keys}, keys),
        "warnings": _WARNINGS,
    }
    explanation = answer
    if service.uncertainty.lowest_covered is not None:
        about = "The fewest classes that hold the true one as often as the server was asked, the likeliest first."
        answer = answer | {"classes": {"type": "array", "items": {"enum": labels}, "description": about}}
    if service.uncertainty.novelty:
        about = _NUMBERS["novelty"]
        answer = answer | {"novelty": {"type": "number", "minimum": 0, "maximum": 1, "description": about}}
    if service.has_tags:  # An explanation is of one tag against the rest.
        answer = answer | {"prediction": {"type": "array", "items": {"enum": labels}}}
        explanation = {"prediction": {"type": "string"}, "posterior": {"type": "object"}}
    log_score = {"type": "object", "additionalProperties": {"type": ["number", "null"]}}
    term = _object({"name": {"type": "string"}, "log_score": log_score}, ["name", "log_score"])
    return _object(answer, ["prediction", "posterior"]), explanation, term


def _number_schemas(service: NumberService) -> tuple[Schema, Schema, Schema]:
    number, names = {"type": "number"}, service.outputs.names
    answer = {name: number | {"description": _NUMBERS[name]} for name in names} | {"warnings": _WARNINGS}
    term = _object({"name": {"type": "string"}, "effect": number}, ["name", "effect"])
    return _object(answer, names), {"prediction": number, "average": number}, term


def _column(column: Input) -> Schema:
    """A column's schema. A category has examples and no `enum`, since a value that was never seen is allowed."""
    kinds = {"date": "date, or date and time, in ISO 8601", "time": "time of day"}
    kind = (
        f'list of items, with "{column.separator}" between them'
        if column.separator
        else kinds.get(column.type, column.type)
    )
    learned = ""
    if column.learned:
        low, high = (f"{end:.6g}" if column.type == "number" else column.written(end) for end in column.learned)
        learned = f" Learned from about {low} to {high}."
    return {
        "type": [*_JSON_TYPES.get(column.type, ["string"]), "null"],
        "description": f"A {kind}.{learned}",
        "examples": list(column.values[:MAX_EXAMPLES]) or [column.example],
    } | ({"items": {"type": "number"}} if column.type == "vector" else {})


def _post(name: str, summary: str, body: Schema, result: Schema) -> Schema:
    errors = {status: _json(meaning, _ref("Error")) for status, meaning in _ERRORS.items()}
    return {
        "post": {
            "operationId": name,
            "summary": summary,
            "requestBody": _json("JSON, in UTF-8.", body) | {"required": True},
            "responses": {"200": _json("The answer.", result), **errors},
        }
    }


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _object(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
