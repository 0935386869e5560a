"""The report's sections that add pictures to an inspection: joint curves, words and heat maps of dependent pairs."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pusu.base.errors import listed
from pusu.base.formatting import format_odds_factor, percent, shortened
from pusu.base.translation import sentences, tr
from pusu.classifier.classes import Label
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.dependence import ContingencyTable, dependences
from pusu.display.blocks import BLUE, ORANGE, PALETTE, Bar, Block, Cards, Keyed, Legend, Section, Shaded, Table, remark
from pusu.inspection.inspect import MAX_PROFILES
from pusu.inspection.inspection import Inspection, has_gaps
from pusu.inspection.profiles import Profile
from pusu.report.charts import joint_chart
from pusu.report.joint_curves import Curves

MAX_CHARTS = 12
MAX_CURVES = 5  # Where there are more classes than colours.
MAX_WORD_CARDS = 24  # Past this many classes, each gets a line of words instead.


def numbers_section(
    classifier: Classifier, inspection: Inspection, profiles: list[Profile], decision: DecisionRule
) -> Section | None:
    def card(profile: Profile) -> Section:
        curves, column = Curves.of(classifier, profile, decision.prior), profile.feature.name
        shown = curves.leading(len(PALETTE) if len(inspection.classes) <= len(PALETTE) else MAX_CURVES).tolist()
        colours = dict(zip(shown, PALETTE, strict=False))
        keys = [Keyed(shortened(inspection.classes[k]), colour) for k, colour in colours.items()]
        blocks: list[Block] = [Legend(keys), joint_chart(profile, curves, colours)]
        if column in inspection.thresholds:
            blocks.append(tr("From this alone, the model says {decisions}.", decisions=_decisions(inspection, column)))
        if curves.spike is not None:
            at = profile.written(float(np.asarray(profile.points.numbers)[curves.spike]))
            if curves.spike:
                message = tr("The peak at {value}, with {share} of the rows, is cut off at the top.")
            else:
                message = tr("The peak at {value}, with {share} of the rows, is left out.")
            blocks.append(remark(message.format(value=at, share=percent(profile.shares[curves.spike]))))
        return Section(shortened(column), blocks)

    ordered = [each for each in profiles if each.points.numbers is not None and len(each.points.numbers) > 1]
    if not ordered:
        return None
    lead = remark(sentences(*_curve_captions(inspection, decision, len(ordered))))
    return Section(tr("Numbers"), [lead, Cards([card(each) for each in ordered[:MAX_CHARTS]])], "numbers")


def _curve_captions(inspection: Inspection, decision: DecisionRule, columns: int) -> Iterator[str]:
    yield tr("Each curve is the joint probability P(number, class), which is the prior times the likelihood.")
    if inspection.textbook:
        yield tr("Where the highest curves cross, the likeliest class changes.")
    else:
        yield tr(
            "Where the highest curves cross, plain Bayes changes its answer. "
            "This model weighs each column, so its own thresholds may differ."
        )
    if decision.threshold is not None or decision.cost:
        yield tr("The sentence under a chart uses your threshold or costs. The points where the curves cross do not.")
    if len(inspection.classes) > len(PALETTE):
        yield tr("Each chart shows the {count} classes with the highest curves.", count=MAX_CURVES)
    if columns > MAX_CHARTS or len(inspection.columns) > MAX_PROFILES:
        yield tr("Only the most influential columns are drawn.")


def _decisions(inspection: Inspection, column: str) -> str:
    """A column's predictions in words, such as "F below 172.5; M from 172.5"."""
    own, ranges = inspection.thresholds[column], dict[Label, list[str]]()
    if len(own) == 1 and not has_gaps(own):
        return tr("{label} throughout", label=shortened(own[0].prediction))
    for decision_range, ends in zip(own, inspection._ranges[column], strict=True):
        ranges.setdefault(decision_range.prediction, []).append(_range_in_words(*ends))
    written = tr("; ").join(
        tr(
            "{label} {ranges}",
            label=shortened(label),
            ranges=tr("{range} and {other}", range=each[0], other=each[1]) if len(each) == 2 else listed(each),
        )
        for label, each in ranges.items()
    )
    return tr("{decisions} (with more thresholds in between)", decisions=written) if has_gaps(own) else written


def _range_in_words(low: str | None, high: str | None) -> str:
    if low and high:
        return tr("from {low} to {high}", low=low, high=high)
    return tr("from {low}", low=low) if low else tr("below {high}", high=high)


def words_section(inspection: Inspection) -> Section | None:
    if (section := inspection._words()) is None:
        return None
    lead = tr("The words that are common in a class and rare outside it.")
    if len(inspection.classes) > MAX_WORD_CARDS:
        return replace(section, blocks=[remark(lead), *section.blocks])
    longest = max(math.log(each.lift) for own in inspection.words.values() for each in own) or 1.0

    def card(label: Label) -> Section:
        words = sorted(inspection.words[label], key=lambda each: -each.lift)
        lines = [
            (name, Bar.of(math.log(each.lift) / longest, inspection._colour(label)), format_odds_factor(each.lift))
            for name, each in zip(inspection._word_labels(words), words, strict=True)
        ]
        return Section(shortened(label), [Table((), lines)])

    cards = Cards([card(label) for label, own in inspection.words.items() if own], "narrow")
    return replace(
        section, blocks=[remark(sentences(lead, tr("A bar shows how many times as common, on a log scale."))), cards]
    )


def dependence_section(classifier: Classifier, inspection: Inspection) -> Section | None:
    if (section := inspection._dependence()) is None:
        return None
    labels, pairs = dict(zip(classifier.classes.names, classifier.classes.labels, strict=True)), dependences(classifier)
    cards = [
        _heat_map(table, labels[table.class_name])
        for pair in pairs
        for table in [each for each in pair.tables if each.class_name in labels][: 1 if pairs[1:] else None]
    ]
    pictures: list[Block] = [
        remark(
            tr(
                "Each cell shows the number of rows in the data and, below it, the number expected if the columns "
                "were independent."
            )
        ),
        Legend([Keyed(tr("more than expected"), BLUE), Keyed(tr("fewer"), ORANGE)]),
        Cards(cards, "wide"),
    ]
    return replace(section, title=tr("Independence"), blocks=[*section.blocks, *pictures * bool(cards)])


def _heat_map(table: ContingencyTable, label: Label) -> Section:
    (first, second), observed, expected = table.binnings, table.observed, table.expected
    residuals = (observed - expected) / np.sqrt(expected + 1)  # Pearson's, with a pseudocount.
    strength = np.abs(residuals) / max(np.abs(residuals).max(), 3)
    down, across = (np.flatnonzero(observed.any(axis=axis)).tolist() for axis in (1, 0))

    def cell(*at: int) -> Shaded:
        return Shaded(f"{observed[at]:.0f}", strength[at], BLUE if residuals[at] > 0 else ORANGE, f"{expected[at]:.0f}")

    rows = [(shortened(first.names[one]), *(cell(one, two) for two in across)) for one in down]
    names = {"first": shortened(first.column), "second": shortened(second.column)}
    header = "", *(shortened(second.names[two]) for two in across)
    blocks: list[Block] = [remark(tr("Down: {first}. Across: {second}.", **names)), Table(header, rows)]
    return Section(tr("{first} × {second}, in {label}", label=shortened(label), **names), blocks)
