"""Every feature that a model file can name: the kinds of column, and those that training adds."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from pusu.kinds.blank import Blank
from pusu.kinds.combination import Combination
from pusu.kinds.forest import Forest
from pusu.kinds.kind import Feature
from pusu.kinds.pair import Pair
from pusu.kinds.registry import KINDS
from pusu.kinds.rules import Rules

FEATURES: Mapping[str, type[Feature]] = ChainMap[str, Any](
    KINDS, {"blank": Blank, "pair": Pair, "combination": Combination, "forest": Forest, "rules": Rules}
)
