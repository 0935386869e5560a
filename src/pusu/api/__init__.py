"""The classifier's public API: `train`, `load`, `merge`, `update` and `Model`."""

from typing import TYPE_CHECKING

from pusu.api.files import load, merge, update
from pusu.api.model import Model

if TYPE_CHECKING:
    from pusu.api.training import train

__all__ = ["Model", "load", "merge", "train", "update"]


def __getattr__(name: str) -> object:
    """Imports `train` on first use, so that predicting doesn't wait for the training modules to load."""
    if name != "train":
        raise AttributeError(f"module 'pusu.api' has no attribute {name!r}")
    from pusu.api.training import train

    return train
