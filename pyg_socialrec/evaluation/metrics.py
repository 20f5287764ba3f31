"""Ranking metrics, as formulas on lists."""

import numpy as np
from numpy.typing import NDArray


def list_metrics(hits: NDArray, relevant: NDArray, k: int) -> dict[str, NDArray]:
    """Recall, NDCG and MRR at `k` for each list.

    `hits[n, r]` says whether rank `r + 1` of list `n` holds one of its `relevant[n]` items.
    Recall divides by all of those, even if there are more than `k`.
    """
    hits = hits[:, :k]
    ranks = np.arange(1, max(hits.shape[1], min(k, relevant.max())) + 1)
    gain, listed = 1 / np.log2(ranks + 1), slice(hits.shape[1])
    ideal = gain.cumsum()[np.minimum(relevant, k) - 1]
    return {
        f"recall@{k}": hits.sum(axis=1) / relevant,
        f"ndcg@{k}": (hits * gain[listed]).sum(axis=1) / ideal,
        f"mrr@{k}": (hits / ranks[listed]).max(axis=1),
    }


def coverage(items: NDArray, num_items: int, k: int) -> float:
    """The share of the catalogue that is in the first `k` places of any list. -1 is no item."""
    listed = items[:, :k]
    return np.count_nonzero(np.bincount(listed[listed >= 0])) / num_items
