"""Social recommendation for PyTorch Geometric.

Names are imported on first use, so that serving a saved model does not load PyG.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "ReadOptions": "options",
    "Recommender": "serving",
    "SocialData": "data",
    "fit": "api",
    "inspect": "inspection",
    "compare": "comparison",
    "tune": "tuning",
    "load": "serving",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
