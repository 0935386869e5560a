"""The blocks that every result and page is made of. `terminal.py` and `html.py` render them.

Blocks hold plain text, already translated. The renderers escape it, so users' text needs no care here.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from pusu.base.translation import tr

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colour-blind-safe palette, without its yellow, which is too faint on white, and its black.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
BLUE, ORANGE = PALETTE[:2]
GREY, INK = "#66707a", "#1f2933"


@dataclass(frozen=True)
class Bar:
    """A table's cell that is a bar on a page, and is left out in a terminal."""

    parts: Sequence[tuple[float, str]]  # Stacked: each is a share of the width and a colour.

    @classmethod
    def of(cls, share: float, colour: str = GREY) -> "Bar":
        return cls([(share, colour)])


@dataclass(frozen=True)
class SignedBar:
    """A table's cell that is a bar to the right or to the left. In a terminal it is a run of + or -."""

    strength: float  # From −1 to 1.


@dataclass(frozen=True)
class Keyed:
    """A name together with the colour that represents it in charts and bars."""

    text: str
    colour: str


@dataclass(frozen=True)
class Shaded:
    """A cell of a heat map. A terminal shows only its text."""

    text: str
    strength: float  # From 0 to 1.
    colour: str
    below: str = ""


@dataclass(frozen=True)
class Table:
    """A cell is a `Bar`, `SignedBar`, `Keyed` or `Shaded`, a list of names, or any other value, shown as text."""

    header: Sequence[object]  # Empty for none.
    rows: Sequence[Sequence[object]]
    align: str = "<"  # `<` or `>` for each of the first columns. The others are right-aligned.
    footer: str = ""  # Such as "and 12 more columns".
    marked: Container[int] = ()  # The rows that a page shows in bold.
    grouped: bool = False  # The first column names groups of rows, and each name is shown once.

    @property
    def sides(self) -> str:
        return self.align.ljust(len(self.header or self.rows[0]), ">")

    def starts_group(self, row: int) -> bool:
        return row == 0 or self.rows[row][0] != self.rows[row - 1][0]


def more(count: int, message: str) -> str:
    """A table's footer that says how many rows were left out. Empty if none were. `message` has a `{count}`."""
    return tr(message, count=count) if count > 0 else ""


@dataclass(frozen=True)
class Paragraph:
    """Lines of text. A plain string can be used in place of a paragraph of one line."""

    lines: Sequence[str]
    style: Literal["plain", "headline", "remark", "caution"] = "plain"


def headline(text: str) -> Paragraph:
    return Paragraph([text], "headline")


def remark(text: str) -> Paragraph:
    """A side note that explains how to read a nearby table or chart."""
    return Paragraph([text], "remark")


def caution(text: str) -> Paragraph:
    return Paragraph([text], "caution")


@dataclass(frozen=True)
class Bullets:
    heading: str
    items: Sequence[str]
    style: Literal["plain", "caution"] = "plain"


class Figure(NamedTuple):
    name: str
    value: str
    remark: str = ""


@dataclass(frozen=True)
class Figures:
    """A result's main numbers."""

    items: Sequence[Figure]


class Span(NamedTuple):
    text: str
    strength: float = 0.0  # From −1 (against) to 1 (for).


@dataclass(frozen=True)
class Passage:
    """A text in which the words that favour each of two classes are highlighted."""

    heading: Sequence[Span]
    spans: Sequence[Span]


@dataclass(frozen=True)
class Legend:
    keys: Sequence[Keyed]


@dataclass(frozen=True)
class Chart:
    """Drawn by Matplotlib when it is rendered. A terminal leaves it out."""

    description: str  # For a screen reader.
    draw: Callable[["Axes"], None]
    size: tuple[int, int] = (330, 220)  # In pixels: by default, as wide as a phone.
    title: str = ""  # A picture that stands alone has a title, and its description under that.


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    anchor: str = ""  # Its id in a page, whatever the language.


@dataclass(frozen=True)
class Cards:
    """Sections that a page sets side by side, where there is room."""

    sections: Sequence[Section]
    size: Literal["narrow", "medium", "wide"] = "medium"


Block = str | Paragraph | Table | Bullets | Figures | Passage | Legend | Chart | Section | Cards


def present(blocks: Iterable[Block | None]) -> list[Block]:
    """The blocks, without those that are None or empty."""
    return [block for block in blocks if block]
