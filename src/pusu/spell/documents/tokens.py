"""The tokenizer: finds the words of prose among names in code, addresses, numbers and other scripts."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import compress, count

import numpy as np
from numpy.typing import NDArray

from pusu.spell.model.alphabet import MAX_WORD_LENGTH, Bools, Integers, code_points

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer, Chinese and Japanese.
_UNSPACED = (0xE00, 0x109F), (0x1780, 0x17FF), (0x2E80, 0xA4CF), (0xF900, 0xFAFF), (0xFF00, 0xFFEF), (0x20000, 0x3FFFF)

# Character classes, as bits. A run is a stretch without separators, such as a path; one code sign makes it all code.
_LETTER, _ALPHANUMERIC, _APOSTROPHE, _IN_RUN, _CODE_SIGN, _JOINER, _BRACKET, _PREFIX = (1 << n for n in range(8))
_NOT_SPACE, _FULL_STOP, _AFTER_STOP, _LINE_BREAK = (1 << n for n in range(8, 12))

_BATCH = 100_000  # Characters that are tokenized at a time, so that the arrays fit the cache.
_PAUSE = re.compile(r"\n|(?<=[.!?]) ")
_GAP = re.compile(r"[\s\0,;]")
_CAMEL_CASE_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@dataclass(frozen=True, eq=False)
class Tokens:
    """The words of prose in some documents. Token `t` is `spellings[types[t]]`."""

    spellings: list[str]
    types: Integers
    documents: Integers
    offsets: Integers  # Within its document.
    adjacent: Bools  # Only spaces lie between it and the token before.
    starts_sentence: Bools
    ends_sentence: Bools
    sentences: Integers  # The number of its sentence. A line break starts a new one.
    paragraphs: Integers  # The number of its paragraph. A line without prose starts a new one.
    code_words: Counter[str]  # The words in everything else, in lower case. `readFile` also counts as its two parts.


def tokenize(documents: Iterable[tuple[str, str]]) -> Tokens:
    """Finds the words of prose. Each document is a pair: its text, and the same text with its markup masked."""
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    code_words: Counter[str] = Counter()
    batches = []
    for pieces in _batches(documents):
        numbers, offsets, texts, masked = zip(*pieces, strict=True)
        words, starts, is_prose, gaps, lines = _scan(*("\n".join(["", *each, "\n"]) for each in (texts, masked)))
        code_words.update(compress(words, (~is_prose).tobytes()))
        types = np.fromiter(map(ids.__getitem__, compress(words, is_prose.tobytes())), np.int64)
        piece_starts = np.cumsum([1, *(len(text) + 1 for text in texts)])
        piece = np.searchsorted(piece_starts, starts[is_prose], side="right") - 1
        places = starts[is_prose] - piece_starts[piece] + np.array(offsets)[piece]
        batches.append((types, np.array(numbers)[piece], places, gaps[:-1], gaps[1:], lines))
    types, in_document, places, before, after, lines = map(np.concatenate, zip(*batches, strict=True))

    breaks = before & (_FULL_STOP | _LINE_BREAK) > 0
    capital = np.array([word[0].isupper() for word in ids], np.bool_)[types]
    for word in [word for word in code_words if not word.islower()]:
        uses = code_words.pop(word)
        for part in {word, *_CAMEL_CASE_PART.findall(word)}:
            code_words[part.lower()] += uses
    adjacent, ends_sentence = before & _NOT_SPACE == 0, after & _FULL_STOP > 0
    paragraphs = np.cumsum((abs(np.diff(lines, prepend=0)) > 1) | (np.diff(in_document, prepend=0) > 0), dtype=np.int64)
    starts_sentence, sentences = breaks & capital, np.cumsum(breaks, dtype=np.int64)
    return Tokens(
        list(ids),
        types,
        in_document,
        places,
        adjacent,
        starts_sentence,
        ends_sentence,
        sentences,
        paragraphs,
        code_words,
    )


def _batches(documents: Iterable[tuple[str, str]]) -> Iterator[list[tuple[int, int, str, str]]]:
    """Lists of (document, offset, text, masked text). A long document is cut, between sentences if it has any."""
    batch: list[tuple[int, int, str, str]] = []
    size = 0
    for number, (text, masked) in enumerate(documents):
        start = 0
        while start < len(text):
            pause = _PAUSE.search(masked, start + _BATCH, start + 2 * _BATCH) or _GAP.search(masked, start + _BATCH)
            stop = pause.end() if pause else len(text)
            batch.append((number, start, text[start:stop], masked[start:stop]))
            size, start = size + stop - start, stop
            if size >= _BATCH:
                yield batch
                batch, size = [], 0
    yield batch or [(0, 0, "", "")]


def _scan(text: str, masked: str) -> tuple[list[str], Integers, Bools, NDArray[np.uint16], Integers]:
    """All words, their offsets, and which are prose.

    Then come the classes in each gap around the words of prose, and the lines that those words are on.
    Both strings start with a line break and end with two.
    """
    words, starts, stops = _words(text)
    classes = _classes(masked_points := code_points(masked))
    alphanumeric, in_run = classes & _ALPHANUMERIC > 0, classes & _IN_RUN > 0
    run_starts = np.flatnonzero(in_run[1:] & ~in_run[:-1]) + 1
    signs = classes & _CODE_SIGN > 0
    signs[:-1] |= alphanumeric[:-1] & (classes[1:] & _BRACKET > 0)  # call(), item[0]
    signs[1:-1] |= alphanumeric[:-2] & (classes[1:-1] & _JOINER > 0) & alphanumeric[2:]  # os.path
    prefixed = run_starts[classes[run_starts] & _PREFIX > 0]  # -f, --flag, .hidden, :field
    signs[prefixed] |= alphanumeric[prefixed + 1] | (classes[prefixed + 1] & _PREFIX > 0) & alphanumeric[prefixed + 2]
    is_code = np.zeros(len(run_starts) + 1, np.bool_)
    is_code[np.searchsorted(run_starts, np.flatnonzero(signs & in_run), side="right")] = True
    is_prose = ~is_code[np.searchsorted(run_starts, starts, side="right")]
    is_prose &= classes[starts] & classes[stops - 1] & _LETTER > 0  # Masking leaves no letter.

    full_stops = np.flatnonzero(classes & _FULL_STOP > 0)
    classes[full_stops[classes[full_stops + 1] & _AFTER_STOP == 0]] ^= _FULL_STOP
    bounds = np.append(0, np.column_stack([starts[is_prose], stops[is_prose]]))
    lines = np.searchsorted(np.flatnonzero(masked_points == ord("\n")), starts[is_prose])
    return words, starts, is_prose, np.bitwise_or.reduceat(classes, bounds)[::2], lines


def _words(text: str) -> tuple[list[str], Integers, Integers]:
    """Each run of letters, with any apostrophes inside it, and where it starts and stops."""
    points = code_points(text)
    classes = _classes(points)
    in_word = classes & _LETTER > 0
    in_word[1:-1] |= in_word[:-2] & (classes[1:-1] & _APOSTROPHE > 0) & in_word[2:]
    bounds = np.flatnonzero(in_word[1:] != in_word[:-1]) + 1
    return np.maximum(points * in_word, ord(" ")).tobytes().decode("utf-32-le").split(), bounds[::2], bounds[1::2]


def _classes(points: NDArray[np.uint32]) -> NDArray[np.uint16]:
    table = np.zeros(max(int(points.max()) + 1, 128), np.uint16)
    used = [*range(128), *set(points[points >= 128].tolist())]
    table[used] = [_class_of(point) for point in used]
    return table.take(points)


@cache
def _class_of(point: int) -> int:
    c = chr(point)
    unspaced = any(first <= point <= last for first, last in _UNSPACED)
    # Accents, vowel signs, the soft hyphen and the zero-width joiners are parts of words.
    letter = c.isalpha() or (point < 0x2100 and unicodedata.category(c)[0] == "M") or c in "\xad\u200c\u200d"
    alphanumeric = letter or c.isalnum() or c == "_"
    in_run = not (c.isspace() or unspaced or c in '\0"()[]<>,;!?*|“”«»—–…\ufeff')
    members = {
        _LETTER: letter and not unspaced,
        _ALPHANUMERIC: alphanumeric,
        _APOSTROPHE: c in "'’",
        _IN_RUN: in_run,
        _CODE_SIGN: c.isdecimal() or c in "_@/\\=$#%^~+&\ufffd" or 0xDC80 <= point <= 0xDCFF,
        _JOINER: in_run and not alphanumeric and c not in "-'’",
        _BRACKET: c in "([",
        _PREFIX: c in "-.:",
        _NOT_SPACE: c not in " \t\xa0",
        _FULL_STOP: c in ".!?",
        _AFTER_STOP: c.isspace() or c in "\"'’”)]*\0",
        _LINE_BREAK: c in "\r\n",
    }
    return sum(compress(members, members.values()))


def count_unspaced(text: str) -> int:
    """How many characters are of the scripts that put no spaces between words, and so have no tokens."""
    points = code_points("" if text.isascii() else text)
    points = points[points >= _UNSPACED[0][0]]
    return sum(int(np.count_nonzero((points >= first) & (points <= last))) for first, last in _UNSPACED)


def is_word(text: str) -> bool:
    parts = text.replace("’", "'").split("'")
    return len(text) <= MAX_WORD_LENGTH and all(
        part and all(_class_of(ord(c)) & _LETTER for c in part) for part in parts
    )


def words_in(text: str) -> list[str]:
    """Every word, in prose or not."""
    return [word for word in _words(f"\n{text}\n")[0] if len(word) <= MAX_WORD_LENGTH]


def match_case(typed: str, word: str) -> str:
    """The word with the capitals and the apostrophe of the typed one. A name keeps its own capital."""
    if "’" in typed:
        word = word.replace("'", "’")
    if len(typed) > 1 and typed.isupper():
        return word.upper()
    return word[:1].title() + word[1:] if typed[:1].isupper() else word
