"""Finds the row to explain, and puts its explanation together."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np

from pusu.base.errors import PusuError, option, warn
from pusu.base.translation import sentences, tr, trn
from pusu.classifier.classes import Label
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.reasons import NEGLIGIBLE
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.source import Source
from pusu.display.blocks import Block, Passage, Section
from pusu.explain.contributions import Contributions, highlighted, passage_heading
from pusu.explain.derivation import Derivation
from pusu.explain.explanation import Explanation, Term
from pusu.explain.parts import log_odds_between, merged, parts_of, phrases_by_feature
from pusu.explain.reasons import Reasons
from pusu.explain.remarks import Remarks
from pusu.explain.verdict import Verdict, remark_blocks
from pusu.kinds.descriptions import Phrases
from pusu.kinds.kind import Kind
from pusu.stats.arrays import Floats

MAX_PASSAGES = 5


def one_row(classifier: Classifier, source: Source, decision: DecisionRule, row: int | None) -> ScoredBatch:
    """The row with this number, counted from 1, or else the only row. Later rows are not read."""
    if row is not None and (not isinstance(row, Integral) or row < 1):
        raise PusuError(
            tr("{option} takes a row's number, counted from 1, not {given!r}.", option=option("row"), given=row)
        )
    rows, found = 0, None
    for scored in score_batches(classifier, source, decision, lambda scored: scored):
        index, rows = (row or 1) - 1 - rows, rows + scored.batch.rows
        if 0 <= index < scored.batch.rows:
            found = replace(scored, batch=scored.batch.slice(slice(index, index + 1)))
        if row is None and rows > 1:
            message = tr("{data} has more than one row. Say which to explain with {option}, counted from 1.")
            raise PusuError(message.format(data=source.name, option=option("row")))
        if row and found:
            break
    if found is None:
        absent = trn(
            "{data} has {count:,} row, so there is no row {row}.",
            "{data} has {count:,} rows, so there is no row {row}.",
            rows,
            data=source.name,
            row=row or 1,
        )
        choice = tr("Give {option} a number from 1 to {rows:,}.", option=option("row"), rows=rows)
        raise PusuError(sentences(absent, choice * bool(rows)))
    if found.loo and not found.loo.weights[0]:
        message = tr('the row has no label in "{label}", or no weight, so there is nothing to leave out.')
        warn(message.format(label=classifier.spec.label))
    return found


def explain(scored: ScoredBatch, joint: bool = False) -> Explanation:
    """Explains a batch of one row. `joint` adds the joint and the log odds to a default model's reasons."""
    classifier = scored.classifier
    derivation = Derivation.of(scored) if classifier.weights is None else None
    verdict = Verdict.of(scored, derivation.exact if derivation else None)
    remarks = Remarks.on(scored, int(verdict.posterior.argmax()))
    phrases = phrases_by_feature(scored)
    parts = parts_of(scored, phrases, verdict.sides)
    shown = merged(parts)
    contributions = Contributions.of(shown, verdict.sides, verdict.side_names, alone=len(classifier.columns) == 1)

    blocks: list[Block]
    if derivation:
        blocks = [*derivation.tables(verdict.worked, verdict.sides), verdict.table(), verdict.formula()]
    else:
        blocks = Reasons(scored, shown, verdict.sides).blocks()
    blocks += _passages(scored, phrases, verdict)
    blocks += remark_blocks(remarks, [each.name for each in classifier.columns if each.is_text])
    if joint and not derivation:
        blocks.append(Section(contributions.heading(), [contributions.table()]))
        blocks.append(Section(tr("The joint and the evidence"), [verdict.table(), verdict.formula()]))

    def by_class(numbers: Floats) -> dict[Label, float]:
        return dict(zip(classifier.classes.labels, numbers.tolist(), strict=True))

    return Explanation(
        None if verdict.chosen is None else classifier.classes.labels[verdict.chosen],
        by_class(verdict.posterior),
        by_class(verdict.log_joint),
        verdict.log_evidence,
        [Term(part.name, part.kind, part.value, by_class(part.scores)) for part in parts],
        verdict.fractions(),
        None if verdict.expected_cost is None else by_class(verdict.expected_cost),
        remarks.missing,
        remarks.unseen,
        remarks.unusual,
        contributions,
        verdict.headline(),
        blocks,
    )


def _passages(scored: ScoredBatch, texts: dict[Kind, Phrases], verdict: Verdict) -> Iterator[Passage]:
    """The texts with the most evidence, with their words highlighted."""
    evidence = {words: np.abs(log_odds_between(phrases.table, verdict.sides)).sum() for words, phrases in texts.items()}
    shown = [words for words in texts if evidence[words] > NEGLIGIBLE and len(texts[words].places)]
    for words in sorted(shown, key=lambda words: -evidence[words])[:MAX_PASSAGES]:
        text = _as_typed(words, scored.batch.strings(words.spec.column)[0])
        yield Passage(passage_heading(words.name, verdict.side_names), highlighted(text, texts[words], verdict.sides))


def _as_typed(words: Kind, text: str) -> str:
    """The text to display: the normalised text, but with the user's own characters where that moves no offset."""
    expanded = {ord(character): shown for character in set(text) if len(shown := words.normalised_text(character)) != 1}
    typed, shown = text.translate(expanded), words.normalised_text(text)
    return typed if len(typed) == len(shown) else shown
