"""How each column's cells are read. The first pass of training settles that, and the model keeps it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

from pusu.base.cached import cached
from pusu.data.options import ReadOptions, validate_read_options
from pusu.data.parse import numbers
from pusu.data.parse.missing import DEFAULT_NA_VALUES, given_na_values

# These describe the data. The encoding, separator, header line, sheet and table describe one file, and are not kept.
KEPT_OPTIONS = ("missing", "decimal", "date_order", "names")
PARSED_TYPES = ("number", "date", "time")  # A cell of these may be invalid, and every default marker is missing.
VERSION = 3


class ColumnFormat(NamedTuple):
    """How one column's cells are read. The fields' names are part of the model format."""

    type: str = ""  # One of `PARSED_TYPES`, "category", "text", "vector", "label", "tags" or "weight".
    na_values: frozenset[str] = frozenset()  # The cells that are missing.
    undecided: frozenset[str] = frozenset()  # Markers that are missing only in a table whose number columns use them.
    tolerated: frozenset[str] = frozenset()  # Invalid cells that training read as missing.
    decimal: str | None = None  # This and the next are the defaults for a table whose cells don't show them.
    date_order: str | None = None
    year_first: bool = False  # Whether 23/10/08 is in 2023.
    only_decimal: bool = False  # Whether a number with the other decimal mark is invalid.
    unit: str | None = None  # Other units are converted to it. It is empty for plain numbers such as 1.2M and 950.
    prefix: str | None = None  # What stands before every number, and is dropped.
    currency: str | None = None  # It is used only for display.
    percent: str | None = None  # "points" if 52% is 52, as it is among numbers up to 100. "sign" if cells had the sign.
    separator: str | None = None  # The characters that separate the items of a set.
    versions: frozenset[str] = frozenset()  # Labels such as 3.10, which differ from a class such as 3.1.
    classes: tuple[str, ...] | None = None  # If set, a label in another case or width is the first of these like it.
    integers: bool = False  # Whether labels that are whole numbers are integers, though they are written as text.
    edges: tuple[float, ...] | None = None  # If the label is a number: where each range but the first starts.

    @property
    def na_numbers(self) -> list[float]:
        return numbers.numbers_among(self.na_values - DEFAULT_NA_VALUES) if self.na_values else []


@dataclass(frozen=True)
class Schema:
    columns: Mapping[str, ColumnFormat] = field(default_factory=dict)
    options: ReadOptions = field(default_factory=ReadOptions)
    unlabelled_names: Sequence[str] = ()  # The option `names` without the label.
    # From version 2 each dict to be scored is read alone. From version 3, ="007" is read as 007.
    version: int = VERSION

    @property
    def names(self) -> list[Sequence[str]]:
        """The names that the columns of a later file with no header may have."""
        return [self.options["names"], self.unlabelled_names] if "names" in self.options else []

    def format_of(self, column: str, type: str = "", missing: Sequence[str] | None = None) -> ColumnFormat:
        """A column's format.

        `type` is for a column that the schema lacks, and `missing` is that option in this call.
        """
        if missing is None and (column, type) in self._formats:
            return self._formats[column, type]
        format = self.columns.get(column) or ColumnFormat(type, undecided=DEFAULT_NA_VALUES)
        everywhere, own = given_na_values(column, self.options.get("missing"), missing)
        if everywhere is not None:
            own |= everywhere & DEFAULT_NA_VALUES if format.type in ("label", "weight") else everywhere
            format = format._replace(na_values=format.na_values - DEFAULT_NA_VALUES, undecided=frozenset())
        if own:
            format = format._replace(na_values=format.na_values.union(own, map(numbers.canonical, filter(None, own))))
        if missing is None:
            self._formats[column, type] = format
        return format

    @cached
    def _formats(self) -> dict[tuple[str, str], ColumnFormat]:
        return {}

    def with_classes(self, label: str, classes: Iterable[str]) -> "Schema":
        """The schema with these classes, for counting more rows into a model that has them."""
        if (format := self.columns.get(label)) is None or format.classes is None:
            return self
        return replace(self, columns={**self.columns, label: format._replace(classes=tuple(classes))})

    def to_json(self) -> dict[str, Any]:
        """The schema as JSON. Columns with the same format are listed together, and the classes are left out."""
        alike = defaultdict[ColumnFormat, list[str]](list)
        for column, format in self.columns.items():
            alike[format._replace(classes=format.classes and ())].append(column)
        formats = [
            {"columns": columns}
            | {
                name: sorted(value) if isinstance(value, frozenset) else value
                for name, value in format._asdict().items()
                if value != ColumnFormat._field_defaults[name]
            }
            for format, columns in alike.items()
        ]
        stored = {"options": dict(self.options), "unlabelled_names": list(self.unlabelled_names), "formats": formats}
        return {"schema": {"version": self.version, **stored}}

    @classmethod
    def from_json(cls, recipe: Mapping[str, Any]) -> "Schema":
        stored = recipe["schema"] if "schema" in recipe else _migrated(recipe)
        columns = dict[str, ColumnFormat]()
        for entry in stored["formats"]:
            format = ColumnFormat(**{name: _field(name, value) for name, value in entry.items() if name != "columns"})
            if format.date_order not in (None, "dmy", "mdy") or format.decimal not in (None, ".", ","):
                raise ValueError("unknown date order or decimal mark")
            columns |= dict.fromkeys(_strings(entry["columns"]), format)
        options = validate_read_options(cast(ReadOptions, dict(stored["options"])))
        return cls(columns, options, _strings(stored["unlabelled_names"]), int(stored["version"]))


def _field(name: str, value: Any) -> Any:
    default = ColumnFormat._field_defaults[name]
    if name == "edges":
        return tuple(map(float, value))
    if isinstance(default, frozenset) or name == "classes":
        return (tuple if name == "classes" else frozenset)(_strings(value))
    return bool(value) if default is False else None if value is None else _strings([value])[0]


def _strings(stored: Any) -> list[str]:
    if not isinstance(stored, list) or not all(isinstance(each, str) for each in stored):
        raise ValueError("not a list of strings")
    return stored


def _migrated(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of a model file of version 1, which left the markers to each table, or of version 2."""
    reading, formats = recipe.get("reading", {}), []
    options, types = reading.get("options", {}), {"gaussian": "number", "poisson": "number"}
    types |= {"multinomial": "text", "bernoulli": "text"}
    for column, kind in {**recipe["kinds"], recipe["label"]: "tags" if recipe.get("tags") else "label"}.items():
        literals = reading.get("literal_values", {}).get(column)
        others = sorted(DEFAULT_NA_VALUES.difference(_strings(literals or [])))
        format = {
            "columns": [column],
            "type": types.get(kind, kind),
            "decimal": options.get("decimal", "," if recipe["decimal_comma"] else None),
            "date_order": options.get("date_order", recipe["date_orders"].get(column)),
            "unit": reading.get("units", {}).get(column),
            "na_values": reading.get("invalid_cells", {}).get(column, []),  # They were missing, though some now parse.
        }
        if format["type"] not in PARSED_TYPES:
            decided = reading and kind != "label"
            format["na_values" if decided else "undecided"] = (
                reading["na_values"] if decided and literals is None else others
            )
        formats.append(format)
    names = reading.get("unlabelled_names", [])
    return {"version": 2 if reading else 1, "options": options, "unlabelled_names": names, "formats": formats}


NO_SCHEMA = Schema()
