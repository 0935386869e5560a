"""fastText's format: a text on each line, with `__label__NAME` anywhere in it."""

from collections.abc import Iterator, Sequence

import polars as pl

from pusu.base.errors import option
from pusu.base.translation import tr
from pusu.data.io.stream import TextReader
from pusu.data.table import Block, Heading, in_blocks

_LABEL = r"(?i)(?:^|\s)__label__\S+(?:\s,)?"


class FastText(TextReader):
    """The columns `label` and `text`. A line's several labels are joined by spaces."""

    def read_heading(self) -> Heading:
        return Heading(["label", "text"], has_header=False)

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        before = 0.0
        for text, places, done in self.file.lines():
            joined = text.str.extract_all(_LABEL).list.join("")
            labels = joined.str.replace_all(r"(?i)[\s,]*__label__", " ").str.strip_chars(" ,")
            for row in labels.str.contains(" ").arg_true()[:1]:
                message = tr(
                    "{place} has several labels. They are joined by spaces, and are one class unless the model is "
                    "trained with {option}."
                )
                self.warn_once(message.format(place=places.of(row), option=option("tags", " ")), topic="several labels")
            cells = pl.DataFrame({"label": labels, "text": text.str.replace_all(_LABEL, "").str.strip_chars_start()})
            yield from in_blocks(cells, places, before, done)
            before = done
