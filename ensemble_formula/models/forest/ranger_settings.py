"""From ranger's options and the training rows to the engine's settings."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.response import Classes, Numbers, Response
from ...core.training import Training
from ...engines.forest import Kind, Settings
from ...errors import EnsembleFormulaError, did_you_mean
from ..features import feature_names
from .ranger_factors import factor_columns
from .ranger_options import ByClass, RangerOptions

_DEFAULT_NODE_SIZES = {"regression": 5, "classification": 1, "probability": 10}


def sampling_weights(training: Training) -> NDArray[np.float64] | None:
    """As in R, equal weights are no weights."""
    weights = training.weights
    return None if weights is None or weights.min() == weights.max() else weights


def engine_settings(spec: RangerOptions, training: Training, seed: int) -> Settings:
    """Fill in R's defaults, and refuse options that do not suit these data."""
    names, response = feature_names(training.frame.design), training.kind
    for_classes: Kind = "probability" if spec.probability else "classification"
    kinds: dict[type[Response], Kind] = {Numbers: "regression", Classes: for_classes}
    kind, n_variables = response.pick(kinds, spec.name), len(names)
    _check_suits_response(spec, kind, response.label)
    always = _columns_named(names, spec.always_split_variables)
    mtry = spec.mtry or math.isqrt(n_variables)
    if mtry + len(always) > n_variables:
        besides = f" besides the {len(always)} in always_split_variables" if always else ""
        raise EnsembleFormulaError(
            f"mtry is {mtry}, but there are only {n_variables - len(always)} variables to draw "
            f"from{besides}. Lower mtry."
        )
    if spec.splitrule == "extratrees":
        _check_suits_extratrees(spec, training)
    by_class = spec.class_weights
    return Settings(
        kind=kind,
        n_classes=len(response.classes),
        num_trees=spec.num_trees,
        seed=seed,
        replace=spec.with_replacement,
        mtry=mtry,
        always_tried=always,
        random_splits=spec.num_random_splits if spec.splitrule == "extratrees" else 0,
        min_node_size=spec.min_node_size or _DEFAULT_NODE_SIZES[kind],
        min_bucket=spec.min_bucket or 1,
        max_depth=spec.max_depth or None,
        class_weights=_in_level_order("class_weights", by_class, response) if by_class else None,
        out_of_bag=spec.oob_error,
        importance="permutation" if spec.importance == "permutation" else "impurity",
        keep_inbag=spec.keep_inbag,
        quantiles=spec.quantreg,
        **_sample_sizes(spec, training),
    )


def _check_suits_response(spec: RangerOptions, kind: Kind, label: str) -> None:
    if kind == "regression":
        misfits = {
            'splitrule="gini"': spec.splitrule == "gini",
            "class_weights": spec.class_weights is not None,
            "A sample_fraction for each class": not isinstance(spec.sample_fraction, float | None),
        }
        problem = (
            f"needs classes, but {label} is numeric. Pass classification=True, or leave it out"
        )
    else:
        misfits = {'splitrule="variance"': spec.splitrule == "variance", "quantreg": spec.quantreg}
        problem = f"needs a numeric response, but {label} is treated as classes. Leave it out"
    for option, is_given in misfits.items():
        if is_given:
            raise EnsembleFormulaError(f"{option} {problem}.")


def _check_suits_extratrees(spec: RangerOptions, training: Training) -> None:
    design = training.frame.design
    factors = [design.features[column] for column in factor_columns(design)]
    unordered = [factor.name for factor in factors if not factor.ordered]
    if unordered and spec.respect_unordered_factors is None:
        raise EnsembleFormulaError(
            f'With splitrule="extratrees", R splits a factor such as {unordered[0]} by '
            '"partition", which is not supported. Pass respect_unordered_factors="order" or '
            '"ignore".'
        )
    if gaps := np.flatnonzero(training.frame.missing().any(axis=0)).tolist():
        raise EnsembleFormulaError(
            f'splitrule="extratrees" cannot learn from the missing values in '
            f'{design.variables[gaps[0]].name}. Fill them in, or pass na_action="omit".'
        )


def _columns_named(features: list[str], names: Sequence[str]) -> tuple[int, ...]:
    for name in names:
        if name not in features:
            raise EnsembleFormulaError(
                f"always_split_variables has {name!r}, which is not among the formula's "
                f"variables.{did_you_mean(name, features)}"
            )
    return tuple(sorted(map(features.index, names)))


def _in_level_order(name: str, given: ByClass, kind: Response) -> tuple[float, ...]:
    levels, values = kind.variable.levels or (), given
    if isinstance(given, Mapping):
        pairs = zip(levels, map(str, kind.classes), strict=True)
        keys = [level if level in given else label for level, label in pairs]
        values = [given[key] for key in keys if key in given]
    if not len(given) == len(values) == len(levels):
        raise EnsembleFormulaError(
            f"{name} needs one number for each class of {kind.label} "
            f"({', '.join(levels)}), but got {given}."
        )
    return tuple(values)


def _sample_sizes(spec: RangerOptions, training: Training) -> dict[str, Any]:
    fraction, weights = spec.sampled_share, sampling_weights(training)
    if isinstance(fraction, float | int):
        size = int(len(training) * fraction)
        if size == 0:
            raise EnsembleFormulaError(
                f"A sample_fraction of {fraction} draws none of the {len(training)} rows. Raise it."
            )
        if not (spec.with_replacement or weights is None or np.count_nonzero(weights) >= size):
            raise EnsembleFormulaError(
                f"Each tree draws {size} rows without replacement, but only "
                f"{np.count_nonzero(weights)} have a weight above 0. Lower sample_fraction."
            )
        return {"sample_size": size}
    if weights is not None:
        raise EnsembleFormulaError(
            "Give case_weights or a sample_fraction for each class, not both."
        )
    fractions = _in_level_order("sample_fraction", fraction, training.kind)
    sizes = tuple(int(len(training) * each + 0.5) for each in fractions)
    available = np.bincount(training.response, minlength=len(sizes))
    if not spec.with_replacement and (short := np.flatnonzero(sizes > available)).size:
        raise EnsembleFormulaError(
            f"sample_fraction asks for {sizes[short[0]]} rows of class "
            f"{(training.kind.variable.levels or ())[short[0]]} without replacement, but there are "
            f"{available[short[0]]}. Each fraction is a share of all {len(training)} rows."
        )
    return {"class_sample_sizes": sizes}
