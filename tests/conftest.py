import os
from pathlib import Path

import pytest
import torch

DATA_VARIABLE = "PYG_SOCIALREC_DATA"


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets. Once the variable is set, nothing may skip."""
    if DATA_VARIABLE not in os.environ:
        pytest.skip(f"set {DATA_VARIABLE} to the folder of public datasets")
    folder = Path(os.environ[DATA_VARIABLE])
    assert folder.is_dir(), f"{DATA_VARIABLE} names {folder}, which is not a folder"
    return folder


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.real_data)


@pytest.fixture(autouse=True)
def _seeded_torch():
    torch.manual_seed(0)
