"""Ranking losses. In a matrix of candidates, column 0 is the seen item and the rest are unseen."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from ..ops import Adjacency, edge_dot


def score_candidates(user: Tensor, item: Tensor, users: Tensor, candidates: Tensor) -> Tensor:
    """`user[users[b]] · item[candidates[b, c]]`, without gathering the vectors."""
    sources = users.unsqueeze(1).expand_as(candidates).flatten()
    pairs = Adjacency(sources, candidates.flatten(), (len(user), len(item)))
    return edge_dot(user, item, pairs).view_as(candidates)


def bpr_loss(scores: Tensor) -> Tensor:
    """The mean of `−log sigmoid(seen − unseen)`."""
    return -logsigmoid(scores[:, :1] - scores[:, 1:]).mean()


def squared_norms(x: Tensor, index: Tensor | None = None) -> Tensor:
    """`Σ ‖x[i]‖²` over the entries of `index`, repeats included, or over all rows."""
    if index is None:
        return _WeightedSquares.apply(x, x.new_ones(len(x)))
    index = index.flatten()
    count = x.new_zeros(len(x)).scatter_add_(0, index, x.new_ones(len(index)))
    return _WeightedSquares.apply(x, count)


class _WeightedSquares(torch.autograd.Function):
    """Two passes over `x`, where autograd would make five."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.linalg.vector_norm(x, dim=1).square() @ weight

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        x, weight = ctx.saved_tensors
        return x * (2 * grad * weight).unsqueeze(1), None
