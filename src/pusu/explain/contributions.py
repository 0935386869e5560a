"""One class against the runner-up: what each term, and each word of a text, adds to the log odds."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pusu.base.formatting import shortened
from pusu.base.translation import tr
from pusu.display.blocks import SignedBar, Span, Table
from pusu.explain.parts import Part, log_odds_between
from pusu.kinds.descriptions import Phrases
from pusu.stats.arrays import Floats, Ints

MAX_LINES = 14
LONGEST_PASSAGE = 900  # Characters. A longer text is shown as excerpts around its strongest words.
CONTEXT = 6  # Words on either side in an excerpt.


class Contribution(NamedTuple):
    name: str
    log_odds: float
    summed: bool = False  # Whether it is the sum of many terms.
    long: bool = False  # Whether its name is a rule, which needs more room.


@dataclass(frozen=True)
class Contributions:
    sides: tuple[str, str]
    lines: list[Contribution]
    total: float

    @classmethod
    def of(cls, parts: Sequence[Part], sides: tuple[int, int], names: tuple[str, str], alone: bool) -> "Contributions":
        """The prior and the intercept, the strongest terms from most for to most against, and the others' sums.

        `alone` says that the model has one column, so that its phrases need no column name.
        """
        start, evidence = list[Contribution](), list[Contribution]()
        differences = log_odds_between(np.array([part.scores for part in parts]), sides)
        for part, log_odds in zip(parts, differences.tolist(), strict=True):
            if abs(log_odds) >= 1e-6 or part.kind not in ("phrase", "rest"):
                line = Contribution(_name(part, alone), log_odds, long=part.kind == "rule")
                (evidence if part.feature else start).append(line)
        ranked = sorted(evidence, key=lambda line: -abs(line.log_odds))
        shown = len(ranked) if len(ranked) <= MAX_LINES + 2 else MAX_LINES
        lines = [*start, *sorted(ranked[:shown], key=lambda line: -line.log_odds)]
        for rest, sign in (tr("({count:,} more for)"), 1), (tr("({count:,} more against)"), -1):
            if others := [line.log_odds for line in ranked[shown:] if line.log_odds * sign > 0]:
                lines.append(Contribution(rest.format(count=len(others)), sum(others), summed=True))
        return cls(names, lines, sum(line.log_odds for line in lines))

    def heading(self) -> str:
        return tr("Evidence for {one} (+) and for {other} (-)", one=self.sides[0], other=self.sides[1])

    def table(self) -> Table:
        bars = strengths(np.array([0 if line.summed else line.log_odds for line in self.lines])).tolist()
        rows = [
            (shortened(line.name, 160 if line.long else 64), signed(line.log_odds), SignedBar(bar))
            for line, bar in zip(self.lines, bars, strict=True)
        ]
        return Table(
            (tr("term"), tr("log odds"), ""), [*rows, (tr("total"), signed(self.total), "")], marked=[len(rows)]
        )


def _name(part: Part, alone: bool) -> str:
    if part.kind == "bias":
        return tr("intercept")
    if part.value is None:
        return part.name
    if part.kind == "phrase":
        return f'{part.name.removesuffix(part.value) * (not alone)}"{part.value}"'
    if part.kind in ("rule", "meaning"):
        return f"{part.name}: {part.value}"
    if part.kind == "pair" and len(part.name) > 50:  # Sums often start alike, so the end has to be kept too.
        return f"{part.name[:24]}…{part.name[-25:]} = {part.value}"
    return f"{shortened(part.name, 50 if part.kind == 'pair' else 40)} = {part.value}"


def strengths(log_odds: Floats) -> Floats:
    """Log odds scaled to −1...1 by the largest, or by 0.1 if all are smaller, so that weak evidence looks weak."""
    return (log_odds / float(np.abs(log_odds[np.isfinite(log_odds)]).max(initial=0.1))).clip(-1, 1)


def signed(log_odds: float) -> str:
    if math.isnan(log_odds):
        return tr("undefined")
    return (f"{log_odds:+z.2f}" if abs(log_odds) < 1e6 else f"{log_odds:+.3g}").replace("inf", "∞")


def passage_heading(column: str, sides: tuple[str, str]) -> list[Span]:
    """The heading of a highlighted text, in which each class's name has the colour of its words."""
    filled = {"{title}": Span(column), "{one}": Span(sides[0], 1), "{other}": Span(sides[1], -1)}
    pieces = re.split(r"({\w+})", tr("{title}, with the words that favour {one} and {other}:"))
    return [filled.get(piece, Span(piece)) for piece in pieces]


def highlighted(text: str, phrases: Phrases, sides: tuple[int, int]) -> list[Span]:
    """A text as coloured spans. A phrase's log odds are split among its occurrences, and a pair's between its words."""
    owners, firsts, lasts = phrases.places.T
    starts, stops = np.unique(firsts), np.unique(lasts)
    occurrences = np.bincount(owners, minlength=len(phrases.table)).clip(min=1)
    halves = (log_odds_between(phrases.table, sides) / occurrences)[owners] / 2
    words = np.concatenate([np.searchsorted(starts, firsts), np.searchsorted(stops, lasts)])
    strength = strengths(np.bincount(words, np.tile(halves, 2), len(starts)).astype(float))

    spans, at, following = [], 0, 0
    for word in _excerpts(stops - starts, strength, whole=len(text) <= LONGEST_PASSAGE).tolist():
        between = text[at : starts[word]]
        spans.append(Span(shortened(between, 80) if word == following else " … " if at else "… "))
        spans.append(Span(shortened(text[starts[word] : stops[word]], 80), float(strength[word])))
        at, following = stops[word], word + 1
    spans.append(Span(shortened(text[at:], 80) if following == len(starts) else " …"))
    return [span for span in spans if span.text]


def _excerpts(lengths: Ints, strength: Floats, whole: bool) -> Ints:
    """The words to show, in order."""
    shown = np.full(len(lengths), whole)
    for word in np.argsort(-np.abs(strength), kind="stable")[:100].tolist():
        shown[max(word - CONTEXT, 0) : word + CONTEXT + 1] = True
        if (lengths[shown] + 1).sum() > LONGEST_PASSAGE * 2 // 3:
            break
    return np.flatnonzero(shown)
