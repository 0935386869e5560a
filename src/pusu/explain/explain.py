"""Takes one row's scores apart into terms, and puts its explanation together."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple, cast

import numpy as np

from pusu.base.errors import PusuError, option, warn
from pusu.base.formatting import shortened
from pusu.base.translation import tr
from pusu.classifier.classes import Label
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.reasons import NEGLIGIBLE, weighted_phrases
from pusu.classifier.scoring import ScoredBatch, answer
from pusu.data.source import Source
from pusu.display.blocks import Block, Passage
from pusu.explain.contributions import Contribution, Contributions, highlighted, log_odds_between, passage_heading
from pusu.explain.derivation import Derivation
from pusu.explain.explanation import Explanation, Term
from pusu.explain.remarks import Remarks
from pusu.explain.verdict import Verdict, remarked
from pusu.kinds.descriptions import Phrases
from pusu.kinds.kind import Kind
from pusu.stats.arrays import Floats

MAX_PHRASES = 1_000  # Of one text. Weaker ones are summed into its rest.
MAX_PASSAGES = 5
TOP_WORDS = 3


class Part(NamedTuple):
    """A term, with its scores in an array."""

    name: str
    kind: str
    value: str | None
    scores: Floats


def one_row(classifier: Classifier, source: Source, decision: DecisionRule, row: int | None) -> ScoredBatch:
    """The row with this number, counted from 1, or else the only row. Later rows are not read."""
    if row is not None and (not isinstance(row, Integral) or row < 1):
        raise PusuError(f"{option('row')} takes a row's number, counted from 1, not {row!r}.")
    rows, found = 0, None
    for scored in answer(classifier, source, decision, lambda scored: scored):
        index, rows = (row or 1) - 1 - rows, rows + scored.batch.rows
        if 0 <= index < scored.batch.rows:
            found = replace(scored, batch=scored.batch.slice(slice(index, index + 1)))
        if row is None and rows > 1:
            raise PusuError(
                f"{source.name} has more than one row. Say which to explain with {option('row')}, counted from 1."
            )
        if row and found:
            break
    if found is None:
        choice = f" Give {option('row')} a number from 1 to {rows:,}." if rows else ""
        raise PusuError(f"{source.name} has {rows:,} row{'s' * (rows != 1)}, so there is no row {row or 1}.{choice}")
    if found.loo and not found.loo.weights[0]:
        warn(f'the row has no label in "{classifier.spec.label}", or no weight, so there is nothing to leave out.')
    return found


def explain(scored: ScoredBatch) -> Explanation:
    """Explains a batch of one row."""
    classifier, batch = scored.classifier, scored.batch
    derivation = Derivation.of(scored) if classifier.weights is None else None
    verdict = Verdict.of(scored, derivation.exact if derivation else None)
    remarks = Remarks.on(scored, int(verdict.posterior.argmax()))
    texts = {
        words: weighted_phrases(classifier, words, batch, scored.loo) for words in classifier.columns if words.is_text
    }
    attributed = _attributions(scored)
    parts = _parts(scored, texts | attributed, verdict.sides)
    contributions = _contributions(parts, verdict, named=len(classifier.columns) > 1)

    blocks: list[Block] = []
    if derivation:
        blocks += [*derivation.tables(verdict.worked, verdict.sides), verdict.table(), verdict.formula()]
    else:
        heading = tr("{heading}:", heading=contributions.heading())
        blocks += [verdict.table(), verdict.formula(), heading, contributions.table()]
    blocks += [*_passages(scored, texts | attributed, verdict), *remarked(remarks, [words.name for words in texts])]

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


def _attributions(scored: ScoredBatch) -> dict[Kind, Phrases]:
    """For each feature that reads a text as a whole, such as its meaning: what each word adds to its term."""
    weighted = zip(scored.classifier.features, scored.classifier.term_weights, strict=False)
    found = ((feature, feature.attributions(scored.batch, scored.loo, weights)) for feature, weights in weighted)
    return {cast(Kind, feature): words for feature, words in found if words is not None}


def _parts(scored: ScoredBatch, texts: dict[Kind, Phrases], sides: tuple[int, int]) -> list[Part]:
    classifier, batch, loo = scored.classifier, scored.batch, scored.loo
    parts: list[Part] = []
    evidence = np.zeros(len(classifier.classes))
    for feature, (cells, table) in classifier.evidence(batch, loo):
        if cells[0] < 0:
            continue
        scores = table[cells[0]].astype(float)
        evidence += scores
        if feature.is_text:
            parts += _text_parts(feature.name, texts[cast(Kind, feature)], scores, sides)
        elif feature in texts:
            parts.append(Part(feature.name, feature.term_kind, _top_words(texts[feature], scores, sides), scores))
        else:
            value = feature.values_as_written(batch, np.zeros(1, np.int64))[0]
            parts.append(Part(feature.name, feature.term_kind, value, scores))
    start = [Part(tr("prior"), "prior", None, classifier.log_prior(loo, scored.decision.prior).ravel())]
    if classifier.weights:  # A prior of 1 for every class leaves the evidence and the row's share of the intercept.
        start.append(
            Part(tr("bias"), "bias", None, classifier.scores(batch, loo, np.ones(len(evidence)))[0] - evidence)
        )
    return start + parts


def _top_words(words: Phrases, scores: Floats, sides: tuple[int, int]) -> str | None:
    """The words that most favour the class that the whole term favours."""
    support = log_odds_between(words.table, sides) * np.sign(log_odds_between(scores[None], sides))
    strongest = (words.names[int(word)] for word in np.argsort(-support, kind="stable") if support[word] > 0)
    return ", ".join([name for name in dict.fromkeys(strongest) if any(map(str.isalnum, name))][:TOP_WORDS]) or None


def _text_parts(column: str, phrases: Phrases, scores: Floats, sides: tuple[int, int]) -> Iterator[Part]:
    known = np.flatnonzero(phrases.known)
    strongest = known[np.argsort(-np.abs(log_odds_between(phrases.table[known], sides)), kind="stable")[:MAX_PHRASES]]
    table = phrases.table[strongest].astype(float)
    for name, line in zip(phrases.names.gather(strongest).to_list(), table, strict=True):
        yield Part(f"{column}: {name}", "phrase", name, line)
    listed = table.sum(axis=0)
    rest = np.subtract(scores, listed, out=np.zeros(len(scores)), where=np.isfinite(listed))
    if np.abs(rest).max() > NEGLIGIBLE:
        yield Part(tr("{column} (the rest)", column=column), "rest", None, rest)


def _contributions(parts: list[Part], verdict: Verdict, named: bool) -> Contributions:
    """A phrase is shown with its column's name only if the model has other columns."""
    start: list[Contribution] = []
    evidence: list[Contribution] = []
    differences = log_odds_between(np.array([part.scores for part in parts]), verdict.sides)
    for part, log_odds in zip(parts, differences.tolist(), strict=True):
        if part.kind in ("prior", "bias"):
            start.append(Contribution(part.name, log_odds))
        elif part.kind in ("rule", "meaning") and part.value:
            evidence.append(Contribution(f"{part.name}: {part.value}", log_odds, long=part.kind == "rule"))
        elif part.kind in ("column", "pair", "blank") and part.value is not None:
            evidence.append(Contribution(f"{shortened(part.name)} = {part.value}", log_odds))
        elif abs(log_odds) < 1e-6 and part.kind != "column":
            continue
        elif part.value is not None:
            evidence.append(Contribution(f'{part.name.removesuffix(part.value) * named}"{part.value}"', log_odds))
        else:
            evidence.append(Contribution(part.name, log_odds))
    return Contributions.of(verdict.side_names, start, evidence)


def _passages(scored: ScoredBatch, texts: dict[Kind, Phrases], verdict: Verdict) -> Iterator[Passage]:
    """The texts with the most evidence, with their words highlighted."""
    evidence = {words: np.abs(log_odds_between(phrases.table, verdict.sides)).sum() for words, phrases in texts.items()}
    shown = [words for words in texts if evidence[words] > NEGLIGIBLE and len(texts[words].places)]
    for words in sorted(shown, key=lambda words: -evidence[words])[:MAX_PASSAGES]:
        text = _as_typed(words, scored.batch.strings(words.spec.column)[0])
        yield Passage(passage_heading(words.name, verdict.side_names), highlighted(text, texts[words], verdict.sides))


def _as_typed(words: Kind, text: str) -> str:
    """The text in which its phrases' places are counted, but with its own characters where those take as much room."""
    expanded = {ord(character): shown for character in set(text) if len(shown := words.normalised_text(character)) != 1}
    typed, shown = text.translate(expanded), words.normalised_text(text)
    return typed if len(typed) == len(shown) else shown
