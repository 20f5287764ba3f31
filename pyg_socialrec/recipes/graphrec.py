"""GraphRec as published."""

from typing import Any, ClassVar

import torch
from numpy.typing import NDArray
from torch import nn

from ..data import SocialData
from ..nn import GraphRec
from ..scoring import Scorer
from ..settings import Settings
from ..tables import Tables
from ..training.objective import Objective
from ..training.trainer import seeded
from .base import GradientRecipe, Weights
from .rating import DecoderScorer, RatingObjective, rating_levels


class PaperGraphRec(GradientRecipe):
    """The published equations at the authors' sizes. Each step propagates over the whole graph."""

    name = "graphrec"
    predicts_ratings = True
    uses = ("friends",)
    defaults: ClassVar[Settings] = {
        "dim": 64,
        "depth": 3,
        "batch_size": 1 << 20,
        "lr": 3e-3,
        "l2": 10.0,
        "epochs": 200,
        "patience": 10,
    }

    def build(self, tables: Tables, settings: Settings, start: Weights | None) -> nn.Module:
        levels = rating_levels(tables.interactions["rating"]) if start is None else start["levels"]
        return GraphRec(*tables.size, list(levels), settings["dim"], settings["depth"])

    def objective(self, model: Any, data: SocialData, settings: Settings) -> Objective:
        return RatingObjective(model, data, settings)

    def served(self, tables: Tables) -> NDArray:
        served = super().served(tables)
        served[tables.friends["user"].to_numpy()] = True
        return served

    def restore_scorer(
        self, tables: Tables, settings: Settings, weights: Weights, arrays: Weights
    ) -> Scorer:
        with seeded(0, torch.device("cpu")):
            model: Any = self.model(tables, settings, weights).eval()
        return DecoderScorer(**arrays, decode=model.decode)
