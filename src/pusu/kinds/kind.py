"""What a trained feature is: a table from cells to terms, which is worked out from counts.

A `Feature` is anything that is counted and adds terms to the scores. It says how a row finds its cell and what the
cells are called (`cells_of`) and, unless the log lift will do, how counts become terms (`terms_at`). Counting, scoring,
explanations, `inspect`, drift, SQL and the scorecard all follow from those. Text and vectors aren't tables, so they
write their own `count` and `terms`. A `Kind` is the feature of one column, which also has a likelihood.

Wherever a method takes `loo`, the targets of rows that were learned, it reads each row from the counts without that
row: leave-one-out.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import listed
from pusu.base.parallel import even_slices
from pusu.base.translation import cached_per_language, tr
from pusu.data.batch import Batch
from pusu.kinds.cells import Cells, Ranges, Values, Variable
from pusu.kinds.descriptions import Factor, Phrases, Step, event_notation, smoothed_share
from pusu.kinds.reference import Histogram, Reference
from pusu.stats.arrays import Bools, Floats, Ints, draw_indices, log, ratio
from pusu.stats.count_table import CLASS_BITS, Tables
from pusu.stats.density import Distribution
from pusu.stats.grid import keys_of
from pusu.stats.isotonic import DIRECTIONS, Monotone
from pusu.stats.ordinal import Ordinal
from pusu.stats.score_table import ScoreTable
from pusu.stats.smoothing import log_lift
from pusu.stats.softmax import LogLoss
from pusu.stats.targets import Targets
from pusu.stats.vocabulary import keys_of_strings

MAX_TABLE_SIZE = 1 << 16  # Cells × classes. If a table is larger, only the cells that a batch uses are worked out.
Settings = Mapping[str, Any]


@dataclass(frozen=True)
class FeatureSpec:
    """A feature without its counts. `settings` are JSON. Training chooses them, and they then stay fixed."""

    kind: str
    columns: tuple[str, ...]
    settings: Settings = field(default_factory=dict)

    @property
    def column(self) -> str:
        return self.columns[0]

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": list(self.columns), "settings": dict(self.settings)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "FeatureSpec":
        return cls(stored["kind"], tuple(stored["columns"]), stored["settings"])


@dataclass(frozen=True)
class Mode:
    textbook: bool = False
    smoothing: float = 1.0
    variance: str = "population"
    smooth_prior: bool = False  # Whether the smoothing is added to each class's count too.
    no_interactions: bool = False  # Whether training was told to add no pairs, combinations or rules.

    def to_json(self) -> dict[str, Any]:
        stored = {"textbook": self.textbook, "smoothing": self.smoothing, "variance": self.variance}
        return stored | {"smooth_prior": self.smooth_prior, "no_interactions": self.no_interactions}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Mode":
        flags = (bool(stored.get(name)) for name in ("smooth_prior", "no_interactions"))
        return cls(stored["textbook"], stored["smoothing"], stored["variance"], *flags)


class WeightPrior(NamedTuple):
    """The centre of the L2 penalty on a term's weight.

    It is `common` for the weight that all tabular terms share, `own` for a weight fitted to this term alone, or `zero`,
    with the strength `l2`. A `slope` term is the same for every class, and has a weight of either sign for each. Other
    weights stay at or above 0: a leave-one-out count is biased against the row's own class, so a negative weight would
    leak the label.
    """

    toward: Literal["common", "own", "zero"] = "common"
    l2: float = 0.0
    slope: bool = False


class Context(NamedTuple):
    """What a feature may need to know of the model that it is part of."""

    class_names: Sequence[str]
    sizes: Floats  # The rows in each class.
    mode: Mode
    columns: Mapping[str, "Kind"]
    ordinal: Ordinal | None = None  # If the classes are the ranges of a number.


class Feature:
    """One feature's counts, ready to be scored."""

    weight_priors: tuple[WeightPrior, ...] = (WeightPrior(),)  # One for each term.
    default_settings: ClassVar[Settings] = {}  # Used when there are no held-out rows for `fitted`.
    term_kind: ClassVar[str] = "column"  # What an explanation calls its term.
    group_class: Any = None  # A `StackedGroup`, if its terms are worked out together with those of others like it.
    is_table: ClassVar[bool] = True
    is_approximate: ClassVar[bool] = False  # Whether its table only approximates the curve that scores a row.
    is_text: ClassVar[bool] = False  # If so, its cost grows with a cell's length, and it has `phrases` and `top_words`.

    def __init__(self, spec: FeatureSpec, tables: Tables, context: Context) -> None:
        self.spec, self.tables, self.context = spec, tables, context
        self.sizes, self.mode, self.classes = context.sizes, context.mode, len(context.sizes)
        self._whole_tables: dict[str, Floats] = {}

    @property
    def name(self) -> str:
        return self.cells.variable.name if self.cells.size else self.spec.column

    # What each feature defines

    @classmethod
    def cells_of(cls, spec: FeatureSpec) -> Cells:
        """The cells for a spec.

        If they depend on the counts, as a category's do, define `count` and `cells` instead.
        """
        return Cells()

    def terms_at(self, cells: Ints, loo: Targets | None = None) -> Floats:
        """What the default mode's weights multiply, as terms × cells × classes. With `loo`, one cell per row."""
        return log_lift(*self._held_out_counts(cells, loo))[None]

    # Counts

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        """Count tables for some labelled rows, with the same names whatever the rows."""
        cells = cls.cells_of(spec)
        return {"cells": targets.count_codes(cells.find(batch), np.arange(cells.size) << CLASS_BITS)}

    @classmethod
    def count_each(cls, specs: Sequence[FeatureSpec], batch: Batch, targets: Targets) -> list[Tables]:
        """`count` for several features of this class, which may be quicker together."""
        return [cls.count(spec, batch, targets) for spec in specs]

    @cached
    def cells(self) -> Cells:
        return self.cells_of(self.spec)

    @cached
    def counts(self) -> Floats:
        """The learned rows, as cells × classes. That can be large, so prefer `counts_at`."""
        return self.tables["cells"].dense(self.cells.size, self.classes)

    def counts_at(self, cells: Ints) -> Floats:
        return self.counts[cells]

    def counts_between(self, edges: Floats) -> Floats:
        """For a feature of `Ranges`: the learned rows in other ranges, whose edges are at or near some of its own."""
        assert isinstance(self.cells, Ranges)
        firsts = np.abs(edges[:, None] - self.cells.edges).argmin(axis=1) + 1 if len(edges) else np.empty(0, int)
        return np.add.reduceat(self.counts, np.append(0, firsts))

    @cached
    def cell_rows(self) -> Floats:
        """The learned rows in each cell."""
        return self.counts.sum(axis=1)

    @cached
    def totals(self) -> Floats:
        """The learned rows of each class that are in any cell."""
        return self.counts.sum(axis=0)

    def _held_out_counts(self, cells: Ints, loo: Targets | None) -> tuple[Floats, Floats]:
        """The counts at some cells, and the totals, each without its own row."""
        counts = self.counts_at(cells)
        return (loo.subtract_from(counts), loo.subtract_from(self.totals)) if loo else (counts, self.totals)

    # Scores

    @cached
    def has_evidence(self) -> bool:
        """False for a constant column, which then adds nothing to the scale of the intercept either."""
        return self.cells.size > 1 or (self.mode.textbook and bool(self.totals.any()))

    def find(self, batch: Batch, loo: Targets | None = None) -> Ints:
        """Each row's cell, or −1."""
        return self.cells.find(batch)

    def terms(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        cells = self.find(batch, loo)
        terms_at = self._monotone_terms_at if self.monotone else self.terms_at
        return self._look_up(terms_at, cells if self.has_evidence else np.full_like(cells, -1), loo)

    def scores_at(self, cells: Ints, weights: Floats) -> Floats:
        """The sum of the terms under `weights`, which are terms × classes, as cells × classes."""
        if not self.monotone:
            return np.einsum("tmk,tk->mk", self.terms_at(cells), weights)
        # Weights that differ between the classes could undo the order of the terms.
        return self.monotone.applied(np.einsum("tmk,tk->mk", self._monotone_terms[1], weights))[0][cells]

    def fitted(self, parts: Sequence["HeldOutRows"], loss: LogLoss) -> tuple[Settings, list[ScoreTable]]:
        """Chooses the feature's settings on held-out rows, and gives each part's terms under them.

        `loss` is for the rows of all parts, end to end. For leave-one-out there is one part, whose feature is this one.
        """
        return self.spec.settings, [part.feature.terms(part.batch, part.loo) for part in parts]

    def _look_up(self, values_at: Callable[..., Floats], cells: Ints, loo: Targets | None) -> ScoreTable:
        if loo:
            spans = even_slices(len(cells), 4 * MAX_TABLE_SIZE // self.classes)  # Each takes several times its memory.
            table = np.concatenate([values_at(cells[span], loo[span]) for span in spans], axis=-2)
            return ScoreTable.by_row(table, cells >= 0)
        if self.cells.size * self.classes > MAX_TABLE_SIZE:
            distinct, indices = np.unique(cells, return_inverse=True)
            return ScoreTable(np.where(cells >= 0, indices, -1).astype(np.int32), values_at(distinct))
        if values_at.__name__ not in self._whole_tables:
            self._whole_tables[values_at.__name__] = values_at(np.arange(self.cells.size))
        return ScoreTable(cells, self._whole_tables[values_at.__name__])

    # Monotone terms. They are pooled whenever the table is made from the counts, so they hold after any update.

    @cached
    def monotone(self) -> Monotone | None:
        """The constraint in the settings `monotone` and `positive`. None while that class has no rows."""
        settings, names = self.spec.settings, self.context.class_names
        if "monotone" not in settings or settings["positive"] not in names or not self.cells.ranked:
            return None
        rows = self.cell_rows[: self.cells.ranked]
        return Monotone(names.index(settings["positive"]), DIRECTIONS[settings["monotone"]], rows)

    @cached
    def _smoothed_rows(self) -> Floats:
        """How many rows each cell's terms are estimated from."""
        return self.cell_rows

    @cached
    def _monotone_terms(self) -> tuple[Floats, Floats, Floats]:
        """The terms before and after pooling, and the share of a row's effect on its own cell that pooling leaves."""
        assert self.monotone
        free = self.terms_at(np.arange(self.cells.size))
        pooled, rows = map(np.array, zip(*map(self.monotone.applied, free), strict=True))
        return free, pooled, ratio(self._smoothed_rows, rows, 1.0).clip(max=1)

    def _monotone_terms_at(self, cells: Ints, loo: Targets | None = None) -> Floats:
        free, pooled, kept = (each[:, cells] for each in self._monotone_terms)
        return pooled + (self.terms_at(cells, loo) - free) * kept[..., None] if loo else pooled

    # Forgetting, merging and loading

    @classmethod
    def forgetting_fault(cls, counted: Tables, forgotten: Tables, rows_left: Floats) -> tuple[int, str] | None:
        """A class and a reason, if forgetting would leave counts that no set of rows could give."""
        return None

    @classmethod
    def counted_settings(cls, spec: FeatureSpec) -> object:
        """The settings that `count` depends on. Counts add only where these agree."""
        return None

    @classmethod
    def required_to_merge(cls, spec: FeatureSpec, tables: Tables) -> str | None:
        """The settings that another model must share to be merged, in words. None if there are none."""
        return None

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        """Whether stored settings and tables are safe to use. Kernels check no bounds."""
        in_range = "cells" not in tables or tables["cells"].has_keys_below(cls.cells_of(spec).size)
        return in_range and not any(table.signed or table.dropped is not None for table in tables.values())

    # Explanations

    def attributions(self, batch: Batch, loo: Targets | None, weights: Floats) -> Phrases | None:
        """For one row of a text that is read as a whole: how its term, under these weights, divides among its words."""
        return None


class HeldOutRows(NamedTuple):
    """Some validation rows, and the feature that scores them. Its counts less `loo` don't include them."""

    feature: Any
    batch: Batch
    loo: Targets
    weights: Floats  # Each row's weight in the loss.


class Kind(Feature):
    """A feature of one column. Its likelihood is a factor of the joint, P(row, class)."""

    input_type: ClassVar[Literal["category", "number", "date", "text", "vector"]]  # How the column's cells are parsed.
    filled_table: ClassVar[str] = "cells"  # The name of the table that counts each row with a value once.
    written_as: ClassVar[str] = ""  # "time" for a number that is written as a time of day.
    is_part: ClassVar[bool] = False  # Whether it is part of another kind, as a date's month is. Users can't ask for it.
    needs_spaces: ClassVar[bool] = False  # Whether it needs spaces between the words of a text.

    @classmethod
    def specs(cls, kind: str, column: str, sample: Batch) -> list[FeatureSpec]:
        """The features that a column gives, with any settings that `count` needs. The first stands in the joint."""
        return [FeatureSpec(kind, (column,))]

    # Reading the column

    @classmethod
    def read(cls, column: str, batch: Batch) -> Any:
        """Reads the column as `Categories`, or as numbers with NaN for a missing one."""
        return {"category": batch.categories, "number": batch.numbers, "date": batch.dates}[cls.input_type](column)

    @classmethod
    def variable(cls, column: str) -> Variable:
        return Variable((column,), cls.input_type, partial(cls.read, column))

    @classmethod
    def missing(cls, column: str, batch: Batch) -> Bools:
        cells = cls.read(column, batch)
        return cells.codes < 0 if cls.input_type == "category" else np.isnan(cells)

    @classmethod
    def row_hashes(cls, column: str, batch: Batch) -> Ints:
        """A number for each row, equal where the cells are equal."""
        cells = cls.read(column, batch)
        if cls.input_type == "category":
            return np.append(keys_of_strings(cells.values), 0)[cells.codes]
        return keys_of(np.fmin(cells, np.inf))

    # The likelihood

    @cached
    def distribution(self) -> Distribution | None:
        """The curve that gives a number's likelihood. Without one, the likelihood is a share of the counts."""
        return None

    def log_likelihood(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        """ln P(cell | class)."""
        return self._look_up(self.log_likelihood_at, self.find(batch, loo), loo)

    def log_likelihood_at(self, cells: Ints, loo: Targets | None = None) -> Floats:
        """The log of (count + α) / (class total + α · cells), or of a uniform share where that is 0/0.

        A `distribution` is read at the centre of each cell instead.
        """
        if self.distribution is not None and isinstance(self.cells, Ranges):
            return self.distribution.log_at(self.cells.centres[cells])
        (counts, totals), smoothing, size = self._held_out_counts(cells, loo), self.mode.smoothing, self.cells.size
        return log(ratio(counts + smoothing, totals + smoothing * size, 1 / max(size, 1)))

    def draw(self, classes: Ints, random: "np.random.Generator") -> pl.Series:
        """A value for each of these classes, drawn from the likelihood."""
        if not self.cells.size:
            return self.cells.examples.clear(len(classes))
        likelihood = np.exp(self.log_likelihood_at(np.arange(self.cells.size)))
        return self.cells.examples.gather(draw_indices(likelihood, classes, random))

    @property
    def draws_per_cell(self) -> float:
        """About how many random numbers `draw` needs for a cell, which bounds the memory of a chunk."""
        return 1.0

    # What was learned

    @cached
    def filled_rows(self) -> Floats:
        """Each class's rows that have a value. Its other rows are blank."""
        return self.tables[self.filled_table].class_totals(self.classes)

    @classmethod
    def forgetting_fault(cls, counted: Tables, forgotten: Tables, rows_left: Floats) -> tuple[int, str] | None:
        """Checks the count of empty cells, which isn't stored: it is the class's rows less its filled cells."""
        before, gone = (tables[cls.filled_table].class_totals(len(rows_left)) for tables in (counted, forgotten))
        for k in np.flatnonzero(before - gone > rows_left + 1e-9 * before + 1e-6):
            return int(k), tr("the count of empty cells in {column} for the class {label} would go below 0")
        return None

    @classmethod
    def required_to_merge(cls, spec: FeatureSpec, tables: Tables) -> str | None:
        """The column's constraints, since a merged model could keep only one model's."""
        given = [f"{name}={spec.settings[name]}" for name in ("monotone", "positive", "bins") if name in spec.settings]
        return listed(given) or tr("no constraint")

    @cached_per_language
    def reference(self) -> Reference:
        """What new values are tested against, for drift."""
        return Histogram.of_cells(self.cells, self.cell_rows)

    # The rest is for explanations, and takes a batch of one row that has a value.

    def factors(self, batch: Batch, loo: Targets | None, log_likelihood: Floats, *, alone: bool) -> Iterable[Factor]:
        """The likelihood as a textbook derivation shows it. `alone` says that the model has no other column."""
        counts, totals = (each.ravel() for each in self._held_out_counts(self.find(batch, loo), loo))

        def step(k: int) -> Step:
            if totals[k] or self.mode.smoothing:
                return smoothed_share(counts[k], totals[k], self.mode.smoothing, self.cells.size)
            return Step(tr("this class has no values, so all are equally likely"), [(Fraction(1, self.cells.size), 1)])

        return [Factor("P" + event_notation(batch, self.name), log_likelihood, step)]

    def unseen(self, batch: Batch, loo: Targets | None) -> list[str]:
        """The value, or the words, that the model never saw."""
        if not isinstance(self.cells, Values) or self.find(batch, loo)[0] >= 0:
            return []
        codes, values = self.read(self.spec.column, batch)
        return [values[codes[0]]]

    def unusual(self, batch: Batch, loo: Targets | None) -> str | None:
        """A sentence, if the cell is unlike those learned."""
        return None

    # A kind of text also has these four.

    def unseen_share(self, batch: Batch, loo: Targets | None) -> Floats:
        """For each text, its distinct words that the model never saw, over one more than all its distinct words."""
        raise NotImplementedError

    def phrases(self, batch: Batch, loo: Targets | None, *, textbook: bool) -> Phrases:
        """The text's term, or in textbook mode its log likelihood, word by word."""
        raise NotImplementedError

    def normalised_text(self, text: str) -> str:
        """A text in the form in which its phrases' places are counted."""
        return text

    def top_words(self, top: int) -> pl.DataFrame:
        """Each class's most distinctive words, in the columns `class`, `word`, `lift` and `merit`."""
        raise NotImplementedError
