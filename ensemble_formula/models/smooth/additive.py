"""Penalised linear and additive models."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats, Positions
from ...core.declaring.records import record
from ...core.training import Training
from ...engines.smooth.ridge import Ridge, fit_ridge
from .numeric_inputs import Inputs
from .scored import MOST_COLUMNS, InputsFit, ScoredSpec, WorkingRows, with_log_odds

# Models this small learn no more from further rows.
MOST_ROWS_FOR_RIDGE = 30_000


@record
class Ridged(ScoredSpec):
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
        return self.fit_problem(WorkingRows.of(training, powers, MOST_ROWS_FOR_RIDGE), training)

    def fit_problem(self, working: WorkingRows, training: Training) -> RidgedFit:
        inputs, count = working.inputs, len(working.inputs.numeric)
        spare = (MOST_COLUMNS - len(inputs.features)) // max(count, 1)
        cosines = int(min(np.clip(len(working.x) ** 0.4 / 2, 3, 12), spare)) if self.curved else 0
        linear = np.unique_inverse(inputs.features)[1]
        slopes = linear.max(initial=-1) + 1
        groups = np.concatenate([linear, slopes + np.repeat(np.arange(count), cosines)])
        kinds = np.repeat([0, 1], [slopes, count])
        columns = _additive_columns(inputs, cosines, working.x)
        return RidgedFit(
            spec=self,
            sample=training.sample(),
            training=training,
            inputs=inputs,
            scale=working.scale,
            cosines=cosines,
            ridge=fit_ridge(columns, working.targets, working.weights, groups, kinds),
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


def _with_cosines(fields: dict[str, Any]) -> dict[str, Any]:
    return {"cosines": fields.pop("waves")} | with_log_odds(fields)


@record
class RidgedFit(InputsFit):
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
