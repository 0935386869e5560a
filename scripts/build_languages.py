"""Builds the counts with which the speller recognises other languages. Their source is credited in its NOTICE.

python -m pip install --group english  # pip 25.1 or later
python scripts/build_languages.py
"""

import re
from pathlib import Path

import numpy as np
import wordfreq

from pusu.spell.model.languages import COST_UNIT, N_LETTERS, trigram_places, word_hashes

LANGUAGES = "ca cs da de en es fi fil fr hu id is it lt lv nb nl pl pt ro sh sk sl sv tr vi"
N_LISTED = 5000  # Words of each language.
PSEUDOCOUNT = 10
OTHER_LETTERS = 4  # About this many of a language's letters share the last code.


def costs(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum(np.round(-np.log(probabilities) / COST_UNIT), 255).astype(np.uint8)


def trigram_probabilities(words: list[str]) -> np.ndarray:
    """Each order is interpolated with the one below it."""
    triples = np.bincount(trigram_places(words)[0], minlength=N_LETTERS**3).reshape([N_LETTERS] * 3)
    probability = np.full(N_LETTERS, 1 / N_LETTERS)
    for counts in triples.sum((0, 1)), triples.sum(0), triples:
        probability = (counts + PSEUDOCOUNT * probability) / (counts.sum(-1, keepdims=True) + PSEUDOCOUNT)
    probability[..., -1] /= OTHER_LETTERS
    return probability.ravel()


def main() -> None:
    listed, trigrams, unlisted = [], [], []
    for number, language in enumerate(LANGUAGES.split()):
        counted = wordfreq.get_frequency_dict(language, "small")
        words = [word for word in counted if re.fullmatch(r"[a-z\xdf-\u024f\u1e00-\u1eff]+", word)]
        frequencies = np.array([counted[word] for word in words[:N_LISTED]])
        listed.append((word_hashes(words[:N_LISTED]), np.full(N_LISTED, number, np.uint8), costs(frequencies)))
        trigrams.append(costs(trigram_probabilities(words)))
        unlisted.append(1 - frequencies.sum())
    hashes, languages, word_costs = map(np.concatenate, zip(*listed, strict=True))
    order = np.argsort(hashes, kind="stable")
    path = Path(__file__).parents[1] / "src/pusu/spell/languages.npz"
    np.savez(  # Not compressed, as every run loads it.
        path,
        names=LANGUAGES.split(),
        hashes=hashes[order],
        languages=languages[order],
        costs=word_costs[order],
        trigrams=np.column_stack(trigrams),
        unlisted=costs(np.array(unlisted)),
    )
    print(f"{path}: {len(hashes):,} words, {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
