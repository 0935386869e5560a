"""A text's meaning: its vector from a sentence encoder, counted beside its words. The encoder loads on first use."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, needs_extra, note, option
from pusu.base.parallel import even_slices
from pusu.base.progress import track
from pusu.base.translation import tr
from pusu.data.batch import Batch, Vectors
from pusu.kinds.descriptions import Phrases, part_name
from pusu.kinds.kind import FeatureSpec, Settings
from pusu.kinds.vector import MAX_DIMENSIONS, TERM_SCALE, Vector
from pusu.stats.arrays import Bools, Floats
from pusu.stats.count_table import NegativeCount, Tables
from pusu.stats.targets import Targets

if TYPE_CHECKING:
    from pusu.encoder.encoder import Encoder

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# If a larger share of the texts have a letter that English lacks, the default encoder is `MULTILINGUAL`.
MAX_FOREIGN_SHARE = 0.2
TEXTS_AT_ONCE = 4_096
_SPACED_WORD = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{2}")  # Not Thai, Lao, kana or Han.


class Meaning(Vector):
    input_type = "text"
    term_kind = "meaning"
    is_part = True

    @classmethod
    def specs_for(cls, columns: Sequence[str], sample: Batch, name: str | None) -> list[FeatureSpec]:
        """A feature for each of these text columns, with the encoder of that name or else the default for its texts."""
        if not columns:
            message = tr("{meaning} reads text, and no column is of the kind text. Name one, as in {kind}.")
            raise PusuError(message.format(meaning=option("meaning"), kind=option("kinds", {"COLUMN": "text"})))
        specs = []
        for column in columns:
            chosen = name or _default_encoder(sample.strings(column).drop_nulls())
            encoder = _load(
                chosen, None, tr("Give {option} another name, or a folder that holds a copy.", option=option("encoder"))
            )
            if encoder.dimensions > MAX_DIMENSIONS:
                raise PusuError(
                    tr(
                        "{encoder} has {size:,} dimensions, and the limit is {limit:,}.",
                        encoder=chosen,
                        size=encoder.dimensions,
                        limit=MAX_DIMENSIONS,
                    )
                )
            if not name and chosen == MULTILINGUAL:
                note(
                    tr(
                        '"{column}" is not all English, so its meaning is read by {encoder}.',
                        column=column,
                        encoder=chosen,
                    )
                )
            revision = encoder.files.revision
            recorded = {"encoder": chosen if revision else str(encoder.files.folder), "revision": revision}
            settings = recorded | {"digest": encoder.digest, "dimensions": encoder.dimensions}
            specs.append(FeatureSpec("meaning", (column,), settings))
        return specs

    @property
    def name(self) -> str:
        return part_name(self.spec.column, "meaning")

    @classmethod
    def missing(cls, column: str, batch: Batch) -> Bools:
        return batch.strings(column).is_null().to_numpy()

    @classmethod
    def vectors(cls, spec: FeatureSpec, batch: Batch) -> Vectors:
        texts = batch.strings(spec.column).drop_nulls()
        values = np.empty((len(texts), spec.settings["dimensions"]), np.float32)
        if len(texts):
            encoder = _recorded_encoder(spec.settings)
            with track(tr("Encoding"), len(texts)) as advance:
                for span in even_slices(len(texts), TEXTS_AT_ONCE):
                    values[span] = encoder.encode(texts[span].to_list(), advance)
        return Vectors(values, ~cls.missing(spec.column, batch))

    @classmethod
    def counted_settings(cls, spec: FeatureSpec) -> object:
        return spec.settings["digest"]

    @classmethod
    def required_to_merge(cls, spec: FeatureSpec, tables: Tables) -> str | None:
        """The encoder, named by its digest, since one encoder may be in two folders."""
        return tr("the encoder {digest}", digest=spec.settings["digest"][:12])

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        names = spec.settings["encoder"], spec.settings["digest"], spec.settings["revision"] or ""
        return all(type(name) is str for name in names) and super().is_valid(spec, tables)

    def attributions(self, batch: Batch, loo: Targets | None, weights: Floats) -> Phrases | None:
        """Splits the term among a text's words. The text's vector is a sum over tokens, so the term's slope does it."""
        text, gaussian = batch.strings(self.spec.column)[0], self.gaussian
        if text is None:
            return None
        if loo and loo.weights[0]:
            own = self.count(self.spec, batch, loo)
            with suppress(NegativeCount):
                tables = {name: table - own[name] for name, table in self.tables.items()}
                gaussian = Meaning(self.spec, tables, self.context).gaussian
        offsets, shares = _recorded_encoder(self.spec.settings).by_token(text)
        slopes = np.einsum("tkd,tk->kd", gaussian.gradients(shares.sum(axis=0), self.ridges), weights * TERM_SCALE)
        words: list[tuple[int, int, Floats]] = []
        for (start, stop), scores in zip(
            offsets.tolist(), (shares - gaussian.centre / len(shares)) @ slopes.T, strict=True
        ):
            start = stop - len(text[start:stop].lstrip())
            if words and stop > start and (start < words[-1][1] or _SPACED_WORD.fullmatch(text, start - 1, start + 1)):
                words[-1] = words[-1][0], stop, words[-1][2] + scores  # The next piece of the same word.
            elif stop > start:  # The encoder's start and end marks have no place in the text.
                words.append((start, stop, scores))
        names = pl.Series([text[start:stop] for start, stop, _ in words], dtype=pl.String)
        table = np.array([scores for _, _, scores in words]).reshape(len(words), self.classes)
        places = np.array([(index, start, stop) for index, (start, stop, _) in enumerate(words)], int).reshape(-1, 3)
        return Phrases(np.zeros(len(words), int), names, np.ones(len(words)), np.ones(len(words), bool), table, places)


def _default_encoder(texts: pl.Series) -> str:
    foreign = texts.str.contains(r"[\p{L}&&[^a-zA-Z]]").sum()
    return MULTILINGUAL if foreign > MAX_FOREIGN_SHARE * len(texts) else ENGLISH


def _recorded_encoder(settings: Settings) -> "Encoder":
    """The encoder that a model was trained with. PUSU_ENCODER names a copy of it, on a machine that lacks it."""
    way_out = tr(
        "Set PUSU_ENCODER to a folder that holds a copy of {encoder}, or train the model again.",
        encoder=settings["encoder"],
    )
    copy = os.environ.get("PUSU_ENCODER")
    name, revision = (copy, None) if copy else (settings["encoder"], settings["revision"])
    encoder = _load(name, revision, way_out, settings["digest"])
    if encoder.digest != settings["digest"] or encoder.dimensions != settings["dimensions"]:
        raise PusuError(
            tr(
                "the encoder in {folder} is not the one this model was trained with. {way_out}",
                folder=encoder.files.folder,
                way_out=way_out,
            )
        )
    return encoder


def _load(name: str, revision: str | None, way_out: str, digest: str | None = None) -> "Encoder":
    with needs_extra("meaning", tr("reading text by its meaning")):
        from pusu.encoder.encoder import load
    return load(name, revision, way_out, digest)
