"""Answers from a saved model, on synthetic data, beside `implicit`."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits
from timing import CLI, command, seconds

import pyg_socialrec as sr
from pyg_socialrec import synthetic


def test_top_ten_beside_implicit(benchmark, report):
    als = pytest.importorskip("implicit.cpu.als")
    rows, ids = synthetic.shop(30_000, 30_000, purchases=20)["interactions"], range(30_000)
    data = sr.SocialData.from_tables(rows, items=[f"i{n}" for n in ids])
    model = sr.fit("mf", data, loss="bpr", dim=64, split="none", epochs=3, verbose=False)
    with threadpool_limits(1, "blas"):  # As its own warning asks.
        peer = als.AlternatingLeastSquares(factors=64)
    peer.user_factors, peer.item_factors = model.saved.scorer.user, model.saved.scorer.item
    seen, everyone = model.ranker.seen.matrix(30_000), np.arange(30_000)
    seen = csr_matrix(
        (seen.data, seen.indices.astype("int32"), seen.indptr.astype("int32")), seen.shape
    )

    def theirs(threads):
        with threadpool_limits(threads, "blas"):
            return peer.recommend(everyone, seen, N=10)[0]

    agreement = (model.items[theirs(1)].ravel() == model.recommend()["item"]).mean()
    assert agreement > 0.999
    their_best = min(seconds(lambda threads=threads: theirs(threads), 3) for threads in (1, None))
    benchmark.pedantic(model.recommend, rounds=5)
    ours, one = benchmark.stats["median"], seconds(lambda: model.recommend("u12345"), 500)
    report(ours=ours, theirs=their_best, ratio=their_best / ours, one_user_ms=1000 * one)


def test_cold_starts(benchmark, report, tmp_path):
    data = sr.SocialData.from_tables(**synthetic.shop(4000, 4000, purchases=9))
    sr.fit("shgcn", data, split="none", epochs=1, item_weight=1, verbose=False).save(tmp_path)
    recommend = (*CLI, "recommend", tmp_path, "--user", "u7")
    command(*recommend)  # Compiles the kernels, once per installation.
    benchmark.pedantic(command, recommend, rounds=5)
    report(recommend=benchmark.stats["median"], help=seconds(lambda: command(*CLI, "--help"), 5))
