"""A set of items, such as the boxes that were ticked on a form: the Bernoulli model, with whole items for words."""

from pusu.data.batch import Batch
from pusu.data.parse.lists import DEFAULT_SEPARATOR
from pusu.kinds.kind import FeatureSpec
from pusu.kinds.text.bernoulli import Bernoulli
from pusu.kinds.text.tokens import Tokens


class Set(Bernoulli):
    separator = DEFAULT_SEPARATOR
    needs_spaces = False

    @classmethod
    def cut(cls, spec: FeatureSpec, batch: Batch) -> Tokens:
        return Tokens.items(batch, spec.column)
