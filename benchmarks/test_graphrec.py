"""GraphRec beside the authors' code."""

import math
import pickle
import subprocess
import sys
import time

from timing import CLI, command, epoch_seconds, train_arguments, trainer_for

from pyg_socialrec.datasets import Ciao

AUTHORS_BATCH = 128


def authors_epoch(peer, tables, folder):
    """Seconds for an epoch of their program on these rows, from the time of its first 100 steps."""
    rows = tables.interactions.assign(level=tables.interactions["rating"].astype(int) - 1)

    def lists(key, column, size, otherwise):
        # Their code fails on an empty set, so a node without edges gets one.
        found = rows.groupby(key)[column].agg(list).to_dict()
        return {node: found.get(node, [otherwise]) for node in range(size)}

    (users, items), links = tables.size, tables.friends.groupby("user")["friend"].agg(set).to_dict()
    histories = [lists("user", name, users, 0) for name in ("item", "level")]
    histories += [lists("item", name, items, 0) for name in ("user", "level")]
    columns = [rows[name].tolist() for name in ("user", "item", "rating")]
    friends = {user: links.get(user, {user}) for user in range(users)}
    contents = (
        *histories,
        *columns,
        *(column[:9] for column in columns),
        friends,
        dict.fromkeys(range(5)),
    )
    (folder / "data").mkdir()
    (folder / "data" / "toy_dataset.pickle").write_bytes(pickle.dumps(contents))

    program = [sys.executable, "-u", "-W", "ignore", peer / "run_GraphRec_example.py"]
    with subprocess.Popen(program, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        # It prints a line after step 0, and after every 100 more.
        times = [time.perf_counter() for _ in range(2) if "loss" in process.stdout.readline()]
        process.kill()
    return (times[1] - times[0]) / 100 * math.ceil(len(rows) / AUTHORS_BATCH)


def default_run(dataset, real_data, out):
    return command(*CLI, *train_arguments("graphrec", dataset, real_data, out))


def test_ciao_beside_the_authors(benchmark, report, real_data, graphrec_peer, tmp_path):
    tables = Ciao(real_data)[0].split().tables
    theirs = authors_epoch(graphrec_peer, tables, tmp_path)
    ours = epoch_seconds(trainer_for("graphrec", tables, "paper"), 5)
    run = benchmark.pedantic(default_run, ("ciao", real_data, tmp_path / "model"))[0]
    report(
        their_epoch=theirs,
        paper_epoch=ours,
        ratio=theirs / ours,
        default_run=run,
        run_ratio=theirs / run,
    )


def test_epinions_beside_ciao(benchmark, report, real_data, tmp_path):
    ciao = default_run("ciao", real_data, tmp_path)[0]
    epinions, peak, _ = benchmark.pedantic(default_run, ("epinions", real_data, tmp_path))
    report(ciao=ciao, epinions=epinions, ratio=epinions / ciao, GiB=peak)
