"""These need a GPU, but for the first, which runs the GPU's code path for lists on the CPU."""

import numpy as np
import pandas as pd
import pytest
import torch
from fitting import every_neural_model, quick_fit, small

import pyg_socialrec as sr
from pyg_socialrec.recipes import recipe_for
from pyg_socialrec.tables import assemble
from pyg_socialrec.training.run import Run
from pyg_socialrec.training.workers import Workers

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def test_lists_selected_by_torch_have_the_sparse_term(trained):
    model = trained("shgcn")
    pd.testing.assert_frame_equal(
        sr.Recommender(model.saved, "cpu").recommend(), model.recommend(), atol=1e-5
    )


@needs_cuda
@every_neural_model
@pytest.mark.parametrize("graph", ["whole", "batched"])
def test_a_model_trained_on_a_gpu_moves_to_the_cpu(tables_for, name, graph, tmp_path):
    data = sr.SocialData.from_tables(**tables_for(name))
    model, on_cpu = (quick_fit(name, data, True, device=d, graph=graph) for d in ("cuda", "cpu"))
    best = min if model.predicts_ratings else max
    reached = [best(m.report["history"]["validation"]) for m in (model, on_cpu)]
    assert reached[0] == pytest.approx(reached[1], rel=0.1)
    model.save(tmp_path / "model")
    for moved in (
        sr.load(tmp_path / "model"),
        sr.load(tmp_path / "model").to("cuda"),
        model.to("cpu"),
    ):
        np.testing.assert_allclose(
            moved.recommend()["score"], model.recommend()["score"], atol=1e-3
        )


@needs_cuda
@every_neural_model
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_a_whole_graph_step_never_waits_for_the_gpu(tables_for, name):
    (model, given), tables = small(name), assemble(**tables_for(name))
    recipe, run = recipe_for(model, given["preset"]), Run(0, Workers(torch.device("cuda")))
    trainer, rows = (
        recipe.trainer(tables, recipe.settings_for(tables, given), run),
        torch.arange(99).cuda(),
    )
    try:
        for mode in ("default", "error"):  # The first step builds the indices.
            torch.cuda.set_sync_debug_mode(mode)
            trainer.backward(rows, seed=0)
            trainer.optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer._loss.isfinite()
