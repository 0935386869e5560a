import math
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest

from pusu.base.errors import PusuWarning, command_line
from pusu.data import column, limits
from pusu.data.io import json_lines
from pusu.data.schema import ColumnFormat, Schema
from pusu.data.source import open_source


@pytest.fixture(autouse=True)
def said():
    """Everything that the library has said so far, as one string."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield lambda: "\n".join(
            str(each.message)
            for each in caught
            if issubclass(each.category, PusuWarning) and "compiling" not in str(each.message)
        )


@pytest.fixture(autouse=True)
def flags_in_messages():
    token = command_line.set(True)
    yield
    command_line.reset(token)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(content, name="t.csv"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


@pytest.fixture(params=["whole", "in bulk", "in pieces"])
def any_batches(request, monkeypatch):
    """Sends small data down each of the paths that large data takes."""
    if request.param != "whole":
        monkeypatch.setattr(json_lines, "_SMALL_BYTES", 0)
        monkeypatch.setattr(column, "_FEW_ROWS", 0)
    if request.param == "in pieces":
        monkeypatch.setattr(limits, "BATCH_BYTES", 16)
        monkeypatch.setattr(limits, "BATCH_ROWS", 2)


@dataclass
class Reader:
    """Reads data to plain lists, with None for what is missing."""

    def __call__(self, data, kinds, *, date_orders=None, **options):
        columns = {name: [] for name in kinds}
        schema = Schema({name: ColumnFormat("date", date_order=order) for name, order in (date_orders or {}).items()})
        for batch in open_source(data, **options).batches(kinds, schema=schema):
            for name, kind in kinds.items():
                columns[name] += self.column(batch, name, kind)
        return columns

    def column(self, batch, name, kind):
        if kind in ("category", "label"):
            codes, values, classes = batch.labels(name)
            assert len(set(values)) == len(values)
            assert batch.categories(name).values == values
            return [None if code < 0 else (classes if kind == "label" else values)[code] for code in codes]
        if kind == "text":
            offsets, data = batch.texts(name)
            return [bytes(data[offsets[row] : offsets[row + 1]]).decode() or None for row in range(batch.rows)]
        if kind == "place":
            return [batch.place(row) for row in range(batch.rows)]
        if kind == "cell":
            return [batch.cell(name, row) for row in range(batch.rows)]
        values = {"number": batch.numbers, "date": batch.dates, "time": batch.numbers, "weight": batch.weights}[kind](
            name
        )
        return [None if math.isnan(value) else value for value in values.tolist()]


@pytest.fixture
def read():
    return Reader()
