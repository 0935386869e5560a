"""The interface of every format: named columns, and blocks of unparsed cells."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.cached import cached
from pusu.base.errors import Note, PusuError, PusuWarning, did_you_mean, listed, option, warn
from pusu.base.formatting import printable
from pusu.base.translation import sentences, tr, trn
from pusu.data import limits
from pusu.data.options import ReadOptions

Rows = slice | NDArray[np.integer[Any]]
_MAX_LISTED = 12


class Places(NamedTuple):
    """Where rows came from, for messages: a prefix such as "sales.csv, line ", and each row's number."""

    prefix: str
    numbers: range | NDArray[Any]
    suffix: str = ""

    @classmethod
    def lines(cls, table: str, numbers: range | NDArray[Any]) -> "Places":
        prefix, _, suffix = tr("{table}, line {number}", table=table, number="\0").rpartition("\0")
        return cls(prefix, numbers, suffix)

    @classmethod
    def rows(cls, table: str, numbers: range | NDArray[Any]) -> "Places":
        """Places that are row numbers. `table` is empty for data in memory."""
        written = tr("{table}, row {number}", table=table, number="\0") if table else tr("row {number}", number="\0")
        prefix, _, suffix = written.rpartition("\0")
        return cls(prefix, numbers, suffix)

    def of(self, row: int) -> str:
        return f"{self.prefix}{self.numbers[row]}{self.suffix}"

    def at(self, rows: Rows) -> "Places":
        if isinstance(rows, slice):
            return self._replace(numbers=self.numbers[rows])
        if isinstance(self.numbers, range):
            return self._replace(numbers=self.numbers.start + self.numbers.step * rows)
        return self._replace(numbers=self.numbers[rows])


class Block(NamedTuple):
    cells: pl.DataFrame
    places: Places
    done: float  # The share of the table that has been read, this block included. It stays 0 if the size is unknown.
    provided: Mapping[str, NDArray[np.bool_]] = {}  # Which dicts have a key, where some lack it. "" is any other.


class Heading(NamedTuple):
    """What is known of a table before its rows are read."""

    columns: list[str]
    hidden: Sequence[str] = ()  # Columns that are read only when asked for by name, such as row names.
    declared_kinds: Mapping[str, str] = {}  # What the format itself says: "category", "identifier" or "ignore".
    has_header: bool = True
    usual_decimal: str = "."  # The decimal mark to assume where no cell shows it.
    is_csv: bool = False  # Whether cells have no types, so that 1 is as much an integer as a string.
    is_review_sheet: bool = False


class Expected(NamedTuple):
    """What will be asked of a table, which helps to find its header."""

    types: Mapping[str, str] = {}  # Each column's `ColumnFormat.type`.
    names: Sequence[Sequence[str]] = ()  # If a model's training data had no header: its names, with and without label.
    literal: bool = False  # Whether cells such as ="007" stay as they are written.

    @property
    def label(self) -> str | None:
        return next((name for name, each in self.types.items() if each in ("label", "tags")), None)


class TableReader(ABC):
    """One file or frame, which can be read any number of times."""

    joins_kept_lists = False  # Whether a list that is copied to the output is written as its words.
    in_memory = False
    always_kept: Sequence[str] = ()  # Columns that go in front of the predictions without being asked for.
    row_names: Sequence[str] = ()  # Columns by which a person finds a row, where its number would be of no use.
    stamps: Mapping[str, object] = {}  # Each file's size and time of last change, when it was opened.
    expected = Expected()

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.options = options
        self._topics_reported: set[str] = set()

    @abstractmethod
    def read_heading(self) -> Heading: ...

    @abstractmethod
    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        """Every row, in order, in blocks that have at least these columns. No block is empty."""

    def expect(self, expected: Expected) -> None:
        self.expected = expected

    @cached
    def heading(self) -> Heading:
        return self.read_heading()

    @property
    def columns(self) -> list[str]:
        return self.heading.columns

    def warn_once(self, message: str, category: type[PusuWarning] = Note, topic: str = "") -> None:
        """Gives one note or warning on a topic, however often the table is read."""
        if (topic or message) not in self._topics_reported:
            self._topics_reported.add(topic or message)
            warn(message, category)

    def assume(self, assumption: str, name: str, topic: str = "") -> None:
        """Says what was guessed, and which option overrides the guess."""
        message = tr("{table}: {guess}. {option} overrides that.")
        self.warn_once(message.format(table=self.name, guess=assumption, option=option(name)), topic=topic)

    @cached
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for column in (*self.columns, *self.heading.hidden):
            spellings.setdefault(folded(column), []).append(column)
        return spellings

    def spelling(self, name: str) -> str | None:
        """This table's own spelling of a column's name."""
        matches = self._spellings.get(folded(name), [])
        if name in matches:
            return name
        if len(matches) > 1:
            both = {"table": self.name, "one": matches[0], "other": matches[1], "name": name}
            raise PusuError(tr('{table} has both "{one}" and "{other}" for "{name}". Rename one.', **both))
        return matches[0] if matches else None

    def spellings(
        self, names: Iterable[str], optional: Collection[str] = (), features: Collection[str] = ()
    ) -> dict[str, str]:
        """The spelling of each name that the table has. It is refused if it lacks one that isn't optional.

        `features` are the names that a trained model predicts from.
        """
        found = {name: self.spelling(name) for name in names}
        present = {name: own for name, own in found.items() if own is not None}
        if absent := [name for name in found if name not in present and name not in optional]:
            raise self._absent_error(absent, set(present.values()), features)
        return present

    def _absent_error(self, absent: list[str], used: set[str], features: Collection[str]) -> PusuError:
        """Says which columns the table lacks, the likely cause, and which it has."""
        values, first = {"table": self.name, "names": listed(f'"{name}"' for name in absent)}, str(absent[0])
        problem = trn("{table} has no column {names}.", "{table} has no columns {names}.", len(absent), **values)
        if "," in first and all(folded(part) in self._spellings for part in first.split(",")):
            return PusuError(sentences(problem, tr("Name each column by itself, and not in a list with commas.")))
        problem += did_you_mean(first, sorted(set(self.columns) - used))
        if any(folded(first) in map(folded, column.split("，")) for column in self.columns):
            hint = tr('Its header has full-width commas "，", which don\'t separate cells. Replace them with ",".')
            return PusuError(sentences(problem, hint))
        # A long list is cut short, so the columns that may be the absent ones under other names go first.
        columns = self.columns if len(self.columns) <= _MAX_LISTED else sorted(self.columns, key=used.__contains__)
        names = listed((printable(column[:60]) for column in columns), _MAX_LISTED) or tr("none")
        if not self.heading.has_header:
            hint = tr("Columns: {names}. {option} gives them names.", names=names, option=option("names"))
            return PusuError(sentences(problem, hint))
        advice = ""
        if self.in_memory and 2 * sum(column.startswith("Unnamed: ") for column in columns) > len(columns):
            advice = tr("pandas seems to have taken a title for the header. Give pusu the file's path instead.")
        elif used and first in features:
            advice = tr(
                "The model needs every column that it learned from. Rename or add what is missing, or train again "
                "with {option}.",
                option=option("kinds", {name: "ignore" for name in absent[:3] if name in features}),
            )
        return PusuError(sentences(problem, advice, tr("Columns: {names}", names=names)))

    def find(self, name: str) -> str:
        return self.spellings([name])[name]


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def renamed_safely(cells: pl.Series) -> pl.Series:
    """Renames a series with a name like ^a$, which Polars takes for a pattern even in the series' methods."""
    name = cells.name
    return cells.alias(name + "\u200b") if name[:1] == "^" and name[-1:] == "$" else cells


def by_position(cells: pl.DataFrame) -> pl.DataFrame:
    """The frame with its columns named by position, so that no name can disturb an expression over all columns."""
    return pl.DataFrame([column.alias(str(position)) for position, column in enumerate(cells)])


def as_indices(rows: NDArray[np.integer[Any]]) -> pl.Series:
    """Polars picks rows by these many times faster than by an array, which it first checks for negative numbers."""
    return pl.Series(rows).cast(pl.get_index_type())


def end_to_end(columns: Iterable[pl.Series]) -> pl.Series:
    """Columns of strings as one series, so that a wide table doesn't pay Polars' overhead for each."""
    return pl.concat([pl.Series(dtype=pl.String), *columns], rechunk=False)


def check_width(table: str, width: int) -> None:
    if width > limits.MAX_COLUMNS:
        problem = tr(
            "{table} has {width:,} columns, and the limit is {limit:,}.",
            table=table,
            width=width,
            limit=limits.MAX_COLUMNS,
        )
        raise PusuError(sentences(problem, tr("If they count words, give the text itself in one column.")))


def checked_names(table: str, names: list[str]) -> list[str]:
    check_width(table, len(names))
    if any("\0" in name for name in names):
        problem = tr("{table} has a NUL character in a column's name.", table=table)
        raise PusuError(sentences(problem, tr("Remove it, or check {option}.", option=option("encoding"))))
    if len(set(names)) < len(names):
        name = max(Counter(names).items(), key=lambda pair: pair[1])
        message = tr('{table} has {times} columns named "{name}". Rename all but one.')
        raise PusuError(message.format(table=table, name=name[0], times=name[1]))
    return names


def in_blocks(cells: pl.DataFrame, places: Places, before: float = 0.0, after: float = 1.0) -> Iterator[Block]:
    """Cuts rows into blocks without copying them. `before` and `after` are the progress at their two ends."""
    for start in range(0, cells.height, limits.BATCH_ROWS):
        stop = min(start + limits.BATCH_ROWS, cells.height)
        done = before + (after - before) * stop / cells.height
        yield Block(cells.slice(start, stop - start), places.at(slice(start, stop)), done)


def empty_rows(cells: pl.DataFrame) -> NDArray[np.bool_]:
    """Marks the rows whose cells are all empty.

    In a table of one column none is marked, as those are missing values.
    """
    empty = np.full(cells.height, cells.width > 1)
    for column in cells:
        if not empty.any():
            break
        column = renamed_safely(column)
        empty &= (
            (column.str.strip_chars() == "" if column.dtype == pl.String else column.is_null())
            .fill_null(True)
            .to_numpy()
        )
    return empty
