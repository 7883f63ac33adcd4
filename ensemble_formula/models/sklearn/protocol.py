"""What is asked of an estimator, also of one that follows scikit-learn's protocol loosely."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ...runtime import rng

_UNSUPERVISED = ("clusterer", "density_estimator", "DensityEstimator", "outlier_detector")


def checked_copy(estimator: Any) -> Any:
    methods = all(callable(getattr(estimator, name, None)) for name in ("fit", "predict"))
    if isinstance(estimator, type) and methods:
        raise EnsembleFormulaError(
            f"Sklearn takes a regressor or classifier first, not its class. Add brackets: "
            f"{estimator.__name__}()."
        )
    if not methods or _kind(estimator) in _UNSUPERVISED:
        raise EnsembleFormulaError(
            f"Sklearn takes a regressor or classifier first, as in Sklearn(Ridge(), 'y ~ .'), "
            f"not {estimator!r}."
        )
    return copied(estimator)


def copied(estimator: Any) -> Any:
    try:
        return clone(estimator, safe=False)
    except RuntimeError:
        # `clone` refuses a constructor that copies its arguments, as CatBoost's does.
        return copy.deepcopy(estimator)


def is_classifier(estimator: Any) -> bool:
    kind = _kind(estimator)
    return kind == "classifier" if kind else hasattr(estimator, "predict_proba")


def _kind(estimator: Any) -> str | None:
    try:
        declared = get_tags(estimator).estimator_type
    except AttributeError:
        declared = None
    return declared or getattr(estimator, "_estimator_type", None)


def seed(estimator: Any, stream: rng.Stream) -> None:
    """Fix every source of randomness within an estimator that has no seed of its own."""
    for name, value in _options(estimator, deep=True).items():
        if name.split("__")[-1] == "random_state" and value is None:
            estimator.set_params(**{name: stream.seed()})
    # Those that `get_params` does not show: in splitters, score functions and a search's grid.
    for part in _parts(estimator):
        options = _options(part)
        if _takes_seed(type(part)) and getattr(part, "random_state", None) is None:
            if not hasattr(part, "set_params"):
                if getattr(part, "shuffle", True):
                    part.random_state = stream.seed()
            elif all(options.get(name) is None for name in ("random_state", "random_seed", "seed")):
                part.set_params(random_state=stream.seed())
        for name, value in options.items():
            if (inspect.isfunction(value) or isinstance(value, partial)) and _takes_seed(value):
                part.set_params(**{name: partial(value, random_state=stream.seed())})


def _options(part: Any, deep: bool = False) -> dict[str, Any]:
    return part.get_params(deep=deep) if hasattr(part, "get_params") else {}


def _parts(value: Any) -> Iterator[Any]:
    """The estimators and splitters within a value. A frozen one is the user's own, and fitted."""
    inside: Any = ()
    if isinstance(value, Mapping | list | tuple):
        inside = value.values() if isinstance(value, Mapping) else value
    elif not isinstance(value, type | FrozenEstimator) and (
        hasattr(value, "fit") or hasattr(value, "get_params") or hasattr(value, "get_n_splits")
    ):
        yield value
        inside = _options(value).values()
    for each in inside:
        yield from _parts(each)


def _takes_seed(function: Any) -> bool:
    """Whether it has a `random_state` that is None unless given."""
    parameter = inspect.signature(function).parameters.get("random_state")
    return parameter is not None and parameter.default is None


def final_step(estimator: Any) -> tuple[str, Any]:
    """The estimator that ends any pipeline, and the prefix that reaches its arguments."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        step, estimator = estimator.steps[-1]
        prefix += f"{step}__"
    return prefix, estimator


def coefficients(estimator: Any, width: int) -> Floats | None:
    """The intercept and the slopes, if they give the estimator's predictions or their logarithm.

    The attributes alone do not settle that: PLS has an `intercept_` that is for centred columns.
    """
    slopes = np.ravel(getattr(estimator, "coef_", ()))
    if len(slopes) != width or slopes.dtype.kind != "f":
        return None
    # The origin, and rows that move the score by about 1 whatever the columns' units.
    steps = np.linspace(0, 1, 4)[:, None] * (1.5 + np.cos(np.arange(width))) / max(width, 1)
    rows = steps / np.where(slopes == 0, 1, np.abs(slopes))
    method = "decision_function" if is_classifier(estimator) else "predict"
    if not hasattr(estimator, method):
        return None
    stated = np.ravel(getattr(estimator, "intercept_", 0.0))[0]
    with np.errstate(all="ignore"):
        answers = np.ravel(getattr(estimator, method)(rows))
        if len(answers) != len(rows):
            return None
        linear = rows @ slopes
        if np.allclose(answers, np.exp(stated + linear), rtol=1e-6, atol=0):
            return np.append(stated, slopes)
    if not np.allclose(answers - answers[0], linear, atol=1e-5 + 1e-14 * abs(answers[0])):
        return None
    return np.append(answers[0], slopes)
