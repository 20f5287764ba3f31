"""From a fitted model's arrays to scores and lists, by index. Importing this loads no torch."""

from .ranker import Ranker
from .scorers import (
    BiasScorer,
    DotScorer,
    ItemItemScorer,
    NeighbourScorer,
    NetworkScorer,
    RatingScorer,
    Scorer,
    popularity,
)
from .topk import TopK

__all__ = [
    "BiasScorer",
    "DotScorer",
    "ItemItemScorer",
    "NeighbourScorer",
    "NetworkScorer",
    "Ranker",
    "RatingScorer",
    "Scorer",
    "TopK",
    "popularity",
]
