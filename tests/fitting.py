"""Every model by one name, and a fit that is small enough for a test."""

import numpy as np
import pytest

from pyg_socialrec import fit

NEURAL = ["shgcn", "shgcn:paper", "graphrec", "graphrec:paper", "mf", "lightgcn"]
MODELS = [*NEURAL, "popular", "bias", "ease"]
every_model = pytest.mark.parametrize("name", MODELS)
every_neural_model = pytest.mark.parametrize("name", NEURAL)
_SMALL = {
    "shgcn": {"dim": 16, "item_weight": 1.0, "friend_weight": 0.5},
    "shgcn:paper": {"dim": 8, "lr": 0.03, "batch_size": 512},
    "graphrec:paper": {"dim": 16, "batch_size": 1000, "l2": 1},
    "mf": {"dim": 16},
    "lightgcn": {"dim": 16},
}


def small(name):
    """The model's name, and its arguments for `fit`."""
    model, _, preset = name.partition(":")
    return model, {"preset": preset or None, "verbose": False, **_SMALL.get(name, {})}


def quick_fit(name, data, converge=False, **arguments):
    model, usual = small(name)
    return fit(model, data, **usual | {"epochs": 40 if converge else 2} | arguments)


def assert_same_model(one, other):
    assert one.settings == other.settings
    np.testing.assert_equal(one.saved.weights, other.saved.weights)
    np.testing.assert_equal(one.saved.scorer.arrays(), other.saved.scorer.arrays())
