"""Every kind of column, by the name that it has for users and in a model file. A new kind adds its line here."""

from pusu.base.translation import translatable
from pusu.kinds.category import Category
from pusu.kinds.date import Date, Hour, Month, Weekday
from pusu.kinds.kind import Kind
from pusu.kinds.number import Number
from pusu.kinds.parametric import Gaussian, Poisson
from pusu.kinds.text.bernoulli import Bernoulli
from pusu.kinds.text.meaning import Meaning
from pusu.kinds.text.multinomial import Multinomial
from pusu.kinds.text.set import Set
from pusu.kinds.text.text import Text
from pusu.kinds.time import Time
from pusu.kinds.vector import Vector

KINDS: dict[str, type[Kind]] = {
    translatable("category"): Category,
    translatable("number"): Number,
    translatable("gaussian"): Gaussian,
    translatable("poisson"): Poisson,
    translatable("date"): Date,
    translatable("month"): Month,
    translatable("weekday"): Weekday,
    translatable("hour"): Hour,
    translatable("time"): Time,
    translatable("set"): Set,
    translatable("text"): Text,
    translatable("multinomial"): Multinomial,
    translatable("bernoulli"): Bernoulli,
    translatable("vector"): Vector,
    translatable("meaning"): Meaning,
}


def input_types() -> dict[str, str]:
    """The kinds that a user can ask for, and how each one's cells are parsed."""
    return {name: kind.written_as or kind.input_type for name, kind in KINDS.items() if not kind.is_part}
