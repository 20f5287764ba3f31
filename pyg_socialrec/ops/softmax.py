"""The sampled softmax loss."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus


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
