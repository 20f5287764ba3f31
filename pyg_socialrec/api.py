"""`fit`: from tables to a recommender."""

import sys
import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from .data import SocialData, tables_of
from .errors import InputError
from .evaluation.protocols import cutoffs, positive
from .experiment import fit_validated, measure, resolve_settings, validation_metric
from .recipes import Fitted, Recipe, recipe_for
from .serving import Recommender
from .serving.saved import FORMAT, Saved
from .tables import Split, Tables, split_tables
from .tables.core import fingerprints
from .training.checkpoint import Checkpoint
from .training.run import Run
from .training.workers import join_workers


def fit(
    model: str,
    data: SocialData | Tables,
    *,
    preset: str | None = None,
    seed: int = 0,
    split: str | None = None,
    holdout: float = 0.1,
    refit: bool = True,
    k: int | Iterable[int] = 10,
    negatives: int | None = 100,
    device: str | torch.device = "cpu",
    out: str | PathLike | None = None,
    resume: bool = False,
    verbose: bool = True,
    **settings: Any,
) -> Recommender:
    """Train a model, stop it by validation rows, and test it beside a baseline.

    Args:
        model: "shgcn", "graphrec", "popular", "bias", "mf", "ease" or "lightgcn".
        data: From `SocialData.from_tables`, or a dataset's graph.
        preset: "paper" gives the published equations at the authors' sizes.
        seed: Fixes the split and the training.
        split: "random", "per-user", "leave-one-out", "time", or "none" to train on everything for
            exactly `epochs`. Without it, given validation rows are used, or else "random".
        holdout: The share of rows held out for validation, and again for testing.
        refit: If rows were held out of the interactions, whether to fit to all of them at the end.
            The reported metrics are always from before that.
        k: The cut-off, or several, of the reported ranking metrics.
        negatives: How many negatives the sampled ranking metrics use. `None` leaves them out.
        device: "cpu", "cuda" or "cuda:N".
        out: A folder to save the model in. The run then keeps a checkpoint beside it.
        resume: Insist on going on from that checkpoint: refuse changed data or settings.
        verbose: Whether notes and progress go to standard error.
        settings: Such as `epochs`, `dim` and `lr`. See `pyg_socialrec.settings.SETTINGS`.
    """
    started = time.perf_counter()
    recipe, k, seed = recipe_for(model, preset), cutoffs(k), positive("seed", seed, least=0)
    negatives = negatives and positive("negatives", negatives)
    folder = None if out is None else Path(out).expanduser()
    if folder is not None:
        FORMAT.check_writable(folder)
    elif resume:
        raise InputError("resume needs out, the folder beside which the checkpoint lies")
    parts = split_tables(tables_of(data), split, seed, holdout)
    training = parts.training
    chosen, notes = resolve_settings(recipe, training, settings)
    if parts.protocol == "none" and "epochs" in chosen and settings.get("epochs") is None:
        raise InputError("without validation rows nothing can stop training: set epochs (--epochs)")
    notes = [*training.notes, *notes]
    if parts.protocol != "none" and not len(training.val):
        notes.append("there are no validation rows, so early stopping is off")

    with join_workers(device) as workers:
        verbose = verbose and workers.leads
        for note in notes if verbose else ():
            print(f"note: {note}", file=sys.stderr)
        described = {"model": recipe.name, "preset": preset, "seed": seed, "split": parts.protocol}
        checkpoint = None
        if folder is not None:
            identity = {**described, "holdout": holdout, "refit": refit, "workers": workers.count}
            identity |= {"k": k, "negatives": negatives, **fingerprints(tables_of(data)), **chosen}
            checkpoint = _checkpoint(folder, identity, workers.leads, resume, verbose)
        run = Run(seed, workers, checkpoint=checkpoint, label=recipe.name if verbose else None)
        final = parts.everything if refit else None

        carried = checkpoint.carried if checkpoint else {}
        if not carried:
            validated = replace(training, val=None) if parts.protocol == "none" else training
            fitted = fit_validated(recipe, validated, chosen, run)
            carried["settings"] = fitted.settings
            carried["report"] = _report(recipe, fitted, parts, run, k, negatives)
        if final is not None:
            run = replace(run, label=run.label and f"{run.label} on all rows")
            fitted = recipe.fit(replace(final, test=None), carried["settings"], run)

        report = {**described, **carried["report"], "refitted": final is not None, "notes": notes}
        report |= {"settings": fitted.settings, "seconds": time.perf_counter() - started}
        tables = replace(final or training, test=None, notes=())
        saved = Saved(
            *(recipe.name, preset, seed, fitted.settings, report, tables, recipe.served(tables)),
            *(fitted.scorer, fitted.weights),
        )
        if folder is not None and checkpoint is not None and workers.leads:
            saved.write(folder)
            checkpoint.remove()
        return Recommender(saved)


def _checkpoint(
    folder: Path, identity: dict[str, Any], writes: bool, resume: bool, verbose: bool
) -> Checkpoint:
    folder = folder.resolve()
    checkpoint = Checkpoint(folder.with_name(f"{folder.name}.checkpoint"), identity, writes)
    resumed = checkpoint.restore(strict=resume)
    if verbose and (resumed or resume):
        what = "going on from" if resumed else "starting afresh: there is no"
        print(f"note: {what} {checkpoint.folder}", file=sys.stderr)
    return checkpoint


def _report(
    recipe: Recipe, fitted: Fitted, parts: Split, run: Run, k: list[int], negatives: int | None
) -> dict[str, Any]:
    """The first fit's course, and its metrics beside the baseline's."""
    tables, history, workers = parts.training, fitted.history, run.workers
    frames = {"train": tables.interactions, "validation": tables.val, "test": tables.test}
    rows = {name: 0 if frame is None else len(frame) for name, frame in frames.items()}
    evaluated_on = next((name for name in ("test", "validation") if rows[name]), None)
    if parts.protocol == "none" or not workers.leads:
        evaluated_on = None

    def results(recipe: Recipe, fitted: Fitted) -> dict[str, Any]:
        known = tables if evaluated_on == "test" else replace(tables, val=None)
        main, *rest = measure(
            recipe, fitted.scorer, known, frames[evaluated_on or ""], k, negatives
        )
        return {
            "model": recipe.name,
            **main.to_dict(),
            "sampled": rest[0].to_dict() if rest else None,
        }

    report = {"protocol": None, "metrics": {}, "counts": {}, "sampled": None, "baseline": None}
    if evaluated_on:
        report |= results(recipe, fitted)
        baseline = recipe_for("bias" if recipe.predicts_ratings else "popular")
        if baseline.name != recipe.name:
            simple = fit_validated(baseline, tables, baseline.settings_for(tables), Run())
            report["baseline"] = results(baseline, simple) | {"settings": simple.settings}
    return report | {
        "evaluated_on": evaluated_on,
        "rows": rows,
        "rows_per_worker": [
            len(range(rank, rows["train"], workers.count)) for rank in range(workers.count)
        ],
        "epochs": len(history.loss),
        "best_epoch": history.best_epoch,
        "validation_metric": validation_metric(recipe),
        "history": asdict(history) | {"validation": [abs(score) for score in history.validation]},
    }
