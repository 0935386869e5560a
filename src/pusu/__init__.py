"""Naive Bayes for data as it comes. A model is counts: to learn is to add, to forget is to subtract."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pusu.base.errors import PusuError, PusuWarning

if TYPE_CHECKING:
    from pusu.api import Model, load, merge, train, update
    from pusu.api.tags.evaluation import TagEvaluation
    from pusu.classifier.summary import Summary
    from pusu.evaluation.drift import Drift
    from pusu.evaluation.evaluation import Evaluation
    from pusu.explain.explanation import Explanation
    from pusu.inspection.inspection import Inspection
    from pusu.reasoning.proportion import Rate, rate
    from pusu.reasoning.rule import Inference, bayes
    from pusu.report import plot_rate

__version__ = "0.2.0"
__all__ = [
    "Drift",
    "Evaluation",
    "Explanation",
    "Inference",
    "Inspection",
    "Model",
    "PusuError",
    "PusuWarning",
    "Rate",
    "Summary",
    "TagEvaluation",
    "bayes",
    "load",
    "merge",
    "plot_rate",
    "rate",
    "train",
    "update",
]

# Imported on first use, so that the mail filter and `pusu --help` never wait for NumPy.
_HOMES: dict[str, str] = {
    "Model": "pusu.api",
    "train": "pusu.api",
    "load": "pusu.api",
    "merge": "pusu.api",
    "update": "pusu.api",
    "Drift": "pusu.evaluation.drift",
    "Evaluation": "pusu.evaluation.evaluation",
    "Explanation": "pusu.explain.explanation",
    "Inspection": "pusu.inspection.inspection",
    "Summary": "pusu.classifier.summary",
    "TagEvaluation": "pusu.api.tags.evaluation",
    "Inference": "pusu.reasoning.rule",
    "bayes": "pusu.reasoning.rule",
    "Rate": "pusu.reasoning.proportion",
    "rate": "pusu.reasoning.proportion",
    "plot_rate": "pusu.report",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pusu' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
