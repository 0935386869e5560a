"""Renders blocks as text for a terminal. Control characters in users' text are escaped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from textwrap import fill

from pusu.base.formatting import printable, table, width
from pusu.base.translation import tr
from pusu.display.blocks import (
    Bar,
    Block,
    Bullets,
    Cards,
    Figures,
    Keyed,
    Paragraph,
    Passage,
    Section,
    Shaded,
    SignedBar,
    Span,
    Table,
)

LINE_WIDTH = 110  # A remark, or a list of names in a table, continues on the next line past this.
MAX_BAR_LENGTH = 16
MIN_MARKED_STRENGTH = 0.25  # A terminal has no shades, so only the stronger words of a passage are marked.
_ANSI_COLOURS = {"+": "\x1b[1;34m", "-": "\x1b[1;33m"}


def as_text(blocks: Iterable[Block], colour: bool = False) -> str:
    return "\n\n".join(filter(None, (_block(block, colour) for block in blocks)))


def _block(block: Block, colour: bool) -> str:
    match block:
        case str():
            return printable(block)
        case Paragraph(style="remark"):
            return "\n".join(fill(printable(line), LINE_WIDTH, break_long_words=False) for line in block.lines)
        case Paragraph():
            return "\n".join(map(printable, block.lines))
        case Bullets():
            return "\n  ".join(map(printable, [block.heading, *block.items]))
        case Table():
            return _table(block, colour)
        case Figures():
            return table(block.items, "<><")
        case Passage():
            return f"{_marked(block.heading, colour)}\n{_marked(block.spans, colour)}"
        case Section():
            return f"{printable(block.title)}\n{as_text(block.blocks, colour)}"
        case Cards():
            return as_text(block.sections, colour)
    return ""  # A chart or its legend.


def _table(block: Table, colour: bool) -> str:
    rows = [list(row) for row in block.rows]
    for index, row in enumerate(rows):
        if block.grouped and not (block.header and block.starts_group(index)):
            row[0] = ""
    bars = {at for row in rows for at, cell in enumerate(row) if isinstance(cell, Bar | SignedBar)}
    kept = [at for at in range(len(block.sides)) if at not in bars]
    rows = [list(block.header)] * bool(block.header) + rows
    cells = [[_cell(row[at]) for at in kept] for row in rows]
    lines = table(list(_wrapped(cells)), "".join(block.sides[at] for at in kept)).split("\n")
    for index, row in enumerate(rows):
        if isinstance(bar := row[-1], SignedBar) and (length := round(abs(bar.strength) * MAX_BAR_LENGTH)):
            lines[index] += "  " + _coloured(_sign(bar.strength) * length, _sign(bar.strength), colour)
    if block.grouped and not block.header:  # With no heading to stand under, a group's name gets a line of its own.
        names = [f"{printable(str(_cell(row[0])))}\n" * block.starts_group(at) for at, row in enumerate(block.rows)]
        lines = [name + line for name, line in zip(names, lines, strict=True)]
    return "\n".join([*lines, *[printable(block.footer)] * bool(block.footer)])


def _cell(cell: object) -> object:
    return cell.text if isinstance(cell, Keyed | Shaded) else cell


def _wrapped(rows: list[list[object]]) -> Iterator[list[object]]:
    """Wraps a list of names in the last column over as many rows as it needs."""
    comma = tr(", ")
    room = LINE_WIDTH - max(width("".join(f"{cell}  " for cell in row[:-1])) for row in rows)
    for *start, last in rows:
        if isinstance(last, list):
            names, last = last[1:], last[0]
            for name in names:
                if width(f"{last}{comma}{name},") > room:
                    yield [*start, last + comma]
                    start, last = [""] * len(start), name
                else:
                    last += comma + name
        yield [*start, last]


def _marked(spans: Sequence[Span], colour: bool) -> str:
    """The text with positive words marked [+like this] and negative words [-like this].

    Adjacent words with the same sign share one pair of brackets.
    """
    signs = [_sign(strength) if abs(strength) >= MIN_MARKED_STRENGTH else "" for _, strength in spans]
    for index in range(1, len(signs) - 1):
        if spans[index].text.isspace() and signs[index - 1] == signs[index + 1]:
            signs[index] = signs[index - 1]
    parts = []
    for sign, run in groupby(zip(signs, spans, strict=True), lambda pair: pair[0]):
        words = printable(re.sub(r"\s+", " ", "".join(span.text for _, span in run)))
        parts.append(_coloured(f"[{sign}{words}]", sign, colour) if sign else words)
    return "".join(parts)


def _sign(strength: float) -> str:
    return "+" if strength > 0 else "-"


def _coloured(text: str, sign: str, colour: bool) -> str:
    return f"{_ANSI_COLOURS[sign]}{text}\x1b[0m" if colour else text
