"""A result as JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any


def as_json(value: object) -> str:
    """The value as JSON. A dataclass becomes an object without its private fields, and infinity becomes null."""
    return json.dumps(json_compatible(value), ensure_ascii=False, allow_nan=False)


def json_compatible(value: Any) -> Any:
    """The value converted to the dicts, lists and scalars that `json.dumps` accepts."""
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float | Fraction):
        return float(value) if math.isfinite(value) else None
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if not field.name.startswith("_")]
        return {name: json_compatible(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {key: json_compatible(item) for key, item in value.items()}
    return [json_compatible(item) for item in value]
