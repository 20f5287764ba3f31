"""Training and scoring of models that decode a rating from a user's and an item's vector."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import SocialData
from ..nn import GraphRec
from ..nn.losses import squared_norms
from ..schema import INTERACTS, ITEM, TRUSTS, USER
from ..scoring import RatingScorer
from ..scoring.scorers import Items
from ..settings import Settings
from ..training.objective import Batch, Objective

MOST_LEVELS = 21
_PAIRS_PER_CHUNK = 1 << 13


def rating_levels(ratings: pd.Series) -> list[float]:
    """The distinct ratings or, if they are many, evenly spaced quantiles with both extremes."""
    levels = np.unique(ratings.to_numpy(np.float32))
    if len(levels) > MOST_LEVELS:
        levels = np.unique(np.quantile(ratings, np.linspace(0, 1, MOST_LEVELS)).astype(np.float32))
    return levels.tolist()


@dataclass(eq=False)
class DecoderScorer(RatingScorer):
    """Ratings from stored vectors, by a model's own `decode`."""

    tile_users = 32
    tile_size = _PAIRS_PER_CHUNK
    single_threaded = False

    decode: Callable[[Tensor, Tensor], Tensor]

    def pairs(self, users: NDArray, items: NDArray) -> NDArray:
        out = np.empty(len(users), np.float32)
        for start in range(0, len(users), _PAIRS_PER_CHUNK):
            run = slice(start, start + _PAIRS_PER_CHUNK)
            out[run] = self._rate(self.user[users[run]], self.item[items[run]])
        return out

    def tiles(self, users: NDArray, columns: Iterable[Items]) -> Iterator[NDArray]:
        user = self.user[users, None]
        for items in columns:
            yield self._rate(user, self.item[None, items])

    @torch.no_grad()
    def _rate(self, user: NDArray, item: NDArray) -> NDArray:
        return self.within_scale(
            self.decode(torch.from_numpy(user), torch.from_numpy(item)).numpy()
        )


class RatingObjective(Objective):
    """Squared error, in units of the ratings' variance, with each rating hidden from its own
    prediction; plus `l2` × the squared embeddings, divided by the number of ratings."""

    model: GraphRec

    def __init__(self, model: GraphRec, data: SocialData, settings: Settings) -> None:
        self.model, self.data, self.settings = model, data, settings
        self.rating = data[INTERACTS].rating
        self.num_rows = len(self.rating)
        self.variance = float(self.rating.var(correction=0)) or 1.0

    def loss(self, batch: Batch) -> Tensor:
        edges = batch.own.sort().values  # In the graph's order, memory is read in sequence.
        error = self.model.predict_hidden(self.data, edges) - self.rating.index_select(0, edges)
        tables = self.model.user_embedding.weight, self.model.item_embedding.weight
        squares = sum(squared_norms(table) for table in tables)
        return error.square().mean() / self.variance + self.settings["l2"] / self.num_rows * squares

    @torch.no_grad()
    def scorer(self) -> DecoderScorer:
        sides = zip(self.model.encode(self.data), self.model.encode(self._strangers()), strict=True)
        user, item = (torch.cat(side).cpu().numpy() for side in sides)
        scale = torch.stack(self.rating.aminmax()).cpu().numpy()
        return DecoderScorer(scale, user, item, self.model.decode)

    def _strangers(self) -> HeteroData:
        """One user and one item that the model has never met, with no edges."""
        graph = HeteroData()
        graph[USER].n_id = graph[ITEM].n_id = torch.tensor([-1])
        for edge_type in (INTERACTS, TRUSTS):
            graph[edge_type].edge_index = torch.empty(2, 0, dtype=torch.long)
        graph[INTERACTS].rating = self.rating[:0]
        return graph.to(self.rating.device)
