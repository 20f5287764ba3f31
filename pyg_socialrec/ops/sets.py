"""Sets and ranges of indices."""

import numpy as np
import torch
from torch import Tensor


def distinct(index: Tensor) -> Tensor:
    """The different values, ascending."""
    if not index.is_cpu or torch.compiler.is_compiling():
        return index.unique()
    ordered = np.sort(index.numpy())  # Vectorised, and several times as fast as torch's sort.
    return torch.from_numpy(ordered[np.diff(ordered, prepend=-1) != 0])


def ragged_range(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For counts [2, 0, 1]: the owners [0, 0, 2] and the places [0, 1, 0] within them."""
    owner = torch.repeat_interleave(counts)
    starts = (counts.cumsum(0) - counts).index_select(0, owner)
    return owner, torch.arange(len(owner), device=counts.device) - starts
