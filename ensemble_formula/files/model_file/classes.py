"""The classes that a file may hold, and the type of each of their fields.

A file names a class as `CLASSES` does, never by its module, so classes can move freely. Their
fields are the format. To change one: raise `FORMAT_VERSION`, add the step to `MIGRATIONS`, and
run `python -m tests.saved.make`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from importlib import import_module
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ...models.training import Withheld

FORMAT_VERSION = 1
# For each earlier version, the function that turns its model.json into the next version's.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}

_BY_MODULE = {
    "formula": "Column Design Formula Frame Term Variable",
    "formula.contrasts": "Contrast",
    "engines.forest": "Forest Settings",
    "engines.lightgbm": "Boosted",
    "engines.linear": "Solution",
    "engines.neural": "Networks",
    "engines.ridge": "Ridge",
    "models.lightgbm": "LightGBM LightGBMFit",
    "models.linear.glm": "Glm GlmFit",
    "models.linear.lm": "Lm LmFit",
    "models.ranger": "Ranger",
    "models.ranger_fit": "RangerFit",
    "models.sklearn": "Sklearn SklearnFit",
    "models.training": "Sample Training Withheld",
    "models.tree": "Tree TreeFit",
    "models.tree_growing": "Trees",
    "models.tree_rules": "Contents",
    "ensembles.adaboost": "AdaBoost AdaBoostFit",
    "ensembles.assessment": "Assessment Gap",
    "ensembles.auto": "Corrected Sharpened",
    "ensembles.averaging": "Average",
    "ensembles.bagging": "Bagging BaggingFit",
    "ensembles.combined": "EnsembleFit Findings",
    "ensembles.combiners": "Median Weighted",
    "ensembles.conformal": "Calibration",
    "ensembles.ensemble": "Ensemble",
    "ensembles.filled": "Filled FilledFit",
    "ensembles.folds": "Folds",
    "ensembles.learners": "FittedLearner FittedLearners TreeLearners",
    "ensembles.numeric_inputs": "Inputs ResponseScale",
    "ensembles.smooth_members": (
        "Additive LinearTrees LinearTreesFit Neural NeuralFit Ridged RidgedFit"
    ),
    "ensembles.stacker": "Stacker",
}
CLASSES = {name: module for module, names in _BY_MODULE.items() for name in names.split()}


class FieldType(NamedTuple):
    """A type in words that depend on neither Python's version nor ours, and the test for it."""

    text: str
    admits: Callable[[Any], bool]


def _instances(text: str, *classes: type) -> FieldType:
    return FieldType(text, lambda value: isinstance(value, classes))


ROW_VALUES = FieldType("row values", lambda _: True)
_ANYTHING = FieldType("anything", lambda _: True)
_PLAIN_TYPES: dict[Any, FieldType] = {
    Any: _ANYTHING,
    object: _ANYTHING,
    NoneType: _instances("nothing", NoneType),
    bool: _instances("flag", bool, np.bool_),
    int: _instances("integer", Integral),
    float: _instances("number", Real),
    str: _instances("text", str),
    pd.DataFrame: _instances("table", pd.DataFrame),
    pd.Series: _instances("series", pd.Series),
}
_ARRAY_ITEMS: dict[type, str] = {np.floating: "numbers", np.integer: "integers", np.bool_: "flags"}


@cache
def saved_class(name: str) -> type:
    """Imports the class's module on first use, so that a file loads only what it needs."""
    return getattr(import_module(f"ensemble_formula.{CLASSES[name]}"), name)


def saved_name(cls: type) -> str | None:
    name = cls.__name__
    return name if name in CLASSES and saved_class(name) is cls else None


@cache
def field_types(name: str) -> dict[str, FieldType]:
    cls = saved_class(name)
    hints = get_type_hints(cls)
    return {each.name: _field_type(hints[each.name]) for each in fields(cls)}


@cache
def per_row_fields(name: str) -> frozenset[str]:
    return frozenset(each.name for each in fields(saved_class(name)) if "per_row" in each.metadata)


def defaults(name: str) -> dict[str, Any]:
    """What a field holds when a file lacks it."""
    return {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in fields(saved_class(name))
        if each.default is not MISSING or each.default_factory is not MISSING
    }


def misfit(name: str, values: Mapping[str, Any]) -> str | None:
    """Why these values cannot be the fields of the class, if they cannot."""
    types = field_types(name)
    if values.keys() != types.keys():
        return f"a {name} has the wrong fields ({', '.join(sorted(values.keys() ^ types.keys()))})"
    for field, value in values.items():
        withheld = isinstance(value, Withheld) and field in per_row_fields(name)
        if not (withheld or types[field].admits(value)):
            return f"{name}.{field} must be {types[field].text}, not this {type(value).__name__}"
    return None


def _field_type(hint: Any) -> FieldType:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is ArrayLike or ArrayLike in arguments:
        return ROW_VALUES
    if origin in (Union, UnionType):
        return _either(arguments)
    if origin is Literal:
        return FieldType(
            " or ".join(sorted(map(repr, arguments))),
            lambda value: isinstance(value, str | int) and value in arguments,
        )
    if origin in (np.ndarray, NDArray):
        return _array(arguments[-1])
    if origin is Callable:
        return FieldType("function", callable)
    if origin is not None:
        return _container(
            origin, [_field_type(each) for each in arguments if each is not ...], hint
        )
    if isinstance(hint, type) and is_dataclass(hint):
        return _instances(hint.__name__, hint)
    return _PLAIN_TYPES[hint]


def _either(hints: tuple[Any, ...]) -> FieldType:
    # Up to NumPy 2.4, ArrayLike is a union, which melts into the one that holds it.
    if get_args(ArrayLike) and all(each in hints for each in get_args(ArrayLike)):
        return ROW_VALUES
    options = [_field_type(each) for each in hints]
    return FieldType(
        " or ".join(sorted(each.text for each in options)),
        lambda value: any(each.admits(value) for each in options),
    )


def _array(item: Any) -> FieldType:
    scalar = get_args(item)[0] if get_origin(item) is np.dtype else item
    scalar = get_origin(scalar) or scalar
    ancestors = getattr(scalar, "__mro__", ())
    family = next((each for each in _ARRAY_ITEMS if each in ancestors), np.generic)
    return FieldType(
        f"array of {_ARRAY_ITEMS.get(family, 'anything')}",
        lambda value: isinstance(value, np.ndarray) and issubclass(value.dtype.type, family),
    )


def _container(origin: Any, parts: list[FieldType], hint: Any) -> FieldType:
    inside = ", ".join(part.text for part in parts)
    if issubclass(origin, Mapping):
        keys, items = (part.admits for part in parts)
        return FieldType(
            f"mapping of ({inside})",
            lambda value: (
                isinstance(value, Mapping)
                and all(keys(key) and items(item) for key, item in value.items())
            ),
        )
    if origin is tuple and ... not in get_args(hint):
        return FieldType(
            f"({inside})",
            lambda value: (
                isinstance(value, tuple)
                and len(value) == len(parts)
                and all(part.admits(item) for part, item in zip(parts, value, strict=True))
            ),
        )
    (part,) = parts
    return FieldType(
        f"sequence of ({inside})",
        lambda value: isinstance(value, Sequence) and all(map(part.admits, value)),
    )
