"""What is left of a model once it has propagated: arrays that give scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..kernels import scores as kernels


@dataclass(eq=False)
class Scorer(ABC):
    """Scores pairs of a user and an item. Its array fields are all that needs saving."""

    # Users per tile, and scores per tile: together they should fit a core's cache.
    tile_users: ClassVar[int] = 256
    tile_size: ClassVar[int] = 1 << 17
    # Whether `tiles` runs on one thread, so that several may run at once.
    single_threaded: ClassVar[bool] = True

    @property
    @abstractmethod
    def size(self) -> tuple[int, int]:
        """The numbers of users and items."""

    @abstractmethod
    def pairs(self, users: NDArray, items: NDArray) -> NDArray:
        """The score of each pair, as float32."""

    @abstractmethod
    def tiles(self, users: NDArray, runs: Sequence[NDArray]) -> Iterator[NDArray]:
        """The users' scores for each run of items in turn. A tile may overwrite the last one.

        Runs ascend, except for a `RatingScorer`.
        """

    def contenders(self, users: NDArray, items: NDArray, depth: int) -> NDArray:
        """Those of `items` that may be among some user's best `depth`, ties included."""
        return items

    @property
    def floor(self) -> float:
        """A number below every score."""
        raise NotImplementedError

    def to(self, device: str) -> "Scorer":
        """The scorer with its network, if it has one, on this device."""
        return self

    def arrays(self) -> dict[str, NDArray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


@dataclass(eq=False)
class DotScorer(Scorer):
    """A score is the dot product of a user's and an item's vector."""

    user: NDArray
    item: NDArray

    @property
    def size(self) -> tuple[int, int]:
        return len(self.user), len(self.item)

    def pairs(self, users: NDArray, items: NDArray) -> NDArray:
        return kernels.paired_dot(self.user, self.item, np.array(users), np.array(items))

    def tiles(self, users: NDArray, runs: Sequence[NDArray]) -> Iterator[NDArray]:
        user, tile = self.user[users], None
        for items in runs:
            consecutive = items[-1] - items[0] == len(items) - 1
            item = self.item[items[0] : items[-1] + 1] if consecutive else self.item[items]
            if tile is None or tile.shape[1] != len(item):
                tile = np.empty((len(user), len(item)), np.float32)
            yield np.matmul(user, item.T, out=tile)

    def contenders(self, users: NDArray, items: NDArray, depth: int) -> NDArray:
        is_plain = type(self) is DotScorer and self.item.shape[1] == 1
        if not (is_plain and 0 < depth < len(items) and (self.user[users] == 1).all()):
            return items
        scores = self.item[items, 0]  # Everyone has these, as under popularity.
        return items[~(scores < np.partition(scores, -depth)[-depth])]

    @cached_property
    def floor(self) -> float:
        return self._dot_floor()

    def _dot_floor(self) -> float:
        longest = [np.einsum("nd,nd->n", x, x).max() ** 0.5 for x in (self.user, self.item)]
        return float(np.floor(-1.01 * longest[0] * longest[1]) - 1)


@dataclass(eq=False)
class NeighbourScorer(DotScorer):
    """A dot product plus a product of two sparse matrices: one leads from users `via` their own
    items and then their friends, and the other from those to the items that they have `reached`."""

    ptr: NDArray
    via: NDArray
    weight: NDArray
    via_ptr: NDArray
    reached: NDArray
    strength: NDArray

    @property
    def paths(self) -> tuple[kernels.Sparse, kernels.Sparse]:
        return (self.ptr, self.via, self.weight), (self.via_ptr, self.reached, self.strength)

    def pairs(self, users: NDArray, items: NDArray) -> NDArray:
        out = super().pairs(users, items)
        kernels.add_paths_to_pairs(
            *self.paths, np.array(users), np.array(items), len(self.item), out
        )
        return out

    def tiles(self, users: NDArray, runs: Sequence[NDArray]) -> Iterator[NDArray]:
        for items, tile in zip(runs, super().tiles(users, runs), strict=True):
            kernels.add_paths_to_tile(*self.paths, users, items, tile)
            yield tile

    @cached_property
    def floor(self) -> float:
        most = np.diff(self.ptr).max() * self.weight.max(initial=0)
        return self._dot_floor() + float(np.floor(most * self.strength.min(initial=0)))


@dataclass(eq=False)
class ItemItemScorer(Scorer):
    """A score is the sum of `weight[a, item]` over the user's items `a`."""

    tile_users = 64

    ptr: NDArray
    history: NDArray
    weight: NDArray

    @property
    def size(self) -> tuple[int, int]:
        return len(self.ptr) - 1, len(self.weight)

    def pairs(self, users: NDArray, items: NDArray) -> NDArray:
        return kernels.summed_weights(
            self.ptr, self.history, self.weight, np.array(users), np.array(items)
        )

    def tiles(self, users: NDArray, runs: Sequence[NDArray]) -> Iterator[NDArray]:
        scores = kernels.summed_rows(self.ptr, self.history, self.weight, np.array(users))
        for items in runs:
            yield scores.take(items, axis=1)

    @cached_property
    def floor(self) -> float:
        return float(np.floor(min(self.weight.min(), 0) * np.diff(self.ptr).max()) - 1)


@dataclass(eq=False)
class RatingScorer(Scorer):
    """Predicts ratings within `scale`. Its last user and last item stand for any unknown one."""

    scale: NDArray
    user: NDArray
    item: NDArray

    @property
    def size(self) -> tuple[int, int]:
        return len(self.user) - 1, len(self.item) - 1


@dataclass(eq=False)
class BiasScorer(RatingScorer):
    """A rating is the sum of a number for the user, the mean included, and one for the item."""

    def pairs(self, users: NDArray, items: NDArray) -> NDArray:
        return np.clip(self.user[users] + self.item[items], *self.scale)

    def tiles(self, users: NDArray, runs: Sequence[NDArray]) -> Iterator[NDArray]:
        for items in runs:
            yield np.clip(self.user[users, None] + self.item[items], *self.scale)


@dataclass(eq=False)
class NetworkScorer(RatingScorer):
    """A torch module turns a user's and an item's vector into a rating."""

    @abstractmethod
    def rate(self, user: Any, item: Any) -> Any:
        """Ratings within the scale, from tensors on the module's device. Rows broadcast."""


def popularity(counts: NDArray, num_users: int = 1) -> DotScorer:
    """Scores each item by its number of interactions."""
    return DotScorer(np.ones((num_users, 1), np.float32), counts.astype(np.float32)[:, None])
