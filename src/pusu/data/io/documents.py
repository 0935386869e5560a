"""Text files as a table, with one row for each file."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.encoding import guess_encoding
from pusu.base.errors import PusuError, captured_warnings, note, option
from pusu.base.translation import tr
from pusu.data import limits
from pusu.data.io.delimited import Delimited
from pusu.data.io.stream import TextFile, too_long
from pusu.data.io.suffixes import OTHER_TABLES, named_as_table, suffix_of
from pusu.data.options import ReadOptions
from pusu.data.table import Block, Expected, Heading, Places, TableReader

FILE = "file"

_GUESS_BYTES = 2**20
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")


class Document(NamedTuple):
    file: TextFile
    label: str | None


class Documents(TableReader):
    """The columns `text` and `file`, and `label` if the files are in a folder for each class."""

    row_names = (FILE,)

    def __init__(self, name: str, documents: list[Document], options: ReadOptions, *, keep_file: bool = False) -> None:
        super().__init__(name, options)
        self._documents = documents
        self._label, self._text = "label", "text"
        self.always_kept = [FILE] if keep_file else []

    def expect(self, expected: Expected) -> None:
        """Names the columns as the model does, so that any model of one text column can read documents."""
        self.expected = expected
        if text := _sole_text_column(expected):
            self._text, self._label = text, expected.label or self._label
            for name in "heading", "_spellings":
                vars(self).pop(name, None)
        if expected.label and self._documents[0].label is None:
            message = tr(
                "{table} has documents but no classes. Put each class's documents in a folder of its own. If each file "
                "is a class, with a text on each line, join them: {command}",
                table=self.name,
                command="awk '{print \"__label__\" FILENAME, $0}' * > ../all.txt",
            )
            raise PusuError(message)

    def read_heading(self) -> Heading:
        columns = [self._text] if self._documents[0].label is None else [self._label, self._text]
        return Heading(columns, [] if FILE in columns else [FILE])

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        start, texts, size = 0, [], 0
        for stop, (file, _) in enumerate(self._documents, 1):
            texts.append(self._read(file))
            size += len(texts[-1])
            if size >= limits.BATCH_BYTES or len(texts) >= limits.BATCH_ROWS or stop == len(self._documents):
                names = [each.file.name for each in self._documents[start:stop]]
                labels = [each.label for each in self._documents[start:stop]]
                every: dict[str, Sequence[str | None]] = {FILE: names, self._label: labels, self._text: texts}
                cells = pl.DataFrame({name: pl.Series(every[name], dtype=pl.String) for name in columns})
                yield Block(cells, Places("", np.array(names, object)), stop / len(self._documents))
                start, texts, size = stop, [], 0

    def _read(self, file: TextFile) -> str:
        data = _content(file)
        encoding = self.options.get("encoding") or _unicode_encoding(file, data) or self._shared_encoding
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except UnicodeError:
            raise file.undecodable(encoding) from None

    @cached
    def _shared_encoding(self) -> str:
        """One guess for all the documents that aren't Unicode, since each alone may be too short to show it."""
        sample = bytearray()
        for file, _ in self._documents:
            if len(sample) < _GUESS_BYTES and not _unicode_encoding(file, data := _content(file)):
                sample += _CONTROL.sub(b"", data) + b"\n"
        encoding = guess_encoding(bytes(sample)) or "utf-8"
        self.assume(tr("documents that aren't Unicode are read as {encoding}", encoding=encoding), "encoding")
        return encoding


def _content(file: TextFile) -> bytes:
    if len(data := file.raw_head(limits.MAX_ROW_BYTES + 1)) > limits.MAX_ROW_BYTES:
        raise too_long(file.name)
    return data


def _unicode_encoding(file: TextFile, data: bytes) -> str | None:
    """ "utf-8", or the UTF-16 or UTF-32 encoding that the data shows. None if it is not Unicode."""
    wide = data.startswith((b"\xff\xfe", b"\xfe\xff")) or 5 * data.count(b"\0") > len(data)
    if wide and (found := guess_encoding(data) or "").startswith("utf"):
        return found
    with suppress(UnicodeError):
        data.decode()
        return "utf-8"
    if len(_CONTROL.findall(data[:4096])) > 2 + len(data[:4096]) / 50:
        raise PusuError(tr("{file} is not text. Move it out of the folder.", file=file.name))
    return None


def _sole_text_column(expected: Expected) -> str | None:
    features = [name for name, each in expected.types.items() if each not in ("label", "tags", "weight")]
    return features[0] if len(features) == 1 and expected.types[features[0]] == "text" else None


def as_documents(tables: list[TableReader]) -> list[TableReader]:
    """Reads text files that lack the expected columns as one document each. Tables are returned unchanged."""
    first, expected, text = tables[0], tables[0].expected, _sole_text_column(tables[0].expected)
    files = [table.file for table in tables if isinstance(table, Delimited) and not named_as_table(table.file.path)]
    if len(files) < len(tables) or (not text and (len(files) == 1 or list(expected.types.values()) != ["label"])):
        return tables
    if first.options.keys() & {"names", "no_header", "header_line", "separator"} or first.name == tr("standard input"):
        return tables
    trial = Delimited(copy(files[0]), first.options)
    trial.expect(expected)
    try:
        with captured_warnings():  # Its assumptions are not the user's concern.
            found, wide = all(map(trial.spelling, expected.types)), len(trial.columns) > 1
            if found and (wide or trial.heading.has_header or len(files) == 1):
                return tables
        if wide and not text and suffix_of(files[0].path) != ".txt":
            return tables  # Their label is misspelled.
    except PusuError:
        if suffix_of(files[0].path) in OTHER_TABLES:
            return tables
    if len(files) == 1:
        if expected.label:
            return tables
        message = tr("{table} is read as one document. {option} reads each line as a row.")
        note(message.format(table=first.name, option=option("names", text)))
    name = os.path.relpath(os.path.commonpath([file.path for file in files])) if len(files) > 1 else first.name
    in_classes = len({file.path.parent for file in files}) > 1
    documents = Documents(
        name,
        [Document(file, file.path.parent.name if in_classes else None) for file in files],
        first.options,
        keep_file=True,
    )
    documents.expect(expected)
    return [documents]
