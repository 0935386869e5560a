"""Tells categories, sets, text and identifiers apart. Rows' weights play no part in that."""

import re

import polars as pl

from pusu.base.errors import note
from pusu.base.translation import tr
from pusu.data.column import Column
from pusu.data.parse import lists

_FEW_VALUES = 20
_MIN_ROWS = 50
_MAX_ITEMS = 500
# A word is a run of letters, or up to two characters of a script that is written without spaces.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[{_UNSPACED}]{{1,2}}|\p{{Extended_Pictographic}}|[^\s|{_UNSPACED}]+"
_ONE_ASCII_WORD = re.compile(r"[!-{}~]+")
# A name, then one number that is no amount or range, then perhaps a place.
_NUMBERED_NAME = r"^\p{L}[^\d<>=$€£]+(?:#\s?\d+|[\s*]\d{3,}|\d+号?店)(?:\s[^\d<>=]*)?$"


def set_separator(column: Column, probe: pl.Series) -> str | None:
    """The separator, if cells are ticked boxes: a few items, in more combinations than there are items."""
    some = probe.to_list()
    for separator in filter("".join(some).__contains__, lists.SEPARATORS):
        if 10 * sum(separator in cell for cell in some) < len(some):
            continue
        items_in_probe = {item.strip().strip("[]'\"") for item in separator.join(some).split(separator)} - {""}
        if len(items_in_probe) > min(_MAX_ITEMS, len(probe)):
            continue
        cells = lists.split(column.strings.drop_nulls().unique(), separator)
        sizes, is_ordered = cells.list.len(), cells.list.sort().n_unique() < 0.9 * len(cells)
        # Pairs such as USD/EUR, and the words of a text, have an order that matters.
        if (sizes == 2).all() or (is_ordered and (separator == "|" or sizes.n_unique() == 1)):
            continue
        items, later = cells.explode(), cells.list.slice(1).explode().drop_nulls()
        common = items.filter(items.is_duplicated())
        are_few = len(cells) > max(common.n_unique(), 8) and len(common) >= 0.8 * len(items)
        are_distinct = (cells.list.n_unique() < sizes).sum() < 0.05 * len(cells)
        # In a path or an address each place has items of its own, while a box may come first or after others.
        stand_anywhere = 10 * cells.list.first().is_in(later.implode()).sum() >= len(cells)
        if are_few and are_distinct and stand_anywhere and items.n_unique() <= _MAX_ITEMS:
            return separator
    return None


def kind_of_strings(column: Column, probe: pl.Series, text: str) -> str:
    """Chooses between "category", "identifier" and `text`, which is the kind that this mode uses for text."""
    if 2 * len(some := set(probe.to_list())) <= len(probe) and all(map(_ONE_ASCII_WORD.fullmatch, some)):
        return "category"  # As below, but most columns are spared compiling `_WORD`.
    words = probe.str.count_matches(_WORD).to_numpy()
    single = words.mean() < 2 and (words > 1).mean() < (0.5 if probe.n_unique() < len(probe) else 0.2)
    if single and 2 * probe.n_unique() <= len(probe):
        return "category"
    if not single and text == "text" and _are_numbered_names(probe):
        return text
    if not single and words.mean() >= 8 and probe.n_unique() > _FEW_VALUES:
        return text
    strings = column.strings.drop_nulls()
    # Good–Turing: the share of rows whose value occurs once is the chance that a new row's value is unseen.
    # As a category, such a row would give no evidence; as text, its words still do.
    distinct, unseen = strings.n_unique(), strings.is_unique().sum() / len(strings)
    if not single:
        many, seldom_repeated = distinct > _FEW_VALUES, 4 * distinct > len(strings)
        if words.mean() >= 4:
            return text if unseen >= 0.1 or seldom_repeated or (many and words.mean() >= 8) else "category"
        return text if unseen >= 0.3 or (many and seldom_repeated) else "category"
    if unseen <= 0.5 or len(strings) < _MIN_ROWS:
        return "category"
    if text == "text" and _have_common_parts(strings.unique()):
        return text
    if unseen >= 0.9:
        return "identifier"
    message = tr(
        '"{column}" is of little use: {share:.0%} of its values occur once, and they are not times, amounts or text. '
        "It is used as a category, which says nothing about a row whose value is new."
    )
    note(message.format(column=column.name, share=unseen))
    return "category"


def _are_numbered_names(probe: pl.Series) -> bool:
    """Whether many cells are like "DAILY BREAD #871".

    Later rows will bring new numbers, so only their words are useful.
    """
    numbered = probe.filter(probe.str.contains(_NUMBERED_NAME))
    names = numbered.str.replace_all(r"[^\p{L}]+", " ").str.strip_chars().n_unique()
    return 3 * len(numbered) >= len(probe) and names >= 3


def _have_common_parts(values: pl.Series) -> bool:
    """Whether distinct values are names, or have parts that many share but not all, as addresses and paths do."""
    if 2 * values.str.contains(rf"^(?:\p{{Lu}}?[\p{{Ll}}'-]{{2,}}|[{_UNSPACED}]+)$").sum() > len(values):
        return True
    if 2 * values.str.contains(r"(?i)^\{?[0-9a-f-]{8,}\}?$").sum() > len(values):  # Hashes share parts by chance.
        return False
    parts = values.str.extract_all(rf"[{_UNSPACED}]|\p{{L}}{{2,}}|\b[0-9]+[-._/:]").list.unique()
    times = parts.explode().drop_nulls().alias("part").value_counts()
    shared = times.filter(pl.col("count").is_between(max(5, 0.01 * len(values)), 0.9 * len(values)))["part"]
    return parts.list.eval(pl.element().is_in(shared.implode())).list.any().sum() >= 0.3 * len(values)
