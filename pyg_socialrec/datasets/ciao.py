"""Product ratings and trust from the review site Ciao."""

from typing import Any

from .base import SocialDataset
from .download import GitHubFolder

_RATINGS = GitHubFolder(
    "yushundong/Graph-Mining-Fairness-Data",
    "2bd4b5cd9a09d87e93c8efc490773cbfa0a7984e",
    "dataset/Epinion&Ciao/ciao",
)
_TRUST = GitHubFolder(
    "Wang-Shuo/GraphRec_PyTorch", "5768c61f66b238dc057c09535b00eec687daac2c", "datasets/Ciao"
)


class Ciao(SocialDataset):
    """284,052 dated ratings from 1 to 5, and 111,781 directed trust links, of 7,375 users.

    From Tang, Gao and Liu, mTrust, WSDM 2012.
    """

    folder_name = "ciao"
    files = (
        _RATINGS.file(
            "rating_with_timestamp.mat",
            1_529_576,
            "488e9aa5f60e6a52a972795b6402f922fc0d9d273152f4d124a5c5bdefb86a71",
        ),
        _TRUST.file(
            "trustnetwork.mat",
            204_371,
            "0a8963ed22e6b534ce8d14e478f54ce0af6f5a3440a67ed5a35e62486580ce3a",
        ),
    )

    def tables(self) -> dict[str, Any]:
        columns = {"user": 0, "item": 1, "rating": 3, "time": 5}
        ratings = self._read_matrix("rating_with_timestamp.mat", "rating", columns)
        zero = ratings["rating"] == 0
        return {
            # In order of time, so that the last rating of a repeated pair is the latest.
            "interactions": ratings[~zero].sort_values("time", kind="stable", ignore_index=True),
            "friends": self._read_matrix(
                "trustnetwork.mat", "trustnetwork", {"user": 0, "friend": 1}
            ),
            "split": "random",
            "notes": (
                f"Ciao: dropped {zero.sum()} ratings of 0, which lie outside its scale of 1 to 5",
            ),
        }
