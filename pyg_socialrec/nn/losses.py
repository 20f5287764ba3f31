"""Ranking losses and penalties."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

from ..ops import Adjacency, edge_dot


def score_candidates(user: Tensor, item: Tensor, users: Tensor, candidates: Tensor) -> Tensor:
    """`user[users[b]] · item[candidates[b, c]]`, without gathering the vectors."""
    sources = users.unsqueeze(1).expand_as(candidates).flatten()
    pairs = Adjacency(sources, candidates.flatten(), (len(user), len(item)))
    return edge_dot(user, item, pairs).view_as(candidates)


def bpr_loss(scores: Tensor) -> Tensor:
    """The mean of `−log sigmoid(seen − unseen)`. Column 0 is the seen item, the rest are unseen."""
    return -logsigmoid(scores[:, :1] - scores[:, 1:]).mean()


def sampled_softmax_loss(
    user: Tensor,
    negatives: Tensor,
    log_weight: Tensor,
    masked: Tensor,
    owner: Tensor,
    positive: Tensor,
) -> Tensor:
    """The mean cross-entropy of seen items against negatives that all users share.

    Args:
        user: Users' vectors, `[U, F]`.
        negatives: Sampled items' vectors, `[N, F]`.
        log_weight: For each of those, the log of how many items it stands for.
        masked: Positions in the flattened `[U, N]` scores that are no negatives.
        owner: For each seen item, its user's row.
        positive: For each seen item, its score.
    """
    partition = _LogPartition.apply(user, negatives, log_weight, masked)
    return softplus(partition.index_select(0, owner) - positive).mean()


class _LogPartition(torch.autograd.Function):
    """`logsumexp` of a masked matrix product, in one buffer where autograd would hold five."""

    @staticmethod
    def forward(ctx: Any, user: Tensor, item: Tensor, log_weight: Tensor, masked: Tensor) -> Tensor:
        mass = torch.addmm(log_weight, user, item.T)
        peak = mass.amax(dim=1, keepdim=True)
        mass.sub_(peak).exp_().view(-1).index_fill_(0, masked, 0)
        total = mass.sum(dim=1, keepdim=True).clamp_(min=1e-30)
        ctx.save_for_backward(user, item, mass, total)
        return (total.log() + peak).squeeze(1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        user, item, mass, total = ctx.saved_tensors
        scale = grad.unsqueeze(1) / total
        return (mass @ item).mul_(scale), mass.T @ (user * scale), None, None


def squared_norms(x: Tensor, index: Tensor) -> Tensor:
    """`Σ ‖x[i]‖²` over the entries of `index`, repeats included."""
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
