"""What it takes to be a model that `fit` can train."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ..data import SocialData
from ..errors import InputError
from ..scoring import Scorer
from ..settings import Settings
from ..tables import Tables
from ..training.objective import Objective
from ..training.run import Run
from ..training.trainer import History, Trainer, seeded, to_arrays

SOCIAL_TABLES = ("shares and groups", "friends")
Weights = dict[str, NDArray]


@dataclass
class Fitted:
    """A trained model. `settings` has all that was chosen, so it repeats the fit without
    validation rows."""

    scorer: Scorer
    settings: Settings
    weights: Weights = field(default_factory=dict)
    history: History = field(default_factory=History)


class Recipe(ABC):
    """A model's settings and the way it is fitted."""

    name: str
    predicts_ratings: ClassVar[bool] = False
    # Those of `SOCIAL_TABLES` that the model reads.
    uses: ClassVar[tuple[str, ...]] = ()
    # Every setting that the model has, with its default. `None` is chosen on validation rows.
    defaults: ClassVar[Settings] = {}

    @abstractmethod
    def fit(self, tables: Tables, settings: Settings, run: Run) -> Fitted: ...

    def settings_for(self, tables: Tables) -> Settings:
        """The defaults, adapted to the size of the training rows."""
        return dict(self.defaults)

    def served(self, tables: Tables) -> NDArray:
        """Marks the users of whom the model knows something. The rest get a fallback."""
        served = np.zeros(len(tables.users), bool)
        served[tables.interactions["user"].to_numpy()] = True
        return served


class GradientRecipe(Recipe):
    """A model that is trained by gradient descent on a graph."""

    @abstractmethod
    def build(self, tables: Tables, settings: Settings, start: Weights | None) -> nn.Module:
        """A model of the right shape for these tables, and for the weights `start`."""

    @abstractmethod
    def objective(self, model: nn.Module, data: SocialData, settings: Settings) -> Objective: ...

    def graph(self, tables: Tables) -> SocialData:
        return SocialData.of(tables, hypergraph="shares and groups" in self.uses)

    def model(self, tables: Tables, settings: Settings, start: Weights | None) -> nn.Module:
        """A fresh model, or one with the weights `start` in the leading rows of its own."""
        model = self.build(tables, settings, start)
        for name, tensor in model.state_dict().items() if start is not None else ():
            saved = torch.from_numpy(start[name])  # type: ignore[index]
            tensor[tuple(map(slice, saved.shape))] = saved
        return model

    def trainer(self, tables: Tables, settings: Settings, run: Run) -> Trainer:
        device = run.workers.device
        model = self.model(tables, settings, run.start).to(device)
        objective = self.objective(model, self.graph(tables).to(device), settings)
        if not objective.num_rows:
            raise InputError("there is nothing to learn: every user has every item")
        return Trainer(objective, settings, run)

    def fit(self, tables: Tables, settings: Settings, run: Run) -> Fitted:
        with seeded(run.seed, run.workers.device):
            trainer = self.trainer(tables, settings, run)
            history = trainer.train()
        chosen = {**settings, "epochs": history.best_epoch}
        weights = to_arrays(trainer.model.state_dict())
        return Fitted(trainer.objective.scorer(), chosen, weights, history)
