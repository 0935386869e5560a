"""What a model of a number has learned: how the label goes with each column's values and with each text's words."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from pusu.base.formatting import format_count, shortened
from pusu.base.quantities import check_whole_number
from pusu.base.translation import tr, translatable
from pusu.classifier.regressor import Regressor
from pusu.display.blocks import Block, Cards, Section, SignedBar, Table, more, remark
from pusu.inspection.bins import MAX_BINS, bins_of
from pusu.inspection.inspect import TOP, _selected_columns
from pusu.inspection.profiles import Profile, profiles
from pusu.kinds.kind import Kind
from pusu.regression.summary import NumberSummary
from pusu.stats.arrays import Floats, as_count

MAX_COLUMNS = 8  # Unless the user names more.
MIN_EFFECT_SHARE = 0.02  # A column with less than this share of the largest effect has no table by default.


@dataclass(frozen=True)
class Group:
    """The learned rows that have one value, or are in one range. Each row counts as the mean of its label's range."""

    value: str
    rows: float
    average: float


@dataclass(frozen=True)
class TypicalWords:
    lowest: list[str]  # Words that are typical of the texts with the lowest labels.
    highest: list[str]


@dataclass(frozen=True)
class NumberInspection(NumberSummary):
    groups: Mapping[str, list[Group]] = field(default_factory=dict)  # By column, or by part of a date.
    words: Mapping[str, TypicalWords] = field(default_factory=dict)
    _hidden: Mapping[str, int] = field(default_factory=dict, repr=False)  # How many of a column's values are not shown.

    def _blocks(self) -> Iterator[Block]:
        yield from super()._blocks()
        yield from self._details()

    def _details(self) -> Iterator[Block]:
        if self.groups:
            yield remark(tr("The approximate average {label} of the training rows:", label=shortened(self.label)))
            yield Cards([self._card(name, groups) for name, groups in self.groups.items()])
        for name, words in self.words.items():
            sides = (tr("highest"), words.highest), (tr("lowest"), words.lowest)
            if lines := [(side, each) for side, each in sides if each]:
                title = tr("Typical words in {column}, by {label}", column=shortened(name), label=shortened(self.label))
                yield Section(title, [Table((), lines, "<<")])

    def _card(self, name: str, groups: list[Group]) -> Section:
        longest = max(abs(each.average - self.mean) for own in self.groups.values() for each in own) or 1.0
        lines = [
            (
                shortened(each.value),
                format_count(each.rows),
                self._regressor.written(each.average),
                SignedBar((each.average - self.mean) / longest),
            )
            for each in groups
        ]
        hidden = more(self._hidden.get(name, 0), translatable("and {count:,} rarer values"))
        return Section(shortened(name), [Table(("", tr("rows"), tr("average"), ""), lines, "<>><", hidden)])


def inspect(regressor: Regressor, columns: Iterable[str] = (), top: int | None = None) -> NumberInspection:
    if top is not None:
        check_whole_number("top", top, 1)
    summary, classifier, effects = NumberSummary.of(regressor), regressor.classifier, regressor.typical_effects
    columns = [columns] if isinstance(columns, str) else list(columns)
    wanted = _selected_columns(summary._of_ranges, columns)
    detailed = sorted(wanted & effects.keys(), key=lambda name: (-effects[name], name))
    if not columns:
        detailed = [name for name in detailed if effects[name] > MIN_EFFECT_SHARE * max(effects.values())][:MAX_COLUMNS]
    tables = [each for each in profiles(classifier) if each.feature.spec.column in detailed]
    tables.sort(key=lambda each: detailed.index(each.feature.spec.column))
    found = {each.name: _groups(regressor, each, top or MAX_BINS) for each in tables}
    texts = [each for each in classifier.columns if each.is_text and each.name in detailed]
    return NumberInspection(
        **vars(replace(summary, columns={name: each for name, each in summary.columns.items() if name in wanted})),
        groups={name: groups for name, (groups, _) in found.items()},
        words={each.name: _typical_words(each, top or TOP) for each in texts},
        _hidden={name: hidden for name, (_, hidden) in found.items()},
    )


def _groups(regressor: Regressor, profile: Profile, top: int) -> tuple[list[Group], int]:
    """A column's groups, and how many values are left out. Unordered values go from the highest average down."""

    def group(name: str, rows: Floats) -> Group:
        return Group(name, as_count(rows.sum()), float(rows @ regressor.moments.mean / rows.sum()))

    points, feature, hidden = profile.points, profile.feature, 0
    if points.names is None or points.cycle or points.numbers is not None:
        groups = [group(*each) for each in bins_of(profile) if each.rows.sum() > 0]
    else:
        groups = sorted(map(group, points.names[:top], points.rows), key=lambda each: -each.average)
        hidden = (points.distinct or len(points.names)) - len(groups)
    if feature in regressor.classifier.columns and (blanks := feature.sizes - feature.filled_rows).sum() > 0.5:
        groups.append(group(tr("(blank)"), blanks.clip(min=0)))
    return groups, hidden


def _typical_words(text: Kind, top: int) -> TypicalWords:
    """The top words of the lowest and the highest quarter of the ranges, without those typical of both."""
    words, quarter = text.top_words(top).sort("merit", "word", descending=[True, False]), max(text.classes // 4, 1)
    ranges = words["class"].to_numpy()
    low, high = (words.filter(side)["word"].to_list() for side in (ranges < quarter, ranges >= text.classes - quarter))
    return TypicalWords(
        *([word for word in dict.fromkeys(own) if word not in other][:top] for own, other in ((low, high), (high, low)))
    )
