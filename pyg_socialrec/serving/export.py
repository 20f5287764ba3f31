"""A model's vectors, for a vector index."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError
from ..scoring import DotScorer, NeighbourScorer
from ..storage import atomic_folder
from .saved import Saved

_FILES = ("users.csv", "items.csv", "seen.csv", "user_vectors.npy", "item_vectors.npy")


class Vectors(NamedTuple):
    """A score is the inner product of a row of `user_vectors` and a row of `item_vectors`."""

    users: NDArray
    user_vectors: NDArray
    items: NDArray
    item_vectors: NDArray


def vectors_of(saved: Saved, vectors_only: bool) -> Vectors:
    scorer, tables = saved.scorer, saved.tables
    if not isinstance(scorer, DotScorer):
        raise InputError(f"{saved.model} has no vectors whose inner products are its scores")
    if isinstance(scorer, NeighbourScorer) and not vectors_only:
        raise InputError(
            "this model adds a sparse term, for items bought together and by friends, that no "
            "vectors can hold. Export the rest of it with vectors_only (--vectors-only), or train "
            "with --item-weight 0 --friend-weight 0 for vectors that match recommend exactly"
        )
    users, items = np.flatnonzero(saved.served), tables.items.decode(np.arange(len(tables.items)))
    return Vectors(tables.users.decode(users), scorer.user[users], items, scorer.item.copy())


def write_vectors(saved: Saved, vectors: Vectors, folder: Path) -> None:
    tables, seen = saved.tables, saved.tables.seen
    frames = (
        {"user": vectors.users},
        {"item": vectors.items},
        {"user": tables.users.decode(seen["user"]), "item": tables.items.decode(seen["item"])},
    )
    with atomic_folder(folder, _FILES) as draft:
        for name, columns in zip(_FILES, frames, strict=False):
            pd.DataFrame(columns).to_csv(draft / name, index=False, lineterminator="\n")
        for name, array in zip(
            _FILES[3:], (vectors.user_vectors, vectors.item_vectors), strict=True
        ):
            np.save(draft / name, array, allow_pickle=False)
