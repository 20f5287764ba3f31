import os
from pathlib import Path

import pytest


def _folder(variable, what):
    if variable not in os.environ:
        pytest.skip(f"set {variable} to {what}")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def real_data():
    return _folder("PYG_SOCIALREC_DATA", "the folder of public datasets")


@pytest.fixture
def shgcn_peer():
    return _folder("SHGCN_PEER", "a checkout of ziruizhu/SHGCN")


@pytest.fixture
def graphrec_peer():
    return _folder("GRAPHREC_PEER", "a checkout of wenqifan03/GraphRec-WWW19")


@pytest.fixture
def report(benchmark, request):
    """Prints figures, and keeps them in pytest-benchmark's JSON."""

    def tell(**figures):
        benchmark.extra_info.update(figures)
        shown = (f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in figures.items())
        print(f"\n{request.node.name}: {', '.join(shown)}")

    return tell
