"""Adam that touches only the rows of a sparse gradient."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

_ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}


class Optimizer:
    """Adam, with a learning rate for each parameter's name. A sparse gradient updates its rows
    alone, so that a step's cost does not depend on the size of an embedding table."""

    def __init__(self, model: nn.Module, lr: Callable[[str], float]) -> None:
        self.parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self._lr = {name: lr(name) for name in self.parameters}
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
        by_lr = defaultdict(list)
        write_back: list[tuple[Tensor, Tensor, Tensor]] = []
        for name, parameter in self.parameters.items():
            grad, parameter.grad = parameter.grad, None
            if grad is None:
                continue
            *tables, steps = parameter, *self._moments[name]
            if grad.is_sparse:
                (rows, grad), whole = _distinct_rows(grad), tables
                tables = [table.index_select(0, rows) for table in whole]
                write_back += zip(whole, [rows] * 3, tables, strict=True)
            by_lr[self._lr[name]].append((tables[0], grad.contiguous(), *tables[1:], steps))
        for lr, updates in by_lr.items():
            *lists, counts = map(list, zip(*updates, strict=True))
            adam(*lists, [], counts, lr=lr, fused=True, amsgrad=False, maximize=False, **_ADAM)  # type: ignore
        for table, rows, part in write_back:
            table.index_put_((rows,), part)


def _distinct_rows(grad: Tensor) -> tuple[Tensor, Tensor]:
    if not (grad._indices()[0].diff() > 0).all():  # One part's rows are distinct as they come.
        grad = grad.coalesce()
    return grad._indices()[0], grad._values()
