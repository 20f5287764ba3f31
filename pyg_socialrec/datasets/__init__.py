"""Public datasets, each a PyG dataset that holds one `SocialData` graph."""

from collections.abc import Callable
from functools import partial

from .base import SocialDataset
from .beidian import Beidian
from .ciao import Ciao
from .epinions import Epinions
from .filmtrust import FilmTrust
from .groupbuy import GroupBuy
from .lastfm import LastFM

# By their names on the command line. Each takes `root`.
DATASETS: dict[str, Callable[..., SocialDataset]] = {
    "beidian": Beidian,
    "ciao": Ciao,
    "epinions": Epinions,
    "epinions-aligned": partial(Epinions, variant="aligned"),
    "epinions-paper": partial(Epinions, paper_sizes=True),
    "filmtrust": FilmTrust,
    "lastfm": LastFM,
    "groupbuy": GroupBuy,
}

__all__ = [
    "DATASETS",
    "Beidian",
    "Ciao",
    "Epinions",
    "FilmTrust",
    "GroupBuy",
    "LastFM",
    "SocialDataset",
]
