"""The classes of a model, and those of some labelled rows."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pusu.base.cached import PicklesFieldsOnly, cached
from pusu.base.errors import PusuError, did_you_mean, listed, option
from pusu.base.translation import tr
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.data.column import INTEGER
from pusu.data.parse.numbers import canonical
from pusu.kinds.cells import ValueIndex
from pusu.stats.arrays import Floats, Ints

Label = str | int | bool
# Smaller weights are rounded up. Adding 1 to a larger one would be lost to rounding.
MIN_ROW_WEIGHT, MAX_ROW_WEIGHT = 1e-30, 1e15
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


@dataclass(frozen=True)
class Classes(PicklesFieldsOnly):
    """The classes in sorted order: numbers by size, then other names by code point.

    So a new class never reorders the old ones.
    """

    names: tuple[str, ...]  # Canonical, so that 2, "2" and "2.0" are one class.
    labels: tuple[Label, ...]  # In the type and spelling that they came in.

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, Label]]) -> "Classes":
        """Builds the classes from (name, label) pairs. If a name is repeated, its first label is kept."""
        labels = dict(reversed(list(pairs)))
        names = sorted(labels, key=lambda name: (0, float(name), name) if _NUMBER.fullmatch(name) else (1, 0, name))
        if any(isinstance(label, str) and _NUMBER.fullmatch(name) for name, label in labels.items()):
            labels = {name: str(label) for name, label in labels.items()}  # 1.0 among fractions is no integer.
        alike = len(set(labels.values())) < len(names) or len(set(map(str, labels.values()))) < len(names)
        # Files with different decimal marks can give two classes one spelling, such as 1,000.
        return cls(tuple(names), tuple(name if alike else labels[name] for name in names))

    def to_json(self) -> dict[str, Any]:
        return {"names": list(self.names), "labels": list(self.labels)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Classes":
        return cls.of(zip(stored["names"], stored["labels"], strict=True))

    def __len__(self) -> int:
        return len(self.names)

    def __or__(self, other: "Classes") -> "Classes":
        """The union of the classes.

        New ones take the type of the old where they can: "3" from a CSV file joins 1 and 2 as 3.
        """
        types = set(map(type, self.labels))
        labels = (_typed(name, label, types) for name, label in zip(other.names, other.labels, strict=True))
        return Classes.of(zip(self.names + other.names, (*self.labels, *labels), strict=True))

    @cached
    def _values(self) -> ValueIndex:
        return ValueIndex(self.names)

    def find(self, names: Sequence[str]) -> Ints:
        """Each name's class index, or −1, followed by one more −1.

        Letter case and character width are ignored if need be.
        """
        found = self._values.find(names)
        for index in np.flatnonzero(found[:-1] < 0).tolist():
            found[index] = self._values.find([unicodedata.normalize("NFKC", names[index])])[0]
        return found

    def index(self, label: object, place: str, noun: str = "class") -> int:
        """The index of a class that the user named. `place` says where, for the error if there is no such class."""
        written = str(label).strip()
        index = self.labels.index(written) if written in self.labels else -1
        if written and index < 0:
            index = int(self.find([canonical(written)])[0])
        if index < 0:
            spelled = [str(label) for label in self.labels]
            if noun == "class":
                message = tr(
                    '{place} names "{label}", which is not a class of this model.{suggestion} Classes: {known}'
                )
            else:
                message = tr('{place} names "{label}", which is not a tag of this model.{suggestion} Tags: {known}')
            suggestion = did_you_mean(str(label), spelled)
            raise PusuError(message.format(place=place, label=label, suggestion=suggestion, known=listed(spelled)))
        return index

    @cached
    def array(self) -> np.ndarray:
        """The labels, as objects unless all are integers or all are booleans."""
        types = set(map(type, self.labels))
        plain = types == {bool} or (types == {int} and all(abs(int(label)) < 2**63 for label in self.labels))
        return np.array(self.labels, None if plain else object)


def _typed(name: str, label: Label, types: set[type]) -> Label:
    if types == {int} and INTEGER.fullmatch(name):
        return int(name)
    if types == {bool} and name in ("true", "false"):
        return name == "true"
    # True equals 1, so as labels of one model they would be one key of a dict.
    return str(label) if types == {str} or (bool if type(label) is int else int) in types else label


def row_weights(model_spec: ModelSpec, batch: Batch) -> Floats:
    """How many times each row occurred. A row without a label counts for nothing."""
    labelled = batch.labels(model_spec.label).codes >= 0
    weights = labelled.astype(float)
    if model_spec.row_weight:
        weights[labelled] = (batch if labelled.all() else batch.take(labelled)).weights(model_spec.row_weight)
        weights = (weights * model_spec.weight_scale).clip(min=MIN_ROW_WEIGHT * (weights > 0))
        for row in np.flatnonzero(weights > MAX_ROW_WEIGHT)[:1]:
            raise PusuError(
                tr(
                    '{row}: the weight in "{row_weight}" is over the limit of {max_row_weight:g}. Correct it, or '
                    "train with {rescale_weights}.",
                    row=batch.place(int(row)),
                    row_weight=model_spec.row_weight,
                    max_row_weight=MAX_ROW_WEIGHT,
                    rescale_weights=option("rescale_weights"),
                )
            )
    return weights
