"""LightGBM's parameters that speak of features, checked against the formula's own."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Floats
from ...checks import check_count
from ...errors import EnsembleFormulaError, did_you_mean
from .parameters import BY_FEATURE


def for_features(
    given: Mapping[str, Any], names: Sequence[str], categorical: Collection[int]
) -> dict[str, Any]:
    """The parameters as LightGBM takes them: a value for each feature, and positions from 0."""
    parameters = dict(given)
    for name in BY_FEATURE.keys() & given.keys():
        usual = given.get("max_bin", 255) if name == "max_bin_by_feature" else BY_FEATURE[name]
        parameters[name] = _one_each(name, given[name], names, usual)
    for position, direction in enumerate(parameters.get("monotone_constraints", ())):
        if direction and position in categorical:
            raise EnsembleFormulaError(
                f"monotone_constraints gives a direction to {names[position]}, whose levels have "
                "no order. Give it 0, or make it an ordered factor."
            )
    if "monotone_constraints" not in given:  # LightGBM would read the absent list.
        parameters.pop("monotone_constraints_method", None)
        parameters.pop("monotone_penalty", None)
    if "interaction_constraints" in given:
        parameters["interaction_constraints"] = _sets(given["interaction_constraints"], names)
    if "forcedbins_filename" in given:
        _read_forced("forcedbins_filename", given["forcedbins_filename"], len(names))
    return parameters


def _one_each(name: str, given: Any, features: Sequence[str], usual: float) -> list[Any]:
    if isinstance(given, Mapping):
        by_position = {_position(name, key, features): value for key, value in given.items()}
        return [by_position.get(position, usual) for position in range(len(features))]
    if len(given) != len(features):
        raise EnsembleFormulaError(
            f"{name} has {len(given)} values, but the formula has {len(features)} variables: "
            f"{', '.join(features[:20])}. Give one for each, or a dict by name."
        )
    return list(given)


def _sets(given: Sequence[Sequence[Any]], features: Sequence[str]) -> list[list[int]]:
    """As in R, the variables that no set lists form one more."""
    name = "interaction_constraints"
    sets = [sorted({_position(name, each, features) for each in group}) for group in given]
    rest = sorted(set(range(len(features))).difference(*sets))
    return [each for each in (*sets, rest) if each]


def _position(name: str, given: object, features: Sequence[str]) -> int:
    if not isinstance(given, str):
        return check_count(f"Each position in {name}", given, most=len(features)) - 1
    if given not in features:
        hint = did_you_mean(given, features) or f" They are: {', '.join(features[:20])}."
        raise EnsembleFormulaError(
            f"{name} has {given!r}, which is not among the formula's variables.{hint}"
        )
    return features.index(given)


def check_forced_splits(
    parameters: Mapping[str, Any], x: Floats, categorical: Collection[int], bins: Sequence[int]
) -> None:
    """Each needs room in the tree, a feature with several bins, and rows for two leaves."""
    name, leaves = "forcedsplits_filename", parameters.get("num_leaves", 31)
    fewest = 2 * parameters.get("min_data_in_leaf", 20) / parameters.get("bagging_fraction", 1)
    nodes = [(_read_forced(name, parameters[name], len(bins)), 1, np.arange(len(x)))]
    for number, (node, depth, rows) in enumerate(nodes, start=1):
        feature, threshold = int(node["feature"]), float(node["threshold"])
        if number >= leaves or 0 < parameters.get("max_depth", 0) < depth:
            raise EnsembleFormulaError(
                f"{name} forces more splits than a tree has. Raise num_leaves or max_depth."
            )
        if bins[feature] < 2 or len(rows) < fewest:
            raise EnsembleFormulaError(
                f"{name} forces a split of {len(rows)} rows on feature {feature}, counted from 0, "
                "which has too few rows or values. Lower min_data_in_leaf, or take it out."
            )
        left = (np.equal if feature in categorical else np.less_equal)(x[rows, feature], threshold)
        sides = {"left": rows[left], "right": rows[~left]}
        nodes += [(node[side], depth + 1, part) for side, part in sides.items() if node.get(side)]


def _read_forced(name: str, path: str, width: int) -> Any:
    """LightGBM passes over a file that it cannot read, and follows any position in one."""
    try:
        content = json.loads(Path(path).read_bytes())
        is_splits = name == "forcedsplits_filename"
        nodes = [content] if is_splits else list(content)
        for node in nodes:
            check_count("feature", node["feature"], least=0, most=width - 1)
            for cut in [node["threshold"]] if is_splits else node["bin_upper_bound"]:
                float(cut)
            nodes += [node[side] for side in ("left", "right") if node.get(side)]
        return content
    except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise EnsembleFormulaError(
            f"{name} must name a JSON file in LightGBM's format, with features counted from 0. "
            f"Reading {path!r} gave {type(error).__name__}: {error}"
        ) from error
