"""Product ratings and trust from the review site Epinions."""

from typing import Any

from ..errors import InputError
from .base import Root, SocialDataset, Transform
from .download import GitHubFolder

_SOURCE = GitHubFolder(
    "YangLiangwei/ConsisRec", "d1fba6e6a96cdfdab3f505270b0deb5b50c15d45", "data/epinions"
)
_PAPER_SOURCE = GitHubFolder(
    "yushundong/Graph-Mining-Fairness-Data",
    "2bd4b5cd9a09d87e93c8efc490773cbfa0a7984e",
    "dataset/Epinion&Ciao",
)
_RATINGS = _SOURCE.file(
    "rating.mat", 3_360_725, "4fe1dd12896dbfc3d2b3e696c749947382d9725add4545cb6c44ee11c8e22159"
)
_TRUST = _SOURCE.file(
    "trustnetwork.mat", 731_441, "9cd648ab98c2e02799bfed0ae186dbc8736e97178d18bf471cc168770f39cf0a"
)
_PAPER_TRUST = _PAPER_SOURCE.file(
    "trust.mat", 731_092, "0da70b3fa1818bdbe11986553bedf7e85ba71b25c813da77a841d7399d93c348"
)
_VARIANTS = ("published", "aligned")
# An estimate: above this id, links agree with ratings only after adding 1.
_LAST_ALIGNED_ID = 2807


class Epinions(SocialDataset):
    """922,267 ratings from 1 to 5, and 355,754 directed trust links.

    From Tang, Gao and Liu, mTrust, WSDM 2012.

    Args:
        root: As for every `SocialDataset`.
        transform: Applied to the graph on every access.
        variant: "published" keeps the files as they are, for comparison with papers. "aligned"
            adds 1 to the trust ids above 2807, which appear to be off by one against the ratings.
        paper_sizes: Use the trust release that GraphRec counts, and only its users' ratings.
    """

    folder_name = "epinions"

    def __init__(
        self,
        root: Root = None,
        transform: Transform = None,
        *,
        variant: str = "published",
        paper_sizes: bool = False,
    ) -> None:
        if variant not in _VARIANTS:
            raise InputError(f"variant must be one of {_VARIANTS}, not {variant!r}")
        self.variant, self.paper_sizes = variant, paper_sizes
        self._trust = _PAPER_TRUST if paper_sizes else _TRUST
        self.files = (_RATINGS, self._trust)
        super().__init__(root, transform)

    def tables(self) -> dict[str, Any]:
        ratings = self._read_matrix(_RATINGS.name, "rating", {"user": 0, "item": 1, "rating": 3})
        key = self._trust.name.removesuffix(".mat")
        trust = self._read_matrix(self._trust.name, key, {"user": 0, "friend": 1})
        note = f"Epinions: the {self.variant} variant"
        if self.variant == "aligned":
            trust += trust > _LAST_ALIGNED_ID
            note += f", with 1 added to trust ids above {_LAST_ALIGNED_ID}"
        if self.paper_sizes:
            linked = ratings["user"].isin(trust.to_numpy().ravel())
            ratings = ratings[linked].reset_index(drop=True)
            note += f", without the {(~linked).sum():,} ratings of users who have no trust link"
        return {"interactions": ratings, "friends": trust, "split": "random", "notes": (note,)}
