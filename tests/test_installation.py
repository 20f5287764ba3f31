"""The package where it cannot write, and without an extra."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pyg_socialrec as sr

_CALL_A_KERNEL = """
import numpy as np
from pyg_socialrec.kernels.sets import distinct
print(distinct(np.array([70, 3, 70]), 71), sum(distinct.stats.cache_hits.values()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's cache folder")
@pytest.mark.parametrize("has_cache_folder", [True, False])
def test_kernels_work_from_a_read_only_installation(tmp_path, has_cache_folder):
    """A file stands where each folder would go, which stops even root from writing."""
    package, home = tmp_path / "pyg_socialrec", tmp_path / "home"
    shutil.copytree(Path(sr.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "kernels" / "__pycache__").touch()
    home.mkdir() if has_cache_folder else home.touch()
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    options = {"cwd": tmp_path, "env": environment | {"HOME": str(home)}, "text": True}
    outputs = [
        subprocess.check_output([sys.executable, "-c", _CALL_A_KERNEL], **options) for _ in "12"
    ]
    assert outputs == ["[ 3 70] 0\n", f"[ 3 70] {int(has_cache_folder)}\n"]


def test_a_missing_extra_is_named(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(sr.InputError, match="pip install optuna"):
        sr.tune("mf", sr.SocialData.from_tables(**shop))
