"""SHGCN beside the authors' code, and LightGCN beside PyG's."""

import os
import sys
from statistics import median

import authors
import torch
from timing import CLI, command, epoch_seconds, seconds, train_arguments, trainer_for
from torch_geometric.nn import LightGCN

import pyg_socialrec as sr
from pyg_socialrec.datasets import Beidian, GroupBuy
from pyg_socialrec.evaluation import evaluate_ranking
from pyg_socialrec.scoring import Ranker
from pyg_socialrec.training.memory import reusing_memory

AUTHORS_FINAL_NDCG = 0.3435


def test_beidian_beside_the_authors(benchmark, report, real_data, shgcn_peer):
    data = Beidian(real_data)[0]
    trainer, ours, theirs = trainer_for("shgcn", data.tables, "paper"), [], []

    def one_round():  # Turn by turn, so that both meet the same machine.
        ours.append(epoch_seconds(trainer, 15))
        theirs.extend(authors.epochs(shgcn_peer, "--epoch", 3)[1:])
        ours.append(epoch_seconds(trainer, 15))

    benchmark.pedantic(one_round, rounds=4)
    epoch, their_epoch = median(ours), median(train for train, _ in theirs)
    served = torch.ones(data["user"].num_nodes, dtype=bool).numpy()
    evaluation = seconds(
        lambda: evaluate_ranking(
            Ranker(trainer.objective.scorer(), data.tables, served), data.tables.test
        ),
        9,
    )
    report(
        ours=epoch, best=min(ours), worst=max(ours), theirs=their_epoch, ratio=their_epoch / epoch
    )
    report(full_ranking=evaluation, in_epochs=evaluation / epoch)

    sr.fit("shgcn", data, epochs=1, verbose=False)  # Start-up aside.
    for epochs in range(1, 30):
        found = sr.fit("shgcn", data, epochs=epochs, verbose=False).report
        if found["sampled"]["metrics"]["ndcg@10"] > AUTHORS_FINAL_NDCG:
            break
    their_run = 500 * median(map(sum, theirs))
    report(
        epochs=epochs,
        whole_fit=found["seconds"],
        their_run=their_run,
        ratio=their_run / found["seconds"],
    )


def test_whole_runs_on_beidian(benchmark, report, real_data, tmp_path):
    train = *CLI, *train_arguments("shgcn", "beidian", real_data, tmp_path)
    for name, more in {"default": (), "paper": ("--preset", "paper")}.items():
        elapsed, peak, _ = benchmark.pedantic(command, (*train, *more)) if more else command(*train)
        report(**{f"{name}_seconds": elapsed, f"{name}_GiB": peak})


def test_groupbuy_default_run(benchmark, report, real_data, tmp_path):
    train = *CLI, *train_arguments("shgcn", "groupbuy", real_data, tmp_path)
    elapsed, peak, _ = benchmark.pedantic(command, train)
    found = sr.load(tmp_path).report
    report(
        seconds=elapsed,
        GiB=peak,
        ndcg=found["metrics"]["ndcg@10"],
        popular=found["baseline"]["metrics"]["ndcg@10"],
    )


def test_groupbuy_rate_beside_the_authors(benchmark, report, real_data, shgcn_peer, tmp_path):
    """Their rate is that of 8 steps of their own loop, after 8 to warm up."""
    tables = GroupBuy(real_data)[0].split().tables
    (theirs,) = authors.rates(shgcn_peer, "cpu", 8, 1, *authors.write_tables(tables, tmp_path))
    steps = trainer_for("shgcn", tables, "paper").steps()
    with reusing_memory():
        next(steps)
        benchmark.pedantic(next, (steps,), rounds=40)
    ours = 4096 / benchmark.stats["median"]
    report(ours_rows_per_second=ours, theirs=theirs, ratio=ours / theirs)


def test_lightgcn_beside_pygs(benchmark, report, real_data):
    """Both: 64 channels, 3 hops, BPR with one negative, batches of 4,096, Adam."""
    tables = Beidian(real_data)[0].tables
    users, items = tables.size
    rows = torch.tensor(tables.interactions.to_numpy().T) + torch.tensor([[0], [users]])
    edges, model = torch.cat([rows, rows.flip(0)], dim=1), LightGCN(users + items, 64, 3)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def their_epoch():
        for seen in rows[:, torch.randperm(rows.size(1))].split(4096, dim=1):
            unseen = torch.stack([seen[0], torch.randint(users, users + items, seen[0].shape)])
            pairs = torch.cat([seen, unseen], dim=1)
            optimizer.zero_grad()
            model.recommendation_loss(
                *model(edges, pairs).chunk(2), node_id=pairs.unique()
            ).backward()
            optimizer.step()

    plain = {
        "loss": "bpr",
        "hide": "nothing",
        "averaging": 0,
        "train_negatives": 1,
        "batch_size": 4096,
    }
    their_epoch()
    theirs = seconds(their_epoch, 5)
    ours = benchmark.pedantic(epoch_seconds, (trainer_for("lightgcn", tables, **plain), 15))
    report(ours=ours, theirs=theirs, ratio=theirs / ours)


def test_two_workers(benchmark, report, real_data, tmp_path):
    """The same batches on one worker with one thread or two, and on two with one each."""
    train = "-m", "pyg_socialrec", *train_arguments("shgcn", "groupbuy", real_data, tmp_path)
    train += "--split", "none", "--epochs", 1
    torchrun = (
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    )

    def epoch(threads, *launcher):
        command(sys.executable, *launcher, *train, env=os.environ | {"OMP_NUM_THREADS": threads})
        return sr.load(tmp_path).report["history"]["seconds"][0]

    one, two = epoch("1"), benchmark.pedantic(epoch, ("1", *torchrun))
    report(one_worker=one, two_threads=epoch("2"), two_workers=two, speed_up=one / two)
