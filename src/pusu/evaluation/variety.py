"""Chooses a few rows that between them resemble many others, by greedy facility location on cosine similarity."""

import heapq
from typing import Any

import numpy as np
import polars as pl

from pusu.classifier.classifier import Classifier
from pusu.data.batch import Batch
from pusu.stats.arrays import Floats, Ints, ratio

MAX_CHARACTERS = 2_000  # Texts are compared by only this many of their first characters.
TOP_CLASSES = 5
BINS = 8  # Two numbers are alike if they fall in the same quantile bin.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+"
_POSTERIOR = "posterior"


def descriptions(classifier: Classifier, batch: Batch, posterior: Floats) -> pl.DataFrame:
    """The features by which rows are compared: their numbers, words and vectors, and likeliest classes."""
    top = np.argsort(-posterior, axis=1, kind="stable")[:, :TOP_CLASSES]
    columns = {_POSTERIOR: pl.Series(np.hstack([top, np.take_along_axis(posterior, top, 1)]))}
    for index, kind in enumerate(classifier.columns):
        name = kind.spec.column
        if kind.input_type in ("number", "date"):
            columns[str(index)] = pl.Series(kind.read(name, batch))
        elif kind.input_type == "vector":
            values, present = batch.vectors(name, kind.spec.settings["dimensions"])
            filled = np.full((batch.rows, values.shape[1]), np.nan, np.float32)
            filled[present] = values
            columns[str(index)] = pl.Series(filled)
        elif batch.bags(name) is None:
            cells = batch.strings(name).str.head(MAX_CHARACTERS).str.to_lowercase()
            columns[str(index)] = cells.str.extract_all(_WORD if kind.input_type == "text" else r"(?s).+")
    return pl.DataFrame(columns)


def representatives(described: pl.DataFrame, weights: Floats, n: int) -> tuple[Ints, Ints]:
    """Up to n rows, most useful first, and how many rows each one is the nearest to, itself included.

    A row's gain is its own weight times what it would add to Σ weight × (similarity to the nearest chosen row). That
    only falls as others are chosen, so it is recomputed only when the row comes to the top of the heap.
    """
    similarity = _similarity(described)
    nearest, chosen = np.zeros(len(weights), np.float32), list[int]()
    heap = [(-np.inf, row) for row in range(len(weights))]
    while heap and len(chosen) < n:
        _, row = heapq.heappop(heap)
        entry = -float((similarity[row] - nearest).clip(min=0) @ weights * weights[row]), row
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            chosen.append(row)
            nearest = np.maximum(nearest, similarity[row])
    owners = similarity[chosen].argmax(axis=0)
    owners[chosen] = np.arange(len(chosen))
    return np.array(chosen), np.bincount(owners, minlength=len(chosen))


def _similarity(described: pl.DataFrame) -> Floats:
    """Rows × rows. Half is the mean cosine similarity of their cells, and half the overlap of their posteriors."""
    from scipy.sparse import csr_array, hstack

    rows = described.height
    classes, probabilities = np.split(described[_POSTERIOR].to_numpy(), 2, axis=1)
    places = np.repeat(np.arange(rows), classes.shape[1]), classes.ravel().astype(int)
    sparse, dense = [_unit_rows(csr_array((np.sqrt(probabilities).ravel(), places))) * np.sqrt(0.5)], []
    share = np.sqrt(0.5 / max(described.width - 1, 1))
    for cells in described.drop(_POSTERIOR):
        if cells.dtype == pl.Array:
            values = np.ma.masked_invalid(cells.to_numpy())
            dense.append(_unit_rows((values - values.mean(axis=0)).filled(0)) * share)
            continue
        if cells.dtype != pl.List:
            cells = (cells.fill_nan(None).rank("min") * BINS // (rows + 1)).cast(pl.String).str.split(" ")
        words = pl.DataFrame({"word": cells}).with_row_index().explode("word").drop_nulls().unique(maintain_order=True)
        codes = words["word"].rank("dense").to_numpy().astype(int)
        idf = np.log1p(rows / np.bincount(codes)[codes])
        shape = rows, codes.max(initial=0) + 1
        sparse.append(_unit_rows(csr_array((idf, (words["index"].to_numpy(), codes)), shape)) * share)
    matrix = csr_array(hstack(sparse), dtype=np.float32)
    similarity = np.vstack([(matrix[start : start + 256] @ matrix.T).toarray() for start in range(0, rows, 256)])
    for vectors in dense:
        similarity += (vectors @ vectors.T).clip(min=0)
    return similarity


def _unit_rows(matrix: Any) -> Any:
    return matrix * ratio(1.0, np.sqrt((matrix * matrix).sum(axis=1)))[:, None]
