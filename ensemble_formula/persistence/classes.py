"""The classes that a file may hold, and how each declares what is saved of it.

A file names one of the package's classes as `CLASSES` does, never by its module, so classes can
move freely. "Changing a saved class" in docs/saved-models.md says how to change the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from functools import cache
from importlib import import_module
from inspect import get_annotations
from typing import Any, get_type_hints

from ..core.training import Withheld
from .field_types import ANYTHING, FieldType, field_type

# Of the container. A new class, or a change to one, does not raise it.
FORMAT_VERSION = 2

_BY_MODULE = {
    "formula": "Column Design Formula Frame Term Variable",
    "formula.values.contrasts": "Contrast",
    "engines.forest": "Forest Settings",
    "engines.boosting.gate": "Boosted",
    "engines.linear.least_squares": "Solution",
    "engines.smooth.deep_network": "DeepNetwork",
    "engines.smooth.gaussian_process": "KernelSum",
    "engines.smooth.neural": "Networks",
    "engines.smooth.ridge": "Ridge",
    "models.lightgbm": "LightGBM LightGBMFit",
    "models.linear.glm": "Glm GlmFit",
    "models.linear.lm": "Lm LmFit",
    "models.forest.ranger": "Ranger",
    "models.forest.ranger_fit": "RangerFit",
    "models.sklearn.member": "Sklearn SklearnFit",
    "core.training": "Sample Training Withheld",
    "models.tree.tree": "Tree TreeFit",
    "models.tree.tree_growing": "Trees",
    "models.tree.tree_rules": "Contents",
    "ensembles.repeated.adaboost": "AdaBoost AdaBoostFit",
    "ensembles.combining.auto": "Corrected Sharpened",
    "ensembles.averaging": "Average",
    "ensembles.repeated.bagging": "Bagging BaggingFit",
    "ensembles.ensemble_fit": "EnsembleFit",
    "ensembles.combining.combiners": "Median Weighted",
    "ensembles.conformal": "Calibration Clock",
    "ensembles.spread": "Curve",
    "ensembles.ensemble": "Ensemble",
    "evaluation.extrapolation": "Guard",
    "core.folds": "Folds",
    "ensembles.repeated.learners": "FittedLearner FittedLearners TreeLearners",
    "models.smooth.numeric_inputs": "Inputs LogOdds ResponseScale SoftInputs",
    "models.smooth.additive": "Additive Ridged RidgedFit",
    "models.smooth.deep": "Deep DeepFit DeepPart",
    "models.smooth.kernel": "Kernel KernelFit",
    "models.smooth.linear_trees": "LinearTrees LinearTreesFit",
    "models.smooth.shallow": "Neural NeuralFit",
    "models.boosting.boosting": "Boosting BoostingFit BoostingPart",
    "models.boosting.constructed": "Encoding Pair",
    "ensembles.combining.stacker": "Stacker",
}
CLASSES = {name: module for module, names in _BY_MODULE.items() for name in names.split()}
# For each name that only older files use, the class's name today. Its version counts on.
RENAMED: dict[str, str] = {}


@cache
def saved_class(name: str) -> type:
    """Imports the class's module on first use, so that a file loads only what it needs."""
    return getattr(import_module(f"ensemble_formula.{CLASSES[name]}"), name)


def saved_name(cls: type) -> str:
    """A class that is not listed goes by its full name, which loading must be told to trust."""
    return cls.__name__ if is_listed(cls) else f"{cls.__module__}.{cls.__qualname__}"


def is_listed(cls: type) -> bool:
    return cls.__name__ in CLASSES and saved_class(cls.__name__) is cls


def upgrades(cls: type) -> tuple[Callable[[dict[str, Any]], dict[str, Any]], ...]:
    """The class's own steps from the fields of version 1 to those of 2, from 2 to 3, and so on."""
    return tuple(vars(cls).get("upgrades", ()))


def version(cls: type) -> int:
    return 1 + len(upgrades(cls))


@cache
def field_types(cls: type) -> dict[str, FieldType]:
    return {each.name: _declared_type(cls, each.name) for each in fields(cls)}


def _declared_type(cls: type, field: str) -> FieldType:
    owner = next(each for each in cls.__mro__ if field in get_annotations(each))
    try:
        return field_type(_hints(owner)[field])
    except (KeyError, NameError, TypeError, ValueError, IndexError):
        if is_listed(cls):
            raise
        return ANYTHING  # An outside class may annotate as it likes.


_hints = cache(get_type_hints)


@cache
def marked(cls: type, mark: str) -> frozenset[str]:
    """The fields whose metadata has `mark`, such as "per_row" or "finding"."""
    return frozenset(each.name for each in fields(cls) if mark in each.metadata)


def defaults(cls: type) -> dict[str, Any]:
    """What a field holds when a file lacks it."""
    return {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in fields(cls)
        if each.default is not MISSING or each.default_factory is not MISSING
    }


def misfit(cls: type, values: Mapping[str, Any]) -> str | None:
    """Why these values cannot be the fields of the class, if they cannot."""
    name, types = cls.__name__, field_types(cls)
    if values.keys() != types.keys():
        return f"a {name} has the wrong fields ({', '.join(sorted(values.keys() ^ types.keys()))})"
    for field, value in values.items():
        withheld = isinstance(value, Withheld) and field in marked(cls, "per_row")
        if not (withheld or types[field].admits(value)):
            return f"{name}.{field} must be {types[field].text}, not this {type(value).__name__}"
    return None
