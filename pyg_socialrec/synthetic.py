"""Seeded synthetic tables with planted structure, for demos, tests and benchmarks."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Frames = dict[str, pd.DataFrame]


def shop(
    users: int = 1500,
    items: int = 600,
    purchases: float = 6,
    shares: float = 3,
    topics: int = 20,
    social: float = 1.0,
    telltale: str | None = None,
    seed: int = 0,
) -> Frames:
    """Purchases and shares with item-specific friendships, as arguments for `from_tables`.

    Each user likes two topics, and has a circle of friends for each, who like that topic and
    otherwise have tastes of their own. A share passes an item of their common topic. Activity and
    popularity have long tails, so there are hubs.

    Args:
        purchases, shares: Rows per user, on average, before repeats are merged.
        social: The share of shares that follow the planted tastes. At 0 they are noise.
        telltale: "kind", "rating" or "time": a column of the shares that tells which are noise.
    """
    rng = np.random.default_rng(seed)
    likes = rng.integers(topics, size=(users, 2))

    def item_of(topic: NDArray) -> NDArray:
        return _long_tail(rng, items // topics, len(topic)) * topics + topic

    buyer = _active_users(rng, users, purchases)
    topic = likes[buyer, rng.integers(2, size=len(buyer))]
    topic = np.where(rng.random(len(buyer)) < 0.15, rng.integers(topics, size=len(buyer)), topic)
    bought = {"user": buyer, "item": item_of(topic), "time": _times(rng, len(buyer))}

    count = int(users * shares)
    slot = 2 * _long_tail(rng, users, count) + rng.integers(2, size=count)
    sender, friend, topic = slot // 2, _circle_mate(rng, likes.ravel(), slot) // 2, likes.flat[slot]
    noise = rng.random(count) >= social
    friend = np.where(noise, rng.integers(users, size=count), friend)
    topic = np.where(noise, rng.integers(topics, size=count), topic)
    shared = {"user": sender, "friend": friend, "item": item_of(topic), "time": _times(rng, count)}
    if telltale is not None:
        year_before = shared["time"] - np.timedelta64(365, "D")
        marks = {
            "kind": ("advert", "share"),
            "rating": (1, 5),
            "time": (year_before, shared["time"]),
        }
        shared[telltale] = np.where(noise, *marks[telltale])
    return {"interactions": _named(bought), "shares": _named(shared, sender != friend)}


def reviews(
    users: int = 1500,
    items: int = 300,
    ratings: float = 12,
    links: float = 5,
    topics: int = 6,
    social: float = 1.0,
    seed: int = 0,
) -> Frames:
    """Ratings from 1 to 5 and trust links, as arguments for `from_tables`.

    Each user belongs to a community, which has a generosity of its own and a topic whose items it
    rates more often and more highly. Users trust members of their community.

    Args:
        ratings, links: Rows per user, on average, before repeats are merged.
        social: The share of links that stay within a community. At 0 they are noise.
    """
    rng = np.random.default_rng(seed)
    community = rng.integers(topics, size=users)
    user = _active_users(rng, users, ratings)
    at_home = rng.random(len(user)) < 0.5
    topic = np.where(at_home, community[user], rng.integers(topics, size=len(user)))
    item = _long_tail(rng, items // topics, len(user)) * topics + topic
    generosity = np.linspace(-0.6, 0.6, topics)[community] + rng.normal(0, 0.2, users)
    exact = 2.4 + generosity[user] + rng.normal(0, 0.3, items)[item]
    exact += 1.2 * (topic == community[user]) + rng.normal(0, 0.4, len(user))
    rated = {"user": user, "item": item, "rating": exact.round().clip(1, 5)}

    truster = rng.integers(users, size=int(users * links))
    friend = _circle_mate(rng, community, truster)
    friend = np.where(rng.random(len(friend)) < social, friend, _long_tail(rng, users, len(friend)))
    trust = {"user": truster, "friend": friend}
    return {"interactions": _named(rated), "friends": _named(trust, truster != friend)}


def _long_tail(rng: np.random.Generator, size: int, count: int) -> NDArray:
    """Draws below `size`, with frequency falling as the inverse square root."""
    return (size * rng.random(count) ** 2).astype(np.int64)


def _active_users(rng: np.random.Generator, users: int, mean: float) -> NDArray:
    return np.r_[np.arange(users), _long_tail(rng, users, int(users * (mean - 1)))]


def _circle_mate(rng: np.random.Generator, group: NDArray, member: NDArray) -> NDArray:
    """For each member, one of the few next in line within the same group."""
    order = np.lexsort([rng.random(len(group)), group])
    sizes = np.bincount(group)
    size, start = sizes[group[member]], (sizes.cumsum() - sizes)[group[member]]
    step = rng.integers(1, 6, size=len(member))
    return order[start + (order.argsort()[member] - start + step) % size]


def _times(rng: np.random.Generator, count: int) -> NDArray:
    return np.datetime64("2024-01-01T00:00:00") + rng.integers(365 * 86400, size=count)


def _named(columns: dict[str, NDArray], keep: NDArray | slice = slice(None)) -> pd.DataFrame:
    frame = pd.DataFrame({name: values[keep] for name, values in columns.items()})
    for name, prefix in (("user", "u"), ("friend", "u"), ("item", "i")):
        if name in frame:
            frame[name] = prefix + frame[name].astype(str)
    return frame
