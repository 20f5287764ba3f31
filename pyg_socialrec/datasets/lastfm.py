"""Listening and friendships from Last.fm."""

from typing import Any

from .base import SocialDataset
from .download import GitHubFolder

_SOURCE = GitHubFolder(
    "yangjiera/LibMF", "c8b9b861fa902c99e4764f7408e2881dd7c39399", "dataset/Last.fm"
)


class LastFM(SocialDataset):
    """92,834 pairs of a user and an artist they played, and 12,717 mutual friendships.

    From Cantador, Brusilovsky and Kuflik, HetRec 2011, and Last.fm. For non-commercial use.
    Play counts are not ratings, and are left out.
    """

    folder_name = "lastfm"
    files = (
        _SOURCE.file(
            "user_artists.dat",
            1_296_455,
            "001400dc3c7d2667fca6e4ea6dc6acc31a9dd28ad5cd0f74cea988c019934d3b",
        ),
        _SOURCE.file(
            "user_friends.dat",
            251_565,
            "9a3a8f7fa5f5ec832335e5b58ed69a4cf27c6f6f6afcde62134810eea46445a7",
        ),
    )

    def tables(self) -> dict[str, Any]:
        layout = {"sep": "\t", "skiprows": 1}
        return {
            "interactions": self._read_text("user_artists.dat", ["user", "item"], **layout),
            "friends": self._read_text("user_friends.dat", ["user", "friend"], **layout),
            "split": "per-user",
        }
