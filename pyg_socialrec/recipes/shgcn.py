"""SHGCN as published."""

from typing import ClassVar

from torch import nn

from ..data import SocialData
from ..nn import SHGCN
from ..settings import Settings
from ..tables import Tables
from ..training.objective import Objective
from .base import SOCIAL_TABLES, GradientRecipe, Weights
from .ranking import RankingObjective


class PaperSHGCN(GradientRecipe):
    """The published equations with the authors' sizes, batch and optimiser."""

    name = "shgcn"
    uses = SOCIAL_TABLES
    defaults: ClassVar[Settings] = {
        "dim": 32,
        "layers": 2,
        "batch_size": 4096,
        "train_negatives": 8,
        "lr": 1e-3,
        "l2": 1e-5,
        "epochs": 500,
        "patience": 30,
    }

    def build(self, tables: Tables, settings: Settings, start: Weights | None) -> nn.Module:
        return SHGCN(*tables.size, settings["dim"], settings["layers"])

    def objective(self, model: nn.Module, data: SocialData, settings: Settings) -> Objective:
        return RankingObjective(model, data, settings)
