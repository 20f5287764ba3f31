"""Seeded draws of unseen items, the same on every device."""

from functools import cached_property

import torch
from torch import Tensor

from ..kernels import sampling as kernels
from .backend import launch


class UnseenSampler:
    """Draws, uniformly, items that a user has not interacted with.

    Args:
        edge_index: The interactions, `[2, rows]`, as users and items.
        size: The numbers of users and items.
    """

    def __init__(self, edge_index: Tensor, size: tuple[int, int]) -> None:
        self.num_users, self.num_items = size
        keys = (edge_index[0] * self.num_items + edge_index[1]).unique()
        self.owner, self.seen = keys // self.num_items, keys % self.num_items
        self.ptr = torch.searchsorted(self.owner, torch.arange(size[0] + 1, device=keys.device))
        self.num_unseen = self.num_items - self.ptr.diff()

    def __call__(self, users: Tensor, count: int, seed: int, keys: Tensor | None = None) -> Tensor:
        """`[len(users), count]` items. A row's draws depend only on `seed` and its key, which is
        its position unless `keys` are given. Each user must have an unseen item."""
        if keys is None:
            keys = torch.arange(len(users), device=users.device)
        if not users.is_cpu:
            return self.in_torch(users, count, seed, keys)
        if not self.num_unseen.index_select(0, users).all():
            raise ValueError(
                "a user who has seen every item has no negatives: leave their rows out"
            )
        out = users.new_empty(len(users), count)
        launch(kernels.draw_unseen, users, keys, seed, self.ptr, self.seen, self.num_items, out)
        return out

    def in_torch(self, users: Tensor, count: int, seed: int, keys: Tensor) -> Tensor:
        stream = _mix(seed + keys * kernels.GOLDEN).unsqueeze(1)
        draws = torch.arange(1, count + 1, device=users.device) * kernels.GOLDEN
        users = users.unsqueeze(1)
        rank = (_mix(stream + draws) & 0xFFFFFFFF) * self.num_unseen[users] >> 32
        passed = torch.searchsorted(self._gaps, users * (self.num_items + 1) + rank, right=True)
        return rank + passed - self.ptr[users]

    @cached_property
    def _gaps(self) -> Tensor:
        """For each seen item, its user and the number of unseen items before it, as one key."""
        place = torch.arange(len(self.seen), device=self.seen.device) - self.ptr[self.owner]
        return self.owner * (self.num_items + 1) + self.seen - place


def keyed_uniform(seed: int | Tensor, keys: Tensor) -> Tensor:
    """A number in [0, 1) for each key, which depends on nothing but the seed and that key."""
    return (_mix(seed + keys * kernels.GOLDEN) & 0xFFFFFF) / (1 << 24)


def _mix(x: Tensor) -> Tensor:
    def shifted(x: Tensor, bits: int) -> Tensor:
        return x ^ ((x >> bits) & ((1 << (64 - bits)) - 1))

    return shifted(shifted(shifted(x, 30) * kernels.MIX_1, 27) * kernels.MIX_2, 31)
