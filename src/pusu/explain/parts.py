"""Takes one row's scores apart into terms."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from pusu.base.translation import tr
from pusu.classifier.reasons import NEGLIGIBLE, weighted_phrases
from pusu.classifier.scoring import ScoredBatch
from pusu.kinds.descriptions import Phrases
from pusu.kinds.kind import Feature, Kind
from pusu.stats.arrays import Floats

MAX_PHRASES = 1_000  # For one text. Weaker ones are summed into its rest.
TOP_WORDS = 3


class Part(NamedTuple):
    """A `Term`, with its scores in an array."""

    name: str
    kind: str
    value: str | None
    scores: Floats
    feature: Feature | None = None  # None for the prior and the intercept.
    counts: Floats | None = None  # For a forest, the learned rows of each class that meet the rule in `value`.


def log_odds_between(table: Floats, sides: tuple[int, int]) -> Floats:
    """For each row of log scores, the first class's less the second's. It is 0 if both are −∞."""
    one, other = table[:, sides[0]], table[:, sides[1]]
    differences: Floats = np.subtract(one, other, out=np.zeros(len(table)), where=one != other)
    return differences


def phrases_by_feature(scored: ScoredBatch) -> dict[Kind, Phrases]:
    """What each word adds to the term of each text, and of each feature that reads a text as a whole."""
    classifier = scored.classifier
    texts = {
        each: weighted_phrases(classifier, each, scored.batch, scored.loo)
        for each in classifier.columns
        if each.is_text
    }
    weighted = zip(classifier.features, classifier.term_weights, strict=False)
    found = ((feature, feature.attributions(scored.batch, scored.loo, weights)) for feature, weights in weighted)
    return texts | {cast(Kind, feature): words for feature, words in found if words is not None}


def parts_of(scored: ScoredBatch, texts: dict[Kind, Phrases], sides: tuple[int, int]) -> list[Part]:
    classifier, batch, loo = scored.classifier, scored.batch, scored.loo
    parts: list[Part] = []
    evidence = np.zeros(len(classifier.classes))
    for feature, (cells, table) in classifier.evidence(batch, loo):
        if cells[0] < 0:
            continue
        scores = table[cells[0]].astype(float)
        evidence += scores
        if feature.is_text:
            parts += _text_parts(feature, texts[cast(Kind, feature)], scores, sides)
        elif feature is classifier.forest:
            parts.append(_forest_part(scored, scores, max(sides, key=scores.__getitem__)))
        elif feature in texts:
            parts.append(
                Part(feature.name, feature.term_kind, _top_words(texts[feature], scores, sides), scores, feature)
            )
        else:
            value = feature.cells.written(batch, np.zeros(1, np.int64))[0]
            parts.append(Part(feature.name, feature.term_kind, value, scores, feature))
    start = [Part(tr("prior"), "prior", None, classifier.log_prior(loo, scored.decision.prior).ravel())]
    if classifier.weights:  # A prior of 1 for every class leaves the evidence and the row's share of the intercept.
        start.append(
            Part(tr("bias"), "bias", None, classifier.scores(batch, loo, np.ones(len(evidence)))[0] - evidence)
        )
    return start + parts


def _forest_part(scored: ScoredBatch, scores: Floats, favoured: int) -> Part:
    """The trees' part. Its value is the strongest rule that the row meets for the favoured class, if any."""
    rules = scored.classifier.forest_rules
    node = int(rules.strongest(scored.batch, np.array([favoured]))[0])
    rule, counts = (rules.rule(node), rules.counts[node]) if node >= 0 else (None, None)
    return Part(rules.forest.name, rules.forest.term_kind, rule, scores, rules.forest, counts)


def merged(parts: list[Part]) -> list[Part]:
    """Merges the parts that a reader would see as one: a column's value with its being filled in, and equal rules."""
    columns = {part.name for part in parts if part.kind == "column"}
    found: dict[object, Part] = {}
    for index, part in enumerate(sorted(parts, key=lambda part: part.kind == "blank")):
        key: object = index
        if part.kind == "rule":
            key = "rule", part.value
        elif part.kind == "column":
            key = part.name
        elif part.kind == "blank" and part.feature and part.feature.spec.column in columns:
            key = part.feature.spec.column
        found[key] = found[key]._replace(scores=found[key].scores + part.scores) if key in found else part
    return list(found.values())


def _top_words(words: Phrases, scores: Floats, sides: tuple[int, int]) -> str | None:
    """The words that most favour the class that the whole term favours."""
    support = log_odds_between(words.table, sides) * np.sign(log_odds_between(scores[None], sides))
    strongest = (words.names[int(word)] for word in np.argsort(-support, kind="stable") if support[word] > 0)
    return ", ".join([name for name in dict.fromkeys(strongest) if any(map(str.isalnum, name))][:TOP_WORDS]) or None


def _text_parts(text: Feature, phrases: Phrases, scores: Floats, sides: tuple[int, int]) -> Iterator[Part]:
    known = np.flatnonzero(phrases.known)
    strongest = known[np.argsort(-np.abs(log_odds_between(phrases.table[known], sides)), kind="stable")[:MAX_PHRASES]]
    table = phrases.table[strongest].astype(float)
    for name, line in zip(phrases.names.gather(strongest).to_list(), table, strict=True):
        yield Part(f"{text.name}: {name}", "phrase", name, line, text)
    listed = table.sum(axis=0)
    rest = np.subtract(scores, listed, out=np.zeros(len(scores)), where=np.isfinite(listed))
    if np.abs(rest).max() > NEGLIGIBLE:
        yield Part(tr("{column} (the rest)", column=text.name), "rest", None, rest, text)
