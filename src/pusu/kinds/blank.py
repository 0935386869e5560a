"""Whether a column's cell is blank. In real tables that is often the strongest evidence of all."""

from functools import partial

from pusu.base.cached import cached
from pusu.base.translation import tr
from pusu.kinds.cells import Blanks
from pusu.kinds.groups import StackedGroup
from pusu.kinds.kind import Feature, FeatureSpec
from pusu.kinds.registry import KINDS


class Blank(Feature):
    """The log lift of being blank, or filled."""

    term_kind = "blank"
    group_class = StackedGroup

    @property
    def name(self) -> str:
        return tr("{column} (blank)", column=self.spec.column)

    @staticmethod
    def spec_of(column: str, kind: str) -> FeatureSpec:
        return FeatureSpec("blank", (column,), {"kind": kind})

    @classmethod
    def cells_of(cls, spec: FeatureSpec) -> Blanks:
        kind = KINDS[spec.settings["kind"]]
        return Blanks(kind.variable(spec.column), partial(kind.missing, spec.column))

    @cached
    def cells(self) -> Blanks:
        """Filled or blank. A value that was never seen is neither, so it gives no evidence at all.

        To find out whether a text's words were seen would mean tokenising again, so only a blank text is evidence.
        """
        cells, column = self.cells_of(self.spec), self.context.columns[self.spec.column]
        return (
            Blanks(cells.variable, cells.missing, column.cells) if column.input_type in ("category", "text") else cells
        )

    @cached
    def has_evidence(self) -> bool:
        """Whether the learned rows include both blank and filled cells."""
        return bool(self.cell_rows.all())
