"""Row-wise arithmetic that treats zero as "nothing there"."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..kernels import rows as kernels
from .backend import has_kernel, launch


def safe_reciprocal(x: Tensor) -> Tensor:
    """`1 / x`, with value and gradient 0 where `x` is 0."""
    empty = x == 0
    return x.masked_fill(empty, 1).reciprocal().masked_fill(empty, 0)


def unit_rows(x: Tensor) -> Tensor:
    """Each row at unit L2 length. A zero row stays zero and passes no gradient."""
    if has_kernel(x):
        return _UnitRows.apply(x)
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * safe_reciprocal(wide.norm(dim=1, keepdim=True))).to(x.dtype)


class _UnitRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        unit, scale = x.new_empty(x.shape), x.new_empty(len(x))
        launch(kernels.unit_rows, x, unit, scale)
        ctx.save_for_backward(unit, scale)
        return unit

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        out = grad.new_empty(grad.shape)
        launch(kernels.unit_rows_gradient, grad, *ctx.saved_tensors, out)
        return out
