"""Metrics of a fitted model on held-out rows. No torch here."""

from .protocols import evaluate_ranking, evaluate_ratings
from .result import Evaluation

__all__ = ["Evaluation", "evaluate_ranking", "evaluate_ratings"]
