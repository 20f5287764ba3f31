"""`fit`: from tables to a recommender."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from .data import SocialData
from .errors import InputError
from .evaluation.protocols import cutoffs, positive
from .experiment import fit_validated, measure, resolve_settings, validation_metric
from .recipes import Fitted, Recipe, recipe_for
from .recipes.rankers import CustomRecipe
from .serving import Recommender
from .serving.saved import FORMAT, Saved
from .settings import Settings, checked
from .tables import Split, Tables, split_tables, tables_of
from .tables.core import fingerprints
from .training.checkpoint import Checkpoint
from .training.run import Run
from .training.workers import join_workers

_SHAPING = ("dim", "layers", "hops", "depth", "loss")


def fit(
    model: str | Recommender | Callable[[SocialData], torch.nn.Module],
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
        model: "shgcn", "graphrec", "popular", "bias", "mf", "ease" or "lightgcn". Or a
            `Recommender` to continue from, with `data` as further rows. Or a function from the
            training graph to a module of your own, which maps that graph to its users' and its
            items' vectors.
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
    previous = model.saved if isinstance(model, Recommender) else None
    if previous is not None:
        model, preset, settings = previous.model, previous.preset, _continued(previous, settings)
    recipe = CustomRecipe(model) if callable(model) else recipe_for(str(model), preset)
    k, seed = cutoffs(k), positive("seed", seed, least=0)
    negatives = negatives and positive("negatives", negatives)
    folder = None if out is None else Path(out).expanduser()
    if folder is not None:
        FORMAT.check_writable(folder)
    elif resume:
        raise InputError("resume needs out, the folder beside which the checkpoint lies")
    parts = split_tables(
        tables_of(data), split, seed, holdout, previous.tables if previous else None
    )
    training = parts.training
    chosen, notes = resolve_settings(recipe, training, settings)
    if parts.protocol == "none" and "epochs" in chosen and settings.get("epochs") is None:
        raise InputError("without validation rows nothing can stop training: set epochs (--epochs)")
    notes = [*training.notes, *notes]
    if parts.protocol != "none" and (training.val is None or training.val.empty):
        notes.append("there are no validation rows, so early stopping is off")

    with join_workers(device) as workers:
        verbose = verbose and workers.leads
        for note in notes if verbose else ():
            print(f"note: {note}", file=sys.stderr)
        described = {"model": recipe.name, "preset": preset, "seed": seed, "split": parts.protocol}
        checkpoint = None
        if folder is not None:
            identity: dict[str, Any] = {
                **described,
                "holdout": holdout,
                "refit": refit,
                "workers": workers.count,
            }
            identity |= {"k": k, "negatives": negatives, **fingerprints(tables_of(data)), **chosen}
            identity["the earlier model's table"] = previous and fingerprints(previous.tables)
            checkpoint = _checkpoint(folder, identity, workers.leads, resume, verbose)
        start = previous.weights if previous else None
        run = Run(seed, workers, None, start, checkpoint, recipe.name if verbose else None)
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
        report["given"] = checked(settings)
        report["sizes"] = [len(tables.users), len(tables.events), len(tables.friends)]
        saved = Saved(
            *(
                recipe.name,
                preset,
                seed,
                fitted.settings,
                report,
                tables,
                recipe.served(tables).astype("int8"),
            ),
            *(fitted.scorer, fitted.weights),
        )
        if folder is not None and checkpoint is not None and workers.leads:
            saved.write(folder)
            checkpoint.remove()
        return Recommender(saved, workers.accelerator)


def _continued(previous: Saved, settings: Settings) -> Settings:
    """The settings given then and now. Those that shape the weights have to stay."""
    if previous.model == CustomRecipe.name:
        raise InputError("a model of your own cannot be continued: its code is not saved with it")
    fixed = {name: previous.settings[name] for name in _SHAPING if name in previous.settings}
    for name, value in checked(settings).items():
        if fixed.get(name, value) != value:
            raise InputError(
                f"the saved model has {name} {fixed[name]}, which cannot become {value}"
            )
    earlier = {name: value for name, value in previous.report["given"].items() if name != "epochs"}
    return earlier | fixed | checked(settings)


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
            recipe,
            fitted.scorer,
            known,
            frames[evaluated_on or ""],
            k,
            negatives,
            workers.accelerator,
        )
        return {
            "model": recipe.name,
            **main.to_dict(),
            "sampled": rest[0].to_dict() if rest else None,
        }

    report: dict[str, Any] = {
        "protocol": None,
        "metrics": {},
        "counts": {},
        "sampled": None,
        "baseline": None,
    }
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
