"""For each model: its settings, and how it gets from tables to a scorer."""

from ..errors import InputError
from ..settings import MODELS
from .base import Fitted, Recipe
from .closed_form import Bias, Ease, Popular
from .rankers import DefaultSHGCN, LightGCNRecipe, MatrixFactorisation, PaperSHGCN
from .raters import DefaultGraphRec, PaperGraphRec

_BASELINES = Popular, Bias, MatrixFactorisation, Ease, LightGCNRecipe
_DEFAULT = {recipe.name: recipe for recipe in (DefaultSHGCN, DefaultGraphRec, *_BASELINES)}
_PAPER = {recipe.name: recipe for recipe in (PaperSHGCN, PaperGraphRec)}


def recipe_for(name: str, preset: str | None = None) -> Recipe:
    if name not in _DEFAULT:
        raise InputError(f"unknown model {name!r}: choose from {', '.join(MODELS)}")
    if preset is None:
        return _DEFAULT[name]()
    if preset != "paper":
        raise InputError(f"unknown preset {preset!r}: the only one is 'paper'")
    if name not in _PAPER:
        raise InputError(f"only {' and '.join(_PAPER)} have the preset 'paper', not {name}")
    return _PAPER[name]()


__all__ = ["Fitted", "Recipe", "recipe_for"]
