"""A spelling corrector: P(word | typed) ∝ P(word) · P(typed | word)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pusu.spell.fixing import Correction
    from pusu.spell.speller import Speller, Suggestion

__all__ = ["Correction", "Speller", "Suggestion"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command can start parsing files before NumPy has loaded."""
    if name not in __all__:
        raise AttributeError(f"module 'pusu.spell' has no attribute {name!r}")
    return getattr(import_module("pusu.spell.speller"), name)
