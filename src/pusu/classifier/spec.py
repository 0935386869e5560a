"""What a model counts, and how it reads a table to do so."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pusu.data.batch import Batch
from pusu.data.schema import Schema
from pusu.data.source import Source
from pusu.kinds.chunks import TEXT_BYTES, chunks
from pusu.kinds.kind import FeatureSpec, Mode
from pusu.kinds.registry import KINDS
from pusu.stats.targets import MAX_ROWS

if TYPE_CHECKING:
    from pusu.data.inference.first_pass import FirstPass

ALL_ROWS = "(all rows)"  # The class that a model of tags counts every row in, beside each of the row's tags.


def rest_of(tag: str) -> str:
    """The other class in the model of one tag."""
    return f"not {tag}"


@dataclass(frozen=True)
class ModelSpec:
    label: str
    row_weight: str | None
    weight_scale: float  # What row weights are multiplied by.
    kinds: Mapping[str, str]  # The kind of each column in use.
    ignored_columns: Mapping[str, str]  # The other columns, and why each is ignored.
    schema: Schema
    mode: Mode
    features: tuple[FeatureSpec, ...]
    tags: str | None = None  # The separator, if a label holds any number of tags.
    tag: str | None = None  # The one that is set against the rest, in a two-class model taken from a model of tags.
    positions: tuple[float, ...] = ()  # If the label is a number: each of its ranges' place, for `Ordinal`.

    @classmethod
    def of(cls, found: "FirstPass", mode: Mode, weight_scale: float) -> "ModelSpec":
        features = tuple(
            spec for column, kind in found.kinds.items() for spec in KINDS[kind].specs(kind, column, found.sample)
        )
        columns = found.kinds, found.ignored_columns, found.schema
        return cls(found.label, found.row_weight, weight_scale, *columns, mode, features, found.tags)

    def to_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "row_weight": self.row_weight,
            "weight_scale": self.weight_scale,
            "kinds": dict(self.kinds),
            "left_out": dict(self.ignored_columns),
            **self.schema.to_json(),
            "mode": self.mode.to_json(),
            "specs": [spec.to_json() for spec in self.features],
            **({"tags": self.tags, "tag": self.tag} if self.tags else {}),
            **({"positions": list(self.positions)} if self.positions else {}),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ModelSpec":
        return cls(
            label=stored["label"],
            row_weight=stored["row_weight"],
            weight_scale=stored["weight_scale"],
            kinds=stored["kinds"],
            ignored_columns=stored["left_out"],
            schema=Schema.from_json(stored),
            mode=Mode.from_json(stored["mode"]),
            features=tuple(map(FeatureSpec.from_json, stored["specs"])),
            tags=stored.get("tags"),
            tag=stored.get("tag"),
            positions=tuple(map(float, stored.get("positions", ()))),
        )

    @property
    def has_all_tags(self) -> bool:
        return self.tags is not None and self.tag is None

    @property
    def edges(self) -> tuple[float, ...] | None:
        """The edges between the ranges of a numeric label, whose classes are those ranges in order. Otherwise None."""
        return self.schema.format_of(self.label).edges

    def with_features(self, features: Iterable[FeatureSpec]) -> "ModelSpec":
        return replace(self, features=tuple(features))

    def in_joint(self, spec: FeatureSpec) -> bool:
        """Whether this is the column's main feature, which is the one that the joint probability uses."""
        return self.kinds[spec.column] == spec.kind

    @property
    def texts(self) -> list[str]:
        """The columns of text that are counted."""
        return [spec.column for spec in self.features if self.in_joint(spec) and KINDS[spec.kind].is_text]

    def batches(
        self, source: Source, title: str, *, labelled: bool, keep: Iterable[str] = (), extra: Iterable[str] = ()
    ) -> Iterator[Batch]:
        """Reads the source. `keep` names columns to copy to the output, and `extra` other columns to read."""
        roles = dict(self.kinds)
        if labelled:
            roles[self.label] = "tags" if self.tags else "label"
            if self.row_weight:
                roles[self.row_weight] = "weight"
        roles |= {column: "category" for column in extra if column not in roles}
        unused = {*self.ignored_columns, self.label, self.row_weight or self.label} - roles.keys()
        batches = source.batches(roles, keep=keep, optional=unused, schema=self.schema, title=title)
        return map(self.labelled, batches) if labelled and self.tags else batches

    def labelled(self, batch: Batch) -> Batch:
        """The batch with one class per row in place of tags: `ALL_ROWS` or, for one tag, the tag or the rest."""
        classes = np.zeros(batch.rows, np.int32)
        if self.tag is None:
            return batch.relabelled(self.label, classes, [ALL_ROWS])
        rows, codes, names = batch.tags(self.label, self.tags or "")
        classes[rows[codes == (names.index(self.tag) if self.tag in names else -1)]] = 1
        return batch.relabelled(self.label, classes, [rest_of(self.tag), self.tag])

    def chunks(self, batches: Iterable[Batch], rows: int = MAX_ROWS, text_bytes: int = TEXT_BYTES) -> Iterator[Batch]:
        texts = self.texts
        return (batch.slice(span) for batch in batches for span in chunks(batch, texts, rows, text_bytes))
