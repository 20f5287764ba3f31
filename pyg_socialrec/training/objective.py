"""What the trainer needs from a model."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from ..scoring import Scorer


class Batch(NamedTuple):
    """One step's training rows over all workers, this worker's share of them, and a seed."""

    rows: Tensor
    own: Tensor
    seed: int


class Objective(ABC):
    """A model with its graph and its loss."""

    model: nn.Module
    num_rows: int
    batch_size: int
    # Whether a step reads a part of the graph, and has sparse gradients.
    batched: bool = False

    def order(self, rng: np.random.Generator) -> NDArray:
        """An epoch's rows, which are cut into batches of equal size."""
        return rng.permutation(self.num_rows)

    def lr_scale(self, parameter: str) -> float:
        """The factor on the learning rate for the parameter of this name."""
        return 1.0

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """The mean loss of `batch.own`. It may depend on nothing random but `batch.seed` and
        torch's generator, and a row's loss may not depend on which worker has it."""

    @abstractmethod
    def scorer(self) -> Scorer:
        """The model as it stands, propagated over the whole graph."""
