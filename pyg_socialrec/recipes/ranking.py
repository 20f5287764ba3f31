"""Training of models that map a graph to a vector per user and per item."""

import torch
from torch import Tensor, nn

from ..data import SocialData
from ..nn.losses import bpr_loss, score_candidates, squared_norms
from ..ops import UnseenSampler
from ..schema import INTERACTS, ITEM, USER
from ..scoring import DotScorer
from ..settings import Settings
from ..training.objective import Batch, Objective


class RankingObjective(Objective):
    """BPR over unseen items, plus `l2` × the squared vectors of each scored pair, per row."""

    def __init__(self, model: nn.Module, data: SocialData, settings: Settings) -> None:
        self.model, self.data, self.settings = model, data, settings
        rows = data[INTERACTS].edge_index.as_tensor()
        self.sampler = UnseenSampler(rows, (data[USER].num_nodes, data[ITEM].num_nodes))
        self.users, self.items = rows[:, self.sampler.num_unseen[rows[0]] > 0]
        self.num_rows = len(self.users)

    def loss(self, batch: Batch) -> Tensor:
        user, item = self.model(self.data)
        users, count = self.users.index_select(0, batch.own), self.settings["train_negatives"]
        negatives = self.sampler(users, count, batch.seed, batch.own)
        candidates = torch.cat([self.items.index_select(0, batch.own)[:, None], negatives], dim=1)
        squares = (1 + count) * squared_norms(user, users) + squared_norms(item, candidates)
        loss = bpr_loss(score_candidates(user, item, users, candidates))
        return loss + self.settings["l2"] / len(users) * squares

    @torch.no_grad()
    def scorer(self) -> DotScorer:
        user, item = (x.detach().float().cpu().numpy().copy() for x in self.model(self.data))
        return DotScorer(user, item)
