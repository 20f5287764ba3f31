"""The purchases and shares on which SHGCN was published."""

from typing import Any

from .base import SocialDataset
from .download import GitHubFolder

_SOURCE = GitHubFolder("ziruizhu/SHGCN", "0e8fa9afb31947c787ce63e83c8c39f80812504f", "data/Beidian")
_USERS, _ITEMS = 3773, 4544


class Beidian(SocialDataset):
    """Purchases and shares on a social shopping site, in the published split.

    From Zhu et al., SHGCN, ICDE 2022: 3,773 users, 4,544 items and 39,252 purchases.
    """

    folder_name = "beidian"
    files = (
        _SOURCE.file(
            "data.train",
            294_039,
            "8961ddeaed0654ab93711cb09092016c3c5818c6ad4d438e181e81d84bd88f59",
        ),
        _SOURCE.file(
            "data.val", 33_874, "0f036c4736e1e4c4ebca8432386d77e376f852ade7cbec546093771366f66884"
        ),
        _SOURCE.file(
            "data.test", 33_735, "014b3ab65080570e0b3a502fc480a460508fe76f7f9e30a5c01eb4e73bcaa281"
        ),
        _SOURCE.file(
            "social.share",
            129_702,
            "7b894d2df46e8c47a8ffc6f3a0b122c34e376aa202f90cbda591de8dd20c959d",
        ),
    )

    def tables(self) -> dict[str, Any]:
        return {
            "interactions": self._read_text("data.train", ["user", "item"]),
            "val": self._read_text("data.val", ["user", "item"]),
            "test": self._read_text("data.test", ["user", "item"]),
            "shares": self._read_text("social.share", ["user", "friend", "item"]),
            "users": range(_USERS),
            "items": range(_ITEMS),
        }
