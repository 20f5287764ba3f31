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
    # Every setting that the model has, with its default. `None` depends on the data.
    defaults: ClassVar[Settings] = {}

    @abstractmethod
    def fit(self, tables: Tables, settings: Settings, run: Run) -> Fitted: ...

    def settings_for(self, tables: Tables, given: Settings | None = None) -> Settings:
        """The given settings that the model has, and for the rest defaults that suit the tables."""
        return {name: (given or {}).get(name, value) for name, value in self.defaults.items()}

    def served(self, tables: Tables) -> NDArray:
        """Marks the users of whom the model knows something. The rest get a fallback."""
        served = np.zeros(len(tables.users), bool)
        served[tables.interactions["user"].to_numpy()] = True
        return served
