"""The BPR loss, without gathering the vectors that it scores."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import logsigmoid

from ..kernels import bpr as kernels
from .adjacency import check_range
from .backend import has_kernel, launch, num_threads


def bpr_loss(
    user: Tensor, item: Tensor, users: Tensor, candidates: Tensor, l2: float = 0
) -> Tensor:
    """The mean of `−log sigmoid(seen − unseen)`, plus an L2 penalty.

    Args:
        user, item: Vectors whose dot product is a score.
        users: Each row's user, `[B]`.
        candidates: Each row's seen item and then its unseen ones, `[B, 1 + N]`.
        l2: The penalty is this times the squared lengths in every scored pair, divided by `B`.
    """
    if user.size(1) != item.size(1) or candidates.dim() != 2 or users.shape != candidates.shape[:1]:
        raise ValueError("users and items need one width, and each user one row of candidates")
    if not len(users) or candidates.size(1) < 2:
        raise ValueError("BPR needs at least one row with a seen and an unseen item")
    if has_kernel(user, item):
        check_range("user", users, user.size(0))
        check_range("item", candidates, item.size(0))
        return _Bpr.apply(user, item, users.long(), candidates.long(), float(l2))
    user, item = user[users].unsqueeze(1), item[candidates]
    scores = (user * item).sum(2)
    squares = candidates.size(1) * user.square().sum() + item.square().sum()
    return l2 / len(users) * squares - logsigmoid(scores[:, :1] - scores[:, 1:]).mean()


class _Bpr(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, user: Tensor, item: Tensor, *rest: Any) -> Tensor:
        gradients = user.new_empty(user.shape), item.new_empty(item.shape)
        losses = user.new_empty(user.size(0) + item.size(0))
        launch(kernels.bpr, user, item, *rest, *gradients, losses, num_threads())
        ctx.save_for_backward(*gradients)
        return losses.sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        gradients = ctx.saved_tensors if grad == 1 else (grad * g for g in ctx.saved_tensors)
        return *gradients, None, None, None
