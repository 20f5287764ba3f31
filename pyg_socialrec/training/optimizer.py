"""Adam that touches only the rows of a sparse gradient."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

_BETAS, _EPSILON = (0.9, 0.999), 1e-8


class Optimizer:
    """Adam on a model's parameters. A sparse gradient updates its rows alone, so that a step's
    cost does not depend on the size of an embedding table."""

    def __init__(self, model: nn.Module, lr: float) -> None:
        self.lr = lr
        self.parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self._moments = {
            name: (torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for name, p in self.parameters.items()
        }

    def state(self) -> Mapping[str, Tensor]:
        """The tensors themselves: writing into them restores the optimiser."""
        return {
            f"{name}:{index}": tensor
            for name, moments in self._moments.items()
            for index, tensor in enumerate(moments)
        }

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and forget them."""
        updates, write_back = [], []
        for name, parameter in self.parameters.items():
            grad, parameter.grad = parameter.grad, None
            if grad is None:
                continue
            *tables, steps = parameter, *self._moments[name]
            if grad.is_sparse:
                grad = grad.coalesce()
                rows, grad, whole = grad.indices()[0], grad.values(), tables
                tables = [table.index_select(0, rows) for table in whole]
                write_back += [
                    (table, rows, part) for table, part in zip(whole, tables, strict=True)
                ]
            updates.append((tables[0], grad.contiguous(), *tables[1:], steps))
        values, grads, means, squares, steps_so_far = map(list, zip(*updates, strict=True))
        adam(
            *(values, grads, means, squares, [], steps_so_far),
            fused=True,
            amsgrad=False,
            beta1=_BETAS[0],
            beta2=_BETAS[1],
            lr=self.lr,
            weight_decay=0,
            eps=_EPSILON,
            maximize=False,
        )
        for table, rows, part in write_back:
            table.index_copy_(0, rows, part)
