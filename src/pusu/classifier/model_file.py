"""The model file: a zip of JSON and Parquet, with no code in it. docs/model-format.md describes it."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from operator import index
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, system_reason
from pusu.base.files import PathLike, atomic_write
from pusu.base.translation import tr, translatable
from pusu.classifier.calibration import Calibration
from pusu.classifier.classes import Classes
from pusu.classifier.classifier import Classifier, Estimate, Weights
from pusu.classifier.counts import Counts
from pusu.classifier.dependence import dependences
from pusu.classifier.history import History
from pusu.classifier.regressor import check_regressor
from pusu.classifier.spec import ModelSpec
from pusu.classifier.tags import TagFit, Tagger
from pusu.data.limits import MAX_CLASSES
from pusu.data.source import open_source
from pusu.kinds.features import FEATURES
from pusu.kinds.text import tokens
from pusu.stats.arrays import Floats, Ints
from pusu.stats.count_table import ALL_CLASSES, CELLS_PER_PART, CLASS_BITS, CountTable, NegativeCount
from pusu.stats.vocabulary import Vocabulary

FORMAT = "pusu model"
VERSION = 3  # Earlier formats differ only in what they lack, and in their schema, which data/schema.py migrates.
MAX_JSON_BYTES = 512 << 20
MAX_CELLS = 250_000_000  # 4 GB, unpacked.
_NOT_A_MODEL = translatable(
    "{path} is not a pusu model. Give the model file first and the data after it. `pusu train` makes a model file."
)
_SCHEMA = {"step": pl.Int64, "class": pl.UInt16, "count": pl.Float64}
_DAMAGE = (
    *(
        NegativeCount,
        ArithmeticError,
        AttributeError,
        EOFError,
        LookupError,
        NotImplementedError,
        RuntimeError,
        TypeError,
        ValueError,
    ),
    *(zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError),
)


class _Refused(Exception):
    """A file that is not damaged but can't be loaded. The arguments are a message with a `{path}`, and its values."""


def save(classifier: Classifier, path: PathLike) -> None:
    with atomic_write(path) as file:
        write(classifier, file, path)


def write(classifier: Classifier, file: BinaryIO, path: PathLike) -> None:
    counts = classifier.counts
    tables = [counts.rows, *(table for each in (*counts.tables, counts.label) for table in each.values())]
    description = json.dumps(_model_json(classifier), ensure_ascii=False, allow_nan=False).encode()
    spelled = b"[%b]" % b", ".join(_spellings(table.vocabulary, table.keys) for table in tables if table.vocabulary)
    if counts.cells + len(counts.rows.cells) > MAX_CELLS or max(len(description), len(spelled)) > MAX_JSON_BYTES:
        message = tr(
            "the model is so large that pusu could not load it again, so {path} was not written. Train on fewer "
            "columns."
        )
        raise PusuError(message.format(path=path))
    steps, packed = np.concatenate([table.cells for table in tables]), io.BytesIO()
    classes = steps.astype(np.uint16)
    steps >>= CLASS_BITS
    steps[1:] = np.diff(steps)
    columns = steps, classes, _all_counts(tables)
    pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True))).write_parquet(packed, compression_level=1, statistics=False)
    with zipfile.ZipFile(file, "w") as archive:
        # ZipInfo's fixed date makes the same model the same file.
        archive.writestr(zipfile.ZipInfo("model.json"), description, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo("spellings.json"), spelled, zipfile.ZIP_DEFLATED, 1)
        archive.writestr(zipfile.ZipInfo("cells.parquet"), packed.getbuffer())


def _all_counts(tables: list[CountTable]) -> pl.Series:
    """The tables' counts, end to end. Those of large tables are not copied."""
    arrays: list[Floats] = []
    for are_large, run in groupby((table.counts for table in tables), lambda counts: len(counts) > CELLS_PER_PART):
        parts = list(run)
        arrays += parts if are_large else [np.concatenate(parts)]
    return pl.concat(map(pl.Series, arrays), rechunk=False)


def _spellings(vocabulary: Vocabulary, keys: Ints) -> bytes:
    """The strings of these keys, as a JSON array."""
    parts = (json.dumps(part, ensure_ascii=False)[1:-1].encode() for part in vocabulary.strings_of(keys))
    return b"[%b]" % b", ".join(parts)


def load(path: PathLike) -> Classifier:
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        message = tr("can't open the model {path}: {reason}. `pusu train` makes one.")
        raise PusuError(message.format(path=path, reason=system_reason(error))) from None
    return read(file, path)


def read(file: BinaryIO, path: PathLike) -> Classifier:
    with file:
        if file.read(2) != b"PK":
            raise PusuError(tr(_NOT_A_MODEL, path=path))
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except _Refused as refusal:
            message, values = refusal.args
            raise PusuError(message.format(path=path, **values)) from None
        except _DAMAGE as error:
            message = tr("{path} is damaged or cut short. Restore a copy, or train it again.")
            raise PusuError(message.format(path=path)) from error


def _model_json(classifier: Classifier) -> dict[str, Any]:
    model_spec, counts, weights = classifier.spec, classifier.counts, classifier.weights

    def table(cells: CountTable) -> dict[str, Any]:
        flags = {"spelled": cells.vocabulary is not None, "signed": cells.signed, "partial": cells.partial}
        return {"cells": len(cells.cells), "dropped": cells.dropped, **flags}

    def fit_of(fit: TagFit) -> dict[str, Any]:
        """One tag's fit as JSON, with only the settings that differ from the model's own."""
        pairs = zip(fit.features, model_spec.features, strict=True)
        settings = [
            {key: value for key, value in own.settings.items() if value != usual.settings.get(key)}
            for own, usual in pairs
        ]
        return {"settings": settings, "weights": fit.weights and fit.weights.to_json()}

    return {
        "format": FORMAT,
        "version": VERSION,
        "tokeniser": tokens.VERSION,
        "recipe": model_spec.to_json(),
        "classes": counts.classes.to_json(),
        "rows": table(counts.rows),
        "tables": [{name: table(cells) for name, cells in each.items()} for each in counts.tables],
        "label_tables": {name: table(cells) for name, cells in counts.label.items()},
        "weights": weights and weights.to_json(),
        "estimate": classifier.estimate and classifier.estimate.to_json(),
        "findings": classifier.findings,
        **(
            {"tag_fits": {tag: fit_of(fit) for tag, fit in classifier.fits.items()}}
            if isinstance(classifier, Tagger)
            else {}
        ),
    }


def _read(archive: zipfile.ZipFile) -> Classifier:
    if "model.json" not in archive.namelist():
        raise _Refused(tr(_NOT_A_MODEL), {})
    stored = json.loads(_member(archive, "model.json", MAX_JSON_BYTES), parse_constant=int)  # NaN is no int.
    if stored.get("format") != FORMAT:
        raise _Refused(tr(_NOT_A_MODEL), {})
    for part, key, known in ("format", "version", VERSION), ("tokeniser", "tokeniser", tokens.VERSION):
        if stored[key] > known:
            message = tr("{path} is from a newer pusu ({part} {version}; this one reads {known}). Upgrade pusu.")
            raise _Refused(message, {"part": part, "version": stored[key], "known": known})
    model_spec, classes = ModelSpec.from_json(stored["recipe"]), Classes.from_json(stored["classes"])
    for kind in (spec.kind for spec in model_spec.features if spec.kind not in FEATURES):
        message = tr('{path} is from a newer pusu (it has the kind "{kind}", which this one lacks). Upgrade pusu.')
        raise _Refused(message, {"kind": kind})
    _require(list(classes.names) == stored["classes"]["names"] and 0 < len(classes) <= MAX_CLASSES)
    listed = [*stored["tables"], stored.get("label_tables", {})]
    tables = _tables(archive, [stored["rows"], *(t for each in listed for t in each.values())], len(classes))
    rows = next(tables)
    *of_features, of_label = ({name: next(tables) for name in each} for each in listed)
    counts = Counts(classes, rows, tuple(of_features), label=of_label)
    _require(counts.sizes.all() and model_spec.mode.smoothing >= 0 and model_spec.weight_scale > 0)
    _check_spec(model_spec, classes)
    _require(not counts.rows.signed and counts.rows.dropped is None)
    for spec, own in zip(model_spec.features, counts.tables, strict=True):
        _require(FEATURES[spec.kind].is_valid(spec, own))
    estimate = stored["estimate"] and Estimate.from_json(stored["estimate"])
    classifier = Classifier(
        model_spec, counts, _weights(stored["weights"], model_spec), estimate, dict(stored["findings"])
    )
    # These refuse findings that can't be read.
    dependences(classifier)
    History.of(classifier)
    if calibration := Calibration.stored_in(classifier):
        _require(calibration.novelty.medians.keys() <= model_spec.kinds.keys() - model_spec.texts)
    if model_spec.edges is not None:
        check_regressor(classifier)
    scored = classifier
    if model_spec.has_all_tags:
        fits = {tag: _tag_fit(fit, model_spec, counts) for tag, fit in stored["tag_fits"].items()}
        classifier = Tagger(model_spec, counts, classifier.weights, estimate, classifier.findings, fits)
        scored = classifier.reader
    # Scoring an empty row proves that the parts fit, and leaves the model ready to be shared by forked processes.
    for batch in model_spec.batches(open_source({}), "Loading", labelled=False):
        _require(np.isfinite(scored.scores(batch)).all())
    return classifier


def _tag_fit(stored: dict[str, Any], model_spec: ModelSpec, counts: Counts) -> TagFit:
    pairs = zip(model_spec.features, stored["settings"], strict=True)
    features = tuple(replace(spec, settings={**spec.settings, **own}) for spec, own in pairs)
    _require(all(FEATURES[spec.kind].is_valid(spec, own) for spec, own in zip(features, counts.tables, strict=True)))
    return TagFit(features, _weights(stored["weights"], model_spec))


def _check_spec(model_spec: ModelSpec, classes: Classes) -> None:
    names = [
        model_spec.label,
        model_spec.row_weight or "",
        model_spec.tags or "",
        model_spec.tag or "",
        *model_spec.ignored_columns.values(),
        *classes.names,
    ]
    _require(all(type(name) is str for name in names) and model_spec.label not in model_spec.kinds)
    _require({type(label) for label in classes.labels} <= {str, int, bool})
    _require(type(model_spec.mode.textbook) is bool)
    _require(all(type(spec.settings) is dict for spec in model_spec.features))
    _require([spec.column for spec in model_spec.features if model_spec.in_joint(spec)] == list(model_spec.kinds))
    _require(all(column in model_spec.kinds for spec in model_spec.features for column in spec.columns))


def _weights(stored: dict[str, Any] | None, model_spec: ModelSpec) -> Weights | None:
    _require((stored is None) == model_spec.mode.textbook)
    if stored is None:
        return None
    weights = Weights.from_json(stored)
    arrays = weights.shared, weights.by_class, weights.intercept
    terms, classes = sum(len(FEATURES[spec.kind].weight_priors) for spec in model_spec.features), len(weights.classes)
    _require([array.shape for array in arrays] == [(terms,), (terms, classes), (classes,)])
    _require(all(np.isfinite(array).all() for array in arrays))
    return weights


def _tables(archive: zipfile.ZipFile, listed: list[dict[str, Any]], classes: int) -> Iterator[CountTable]:
    """Reads the count tables. Compiled kernels check no bounds, so every index that they use is checked here."""
    packed, size = _member(archive, "cells.parquet", 20 * MAX_CELLS), sum(table["cells"] for table in listed)
    if size > MAX_CELLS:
        message = tr("{path} has {size:,} counts, and the limit is {limit:,}. Train it on fewer columns.")
        raise _Refused(message, {"size": size, "limit": MAX_CELLS})
    (cells, indices, counts), start = _columns(packed, size), 0
    np.cumsum(cells, out=cells)  # They are stored as the steps from one key to the next.
    cells <<= CLASS_BITS
    cells |= indices
    _require(np.isfinite(counts).all())
    vocabulary = iter(json.loads(_member(archive, "spellings.json", MAX_JSON_BYTES)))
    all_plain = counts.min(initial=1) > 0 and indices.max(initial=0) < classes  # Then no table needs testing for these.
    for table in listed:
        span, start = slice(start, start + table["cells"]), start + table["cells"]
        _require((cells[span][1:] > cells[span][:-1]).all())
        _require(table["cells"] >= 0 and (table["dropped"] is None or 0 <= index(table["dropped"]) < 47))
        if not all_plain:
            _require(table["signed"] or (counts[span] > 0).all())
            _require((indices[span] < classes).all() or (table["signed"] and (indices[span] == ALL_CLASSES).all()))
        spelled = None
        if table["spelled"]:
            keys = CountTable(cells[span], counts[span]).keys
            strings = next(vocabulary)
            _require(type(strings) is list and len(strings) == len(keys))
            spelled = Vocabulary.of(keys, strings)
        yield CountTable(cells[span], counts[span], spelled, table["dropped"], table["signed"], table["partial"])


def _columns(packed: bytes, size: int) -> list[Floats]:
    """Reads the Parquet columns with Arrow. Polars would start threads, and then hang in a forked process."""
    import pyarrow as pa

    try:
        from pyarrow._parquet import ParquetReader  # Its public home also loads SSL and the clients of three clouds.
    except ImportError:
        from pyarrow.parquet import ParquetReader

    file = ParquetReader()
    file.open(pa.BufferReader(packed))
    _require(sum(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)) == size)
    types = [str(field.type) for field in file.schema_arrow]
    _require(file.schema_arrow.names == list(_SCHEMA) and types == ["int64", "uint16", "double"])
    columns, start = [np.empty(size, each) for each in types], 0
    for group in range(file.num_row_groups):  # One at a time, or Arrow would hold a second copy of all the counts.
        for batch in file.read_row_group(group, use_threads=False).to_batches():
            _require(not any(column.null_count for column in batch.columns))
            for column, values in zip(columns, batch.columns, strict=True):
                column[start : start + len(values)] = np.from_dlpack(values)
            start += len(batch)
    _require(start == size)
    return columns


def _member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    if (size := archive.getinfo(name).file_size) > most:
        message = tr(
            "{path} unpacks to {size:,} bytes in {name}, and the limit is {limit:,}. Train it on fewer columns."
        )
        raise _Refused(message, {"size": size, "name": name, "limit": most})
    with archive.open(name) as member:
        return member.read(size + 1)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the parts of the model don't fit together")
