"""`top_k` in plain torch, so that it runs on a GPU."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from ..errors import ModelError
from ..ops import ragged_range
from .scorers import DotScorer, NeighbourScorer, NetworkScorer
from .topk import Spans, TopK

# A network holds a hidden layer for each score.
_DOTS_PER_BLOCK, _RATINGS_PER_BLOCK = 1 << 26, 1 << 21
_LOW, _DEMOTED = (1 << 32) - 1, 1 << 31


class DeviceTopK:
    """Keeps a scorer's item vectors on a device, and selects there by the same rules for ties."""

    def __init__(
        self, scorer: DotScorer | NetworkScorer, device: torch.device | str, bonus: NDArray | None
    ) -> None:
        self.scorer, self.device = scorer, device
        self.item = self._put(scorer.item[: scorer.size[1]])
        self.bonus = None if bonus is None else self._put(bonus)

    def __call__(
        self, users: NDArray, k: int, items: NDArray, excluded: Spans, demoted: Spans
    ) -> TopK:
        barred = torch.ones(len(self.item), dtype=torch.bool, device=self.device)
        barred[self._put(items)] = False
        lists = [(self._put(spans), self._put(values)) for spans, values in (excluded, demoted)]
        per_block = _DOTS_PER_BLOCK if isinstance(self.scorer, DotScorer) else _RATINGS_PER_BLOCK
        height, blocks = max(per_block // len(self.item), 1), []
        for start in range(0, max(len(users), 1), height):
            rows = slice(start, start + height)
            scores = self._scores(users[rows])
            key = torch.arange(len(self.item), device=self.device).repeat(len(scores), 1)
            scores[_entries(lists[0][0][rows], lists[0][1], len(self.item))] = -torch.inf
            key[_entries(lists[1][0][rows], lists[1][1], len(self.item))] += _DEMOTED
            # One integer orders by score, and then by key. Adding zero removes the sign of -0.
            bits = scores.masked_fill_(barred, -torch.inf).add_(0.0).view(torch.int32).long()
            ordered = torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
            item = (ordered << 32 | (_LOW - key)).topk(k).indices
            best = scores.gather(1, item)
            found = best > -torch.inf
            blocks.append((item.where(found, -1), best, found & (key.gather(1, item) >= _DEMOTED)))
        return TopK(*(torch.cat(parts).cpu().numpy() for parts in zip(*blocks, strict=True)))

    def _scores(self, users: NDArray) -> Tensor:
        scorer, user = self.scorer, self._put(self.scorer.user[users])
        if isinstance(scorer, DotScorer):
            scores = user @ self.item.T
        else:
            scores = scorer.rate(user[:, None], self.item[None]) + self.bonus
        if isinstance(scorer, NeighbourScorer):
            sizes = len(scorer.user), len(scorer.via_ptr) - 1, len(scorer.item)
            first, second = (
                csr_array(path[::-1], sizes[n : n + 2]) for n, path in enumerate(scorer.paths)
            )
            term = (first[users] @ second).tocoo()
            scores[self._put(term.row).long(), self._put(term.col).long()] += self._put(term.data)
        if not scores.isfinite().all():
            raise ModelError("the model gave a score that is NaN or infinite")
        return scores

    def _put(self, array: NDArray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self.device)


def _entries(spans: Tensor, values: Tensor, num_items: int) -> tuple[Tensor, Tensor]:
    """The rows and the known items that these spans list."""
    row, place = ragged_range(spans[:, 1] - spans[:, 0])
    item = values[spans[row, 0] + place]
    return row[item < num_items], item[item < num_items]
