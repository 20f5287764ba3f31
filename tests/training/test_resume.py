"""No run is lost, and a resumed run is the unbroken one."""

import errno
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fitting import assert_same_model, every_neural_model, quick_fit

import pyg_socialrec as sr
from pyg_socialrec.errors import Interrupted, ModelError
from pyg_socialrec.training import checkpoint
from pyg_socialrec.training.optimizer import Optimizer


def at_step(monkeypatch, number, action):
    """Run `action(optimizer)` after that step of the optimiser, once."""
    steps, step = iter(range(1, 10**9)), Optimizer.step

    def counted(self):
        step(self)
        if next(steps) == number:
            action(self)

    monkeypatch.setattr(Optimizer, "step", counted)


def interrupt(name, data, out, monkeypatch, step=5, sent=signal.SIGINT, **arguments):
    at_step(monkeypatch, step, lambda _: os.kill(os.getpid(), sent))
    with pytest.raises(Interrupted) as error:
        quick_fit(name, data, out=out, **arguments)
    assert error.value.signal == sent
    assert not out.exists()


@pytest.fixture
def data(shop):
    return sr.SocialData.from_tables(**shop)


@every_neural_model
@pytest.mark.parametrize(("graph", "sent"), [("whole", signal.SIGINT), ("batched", signal.SIGTERM)])
def test_a_signal_leaves_a_run_that_resumes_exactly(
    tables_for, name, graph, sent, tmp_path, monkeypatch
):
    data, arguments = (
        sr.SocialData.from_tables(**tables_for(name)),
        {"epochs": 6, "graph": graph, "patience": 1},
    )
    whole = quick_fit(name, data, **arguments)
    interrupt(name, data, tmp_path / "model", monkeypatch, 8, sent, **arguments)
    resumed = quick_fit(name, data, out=tmp_path / "model", resume=True, **arguments)
    assert_same_model(resumed, whole)
    assert resumed.report["history"]["loss"] == whole.report["history"]["loss"]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_resuming_does_not_repeat_the_steps_taken(data, tmp_path, monkeypatch):
    arguments = {"epochs": 4, "split": "none"}
    interrupt("mf", data, tmp_path / "model", monkeypatch, 7, **arguments)
    at_step(monkeypatch, 4 * 3 - 7 + 1, lambda _: pytest.fail("a step was repeated"))
    assert (
        quick_fit("mf", data, out=tmp_path / "model", resume=True, **arguments).report["epochs"]
        == 4
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lr": 0.5}, "lr was 0.05 and is now 0.5"),
        ({"seed": 3}, "seed was 0"),
        ("shares", "shares or groups table changed"),
    ],
)
def test_resume_refuses_a_change_by_name(data, shop, change, message, tmp_path, monkeypatch):
    interrupt("shgcn", data, tmp_path / "model", monkeypatch)
    if change == "shares":
        data, change = (
            sr.SocialData.from_tables(shop["interactions"], shares=shop["shares"][1:]),
            {},
        )
    with pytest.raises(sr.InputError, match=message):
        quick_fit("shgcn", data, out=tmp_path / "model", resume=True, **change)
    assert (tmp_path / "model.checkpoint" / "checkpoint.json").exists()


@pytest.mark.parametrize("fault", ["diverged", "No space left"])
def test_a_fault_keeps_the_last_good_state(data, fault, tmp_path, monkeypatch):
    def fill(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoint.Checkpoint, "is_due", True)
    with monkeypatch.context() as broken:
        if fault == "diverged":
            at_step(
                broken, 4, lambda optimizer: optimizer.parameters["popularity"].data.fill_(np.nan)
            )
        else:
            at_step(broken, 4, lambda _: broken.setattr(np, "savez", fill))
        with pytest.raises((ModelError, OSError), match=f"{fault}.*model.checkpoint"):
            quick_fit("mf", data, out=tmp_path / "model")
    assert checkpoint.FORMAT.read(tmp_path / "model.checkpoint")[0]["state"]["step"] == 3
    assert_same_model(
        quick_fit("mf", data, out=tmp_path / "model", resume=True), quick_fit("mf", data)
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the victims are forked")
def test_twenty_kills_all_resume_to_the_unbroken_result(tmp_path):
    moments = random.Random(0).sample(range(1, 240), 20)
    script = Path(__file__).with_name("killed_runs.py")
    # OpenMP's threads do not survive a fork.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_THREADING_LAYER": "workqueue"}
    command = [sys.executable, script, tmp_path, *map(str, moments)]
    killed_in = subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stdout.split()
    assert len(killed_in) == 20
    assert {"step", "savez", "fsync"} <= set(killed_in)
    for moment in moments:
        assert_same_model(sr.load(tmp_path / str(moment)), sr.load(tmp_path / "unbroken"))


def test_resume_refuses_another_starting_model(data, tmp_path, monkeypatch):
    one, other = (quick_fit("mf", data, split="none", seed=seed) for seed in (1, 2))
    arguments = {"out": tmp_path / "model", "epochs": 3, "verbose": False}
    at_step(monkeypatch, 2, lambda _: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(Interrupted):
        sr.fit(one, data, **arguments)
    with pytest.raises(sr.InputError, match="the earlier model"):
        sr.fit(other, data, resume=True, **arguments)
