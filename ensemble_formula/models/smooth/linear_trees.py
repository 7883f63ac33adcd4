"""Boosted trees with a line in each leaf."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ...arrays import Floats
from ...core.declaring.records import record
from ...core.response import Numbers
from ...core.training import Training
from ...engines.boosting.gate import Boosted, Rows, boost
from ...formula import Design
from .additive import MOST_ROWS_FOR_RIDGE, Additive, RidgedFit
from .numeric_inputs import Inputs
from .scored import InputsFit, ScoredSpec, WorkingRows, with_log_odds


@record
class LinearTrees(ScoredSpec):
    """Boosted trees with a linear model in each leaf, on top of an additive fit.

    It is for a numeric response.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200)}).eval("y = 1 + 2 * x")
    >>> ef.LinearTrees("y ~ x").fit(rows).predict({"x": [2]}).round().tolist()
    [5.0]
    """

    name: ClassVar[str] = "linear_trees"
    responses = (Numbers,)

    def fit_training(self, training: Training) -> LinearTreesFit:
        working = WorkingRows.of(training, (1, 0.5, 0), MOST_ROWS_FOR_RIDGE)
        base = replace(Additive(self.formula).fit_problem(working, training), training=None)
        x, size = training.frame.whole_variables(), len(training)
        start = LinearTreesFit.share_of_additive * base.scores_in_blocks(x)[:, 0]
        weights = None if training.weights is None else training.weights / training.weights.mean()
        design = training.frame.design
        rounds = int(np.clip(10 * size**0.5, 60, 300)) if size < 1500 else 150
        parameters = tree_sizes(size, most_leaves=31) | {
            "objective": "regression",
            "linear_tree": True,
            "linear_lambda": 10,
            "extra_trees": True,
            "feature_fraction": 0.9,
            "learning_rate": 0.07 if size < 1500 else 0.1,
        }
        rows = Rows(
            _leaf_inputs(base.inputs, design, x),
            base.scale.forward(training.response)[:, 0] - start,
            weights,
        )
        # The leaves' sums are split by thread, which would change the last digits.
        trees = boost(rows, categorical_features(design), parameters | {"num_threads": 1}, rounds)
        return LinearTreesFit(
            spec=self,
            sample=base.sample,
            training=training,
            inputs=base.inputs,
            scale=base.scale,
            base=base,
            trees=replace(trees, parameters=parameters),
        )


@record
class LinearTreesFit(InputsFit):
    _internal: ClassVar[str] = "base trees share_of_additive share_of_noise"
    upgrades = (with_log_odds,)

    base: RidgedFit
    trees: Boosted
    # The trees start from this share of the additive fit, which leaves them room to overrule it.
    share_of_additive: float = 0.7
    # They explain some of the noise that it left.
    share_of_noise: float = 0.5

    @property
    def noise(self) -> float:
        return self.share_of_noise * self.base.noise

    def scores(self, x: Floats) -> Floats:
        added = self.trees.predict(_leaf_inputs(self.inputs, self.design, x), "raw")
        return self.share_of_additive * self.base.scores(x) + added


def _leaf_inputs(inputs: Inputs, design: Design, x: Floats) -> Floats:
    """Level codes, and numbers standardised and held in range, so that no leaf runs away."""
    held, factors = np.zeros_like(x), categorical_features(design)
    held[:, factors] = x[:, factors]
    held[:, inputs.numeric] = inputs.standardized(x)
    return held


def categorical_features(design: Design) -> list[int]:
    features = enumerate(design.features)
    return [i for i, feature in features if feature.levels is not None and not feature.ordered]


def tree_sizes(rows: int, most_leaves: int) -> dict[str, Any]:
    """LightGBM's defaults suit many thousands of rows; these follow the size of the table."""
    return {
        "num_leaves": int(np.clip(rows**0.5 / 2, 4, most_leaves)),
        "min_data_in_leaf": int(np.clip(rows / 50, 2, 20)),
        "min_data_in_bin": 1,
        "max_bin": 63 if rows < 5000 else 255,
        "min_data_per_group": 10,
        "cat_smooth": 5,
        "cat_l2": 2,
    }
