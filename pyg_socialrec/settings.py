"""The models' names, and every setting that one may have: its type, limits and meaning."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from .errors import InputError

MODELS = ("shgcn", "graphrec", "popular", "bias", "mf", "ease", "lightgcn")
SOCIAL_TABLES = ("shares and groups", "friends")
# Those that each model reads. "custom" is a module of the caller's own.
SOCIAL_TABLES_OF = {"shgcn": SOCIAL_TABLES, "graphrec": ("friends",), "custom": SOCIAL_TABLES}
# Every model that is trained by gradients has these, and their defaults follow the data's size.
BY_SIZE = ("batch_size", "epochs", "patience", "graph")

Settings = dict[str, Any]


class Setting(NamedTuple):
    type: type
    help: str
    low: float = 0
    high: float = math.inf
    choices: tuple[str, ...] = ()


SETTINGS = {
    "epochs": Setting(int, "most passes over the rows; the exact number without validation", 1),
    "dim": Setting(int, "size of an embedding", 1, 4096),
    "layers": Setting(int, "hypergraph layers", 0, 16),
    "hops": Setting(int, "rounds of propagation over the interactions", 0, 16),
    "depth": Setting(int, "layers in each MLP", 1, 16),
    "batch_size": Setting(int, "rows per step, over all workers", 1),
    "lr": Setting(float, "Adam's learning rate"),
    "layer_lr": Setting(float, "factor on the learning rate of all but the embedding tables"),
    "l2": Setting(float, "strength of the L2 penalty"),
    "loss": Setting(str, "ranking loss", choices=("bpr", "softmax")),
    "train_negatives": Setting(
        int, "unseen items that each training row is ranked against", 1, 1e5
    ),
    "temperature": Setting(float, "temperature of the softmax loss", 1e-3),
    "dropout": Setting(float, "share of item embeddings dropped in a step", 0, 0.95),
    "hide": Setting(str, "what a step's own rows are hidden from", choices=("graph", "nothing")),
    "averaging": Setting(float, "decay of the running average of weights; 0 for none", 0, 0.999),
    "graph": Setting(
        str, "what a step propagates over; chosen by size", choices=("whole", "batched")
    ),
    "fanout": Setting(int, "neighbours sampled per node and hop in batched steps; 0 for all"),
    "item_weight": Setting(float, "weight of items bought with the user's own; 0 for none"),
    "friend_weight": Setting(float, "weight of items that friends bought; 0 for none"),
    "confidence": Setting(float, "factor on a predicted rating's distance from the mean", 0.01, 2),
    "patience": Setting(int, "epochs without a better validation score before stopping", 1),
    "user_penalty": Setting(float, "shrinkage of the users' biases, in ratings"),
    "item_penalty": Setting(float, "shrinkage of the items' biases, in ratings"),
}


def checked(settings: Mapping[str, Any]) -> Settings:
    """The settings as plain Python values, without those that are `None`."""
    unknown = [name for name in settings if name not in SETTINGS]
    if unknown:
        raise InputError(f"unknown setting {unknown[0]!r}: choose from {', '.join(SETTINGS)}")
    return {name: _checked(name, value) for name, value in settings.items() if value is not None}


def _checked(name: str, value: Any) -> Any:
    kind, _, low, high, choices = SETTINGS[name]
    if kind is str:
        if value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        return value
    is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and low <= value <= high):
        limits = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        number = "a whole number" if kind is int else "a number"
        raise InputError(f"{name} must be {number} {limits}, not {value!r}")
    return kind(value)
