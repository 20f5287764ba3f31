"""Running the SHGCN authors' code, from a checkout of ziruizhu/SHGCN."""

import re
import sys

import pandas as pd
from timing import command

# Their own training loop and loader, for at most a given number of steps at a time.
_TIMED_LOOP = """
import itertools, sys, time, torch
from model.SHGCN import SHGCN
from utility import data_utils, loss, parser, utils
device, steps, rounds = sys.argv.pop(1), int(sys.argv.pop(1)), int(sys.argv.pop(1))
args = parser.parse_args()
args.device = torch.device(device)
data = data_utils.prepare_data(args)
model, loader = SHGCN(args, data).to(device), data["train_loader"]
optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)
class Few:
    __len__ = lambda self: min(steps, len(loader))
    __iter__ = lambda self: itertools.islice(batches, steps)
for _ in range(1 + rounds):
    start = time.perf_counter()
    if steps >= len(loader) or not _:
        batches = iter(loader)
    utils.train(model, args, Few(), loss.BPRLoss(), optimizer)
    print(min(steps * args.batch_size, len(loader.dataset)) / (time.perf_counter() - start))
"""


def epochs(peer, *arguments):
    """The seconds of training and of evaluation that their program prints for each epoch."""
    out = command(sys.executable, "main.py", "--save_flag", 0, *arguments, cwd=peer)[2]
    return [tuple(map(float, pair)) for pair in re.findall(r"Epoch \d+ \[(\S+)s \+ (\S+)s\]", out)]


def rates(peer, device, steps, rounds, *arguments):
    """Rows a second in each round of `steps` steps, after one round to warm up."""
    program = sys.executable, "-c", _TIMED_LOOP, device, steps, rounds, *arguments
    return [float(rate) for rate in command(*program, cwd=peer)[2].split()[-rounds:]]


def write_tables(tables, folder):
    """The training rows and events in their format, and the arguments that name them."""
    rows, events = tables.interactions[["user", "item"]], tables.events
    first = events.groupby("event")["user"].transform("first")
    triples = pd.DataFrame({"user": first, "friend": events["user"], "item": events["item"]})
    triples = triples[first != events["user"]]
    both_ways = pd.concat([triples, triples.rename(columns={"user": "friend", "friend": "user"})])
    files = {"data.train": rows, "data.val": rows[:9], "data.test": rows[:9]}
    (folder / "log").mkdir()
    for name, table in (files | {"social.share": both_ways}).items():
        table.to_csv(folder / "log" / name, header=False, index=False)
    sizes = "--num_user", len(tables.users), "--num_item", len(tables.items)
    return "--data_path", folder, "--dataset", "log", *sizes
