"""Group purchases on Beibei."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .base import Root, SocialDataset, Transform
from .download import GitHubFolder

_SOURCE = GitHubFolder(
    "Sweetnow/group-buying-recommendation",
    "270ffd96d4bd8c3470d868084758b912584a2705",
    "datasets/BeiBei",
)


class GroupBuy(SocialDataset):
    """332,826 group purchases, split 80:10:10 by whole groups. Only training groups are hyperedges.

    From Zhang, Gao, Jin and Li, ICDE 2021. The two files at hand of that release are read as one
    log, so results do not compare with the paper's.

    Args:
        root: As for every `SocialDataset`.
        transform: Applied to the graph on every access.
        seed: Chooses the split.
    """

    folder_name = "groupbuy"
    files = (
        _SOURCE.file(
            "tune.txt",
            2_857_958,
            "f0a52660e7931525b0b0c13506b8ab4aafd45573668255127e8397f6aa5a4a46",
        ),
        _SOURCE.file(
            "test.txt",
            3_309_984,
            "ace1077bf7b2b86cc22f87f354822af6d501017c1b5d561f7ad16e776bf8c792",
        ),
    )

    def __init__(self, root: Root = None, transform: Transform = None, *, seed: int = 0) -> None:
        self.seed = seed
        super().__init__(root, transform)

    def tables(self) -> dict[str, Any]:
        members = self._members()
        count = members["group"].iloc[-1] + 1
        place = np.random.default_rng(self.seed).permutation(count)[members["group"]]
        part = np.digitize(place, [count * 8 // 10, count * 9 // 10])
        train, val, test = (members[part == at].reset_index(drop=True) for at in range(3))
        pair = ["user", "item"]
        return {"interactions": train[pair], "val": val[pair], "test": test[pair], "groups": train}

    def _members(self) -> pd.DataFrame:
        """One row per member. A line of the log is: initiator, item, participants."""
        lines = [line for path in self.raw_paths for line in Path(path).read_bytes().splitlines()]
        widths = np.array([len(line.split()) for line in lines])
        fields = np.array(b" ".join(lines).split(), np.int64)
        item_at = np.cumsum(widths) - widths + 1
        group = np.repeat(np.arange(len(lines)), widths - 1)
        return pd.DataFrame(
            {"group": group, "user": np.delete(fields, item_at), "item": fields[item_at][group]}
        )
