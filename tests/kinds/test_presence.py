"""The sums of the kind `text`, against dense arithmetic."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import entropy

from pusu.kinds.text.postings import postings_of
from pusu.kinds.text.presence import LARGE_ALPHA, SMALL_ALPHA, Presence, normalised_presence
from pusu.stats.targets import Targets

CLASSES, TOKENS = 3, 8
corpora = st.lists(
    st.tuples(st.sets(st.integers(0, TOKENS - 1), min_size=1), st.integers(0, CLASSES - 1), st.sampled_from([1, 2])),
    min_size=1,
    max_size=10,
)


def four_sums(text, counts, even):
    """Classes × the four sums, from tokens × classes."""
    balanced = counts * even / counts.sum(axis=0).clip(min=1)
    known, sums = [token for token in text if counts[token].any()], np.zeros((CLASSES, 4))
    for token in known:
        entropy_weight = 1 - entropy(balanced[token]) / np.log(CLASSES)
        log_small, log_large = np.log1p(balanced[token] / SMALL_ALPHA), np.log1p(balanced[token] / LARGE_ALPHA)
        sums += np.column_stack([log_small, log_large, log_small * entropy_weight, log_large * entropy_weight])
    return sums / np.sqrt(1 + len(known))


@given(corpora)
def test_scores_with_and_without_each_text(corpus):
    texts, classes, weights = zip(*corpus, strict=True)
    targets, rows, own = Targets(np.array(classes), np.array(weights, float)), len(texts), []
    for text, k in zip(texts, classes, strict=True):
        own.append(np.zeros((TOKENS, CLASSES)))
        own[-1][list(text), k] = round(65_536 / len(text) ** 0.5)
    counts, presences = np.tensordot(weights, own, 1), np.dot(weights, list(map(len, texts)))

    def postings(text_ids):
        return postings_of(np.array([token << 16 | text_ids[row] for row in range(rows) for token in texts[row]]))

    ranked, plain, mix = postings(targets.ranks), postings(np.arange(rows)), np.array([0.3, -1.0, 2.0, 0.5])
    presence = Presence(
        targets.count_ranked(ranked.cells, normalised_presence(ranked, rows)[1][ranked.classes]), presences, CLASSES
    )
    even = presences / CLASSES
    expected = [four_sums(text, counts, even) @ mix for text in texts]
    assert_allclose(presence.scores(plain, presence.values(mix), rows)[0], expected, atol=1e-5)
    expected = [four_sums(text, counts - mine, even) for text, mine in zip(texts, own, strict=True)]
    assert_allclose(presence.sums_left_out(plain, Targets(targets.classes, np.ones(rows)))[0], expected, atol=1e-5)
