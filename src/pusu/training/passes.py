"""The two passes that training makes over labelled rows, on this machine or on a cluster."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from pusu.base.errors import PusuError, note
from pusu.base.translation import tr, trn
from pusu.classifier.counts import Counts, ExtraCounter, FoldAssigner, count
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.data.options import ReadOptions
from pusu.data.source import Data, Source, open_source

if TYPE_CHECKING:
    from pusu.data.inference.first_pass import FirstPass
    from pusu.data.inference.scan import Request


class Passes(Protocol):
    @property
    def name(self) -> str:
        """The data's name, for messages."""

    def first_pass(self, request: "Request") -> "FirstPass":
        """The first pass: the columns' kinds, and a sample of the rows."""

    def count(
        self, model_spec: ModelSpec, splitter: FoldAssigner | None = None, extra_counters: Sequence[ExtraCounter] = ()
    ) -> Counts:
        """The second pass: the counts of all the rows."""


class LocalPasses:
    def __init__(self, source: Source) -> None:
        self.source, self.name = source, source.name
        self._whole: Batch | None = None  # A table that fits in the sample needn't be read and parsed again.

    def first_pass(self, request: "Request") -> "FirstPass":
        from pusu.data.inference.first_pass import first_pass  # Predicting needs none of it.

        found = first_pass(self.source, request)
        self._whole = found.sample if found.is_whole and not found.tags else None
        return found

    def count(
        self, model_spec: ModelSpec, splitter: FoldAssigner | None = None, extra_counters: Sequence[ExtraCounter] = ()
    ) -> Counts:
        counts = count(model_spec, self.source if self._whole is None else [self._whole], splitter, extra_counters)
        if self._whole is None:
            self.source.check_unchanged()
        return counts


def passes_over(data: Data, options: ReadOptions, scheduler: Any = None) -> Passes:
    if scheduler is None and not is_dask(data):
        return LocalPasses(open_source(data, **options))
    from pusu.training.cluster import Cluster

    return (Cluster.of_frame if is_dask(data) else Cluster.of_files)(data, options, scheduler)


def count_labelled(
    passes: Passes,
    model_spec: ModelSpec,
    splitter: FoldAssigner | None = None,
    extra_counters: Sequence[ExtraCounter] = (),
) -> Counts:
    """The second pass, which refuses data with nothing to count."""
    counts = passes.count(model_spec, splitter, extra_counters)
    if not counts.classes:
        if model_spec.row_weight:
            message = tr('{name} has no rows with a label in "{label}" and a weight above 0. Nothing was changed.')
        else:
            message = tr('{name} has no rows with a label in "{label}". Nothing was changed.')
        raise PusuError(message.format(name=passes.name, label=model_spec.label))
    if skipped := counts.unlabelled:
        note(trn("skipped {count:,} row without a label.", "skipped {count:,} rows without a label.", skipped))
    return counts


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__")
