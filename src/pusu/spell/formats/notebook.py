"""Jupyter notebooks. The cells are taken out of the JSON with their offsets, so that a correction changes no more."""

import json
import re
from array import array
from collections.abc import Iterator
from typing import NamedTuple

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s,:\ufeff]*+")
_ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.")


class Cell(NamedTuple):
    language: str  # "markdown", the language of the code, or "" if it is unknown.
    source: str
    offsets: "array[int]"  # Where each character of the source is in the file, and then where the source ends.


def cells(text: str) -> list[Cell]:
    """A notebook's Markdown and code cells. Raises ValueError unless the text is a notebook of format 4."""
    try:
        notebook = json.loads(text.removeprefix("\ufeff"))
        about = notebook.get("metadata", {})
        language = about.get("language_info", {}).get("name") or about.get("kernelspec", {}).get("language", "python")
        found = []
        starts = _values(text, _member(text, text.index("{"), "cells"))
        for cell, start in zip(notebook["cells"], starts, strict=True):
            if cell["cell_type"] in ("markdown", "code") and cell["source"]:
                source, offsets = _source(text, _member(text, start, "source"))
                code = "" if source.startswith("%%") and not source.startswith("%%time") else language.lower()
                found.append(Cell("markdown" if cell["cell_type"] == "markdown" else code, source, offsets))
        return found
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise ValueError from error


def _values(text: str, start: int) -> Iterator[int]:
    """Where each value of the array at `start` begins. For an object, its keys and values take turns."""
    position = start + 1
    while text[position := _skip_punctuation(text, position)] not in "]}":
        yield position
        position = _DECODER.raw_decode(text, position)[1]


def _skip_punctuation(text: str, position: int) -> int:
    found = _PUNCTUATION.match(text, position)
    return found.end() if found else position


def _member(text: str, start: int, name: str) -> int:
    """Where the value of this key begins, in the object at `start`."""
    places = _values(text, start)
    return next(value for key, value in zip(places, places, strict=True) if _DECODER.raw_decode(text, key)[0] == name)


def _source(text: str, start: int) -> tuple[str, "array[int]"]:
    """A cell's source, joined if it is a list of strings, and each character's offset in the file."""
    parts, offsets, end = [], array("q"), start + 1
    for first in _values(text, start) if text[start] == "[" else [start]:
        part, end = _DECODER.raw_decode(text, first)
        parts.append(part)
        position = first + 1
        for escape in _ESCAPE.finditer(text, position, end):
            offsets.extend(range(position, escape.start() + 1))
            position = escape.end()
        offsets.extend(range(position, end - 1))
    offsets.append(end - 1)
    return "".join(parts), offsets
