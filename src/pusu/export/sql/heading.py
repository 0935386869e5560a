"""The comment at the head of a query: how it works, and what it needs in each column."""

from collections.abc import Iterator

from pusu.base.errors import listed
from pusu.base.formatting import printable, shortened
from pusu.base.translation import sentences, tr
from pusu.classifier.classifier import Classifier
from pusu.data.schema import ColumnFormat
from pusu.export.sql.builder import SqlBuilder
from pusu.kinds.cells import Ranges, Values
from pusu.kinds.kind import Kind

MAX_VALUES = 8


def heading(sql: SqlBuilder, classifier: Classifier) -> str:
    blanks = {each.spec.column for each in classifier.weights_of if each.term_kind == "blank" and each.has_evidence}
    lines = [
        tr("A naive Bayes model, exported by pusu for {dialect}. It needs these columns:", dialect=sql.dialect.name),
        *(
            f"  {sql.source_name(column.name).text}: {sentences(*_needs(classifier, column, column.name in blanks))}"
            for column in classifier.columns
        ),
        "",
        tr("The first steps read the cells."),
        *_method(classifier),
        *filter(None, [tr(sql.dialect.advice)]),
    ]
    # A line break in a name would end the comment, and in Spark a last backslash would carry it on to the next line.
    return "".join(f"-- {' '.join(printable(line).splitlines())}".rstrip(" \\") + "\n" for line in lines)


def _method(classifier: Classifier) -> list[str]:
    if classifier.spec.edges is not None:
        return [
            tr("Each feature gives two numbers, a and b. Their sums give a score to each bin of the label."),
            tr("The last steps turn the scores into probabilities (softmax), and take the mean of the label."),
            tr("A row that has an invalid cell gets NULL."),
        ]
    return [
        tr("A class's score is its log prior plus a term for each feature, relative to the first class."),
        tr("The last steps turn the scores into probabilities (softmax), and decide."),
        tr("A row that has an invalid cell, or for which every class is impossible, gets NULL."),
    ]


def _needs(classifier: Classifier, column: Kind, blank_is_evidence: bool) -> Iterator[str]:
    cells = column.cells
    if isinstance(cells, Values):
        values = listed((f"'{shortened(value)}'" for value in sorted(cells.values)), MAX_VALUES)
        yield tr("a category: {values}. Any other value is ignored.", values=values)
    else:
        kinds = {
            "date": tr("a date or a timestamp."),
            "time": tr("a time of day, as HH:MM or HH:MM:SS on the 24-hour clock."),
        }
        yield kinds.get(column.written_as or column.input_type) or _content(
            classifier.spec.schema.format_of(column.name)
        )
    if isinstance(cells, Ranges) and cells.ordered and column.filled_rows.any():
        ends = cells.centres if cells.learned is None else cells.learned
        digits = 3 if cells.learned is None else 10 if column.input_type == "date" else 6
        low, high = (cells.variable.written(float(f"{end:.{digits}g}")) for end in ends[[0, -1]])
        message = tr("Usually from {low} to {high}.") if cells.learned is None else tr("Learned from {low} to {high}.")
        yield message.format(low=low, high=high)
    yield tr("NULL is used as evidence.") if blank_is_evidence else tr("NULL is ignored.")


def _content(cell_format: ColumnFormat) -> str:
    """Says what a numeric column must hold, since the query reads no units or percent signs."""
    if cell_format.percent == "sign":
        return tr("a fraction, so 26.7% must be given as 0.267.")
    if cell_format.unit or cell_format.currency:
        return tr("a number in {unit}, without the unit.", unit=cell_format.unit or cell_format.currency)
    return tr("a number.")
