"""Reading, one epoch and saving, on synthetic data with hubs. Draws docs/scale.svg."""

import os
from pathlib import Path

import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from pyarrow import csv
from timing import CLI, command, seconds

import pyg_socialrec as sr
from pyg_socialrec import synthetic
from pyg_socialrec.training.checkpoint import Checkpoint

# Millions of interactions. Each million has 100,000 users, 20,000 items and 250,000 social rows.
SIZES = (0.3, 1, 10)
measured = {}


def write_tables(model, millions, folder):
    size = int(100_000 * millions), int(20_000 * millions)
    made = (synthetic.shop if model == "shgcn" else synthetic.reviews)(*size, 10, 2.5)
    for name, table in made.items():
        columns = pa.Table.from_pandas(
            table.drop(columns="time", errors="ignore"), preserve_index=False
        )
        csv.write_csv(columns, folder / f"{name}.csv", csv.WriteOptions(quoting_style="none"))
    return [part for name in made for part in (f"--{name}", folder / f"{name}.csv")]


@pytest.mark.parametrize("model", ["shgcn", "graphrec"])
def test_ten_times_the_data(benchmark, report, model, tmp_path):
    def run(millions):
        tables = write_tables(model, millions, tmp_path)
        train = "train", "--model", model, "--split", "none", "--epochs", 1
        elapsed, peak, _ = command(*CLI, *train, *tables, "--out", tmp_path / "model")
        found = sr.load(tmp_path / "model").report
        rate = found["rows"]["train"] / found["history"]["seconds"][0]
        report(
            millions=millions,
            graph=found["settings"]["graph"],
            seconds=elapsed,
            GiB=peak,
            rows_per_second=found["rows"]["train"] / elapsed,
            in_the_epoch=rate,
        )
        return elapsed, peak

    measured[model] = [*map(run, SIZES[:-1]), benchmark.pedantic(run, SIZES[-1:])]
    report(ratio=measured[model][-1][0] / measured[model][-2][0])
    if len(measured) == 2:
        draw()


@pytest.mark.parametrize("users", [3_000, 60_000])
def test_the_cost_of_checkpoints(benchmark, report, users, tmp_path, monkeypatch):
    data, saves = sr.SocialData.from_tables(**synthetic.shop(users, users // 5, 10, 2.5)), []

    def timed(checkpoint, state, save=Checkpoint.save):
        saves.append(seconds(lambda: save(checkpoint, state)))

    os.sync()  # Else a save waits for the disk to take what earlier benchmarks wrote.
    monkeypatch.setattr(Checkpoint, "save", timed)
    arguments = {"out": tmp_path / "model", "refit": False, "verbose": False}
    run = benchmark.pedantic(sr.fit, ("shgcn", data), arguments).report["seconds"]
    report(seconds=run, saves=len(saves), share=sum(saves) / run)


def draw():
    figure = Figure(figsize=(8, 3), layout="constrained")
    for column, (axes, unit) in enumerate(
        zip(figure.subplots(1, 2), ("seconds", "peak GiB"), strict=True)
    ):
        for model, runs in measured.items():
            axes.plot(SIZES, [run[column] for run in runs], "o-", label=model)
        axes.set(
            xlabel="million interactions (synthetic)", ylabel=unit, xlim=(0, None), ylim=(0, None)
        )
    axes.legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "scale.svg", metadata={"Date": None})
