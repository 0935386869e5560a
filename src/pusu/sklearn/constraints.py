"""scikit-learn's way of naming constraints, by position and with signs, in pusu's."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from pusu.base.errors import PusuError
from pusu.base.translation import tr
from pusu.training.constraints import Constraints

_DIRECTIONS = {1: "increasing", -1: "decreasing"}


def constraints_of(
    signs: Any, bins: Any, columns: Sequence[str], classes: Sequence[Any], textbook: bool
) -> Constraints:
    """As in scikit-learn's trees, the signs are about the second of two classes."""

    def named(key: Any) -> Any:
        return columns[int(key)] if isinstance(key, Integral) and -len(columns) <= int(key) < len(columns) else key

    if signs is not None and not isinstance(signs, Mapping) and np.shape(signs) == (len(columns),):
        signs = dict(zip(columns, signs, strict=True))
    if signs is not None and not (isinstance(signs, Mapping) and all(sign in (-1, 0, 1) for sign in signs.values())):
        message = tr("monotonic_cst takes -1, 0 or 1 for each of the {count:,} columns, or a dict of those.")
        raise PusuError(message.format(count=len(columns)))
    monotone = {named(key): _DIRECTIONS[sign] for key, sign in (signs or {}).items() if sign}
    if monotone and len(classes) != 2:
        message = tr(
            "monotonic_cst is for two classes, and y has {count:,}. `pusu.train` takes `monotone` for any number."
        )
        raise PusuError(message.format(count=len(classes)))
    bins = {named(key): each for key, each in bins.items()} if isinstance(bins, Mapping) else bins
    return Constraints.of(monotone, classes[1] if monotone else None, bins, textbook=textbook)
