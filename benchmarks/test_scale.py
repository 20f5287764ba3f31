"""Reading, one epoch and saving, on synthetic data with hubs. Draws docs/scale.svg."""

from pathlib import Path

import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from pyarrow import csv
from timing import CLI, command

import pyg_socialrec as sr
from pyg_socialrec import synthetic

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
        train = (
            "train",
            "--model",
            model,
            "--split",
            "none",
            "--epochs",
            1,
            "--out",
            tmp_path / "model",
        )
        elapsed, peak, _ = command(*CLI, *train, *tables)
        found = sr.load(tmp_path / "model").report
        rate = found["rows"]["train"] / found["history"]["seconds"][0]
        report(
            millions=millions,
            graph=found["settings"]["graph"],
            seconds=elapsed,
            GiB=peak,
            epoch_rows_per_second=rate,
        )
        return elapsed, peak

    measured[model] = [*map(run, SIZES[:-1]), benchmark.pedantic(run, SIZES[-1:])]
    report(ratio=measured[model][-1][0] / measured[model][-2][0])
    if len(measured) == 2:
        draw()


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
