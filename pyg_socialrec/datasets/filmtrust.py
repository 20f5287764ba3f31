"""Film ratings and trust from FilmTrust."""

from typing import Any

from .base import SocialDataset
from .download import GitHubFolder

_SOURCE = GitHubFolder(
    "Coder-Yu/QRec", "a141bb37cb7706b2f53b2eed5843de3269f9f37f", "dataset/FilmTrust"
)


class FilmTrust(SocialDataset):
    """35,497 ratings from 0.5 to 4, and 1,853 directed trust links.

    From Guo, Zhang and Yorke-Smith, IJCAI 2013.
    """

    folder_name = "filmtrust"
    files = (
        _SOURCE.file(
            "ratings.txt",
            376_445,
            "241167424e24d588e8871d68641e94ead98d5b3a4f0db01ef3181a74ad35e7a1",
        ),
        _SOURCE.file(
            "trust.txt", 19_611, "64573a033add72b988a0fb140fdbc0ad3464cb9821f940007aff6fda44b09603"
        ),
    )

    def tables(self) -> dict[str, Any]:
        return {
            "interactions": self._read_text("ratings.txt", ["user", "item", "rating"], sep=" "),
            "friends": self._read_text("trust.txt", ["user", "friend"], sep=" "),
            "split": "random",
        }
