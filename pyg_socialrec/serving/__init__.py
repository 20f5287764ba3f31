"""A fitted model's answers in the caller's own ids. Importing this loads no torch."""

from .recommender import Recommender, load

__all__ = ["Recommender", "load"]
