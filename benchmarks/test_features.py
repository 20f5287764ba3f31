"""Every feature through every interface, on a small and a large synthetic input."""

import pandas as pd
import torch
from timing import CLI, command, seconds

import pyg_socialrec as sr
from pyg_socialrec import nn, synthetic
from pyg_socialrec.reporting import table
from pyg_socialrec.schema import INTERACTS, ITEM_IN, JOINS, SUPPORTS, TRUSTS, USER_IN

# Users and items. A user has ten interactions, and two and a half shares or links.
SIZES = {"small": (3_000, 1_200), "large": (30_000, 12_000)}


def layers(shop, reviews):
    """Each layer at 32 channels, forward and backward, on its fused path."""
    x = {
        name: torch.randn(store.num_nodes, 32, requires_grad=True)
        for name, store in shop.node_items()
    }
    pair = [
        torch.randn(reviews[name].num_nodes, 32, requires_grad=True) for name in ("user", "item")
    ]
    edges, rated, links = shop.edge_index_dict, reviews[INTERACTS], reviews[TRUSTS]
    opinions = rated.edge_index, torch.randn(6, 32), rated.rating.long()
    calls = {
        "HyperedgeConv": (nn.HyperedgeConv(32, 32), x["user"], edges[USER_IN]),
        "RelationConv": (nn.RelationConv(32, 32), x["hyperedge"], edges[SUPPORTS]),
        "SocialAttentionConv": (
            nn.SocialAttentionConv(32),
            pair[0],
            links.edge_index,
            torch.randn(links.num_edges, 32),
        ),
        "SHGCNConv": (
            nn.SHGCNConv(32),
            (x["user"], x["item"]),
            *(edges[n] for n in (USER_IN, ITEM_IN, SUPPORTS, JOINS)),
        ),
        "OpinionConv": (nn.OpinionConv(32, 32), pair, *opinions),
        "OpinionConv, each rating hidden": (
            nn.OpinionConv(32, 32),
            pair,
            *opinions,
            torch.arange(rated.num_edges),
        ),
        "TrustConv": (nn.TrustConv(32, 32), pair[0], links.edge_index),
    }

    def step(layer, *inputs):
        out = layer(*inputs)
        sum(part.sum() for part in (out if isinstance(out, tuple) else [out])).backward()

    for name, call in calls.items():
        step(*call)
        yield name, seconds(lambda call=call: step(*call), 5)


def of_model(name, files, folder):
    """The Python API, after one call to warm up, and then the commands from a cold start."""
    data = sr.SocialData.from_tables(**files)
    for epochs in (1, 2):
        model = sr.fit(name, data, epochs=epochs, refit=False, item_weight=1, verbose=False)
    yield f"{name}: fit, 2 epochs", model.report["seconds"]
    rows = pd.read_csv(files["interactions"], nrows=10_000).drop(columns="time", errors="ignore")
    rows.assign(user=rows["user"].sample(frac=1, random_state=0).to_numpy()).to_csv(
        pairs := folder / "pairs.csv", index=False
    )
    newcomer, saved = rows[:10].assign(user="new"), folder / name
    calls = {
        "recommend, one user": lambda: model.recommend("u900"),
        "recommend, 1,000 users": lambda: model.recommend(model.users[:1000]),
        "predict, 10,000 pairs": lambda: model.predict(pairs),
        "evaluate, 10,000 rows": lambda: model.evaluate(pairs),
        "explain": lambda: model.explain("u900", "i7"),
        "share_with": lambda: model.share_with("u900", "i7"),
        "fold_in, one user": lambda: model.fold_in(newcomer),
        "save": lambda: model.save(saved),
        "load": lambda: sr.load(saved),
    }
    for what, call in calls.items():
        call()
        yield f"{name}: {what}", seconds(call)
    asked = "--user", "u900", "--item", "i7"
    tables = [part for table, path in files.items() for part in (f"--{table}", path)]
    commands = {"recommend": (saved, *asked[:2]), "predict": (saved, "--pairs", pairs)}
    commands |= {
        "evaluate": (saved, "--test", pairs),
        "explain": (saved, *asked),
        "share-with": (saved, *asked),
    }
    commands["train"] = (
        "--model",
        name,
        *tables,
        "--split",
        "none",
        "--epochs",
        1,
        "--out",
        folder / "new",
    )
    if name == "shgcn":
        commands |= {
            "export": (saved, "--vectors-only", "--out", folder / "vectors"),
            "inspect": tables,
        }
    for what, arguments in commands.items():
        yield f"{name}: `{what}` command", command(*CLI, what, *arguments)[0]


def features(size, folder):
    made = {
        "shgcn": synthetic.shop(*size, 10, 2.5, seed=1),
        "graphrec": synthetic.reviews(*size, 10, 2.5, seed=1),
    }
    files = {name: {t: folder / f"{name}-{t}.csv" for t in tables} for name, tables in made.items()}
    for name, tables in made.items():
        for kind, frame in tables.items():
            frame.to_csv(files[name][kind], index=False)
    shop, reviews = (sr.SocialData.from_tables(**paths) for paths in files.values())
    yield "from_tables, CSV", seconds(lambda: sr.SocialData.from_tables(**files["shgcn"]))
    yield "split", seconds(shop.split)
    yield from layers(shop, reviews)
    for name, paths in files.items():
        yield from of_model(name, paths, folder)


def test_every_feature(benchmark, tmp_path):
    small, large = benchmark.pedantic(
        lambda: [dict(features(size, tmp_path)) for size in SIZES.values()]
    )
    rows = [[name, *(f"{1000 * times[name]:,.1f}" for times in (small, large))] for name in small]
    print("\n" + table([["milliseconds", *SIZES], *rows]))
