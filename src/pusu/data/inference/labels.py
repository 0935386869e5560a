"""Settles what the classes are, from every spelling of the label that the first pass counted."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import polars as pl

from pusu.base.errors import PusuError, listed, note, option, warn
from pusu.base.translation import sentences, tr
from pusu.data.column import INTEGER
from pusu.data.parse import numbers
from pusu.data.schema import ColumnFormat
from pusu.data.table import TableReader, folded

_RARE = 0.25  # A spelling with at most this share of the commonest one's rows is a slip, and no class of its own.


def with_classes(
    format: ColumnFormat, rows: Mapping[tuple[str, str], float], untyped: bool, insisted: bool
) -> tuple[ColumnFormat, list[str]]:
    """The label's format and its classes. `rows` are by canonical value and spelling.

    `untyped` says that no table had the labels as typed strings. If the user `insisted`, each case is a class.
    """
    spellings, sizes = defaultdict[str, set[str]](set), Counter[str]()
    for name, cell in rows:
        spellings[name].add(cell)
    # 2 and 2.0 are plainly one class. 3.1 and 3.10 are one number, but two versions.
    versions = {
        cell
        for name, cells in spellings.items()
        if "." in name
        and len({each.replace(",", ".") for each in cells if each.replace(",", ".").startswith(name)}) > 1
        for cell in cells
        if cell.replace(",", ".").startswith(name + "0")
    }
    for (name, cell), count in rows.items():
        sizes[cell if cell in versions else name] += count  # type: ignore[assignment]
    commonest, slips = dict[str, str](), dict[str, str]()
    for name, count in sizes.most_common():
        usual = commonest.setdefault(folded(name), name)
        if not insisted and len(usual) > 1 and count <= _RARE * sizes[usual]:
            slips[name] = usual
    classes = [name for name, _ in sizes.most_common() if name not in slips]
    if slips:
        pairs = listed((tr('"{one}" as "{other}"', one=name, other=usual) for name, usual in slips.items()), 5)
        note(tr("rare spellings of a label are read as the common one: {pairs}.", pairs=pairs))
    alike = defaultdict[str, list[str]](list)
    for name in sorted(classes):
        alike[folded(name).rstrip(".。")].append(f'"{name}"')
    if groups := [tr(" and ").join(names) for key, names in alike.items() if len(names) > 1 and len(key) > 1]:
        warn(
            tr(
                "some classes differ only in spelling: {groups}. If they are the same, spell them alike.",
                groups=listed(groups, 3),
            )
        )
    integers = untyped and all(map(INTEGER.fullmatch, classes))
    settled = format._replace(
        versions=frozenset(versions), classes=None if insisted else tuple(classes), integers=integers
    )
    return settled, classes


def check_header(table: TableReader, label: str, classes: Collection[str]) -> None:
    if table.heading.has_header and numbers.canonical(label or " ") in classes and not table.in_memory:
        problem = tr(
            '{table}: "{label}" names the label column and is also one of its classes.', table=table.name, label=label
        )
        warn(
            sentences(
                problem,
                tr(
                    "If the first row is data, give {one} or {other}.",
                    one=option("no_header", True),
                    other=option("names"),
                ),
            )
        )
    if kept := [marker for marker in table.options.get("missing", ()) if marker in classes]:
        values = {"missing": option("missing"), "marker": kept[0], "own": option("missing", {label: kept[0]})}
        note(tr('the label is not read with {missing}, so "{marker}" is a class. {own} skips its rows.', **values))


def check_not_continuous(table: str, label: str, classes: list[str], rows: int, weight: float) -> None:
    written, count = pl.Series(classes, dtype=pl.String), len(classes)
    if count <= 5 or (values := written.cast(pl.Float64, strict=False).fill_null(numbers.parse(written))).null_count():
        return
    rare = count > weight / 2 and count > rows / 2
    if (count > 100 and rare) if (values == values.floor()).all() else (count > 20 or rare):
        message = tr(
            '{table}: "{label}" looks continuous, with {count:,} different numbers in {rows:,} rows, and pusu predicts '
            "classes. Cut it into ranges first, or insist with {option}.",
            table=table,
            label=label,
            count=count,
            rows=rows,
            option=option("kinds", {label: "category"}),
        )
        raise PusuError(message)


def check_not_one_hot(table: str, label: str, tags: pl.Series) -> None:
    sizes, flags = tags.list.len(), ["0", "1", "0.0", "1.0", "true", "false", "True", "False"]
    if sizes.n_unique() == 1 and sizes[0] > 1 and tags.explode().is_in(flags).all():
        message = tr(
            '{table}: "{label}" holds lists such as [0, 1, 0], which don\'t name their tags. '
            'Give each row its class, or the list of its own tags, such as ["urgent", "billing"].',
            table=table,
            label=label,
        )
        raise PusuError(message)
