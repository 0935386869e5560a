"""The speller file: a zip of counts, with no code in it.

Arrays are little-endian and stored by byte plane: every number's first byte, then every second byte, and so on. The
members of version 1 are:

- `speller.json`: `format`, `version`; `unseen`, the count set aside for unlisted words; `unit`, the count that one
  occurrence of a bigram stands for.
- `words/spellings`: UTF-8, one word a line. Word 0 is `.`, the boundary between sentences.
- `words/counts`, `standings`, `sounds`: for each word, a float32; a byte (0 accepted, 1 suggested, 2 never replaced);
  a uint32 that homophones share, or 0.
- `words/offensive`, optional: words that are never given as a correction, one a line.
- `typos/pieces`, `chances`: letter n-grams, one a line, with a space for a word's edge; how often each was meant
  (float32).
- `typos/meant`, `typed`, `counts`: for each edit, two n-gram numbers (uint32) and a count (float32).
- `pairs/fan_outs`, `unpaired`: for each first word, how many bigrams it starts (uint32), and its count in unlisted
  bigrams (float32).
- `pairs/steps`, `counts`: for each bigram, its second word's number less the previous one's, modulo 2³² (uint32), and
  a count (float32).
"""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pusu.base.errors import PusuError, option, system_reason
from pusu.base.files import PathLike, atomic_write
from pusu.base.parallel import parallel_map
from pusu.base.translation import tr
from pusu.spell.model.bigrams import Bigrams
from pusu.spell.model.edit_counts import MAX_NGRAM, EditCounts
from pusu.spell.model.hypotheses import ChannelModel
from pusu.spell.model.vocabulary import PROTECTED, SENTENCE_BOUNDARY, Vocabulary

_FORMAT, _VERSION = "pusu speller", 1
_MAX_BYTES = 2**31  # Bytes, unpacked.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    ValueError,
    TypeError,
    OSError,
    RuntimeError,
    OverflowError,
)


def save(model: ChannelModel, path: PathLike) -> None:
    vocabulary, typos, bigrams = model.vocabulary, model.edits, model.bigrams
    members = {
        "speller.json": json.dumps(
            {"format": _FORMAT, "version": _VERSION, "unseen": vocabulary.unseen, "unit": bigrams.unit}
        ).encode(),
        "words/spellings": "\n".join(vocabulary.words).encode(),
        "words/counts": _byte_planes(vocabulary.counts),
        "words/standings": _byte_planes(vocabulary.statuses),
        "words/sounds": _byte_planes(vocabulary.homophones),
        "typos/pieces": "\n".join(typos.ngrams).encode(),
        "typos/chances": _byte_planes(typos.occurrences),
        "typos/meant": _byte_planes(typos.meant),
        "typos/typed": _byte_planes(typos.typed),
        "typos/counts": _byte_planes(typos.counts),
        "pairs/fan_outs": _byte_planes(bigrams.n_successors),
        "pairs/steps": _byte_planes(np.diff(bigrams.seconds, prepend=np.uint32(0))),
        "pairs/counts": _byte_planes(bigrams.counts),
        "pairs/unpaired": _byte_planes(bigrams.backoff_counts),
    }
    if vocabulary.offensive:
        members["words/offensive"] = "\n".join(sorted(vocabulary.offensive)).encode()
    if sum(map(len, members.values())) > _MAX_BYTES:
        raise PusuError(
            tr(
                "the speller would take more than 2 GB. Raise {option}, or train on less text.",
                option=option("min_count"),
            )
        )
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # Undated: same counts, same bytes.


def load(path: PathLike) -> ChannelModel:
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise PusuError(tr("can't read {path}: {reason}.", path=path, reason=system_reason(error))) from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            _require(sum(member.file_size for member in archive.infolist()) <= _MAX_BYTES)
            header = json.loads(archive.read("speller.json"))
            _require(header["format"] == _FORMAT and header["version"] >= 1)
            if header["version"] <= _VERSION:
                return _validated(_read(archive, float(header["unseen"]), float(header["unit"])))
    except _DAMAGE:
        raise PusuError(
            tr("{path} is not a speller, or is damaged. Make one with: pusu spell train", path=path)
        ) from None
    raise PusuError(
        tr(
            "{path} is a speller of version {version}; this pusu reads up to {latest}. Upgrade pusu.",
            path=path,
            version=header["version"],
            latest=_VERSION,
        )
    )


def _byte_planes(array: NDArray[Any]) -> bytes:
    """Every number's lowest byte, then every second byte, and so on: this compresses far better."""
    return array.astype(array.dtype.newbyteorder("<")).view(np.uint8).reshape(-1, array.itemsize).T.tobytes()


def _read(archive: zipfile.ZipFile, unseen: float, unit: float) -> ChannelModel:
    def lines(name: str) -> list[str]:
        return archive.read(name).decode().split("\n")

    def numbers(name: str, kind: str) -> NDArray[Any]:
        planes = np.frombuffer(archive.read(name), np.uint8).reshape(np.dtype(kind).itemsize, -1)
        bits: NDArray[Any] = planes[-1].astype(f"u{len(planes)}")
        for plane in planes[-2::-1]:
            bits <<= 8
            bits |= plane
        return bits.view(kind)

    steps, bigram_counts = parallel_map(
        lambda member: numbers(*member), [("pairs/steps", "u4"), ("pairs/counts", "f4")]
    )

    return ChannelModel(
        Vocabulary(
            lines("words/spellings"),
            numbers("words/counts", "f4"),
            numbers("words/standings", "u1"),
            numbers("words/sounds", "u4"),
            unseen,
            frozenset(lines("words/offensive") if "words/offensive" in archive.namelist() else ()),
        ),
        EditCounts(
            lines("typos/pieces"),
            numbers("typos/chances", "f4"),
            numbers("typos/meant", "u4"),
            numbers("typos/typed", "u4"),
            numbers("typos/counts", "f4"),
        ),
        Bigrams(
            numbers("pairs/fan_outs", "u4"),
            np.cumsum(steps, dtype=np.uint32, out=steps),
            bigram_counts,
            numbers("pairs/unpaired", "f4"),
            unit,
        ),
    )


def _validated(model: ChannelModel) -> ChannelModel:
    """Checks every size and index, so that a damaged file is refused here and not in the middle of a job."""
    vocabulary, typos, pairs = model.vocabulary, model.edits, model.bigrams
    for counts in vocabulary.counts, typos.occurrences, typos.counts, pairs.counts, pairs.backoff_counts:
        _require(counts.min(initial=0) >= 0 and counts.max(initial=0) < 1e30)
    _require(len(vocabulary.words) == len(vocabulary.counts) == len(vocabulary.statuses) == len(vocabulary.homophones))
    _require(all(vocabulary.words))
    _require(
        vocabulary.words[0] == SENTENCE_BOUNDARY
        and vocabulary.statuses[0] == 0
        and vocabulary.statuses.max() <= PROTECTED
    )
    _require(vocabulary.counts[1:].min(initial=1) > 0 and 0 < vocabulary.unseen < 1e30 and 0 < pairs.unit < 1e30)
    _require(len(typos.ngrams) == len(typos.occurrences) and len(typos.meant) == len(typos.typed) == len(typos.counts))
    _require(max(map(len, typos.ngrams)) <= MAX_NGRAM)
    _require(max(typos.meant.max(initial=0), typos.typed.max(initial=0)) < len(typos.ngrams))
    _require(0 < len(pairs.n_successors) == len(pairs.backoff_counts) <= len(vocabulary.words))
    _require(pairs.n_successors.sum() == len(pairs.seconds) == len(pairs.counts))
    _require(pairs.seconds.max(initial=0) < len(pairs.n_successors))
    return model


def _require(condition: object) -> None:
    if not condition:
        raise ValueError
