"""Metrics of a fitted model on held-out rows. No torch here."""

from .protocols import evaluate_ranking, evaluate_ratings
from .result import Evaluation
from .vectors import evaluate_vectors

__all__ = ["Evaluation", "evaluate_ranking", "evaluate_ratings", "evaluate_vectors"]
