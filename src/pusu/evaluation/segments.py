"""How a model does for each value of one column, such as a region or a sex, and where it does clearly worse."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, captured_warnings, option
from pusu.base.formatting import format_count, percent, shortened
from pusu.base.translation import tr, translatable
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, class_of_interest
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.data.schema import NO_SCHEMA, PARSED_TYPES
from pusu.data.source import Source, open_source
from pusu.display.blocks import Block, Bullets, Table, more, remark
from pusu.kinds.cells import natural_key
from pusu.kinds.descriptions import DAY, as_written, bin_names
from pusu.stats.arrays import Floats, Ints, as_count
from pusu.stats.contingency import g_statistic, wilson_interval
from pusu.stats.grid import quantile_edges

MAX_SEGMENTS = 1_000
MAX_NUMBERS, RANGES = 20, 5  # A column with more different numbers or dates than this is cut into ranges.
MAX_LINES, MAX_FINDINGS = 30, 10
FALSE_ALARM_RATE = 0.05  # Shared among all the segments and figures by Bonferroni's correction.
# With many rows any difference is significant, so an error rate must also be this many times the others', and this
# much higher. The ratio is that of the four-fifths rule.
MIN_RATIO, MIN_DIFFERENCE = 1.25, 0.02


@dataclass(frozen=True)
class Segment:
    """The rows that have one value. The last three rates are for the positive class, and are None without one."""

    rows: float
    accuracy: float | None  # Among the rows that got an answer.
    log_loss: float
    expected: float  # The mean probability of the positive class or, without one, of each row's likeliest class.
    observed: float  # The share of the rows that do have that class. It is near `expected` if the model is calibrated.
    flagged: float | None  # The share of the rows for which the positive class is predicted.
    false_positive_rate: float | None  # The share of the other classes' rows that are flagged.
    false_negative_rate: float | None  # The share of the positive rows that are not flagged.
    intervals: Mapping[str, tuple[float, float]]  # For each share, by its name: the 95% Wilson interval.


class Segmentation(NamedTuple):
    column: str
    positive: str | None
    segments: Mapping[str, Segment]
    findings: list[str]  # A sentence for each figure in which a segment does clearly worse than the other rows.

    def blocks(self) -> Iterator[Block]:
        largest = set(sorted(self.segments, key=lambda name: -self.segments[name].rows)[:MAX_LINES])
        shown = {shortened(name): each for name, each in self.segments.items() if name in largest}
        footer = more(len(self.segments) - len(largest), translatable("and {count:,} smaller segments"))

        def share(segment: Segment, name: str) -> str:
            if name not in segment.intervals:
                return "-"
            low, high = (f"{100 * end:.0f}" for end in segment.intervals[name])
            return f"{percent(getattr(segment, name))} ({low}–{high})"

        lines = [
            (name, format_count(each.rows), share(each, "accuracy"), percent(each.expected), share(each, "observed"))
            for name, each in shown.items()
        ]
        calibration = [tr("mean top probability"), tr("top class right")]
        if self.positive is not None:
            label = shortened(self.positive, 20)
            calibration = [tr("expected {label}", label=label), tr("were {label}", label=label)]
        yield Table((shortened(self.column), tr("rows"), tr("accuracy"), *calibration), lines, footer=footer)
        if self.positive is not None:
            names = "flagged", "false_positive_rate", "false_negative_rate"
            header = shortened(self.column), tr("flagged"), tr("false positive rate"), tr("false negative rate")
            yield Table(header, [(name, *(share(each, figure) for figure in names)) for name, each in shown.items()])
        yield remark(tr("The 95% intervals are in brackets."))
        if self.findings:
            hidden = more(len(self.findings) - MAX_FINDINGS, translatable("({count:,} more)"))
            items = [*self.findings[:MAX_FINDINGS], *filter(None, [hidden])]
            yield Bullets(tr("The model does clearly worse for some rows:"), items, "caution")
        else:
            yield tr("No value of {column} does clearly worse than the others, in these rows.", column=self.column)


def by_segment(classifier: Classifier, source: Source, decision: DecisionRule, by: str) -> Segmentation:
    """The metrics for each value of the column `by`. With two classes, the rarer one is positive by default."""
    if not isinstance(by, str):
        raise PusuError(tr("{option} takes the name of one column.", option=option("by")))
    column, positive = source.find(by), class_of_interest(classifier, decision)
    parts = score_batches(
        classifier, source, decision, lambda scored: _outcomes(scored, positive), labelled=True, keep=[column]
    )
    rows = pl.concat(parts, how="vertical_relaxed")
    with captured_warnings():  # Notes on how these cells are read would name a frame that the user never gave.
        names, indices = _segments_of(rows["value"], column, classifier.spec)
    sums = {name: np.bincount(indices, rows[name].to_numpy(), len(names)) for name in rows.columns[1:]}
    counts = {"accuracy": (sums["right"], sums["answered"]), "observed": (sums["true"], sums["rows"])}
    if positive is not None:
        counts["flagged"] = sums["flagged"], sums["rows"]
        counts["false_positive_rate"] = sums["flagged"] - sums["found"], sums["rows"] - sums["true"]
        counts["false_negative_rate"] = sums["true"] - sums["found"], sums["true"]

    def segment(at: int) -> Segment:
        own = {name: (float(part[at]), float(whole[at])) for name, (part, whole) in counts.items() if whole[at] > 1e-9}
        shares, size = {name: part / whole for name, (part, whole) in own.items()}, float(sums["rows"][at])
        return Segment(
            as_count(size),
            shares.get("accuracy"),
            float(sums["log_loss"][at] / size),
            float(sums["probability"][at] / size),
            shares["observed"],
            shares.get("flagged"),
            shares.get("false_positive_rate"),
            shares.get("false_negative_rate"),
            {name: wilson_interval(*each) for name, each in own.items()},
        )

    label = None if positive is None else str(classifier.classes.labels[positive])
    places = [f"{shortened(column)} {shortened(name)}" for name in names]
    findings = [sentence for _, sentence in sorted(_findings(places, counts, sums, label), reverse=True)]
    return Segmentation(
        column, label, {name: segment(at) for at, name in enumerate(names) if sums["rows"][at]}, findings
    )


def _outcomes(scored: ScoredBatch, positive: int | None) -> pl.DataFrame:
    """For each labelled row: its value, and then amounts to add up, each times the row's weight."""
    (chosen, posterior), classes, weights = scored.decided(), scored.targets.classes, scored.targets.weights
    rows, watched = np.arange(len(classes)), posterior.argmax(axis=1) if positive is None else positive
    probability = posterior[rows, watched]
    amounts = {
        "rows": 1.0,
        "answered": chosen >= 0,
        "right": (chosen == classes) & (chosen >= 0),
        "true": classes == watched,
        "flagged": chosen == watched,
        "found": (chosen == watched) & (classes == watched),
        "probability": probability,
        "variance": probability * (1 - probability),
        "log_loss": -np.log((posterior[rows, classes] * (classes >= 0)).clip(min=1e-15)),
    }
    table = {"value": scored.batch.kept.to_series(0)} | {name: weights * each for name, each in amounts.items()}
    return pl.DataFrame(table).filter(pl.Series(weights > 0))


def _segments_of(cells: pl.Series, column: str, spec: ModelSpec) -> tuple[list[str], Ints]:
    """The segments' names in order, and each row's index among them."""

    def batches(role: str) -> Iterator[Batch]:
        schema = spec.schema if column in spec.kinds and spec.schema.format_of(column).type == role else NO_SCHEMA
        return open_source(pl.DataFrame({column: cells})).batches({column: role}, schema=schema, title=tr("Scoring"))

    categories = (batch.categories(column) for batch in batches("category"))
    values = pl.concat([pl.Series([*values, None], dtype=pl.String).gather(codes) for codes, values in categories])
    names = sorted(values.drop_nulls().unique(), key=lambda value: (natural_key(value), value))
    for role in PARSED_TYPES if len(names) > MAX_NUMBERS and spec.kinds.get(column) != "category" else ():
        with suppress(PusuError):  # Then the cells are not of that type.
            numbers = np.concatenate(
                [(each.dates if role == "date" else each.numbers)(column) for each in batches(role)]
            )
            step, edges = (
                DAY if role == "date" else 60 if role == "time" else 1,
                np.array(quantile_edges(numbers, RANGES)),
            )
            edges = edges if np.nansum(numbers % step) else np.ceil(edges / step) * step
            names = bin_names([as_written(edge, role) for edge in edges])
            return [*names, tr("(blank)")], np.where(
                np.isnan(numbers), len(names), np.searchsorted(edges, numbers, "right")
            )
    if len(names) > MAX_SEGMENTS:
        message = tr(
            '"{column}" has {count:,} different values, and {option} takes at most {limit:,}. Name another column.'
        )
        raise PusuError(message.format(column=column, count=len(names), option=option("by"), limit=MAX_SEGMENTS))
    return [*names, tr("(blank)")], values.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(
        len(names)
    ).to_numpy()


def _findings(
    places: list[str], counts: Mapping[str, tuple[Floats, Floats]], sums: Mapping[str, Floats], label: str | None
) -> Iterator[tuple[float, str]]:
    """Yields a test statistic and a sentence for each metric in which a segment does clearly worse."""
    from statistics import NormalDist

    messages = {
        "accuracy": tr("{segment}: {own} of the predictions are wrong, against {others} for the other rows."),
        "false_positive_rate": tr(
            "{segment}: {own} of the rows that are not {label} are flagged, against {others} for the other rows."
        ),
        "false_negative_rate": tr(
            "{segment}: {own} of the rows that are {label} are missed, against {others} for the other rows."
        ),
    }
    tests = np.count_nonzero(sums["rows"]) * (len(messages.keys() & counts) + 2)  # Calibration may err either way.
    critical = NormalDist().inv_cdf(1 - FALSE_ALARM_RATE / tests) ** 2
    for name in messages.keys() & counts:
        part, whole = counts[name]
        errors = whole - part if name == "accuracy" else part
        table = np.column_stack([errors, whole - errors]).clip(min=0)
        for at, own in enumerate(table):
            if min(own.sum(), (rest := table.sum(axis=0) - own).sum()) > 1e-9:
                rate, other_rate, g = own[0] / own.sum(), rest[0] / rest.sum(), float(g_statistic(own, rest))
                if g >= critical and rate >= max(MIN_RATIO * other_rate, other_rate + MIN_DIFFERENCE):
                    yield (
                        g,
                        messages[name].format(
                            segment=places[at], own=percent(rate), others=percent(other_rate), label=label
                        ),
                    )
    message = tr("{segment}: the model expects {expected} to be {label}, and {observed} are.")
    if label is None:
        message = tr(
            "{segment}: the model expects its most probable class to be right for {expected} of the rows, but it is "
            "right for {observed}."
        )
    for at in np.flatnonzero(sums["rows"]).tolist():
        rows, observed, expected = (float(sums[name][at]) for name in ("rows", "true", "probability"))
        z_squared = max(abs(observed - expected) - 0.5, 0) ** 2 / (sums["variance"][at] + 1)
        if z_squared >= critical and abs(observed - expected) >= MIN_DIFFERENCE * rows:
            shares = {"expected": percent(expected / rows), "observed": percent(observed / rows)}
            yield z_squared, message.format(segment=places[at], label=label, **shares)
