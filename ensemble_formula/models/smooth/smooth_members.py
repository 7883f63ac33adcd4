"""Default members that trees and `lm` leave room for: smooth, penalised and at home with gaps.

Each learns its fillings, scales and penalties from its own training rows, so within each fold.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats, Positions
from ...checks import print_settings
from ...core.fit import Fit
from ...core.records import record
from ...core.spec import Spec
from ...core.training import Training
from ...engines import neural
from ...engines.boosting.gate import Boosted, Rows, boost
from ...engines.ridge import Ridge, fit_ridge, softmax
from ...formula import Design, Frame
from ...render.printed_tables import frame_block
from ...render.summary import Summary
from ...runtime import rng
from .numeric_inputs import Inputs, ResponseScale, at_most, learn_inputs, learn_scale

_ROWS_PER_BLOCK = 10_000
_MOST_COLUMNS = 300
# Models this small learn no more from further rows.
_MOST_ROWS_FOR_RIDGE = 30_000
_MOST_ROWS_FOR_EMPHASIS = 4_000
_MOST_ROWS_FOR_NETWORKS = 250_000
# The trees start from this share of the additive fit, which leaves them room to overrule it.
_SHARE_OF_ADDITIVE = 0.7


@dataclass(frozen=True, eq=False)
class _Problem:
    """Rows of positive weight, with weights that average 1."""

    x: Floats
    targets: Floats
    weights: Floats
    inputs: Inputs
    scale: ResponseScale | None


def _problem(training: Training, most_rows: int, powers: tuple[float, ...]) -> _Problem:
    weights = training.weights_or_ones
    rows = np.flatnonzero(weights)
    rows = rows[at_most(most_rows, len(rows))]
    frame = training.frame if len(rows) == len(training) else training.frame.take(rows)
    x, y, weights = frame.whole_variables(), training.response[rows], weights[rows]
    weights = weights / weights.mean()
    inputs = learn_inputs(frame, x, weights, _MOST_COLUMNS)
    assert frame.design.response is not None
    if (levels := frame.design.response.levels) is not None:
        return _Problem(x, np.eye(len(levels))[y], weights, inputs, None)
    # Rows left out here may be transformed later, so they too must allow the power.
    lowest = training.response.min()
    allowed = tuple(p for p in powers if p == 1 or lowest > 0 or (lowest == 0 and p > 0))
    scale = learn_scale(y, weights, inputs.linear(x), allowed)
    return _Problem(x, scale.forward(y)[:, None], weights, inputs, scale)


@record
class SmoothSpec(Spec):
    na_actions: ClassVar[tuple[str, ...]] = ("learn", *Spec.na_actions)

    na_action: str = "learn"


@record
class SmoothFit(Fit):
    inputs: Inputs
    scale: ResponseScale | None

    @abstractmethod
    def scores(self, x: Floats) -> Floats:
        """From whole variables, shape (rows, outputs): on the working scale, or log odds."""

    @property
    @abstractmethod
    def noise(self) -> float:
        """The error variance on the working scale."""

    def estimate(self, frame: Frame) -> Floats:
        scores = self.scores_in_blocks(frame.whole_variables())
        return softmax(scores) if self.scale is None else self.scale.mean(scores[:, 0], self.noise)

    def scores_in_blocks(self, x: Floats) -> Floats:
        starts = range(0, max(len(x), 1), _ROWS_PER_BLOCK)
        return np.vstack([self.scores(x[start : start + _ROWS_PER_BLOCK]) for start in starts])

    def tidy(self) -> pd.DataFrame:
        """The variables, with the number of columns that each gives the model."""
        names = [feature.name for feature in self.design.features]
        columns = np.bincount(self.inputs.features, minlength=len(names))
        return pd.DataFrame({"term": names, "columns": columns})

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        lines = [f"Call:\n{self.spec.call()}\n", f"Rows: {self.sample.described()}"]
        if self.scale is not None and self.scale.power != 1:
            scale = "square root" if self.scale.power else "logarithm"
            lines.append(f"Fitted to the {scale} of the response, and transformed back.")
        table = self.tidy().set_index("term").rename_axis(None)
        return Summary("\n".join([*lines, ""]), frame_block(table, *print_settings(digits, scipen)))


@record
class Ridged(SmoothSpec):
    """A linear, logistic or multinomial model, with penalties chosen by marginal likelihood."""

    name: ClassVar[str] = "ridge"
    curved: ClassVar[bool] = False

    def fit_training(self, training: Training) -> RidgedFit:
        powers = (1, 0.5) if self.curved else (1,)
        return self.fit_problem(_problem(training, _MOST_ROWS_FOR_RIDGE, powers), training)

    def fit_problem(self, problem: _Problem, training: Training) -> RidgedFit:
        inputs, count = problem.inputs, len(problem.inputs.numeric)
        room = (_MOST_COLUMNS - len(inputs.features)) // max(count, 1)
        waves = int(min(np.clip(len(problem.x) ** 0.4 / 2, 3, 12), room)) if self.curved else 0
        linear = np.unique_inverse(inputs.features)[1]
        slopes = linear.max(initial=-1) + 1
        groups = np.concatenate([linear, slopes + np.repeat(np.arange(count), waves)])
        kinds = np.repeat([0, 1], [slopes, count])
        columns = _additive_columns(inputs, waves, problem.x)
        return RidgedFit(
            spec=self,
            sample=training.sample(),
            training=training,
            inputs=inputs,
            scale=problem.scale,
            waves=waves,
            ridge=fit_ridge(columns, problem.targets, problem.weights, groups, kinds),
        )


@record
class Additive(Ridged):
    """Like `Ridged`, with a smooth curve for each numeric variable."""

    name: ClassVar[str] = "additive"
    curved: ClassVar[bool] = True


@record
class RidgedFit(SmoothFit):
    waves: int
    ridge: Ridge

    @property
    def noise(self) -> float:
        return self.ridge.noise

    def scores(self, x: Floats) -> Floats:
        return self.ridge.scores(_additive_columns(self.inputs, self.waves, x))

    def tidy(self) -> pd.DataFrame:
        """The variables, with the degrees of freedom that each spends."""
        table = super().tidy()
        return table.assign(df=np.bincount(self._owners, self.ridge.freedom, len(table)))

    def effect_sizes(self, x: Floats) -> Floats:
        """The standard deviation of each feature's part in the scores of these rows."""
        columns = _additive_columns(self.inputs, self.waves, x)
        columns -= columns.mean(axis=0)
        same_feature = self._owners[:, None] == self._owners
        variances = (columns.T @ columns * same_feature) @ self.ridge.slopes * self.ridge.slopes
        return np.sqrt(
            np.bincount(self._owners, variances.sum(axis=1), x.shape[1]).clip(0) / len(x)
        )

    @property
    def _owners(self) -> Positions:
        return np.concatenate([self.inputs.features, np.repeat(self.inputs.numeric, self.waves)])


def _additive_columns(inputs: Inputs, waves: int, x: Floats) -> Floats:
    return np.hstack([inputs.linear(x), inputs.waves(x, waves)]) if waves else inputs.linear(x)


@record
class Neural(SmoothSpec):
    """The mean of a few small neural networks."""

    name: ClassVar[str] = "neural"

    seed: int | None = None

    def fit_training(self, training: Training) -> NeuralFit:
        seed = rng.draw_seed() if self.seed is None else self.seed
        problem = _problem(training, _MOST_ROWS_FOR_NETWORKS, (1, 0.5))
        emphasis = _emphasis(problem, training)
        columns = _network_columns(problem.inputs, problem.x) * emphasis
        steps = int(200 * max(1, len(columns) / 200) ** 0.7)
        return NeuralFit(
            spec=self,
            sample=training.sample(),
            training=training,
            inputs=problem.inputs,
            scale=problem.scale,
            seed=seed,
            emphasis=emphasis,
            networks=neural.train(columns, problem.targets, problem.weights, steps, seed),
        )


@record
class NeuralFit(SmoothFit):
    seed: int
    emphasis: Floats
    networks: neural.Networks

    @property
    def noise(self) -> float:
        return self.networks.noise

    def scores(self, x: Floats) -> Floats:
        return self.networks.scores(_network_columns(self.inputs, x) * self.emphasis)


def _emphasis(problem: _Problem, training: Training) -> Floats:
    """Scales that favour the inputs with an additive effect, without shutting out the others."""
    rows = at_most(_MOST_ROWS_FOR_EMPHASIS, len(problem.x))
    weights = problem.weights[rows]
    part = replace(
        problem, x=problem.x[rows], targets=problem.targets[rows], weights=weights / weights.mean()
    )
    sizes = Additive().fit_problem(part, training).effect_sizes(part.x)
    padded = sizes + (0.3 * sizes.mean() or 1.0)
    inputs = problem.inputs
    return np.sqrt(padded / padded.mean())[np.concatenate([inputs.features, inputs.numeric])]


def _network_columns(inputs: Inputs, x: Floats) -> Floats:
    return np.hstack([inputs.linear(x), 3 * (inputs.ranks(x) - 0.5)])


@record
class LinearTrees(SmoothSpec):
    """For numbers: boosted trees with a linear model in each leaf, on top of an additive fit."""

    name: ClassVar[str] = "linear_trees"

    def fit_training(self, training: Training) -> LinearTreesFit:
        problem = _problem(training, _MOST_ROWS_FOR_RIDGE, (1, 0.5, 0))
        base = replace(Additive(self.formula).fit_problem(problem, training), training=None)
        assert base.scale is not None
        x, size = training.frame.whole_variables(), len(training)
        start = _SHARE_OF_ADDITIVE * base.scores_in_blocks(x)[:, 0]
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
            base.scale.forward(training.response) - start,
            weights,
        )
        # The leaves' sums are split by thread, which would change the last digits.
        trees = boost(rows, _categorical(design), parameters | {"num_threads": 1}, rounds)
        return LinearTreesFit(
            spec=self,
            sample=base.sample,
            training=training,
            inputs=base.inputs,
            scale=base.scale,
            base=base,
            trees=replace(trees, parameters=parameters),
            share_of_additive=_SHARE_OF_ADDITIVE,
        )


@record
class LinearTreesFit(SmoothFit):
    base: RidgedFit
    trees: Boosted
    share_of_additive: float = 0.7

    @property
    def noise(self) -> float:
        """The trees explain some of what the additive fit left."""
        return self.base.noise / 2

    def scores(self, x: Floats) -> Floats:
        added = self.trees.predict(_leaf_inputs(self.inputs, self.design, x), "raw")
        return self.share_of_additive * self.base.scores(x) + added


def _leaf_inputs(inputs: Inputs, design: Design, x: Floats) -> Floats:
    """Level codes, and numbers standardised and held in range, so that no leaf runs away."""
    held, factors = np.zeros_like(x), _categorical(design)
    held[:, factors] = x[:, factors]
    held[:, inputs.numeric] = inputs.standardized(x)
    return held


def _categorical(design: Design) -> list[int]:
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
