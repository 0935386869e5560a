"""The words that best distinguish each class from the rest, for `inspect`.

A word's merit is its log lift times the square root of its frequency in the class. Lift alone would put rare words
first, and frequency alone "the".
"""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from pusu.stats.arrays import Floats, Ints, ratio
from pusu.stats.count_table import CountTable, Tables

MIN_LIFT = 1.4
MIN_OCCURRENCES, TEXTS_PER_OCCURRENCE = 2.5, 5
WORD_PSEUDOCOUNT = 2.0  # Shared among the classes by their sizes. It shrinks a rare word's lift toward 1.
MAX_FREQUENT = 10_000  # How many units and pairs are looked at to find Chinese word boundaries.
MIN_PAIR_SHARE = 0.35  # A character belongs to a pair that has this share of its occurrences.
_PUNCTUATION = r"^[\p{P}\p{Sm}\p{Sk}\p{C}]*$"
_HAN = r"[\p{Han}\p{Hiragana}\p{Katakana}]"


def top_units_and_pairs(
    tables: Tables, spelled_pairs: Callable[[Ints], pl.Series], classes: int, top: int
) -> pl.DataFrame:
    """Each class's top words. In text without spaces these are pairs, as one character says too little."""

    def unit(name: str) -> float:
        return float(ratio(tables[name].counts.sum(), tables[f"{name} present"].counts.sum(), 1.0))

    def spelled(keys: Ints) -> pl.Series:
        return tables["words"].spelled().gather(np.searchsorted(tables["words"].keys, keys))

    def commonest(name: str, spell: Callable[[Ints], pl.Series]) -> dict[str, float]:
        table = tables[name]
        order = np.argsort(-table.key_totals, kind="stable")[:MAX_FREQUENT]
        return dict(zip(spell(table.keys[order]), (table.key_totals[order] / unit(name)).tolist(), strict=True))

    texts = tables["texts"].class_totals(classes)
    units = top_tokens(tables["units"], unit("units"), texts, 4 * top, tables["words"])
    units = units.with_columns(word=spelled(units["key"].to_numpy())).filter(~pl.col("word").str.contains(_PUNCTUATION))
    single = pl.col("word").str.contains(f"^{_HAN}$")
    if not units.select(single.any()).item():
        return units
    pairs = top_tokens(tables["pairs"], unit("pairs"), texts, 8 * top)
    pairs = pairs.with_columns(word=spelled_pairs(pairs["key"].to_numpy()))
    cut = _straddle_words(pairs["word"], commonest("units", spelled), commonest("pairs", spelled_pairs))
    pairs = pairs.filter(pl.col("word").str.contains(f"^{_HAN}{{2}}$") & ~pl.Series(cut, dtype=pl.Boolean))
    return pl.concat([units.filter(~single | ~pl.col("class").is_in(pairs["class"].unique().to_list())), pairs])


def _straddle_words(candidates: Iterable[str], units: dict[str, float], pairs: dict[str, float]) -> list[bool]:
    """Which pairs straddle two words, as 常好 does in 非常好: a character belongs to its other neighbour instead."""

    def belongs(character: str, pair: str) -> bool:
        return pairs.get(pair, 0) >= max(MIN_PAIR_SHARE * units.get(character, np.inf), 10)

    lasts, firsts = ({pair[end] for pair in pairs if len(pair) == 2 and belongs(pair[end], pair)} for end in (1, 0))
    return [
        (pair[0] in lasts or pair[-1] in firsts) and not any(belongs(character, pair) for character in pair)
        for pair in candidates
    ]


def top_tokens(
    table: CountTable, unit: float, texts: Floats, top: int, occurrences: CountTable | None = None
) -> pl.DataFrame:
    """Each class's best tokens. `unit` is what one occurrence adds to a count, on average.

    A class with enough `texts` gets no token that it saw only once or twice. `occurrences` has the exact counts.
    """
    seen, totals = table.counts / unit, table.class_totals(len(texts)) / unit
    share, others = ratio(totals, totals.sum())[table.classes], table.by_cell(table.key_totals) / unit - seen
    lift = (seen / share + WORD_PSEUDOCOUNT) / (ratio(others.clip(min=0), 1 - share) + WORD_PSEUDOCOUNT)
    times = seen if occurrences is None else np.minimum(seen, occurrences.at(table.cells))
    enough = times >= np.minimum(texts / TEXTS_PER_OCCURRENCE, MIN_OCCURRENCES)[table.classes]
    cells = np.flatnonzero((lift >= MIN_LIFT) & (share < 1) & enough)
    indices = np.searchsorted(table.starts, cells, "right") - 1
    columns = {"class": table.classes[cells], "index": indices, "key": table.keys[indices], "lift": lift[cells]}
    merit = (np.log(lift[cells]) * np.sqrt(seen[cells] / totals[table.classes[cells]])).round(9)
    frame = pl.DataFrame(columns | {"merit": merit}).sort("merit", descending=True, maintain_order=True)
    return frame.group_by("class", maintain_order=True).head(top)
