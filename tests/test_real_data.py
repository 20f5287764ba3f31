"""The main jobs on public data, one seed each. docs/results.md has the full figures."""

import json

import pandas as pd
import pytest

import pyg_socialrec as sr
from pyg_socialrec.cli import main
from pyg_socialrec.datasets import Beidian, Ciao, FilmTrust


@pytest.fixture(scope="module")
def beidian(real_data):
    return Beidian(real_data)[0]


def test_one_command_trains_on_beidian_and_another_recommends(real_data, tmp_path, capsys):
    out, root = str(tmp_path / "model"), str(real_data / "beidian")
    assert not main(
        [
            "train",
            "--model",
            "shgcn",
            "--dataset",
            "beidian",
            "--root",
            root,
            "--out",
            out,
            "--json",
        ]
    )
    report = json.loads(capsys.readouterr().out)
    assert report["rows"] == {"train": 31920, "validation": 3672, "test": 3660}
    assert report["sampled"]["metrics"]["ndcg@10"] > 0.36
    assert report["metrics"]["ndcg@10"] > 0.055
    assert report["baseline"]["sampled"]["metrics"]["ndcg@10"] == pytest.approx(0.198, abs=0.005)
    assert not main(["recommend", out, "--user", "7"])
    assert len(capsys.readouterr().out.splitlines()) == 11


def test_the_paper_preset_learns_beidian(beidian):
    report = sr.fit("shgcn", beidian, preset="paper", epochs=80, verbose=False).report
    assert report["sampled"]["metrics"]["ndcg@10"] > 0.31


@pytest.mark.parametrize("dataset", [FilmTrust, Ciao])
def test_graphrec_beats_the_tuned_biases(real_data, dataset):
    report = sr.fit("graphrec", dataset(real_data)[0], refit=False, verbose=False).report
    assert report["metrics"]["rmse"] < 0.996 * report["baseline"]["metrics"]["rmse"]


def test_a_fresh_split_of_beidian_withholds_the_shares_that_would_leak(real_data):
    folder = real_data / "beidian"
    tables = (
        sr.SocialData.from_tables(folder / "data.train", shares=folder / "social.share")
        .split()
        .tables
    )
    assert any("withheld" in note for note in tables.notes)
    assert tables.events.merge(pd.concat([tables.val, tables.test]), on=["user", "item"]).empty
