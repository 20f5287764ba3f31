"""What the ranking and the rating objectives share: the choice of graph for a step or a pass."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.typing import PairTensor

from ..kernels.edges import group
from ..ops import Adjacency
from ..schema import INTERACTS, ITEM, USER
from ..settings import Settings
from ..training.objective import Objective
from ..training.parts import Part, PartSampler

# Grows a part until it holds all that the vectors of its first users and items depend on.
Reach = Callable[[Part], None]
# A chunk of the final pass is a run of users or of items with about this many interactions.
ROWS_PER_CHUNK = 1 << 21


class GraphObjective(Objective):
    """An objective on a graph's interactions, trained on the whole graph or on parts of it."""

    def __init__(
        self, model: nn.Module, data: HeteroData, settings: Settings, reach: Reach
    ) -> None:
        self.model, self.data, self.settings, self.reach = model, data, settings, reach
        self.rows = Adjacency.of(data[INTERACTS].edge_index, data[INTERACTS].size())
        self.num_rows, self.batch_size = len(self.rows.source), settings["batch_size"]
        self.batched = settings["graph"] == "batched"
        self.parts = PartSampler(data) if self.batched else None

    def lr_scale(self, parameter: str) -> float:
        is_table = parameter.endswith(("user_embedding.weight", "item_embedding.weight"))
        return 1.0 if is_table else self.settings.get("layer_lr", 1.0)

    def graph(
        self, users: Tensor, items: Tensor, seed: int | Tensor, edges: Tensor | None = None
    ) -> HeteroData:
        """A graph that holds these nodes and these interaction edges."""
        if self.parts is None:
            return self.data
        part = self.parts.around(users, items.flatten(), self.settings["fanout"], int(seed))
        self.reach(part)
        if edges is not None:
            part.include(edges)
        return part.graph()

    def local(self, node_type: str, index: Tensor) -> Tensor:
        """Where these nodes are in the latest `graph`."""
        return index if self.parts is None else self.parts.local[node_type][index]

    @torch.no_grad()
    def vectors(self, encode: Callable[[HeteroData], PairTensor]) -> tuple[NDArray, NDArray]:
        """Every user's and item's vector from all their neighbours, in chunks if they are many."""
        if self.parts is None or len(self.rows.source) <= ROWS_PER_CHUNK:
            user, item = map(_copied, encode(self.data))
            return user, item
        user, item = (self._in_chunks(self.parts, encode, side) for side in (0, 1))
        return user, item

    def _in_chunks(
        self, parts: PartSampler, encode: Callable[[HeteroData], PairTensor], side: int
    ) -> NDArray:
        name, rows = (USER, ITEM)[side], len(self.rows.source)
        ptr = (self.rows.by_source, self.rows.by_target)[side].ptr
        work = ptr + torch.arange(len(ptr), device=ptr.device)
        size = math.ceil(int(work[-1]) / math.ceil(rows / ROWS_PER_CHUNK))
        start, count, chunks = 0, len(ptr) - 1, []
        while start < count:
            end = min(int(torch.searchsorted(work, work[start] + size)), count)
            nodes, part = self._exact_part(parts, side, start, end)
            if end < count and part.share > 0.5:  # So would every chunk: one part serves them all.
                nodes, part = self._exact_part(parts, side, start, end := count)
            vectors = encode(part.graph())[side]
            chunks.append(_copied(vectors.index_select(0, self.local(name, nodes))))
            start = end
        return np.concatenate(chunks)

    def _exact_part(
        self, parts: PartSampler, side: int, start: int, end: int
    ) -> tuple[Tensor, Part]:
        nodes = torch.arange(start, end, device=self.rows.source.device)
        users, items = (nodes[:0], nodes) if side else (nodes, nodes[:0])
        part = parts.around(users, items, fanout=0, seed=0)
        self.reach(part)
        return nodes, part


def _copied(vectors: Tensor) -> NDArray:
    return vectors.detach().to("cpu", torch.float32, copy=True).numpy()


def shuffled_together(key: NDArray, rng: np.random.Generator) -> NDArray:
    """A random order of rows in which those with one key are adjacent."""
    count = int(key.max()) + 1
    return group(rng.permutation(count)[key], key, count)[2]
