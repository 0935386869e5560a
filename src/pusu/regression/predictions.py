"""The table that `pusu predict` writes for a number."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.quantities import check_whole_number
from pusu.base.translation import tr
from pusu.classifier.calibration import Calibration
from pusu.classifier.decisions import DecisionRule, Number, target_rate_option
from pusu.classifier.predictions import MAX_REASONS, UncertaintyOutputs, with_input_columns
from pusu.classifier.regressor import Regressor
from pusu.classifier.scoring import ScoredBatch
from pusu.data.source import Source
from pusu.evaluation.monitoring import monitored
from pusu.regression.scoring import ScoredNumbers
from pusu.stats.arrays import Floats


class Outputs(NamedTuple):
    """The numbers to give for each row: the prediction and, if they were asked for, its range and its novelty."""

    regressor: Regressor
    coverage: float | None
    tail: float | None  # The share of the posterior that a range leaves on either side.
    uncertainty: UncertaintyOutputs

    @classmethod
    def of(cls, regressor: Regressor, coverage: Number | None, novelty: bool) -> "Outputs":
        share = tail = None
        if coverage is not None:
            tail = regressor.tail_for(share := target_rate_option(coverage, "coverage"))
            Calibration.needed_for("coverage", regressor.classifier)  # It warns if the model has changed much.
        return cls(regressor, share, tail, UncertaintyOutputs.of(regressor.classifier, DecisionRule(), None, novelty))

    @property
    def names(self) -> list[str]:
        return ["prediction", *["low", "high"] * (self.tail is not None), *["novelty"] * bool(self.uncertainty.novelty)]

    def columns(self, numbers: ScoredNumbers) -> list[Floats]:
        interval = () if self.tail is None else numbers.interval(self.tail)
        novelty = [self.uncertainty.novelty_of(numbers.scored)] if self.uncertainty.novelty else []
        return [numbers.predictions, *interval, *novelty]


def predictions(
    outputs: Outputs, source: Source, decision: DecisionRule, keep: Sequence[str], reasons: int
) -> Iterator[pl.DataFrame]:
    """Yields the predictions a batch at a time. Data without rows gives one empty frame, for its header."""
    check_whole_number("reasons", reasons, 0, MAX_REASONS)
    reason_names = [f"reason_{number + 1}" for number in range(reasons)]

    def frame(scored: ScoredBatch) -> pl.DataFrame:
        numbers = ScoredNumbers(outputs.regressor, scored)
        why = map(pl.Series.alias, strongest_reasons(numbers, reasons) if reasons else [], reason_names)
        return with_input_columns(scored.batch.kept, [*map(pl.Series, outputs.names, outputs.columns(numbers)), *why])

    frames = monitored(outputs.regressor.classifier, source, decision, frame, keep=keep)
    if (first := next(frames, None)) is None:
        schema = dict.fromkeys(outputs.names, pl.Float64) | dict.fromkeys(reason_names, pl.String)
        kept = pl.DataFrame(schema={source.find(name): pl.String for name in keep})
        first = with_input_columns(kept, pl.DataFrame(schema=schema).get_columns())
    yield first
    yield from frames


def strongest_reasons(numbers: ScoredNumbers, count: int) -> list[pl.Series]:
    """`count` columns such as `distance=12: +9.1`, the largest effect first. A text gives its words."""
    regressor, batch, classifier = numbers.regressor, numbers.scored.batch, numbers.scored.classifier
    smallest, candidates = 0.5 * 10.0**-regressor.decimals, []  # A smaller effect would be written as 0.
    if columns := [each for each in classifier.columns if not each.is_text]:
        sizes = np.abs(np.array([numbers.effects[each.spec.column] for each in columns]))
        least = np.partition(sizes, -min(count, len(sizes)), axis=0)[-min(count, len(sizes))].clip(min=smallest)
        for column, own in zip(columns, sizes, strict=True):
            name, rows = column.spec.column, np.flatnonzero(own >= least)
            facts = pl.Series([name] * len(rows), dtype=pl.String)
            if column.is_table:
                facts = f"{name}=" + batch.strings(name, rows).fill_null(tr("(blank)"))
            candidates.append(pl.DataFrame({"row": rows, "fact": facts, "effect": numbers.effects[name][rows]}))
    if classifier.forest:
        rows = np.flatnonzero(np.abs(numbers.effect_of_forest) >= smallest)
        facts = pl.Series([classifier.forest.name] * len(rows), dtype=pl.String)
        candidates.append(pl.DataFrame({"row": rows, "fact": facts, "effect": numbers.effect_of_forest[rows]}))
    for text in (each for each in classifier.columns if each.is_text):
        for rows, words, effects in numbers.word_effects(text):
            found = pl.DataFrame({"row": rows.astype(np.int64), "fact": words, "effect": effects.astype(float)})
            found = _largest(found.filter(pl.col("effect").abs() >= smallest), count)
            candidates.append(
                found.with_columns(fact=f"{text.name}: " * (len(classifier.columns) > 1) + pl.col("fact"))
            )
    best = _largest(pl.concat(candidates), count).with_columns(place=pl.int_range(pl.len()).over("row"))
    best = best.with_columns(reason=best["fact"] + ": " + _written(regressor, best["effect"]))
    nothing = pl.Series(dtype=pl.String).clear(batch.rows)
    places = (best.filter(pl.col("place") == place) for place in range(count))
    return [nothing.clone().scatter(each["row"], each["reason"]) if len(each) else nothing for each in places]


def _largest(candidates: pl.DataFrame, count: int) -> pl.DataFrame:
    ranked = candidates.sort("row", -pl.col("effect").abs(), maintain_order=True)
    return ranked.filter(pl.int_range(pl.len()).over("row") < count)


def _written(regressor: Regressor, effects: pl.Series) -> pl.Series:
    """Formats effects. Each distinct rounded value is formatted only once."""
    rounded = pl.Series(np.round(effects.to_numpy(), regressor.decimals)).round_sig_figs(5)
    texts = {each: regressor.written(each, signed=True) for each in rounded.unique().to_list()}
    return rounded.replace_strict(texts, return_dtype=pl.String) if texts else pl.Series(dtype=pl.String)
