"""Settles what the classes are, from every spelling of the label that the first pass counted."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pusu.base.errors import PusuError, listed, note, option, warn
from pusu.base.translation import tr
from pusu.data.column import INTEGER, Column
from pusu.data.inference.joining import Part
from pusu.data.inference.scan import Request, Scan
from pusu.data.parse import lists, numbers
from pusu.data.table import TableReader, folded

_RARE = 0.25  # A spelling with at most this share of the commonest one's rows joins that class.
_FLAGS = ["0", "1", "0.0", "1.0", "true", "false", "True", "False"]


def settled_label(
    column: Column, name: str, parts: Sequence[Part], total: Scan, request: Request
) -> tuple[Column, str | None]:
    """The label column with its format, and the separator if it holds tags. `name` names the data in messages."""
    if separator := request.tags or (lists.DEFAULT_SEPARATOR if lists.are_lists(column.cells) else None):
        tags = column.items(separator)
        if tags.list.len().n_unique() == 1 and len(tags[0]) > 1 and tags.explode().is_in(_FLAGS).all():
            message = tr(
                '{table}: "{label}" holds lists such as [0, 1, 0]. Give each row its class, or its tags by name.'
            )
            raise PusuError(message.format(table=name, label=column.name))
        return column.formatted(type="tags", undecided=frozenset()), separator
    insisted, versions = column.name in request.kinds, _versions(total.rows)
    if versions:
        message = tr(
            "labels that differ only in trailing zeros are kept as separate classes: {labels}. If they mean the same, "
            "remove the zeros."
        )
        note(message.format(labels=listed(sorted(versions), 5)))
    classes = _classes(total.rows, versions, insisted)
    _check_header(parts[0][0], column.name, classes)
    untyped = all(
        table.heading.is_csv or part.cells[table.find(column.name)].dtype.is_numeric() for table, part in parts
    )
    column = column.formatted(versions=versions, integers=untyped and all(map(INTEGER.fullmatch, classes)))
    undecided = column.format.undecided.difference(classes)
    return column.formatted(undecided=undecided, classes=None if insisted else tuple(classes)), None


def _versions(rows: Mapping[tuple[str, str], int]) -> frozenset[str]:
    """The labels that differ from another only in trailing zeros, such as 3.10 beside 3.1. 2 and 2.0 are one class."""
    spelled = {(name, cell.replace(",", ".")) for name, cell in rows if "." in name}
    times = Counter(name for name, cell in spelled if cell.startswith(name))
    return frozenset(cell for name, cell in rows if times[name] > 1 and cell.replace(",", ".").startswith(name + "0"))


def _classes(rows: Mapping[tuple[str, str], int], versions: frozenset[str], insisted: bool) -> list[str]:
    """The classes, commonest first.

    A rare variant in case or width is left out, unless the user asked for a category.
    """
    sizes, commonest, variants = Counter[str](), dict[str, str](), dict[str, str]()
    for (name, cell), count in rows.items():
        sizes[cell if cell in versions else name] += count
    for name, count in sizes.most_common():
        usual = commonest.setdefault(folded(name), name)
        if not insisted and len(usual) > 1 and count <= _RARE * sizes[usual]:
            variants[name] = tr('"{one}" as "{other}"', one=name, other=usual)
    if variants:
        note(tr("rare spellings of a label are read as the common one: {pairs}.", pairs=listed(variants.values(), 5)))
    classes, alike = [name for name, _ in sizes.most_common() if name not in variants], defaultdict(list)
    for name in sorted(classes):
        alike[folded(name).rstrip(".。")].append(f'"{name}"')
    if groups := [tr(" and ").join(names) for key, names in alike.items() if len(names) > 1 and len(key) > 1]:
        message = tr("some classes differ only in spelling: {groups}. If they are the same, spell them alike.")
        warn(message.format(groups=listed(groups, 3)))
    return classes


def _check_header(table: TableReader, label: str, classes: list[str]) -> None:
    if table.heading.has_header and numbers.canonical(label or " ") in classes and not table.in_memory:
        message = tr(
            '{table}: the column name "{label}" is also one of its own classes, so the file may have no header. If '
            "the first row is data, give {one} or {two}."
        )
        warn(message.format(table=table.name, label=label, one=option("no_header", True), two=option("names")))
    for marker in [marker for marker in table.options.get("missing", ()) if marker in classes][:1]:
        message = tr(
            '{missing} doesn\'t apply to the label column, so "{marker}" is a class. To skip the rows that have it, '
            "give {own}."
        )
        note(message.format(missing=option("missing"), marker=marker, own=option("missing", {label: marker})))
