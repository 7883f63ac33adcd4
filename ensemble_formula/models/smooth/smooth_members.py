"""Default members that trees and `lm` leave room for: smooth, penalised and at home with gaps.

Each learns its imputations, scales and penalties from its own training rows, so within each fold.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats, Positions
from ...checks import print_settings
from ...core.fit import Fit
from ...core.records import record
from ...core.response import Classes, Numbers, Response
from ...core.spec import Spec
from ...core.training import Training
from ...engines import neural
from ...engines.boosting.gate import Boosted, Rows, boost
from ...engines.ridge import Ridge, fit_ridge
from ...formula import Design, Frame
from ...render.printed_tables import frame_block
from ...render.summary import Summary
from ...runtime import rng
from .numeric_inputs import Inputs, LogOdds, ResponseScale, at_most, learn_inputs, learn_scale

_ROWS_PER_BLOCK = 10_000
_MOST_COLUMNS = 300
# Models this small learn no more from further rows.
_MOST_ROWS_FOR_RIDGE = 30_000
_MOST_ROWS_FOR_EMPHASIS = 4_000
_MOST_ROWS_FOR_NETWORKS = 250_000


@dataclass(frozen=True, eq=False)
class _Problem:
    """Rows of positive weight, with weights that average 1."""

    x: Floats
    targets: Floats
    weights: Floats
    inputs: Inputs
    scale: ResponseScale | LogOdds


def _problem(training: Training, most_rows: int, powers: tuple[float, ...]) -> _Problem:
    weights = training.weights_or_ones
    rows = np.flatnonzero(weights)
    rows = rows[at_most(most_rows, len(rows))]
    frame = training.frame if len(rows) == len(training) else training.frame.take(rows)
    x, y = frame.whole_variables(), training.kind.targets(training.response[rows])
    weights = weights[rows] / weights[rows].mean()
    inputs = learn_inputs(frame.design, x, y, weights, _MOST_COLUMNS)
    # Rows left out here may be transformed later, so they too must allow the power.
    lowest = training.response.min()
    allowed = tuple(p for p in powers if p == 1 or lowest > 0 or (lowest == 0 and p > 0))
    scales: dict[type[Response], Callable[[], ResponseScale | LogOdds]] = {
        Numbers: lambda: learn_scale(y, weights, inputs.linear(x), allowed),
        Classes: LogOdds,
    }
    scale = training.kind.pick(scales, "A smooth model")()
    return _Problem(x, scale.forward(y), weights, inputs, scale)


def _with_log_odds(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"scale": fields["scale"] or LogOdds()}


def _with_cosines(fields: dict[str, Any]) -> dict[str, Any]:
    return {"cosines": fields.pop("waves")} | _with_log_odds(fields)


@record
class SmoothSpec(Spec):
    na_actions: ClassVar[tuple[str, ...]] = ("learn", *Spec.na_actions)

    na_action: str = "learn"


@record
class SmoothFit(Fit):
    _internal: ClassVar[str] = "inputs scale scores scores_in_blocks noise upgrades"

    inputs: Inputs
    scale: ResponseScale | LogOdds

    @abstractmethod
    def scores(self, x: Floats) -> Floats:
        """From whole variables, shape (rows, outputs): on the working scale, or log odds."""

    @property
    @abstractmethod
    def noise(self) -> float:
        """The error variance on the working scale."""

    def estimate(self, frame: Frame) -> Floats:
        return self.scale.mean(self.scores_in_blocks(frame.whole_variables()), self.noise)

    def scores_in_blocks(self, x: Floats) -> Floats:
        starts = range(0, max(len(x), 1), _ROWS_PER_BLOCK)
        return np.vstack([self.scores(x[start : start + _ROWS_PER_BLOCK]) for start in starts])

    def tidy(self) -> pd.DataFrame:
        """The variables.

        Returns
        -------
        DataFrame
            Each `term`, with the number of `columns` that it gives the model.
        """
        names = [feature.name for feature in self.design.features]
        columns = np.bincount(self.inputs.features, minlength=len(names))
        return pd.DataFrame({"term": names, "columns": columns})

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        lines = [f"Call:\n{self.spec.call()}\n", f"Rows: {self.sample.described()}"]
        lines += filter(None, [self.scale.note])
        table = self.tidy().set_index("term").rename_axis(None)
        return Summary("\n".join([*lines, ""]), frame_block(table, *print_settings(digits, scipen)))


@record
class Ridged(SmoothSpec):
    """A linear, logistic or multinomial model with a ridge penalty for each variable.

    The penalties maximise the marginal likelihood, so there is nothing to tune.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200)}).eval("y = 1 + 2 * x")
    >>> ef.Ridged("y ~ x").fit(rows).predict({"x": [2]}).round().tolist()
    [5.0]
    """

    name: ClassVar[str] = "ridge"
    curved: ClassVar[bool] = False

    def fit_training(self, training: Training) -> RidgedFit:
        powers = (1, 0.5) if self.curved else (1,)
        return self.fit_problem(_problem(training, _MOST_ROWS_FOR_RIDGE, powers), training)

    def fit_problem(self, problem: _Problem, training: Training) -> RidgedFit:
        inputs, count = problem.inputs, len(problem.inputs.numeric)
        spare = (_MOST_COLUMNS - len(inputs.features)) // max(count, 1)
        cosines = int(min(np.clip(len(problem.x) ** 0.4 / 2, 3, 12), spare)) if self.curved else 0
        linear = np.unique_inverse(inputs.features)[1]
        slopes = linear.max(initial=-1) + 1
        groups = np.concatenate([linear, slopes + np.repeat(np.arange(count), cosines)])
        kinds = np.repeat([0, 1], [slopes, count])
        columns = _additive_columns(inputs, cosines, problem.x)
        return RidgedFit(
            spec=self,
            sample=training.sample(),
            training=training,
            inputs=inputs,
            scale=problem.scale,
            cosines=cosines,
            ridge=fit_ridge(columns, problem.targets, problem.weights, groups, kinds),
        )


@record
class Additive(Ridged):
    """An additive model: like `Ridged`, with a smooth curve for each numeric variable.

    A curve is a line plus up to 12 cosines of the variable's rank.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200)}).eval("y = 1 + 2 * x")
    >>> ef.Additive("y ~ x").fit(rows).predict({"x": [2]}).round().tolist()
    [5.0]
    """

    name: ClassVar[str] = "additive"
    curved: ClassVar[bool] = True


@record
class RidgedFit(SmoothFit):
    _internal: ClassVar[str] = "cosines ridge effect_sizes"
    upgrades = (_with_cosines,)

    cosines: int
    ridge: Ridge

    @property
    def noise(self) -> float:
        return self.ridge.noise

    def scores(self, x: Floats) -> Floats:
        return self.ridge.scores(_additive_columns(self.inputs, self.cosines, x))

    def tidy(self) -> pd.DataFrame:
        """The variables.

        Returns
        -------
        DataFrame
            Each `term`, its number of `columns`, and the degrees of freedom `df` that it spends.
        """
        table = super().tidy()
        return table.assign(df=np.bincount(self._owners, self.ridge.freedom, len(table)))

    def effect_sizes(self, x: Floats) -> Floats:
        """The standard deviation of each feature's part in the scores of these rows."""
        columns = _additive_columns(self.inputs, self.cosines, x)
        columns -= columns.mean(axis=0)
        same_feature = self._owners[:, None] == self._owners
        variances = (columns.T @ columns * same_feature) @ self.ridge.slopes * self.ridge.slopes
        return np.sqrt(
            np.bincount(self._owners, variances.sum(axis=1), x.shape[1]).clip(0) / len(x)
        )

    @property
    def _owners(self) -> Positions:
        return np.concatenate([self.inputs.features, np.repeat(self.inputs.numeric, self.cosines)])


def _additive_columns(inputs: Inputs, cosines: int, x: Floats) -> Floats:
    return (
        np.hstack([inputs.linear(x), inputs.cosine_basis(x, cosines)])
        if cosines
        else inputs.linear(x)
    )


@record
class Neural(SmoothSpec):
    """The mean of four neural networks, each with one hidden layer of 48 units.

    A normal prior on the weights keeps them smooth, so they suit small and noisy tables.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200)}).eval("y = 1 + 2 * x")
    >>> ef.Neural("y ~ x", seed=1).fit(rows).predict({"x": [2]}).round().tolist()
    [5.0]
    """

    name: ClassVar[str] = "neural"

    seed: int | None = None

    def fit_training(self, training: Training) -> NeuralFit:
        seed = rng.draw_seed() if self.seed is None else self.seed
        problem = _problem(training, _MOST_ROWS_FOR_NETWORKS, (1, 0.5))
        emphasis = _emphasis(problem, training)
        columns = _network_columns(problem.inputs, problem.x, NeuralFit.rank_span) * emphasis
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
    _internal: ClassVar[str] = "emphasis networks rank_span"
    upgrades = (_with_log_odds,)

    seed: int
    emphasis: Floats
    networks: neural.Networks
    # The width of the range over which ranks are spread, to match standardised numbers.
    rank_span: float = 3.0

    @property
    def noise(self) -> float:
        return self.networks.noise

    def scores(self, x: Floats) -> Floats:
        return self.networks.scores(
            _network_columns(self.inputs, x, self.rank_span) * self.emphasis
        )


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


def _network_columns(inputs: Inputs, x: Floats, rank_span: float) -> Floats:
    return np.hstack([inputs.linear(x), rank_span * (inputs.ranks(x) - 0.5)])


@record
class LinearTrees(SmoothSpec):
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
        problem = _problem(training, _MOST_ROWS_FOR_RIDGE, (1, 0.5, 0))
        base = replace(Additive(self.formula).fit_problem(problem, training), training=None)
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
        trees = boost(rows, _categorical(design), parameters | {"num_threads": 1}, rounds)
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
class LinearTreesFit(SmoothFit):
    _internal: ClassVar[str] = "base trees share_of_additive share_of_noise"
    upgrades = (_with_log_odds,)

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
