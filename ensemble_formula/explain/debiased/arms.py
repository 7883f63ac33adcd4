"""A study's treatment, and the two models that its effect needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from ...arrays import Floats, Positions
from ...checks import check_share
from ...core.spec import Spec
from ...core.training import RowValues, row_values
from ...errors import EnsembleFormulaError
from ...formula.values.vectors import missing_rows
from .cross_fitting import CrossFitter, check_learner, takes_classes
from .learner.basis import Block
from .learner.search import Model
from .study import Study
from .targeting import Predictions

_MOST_LEVELS = 20
LEAST_IN_ARM = 5
_MOST_IN_BALANCE = 20  # levels of one factor


def levels_of(study: Study, i: int, advice: str) -> tuple[list[str], Positions]:
    """A variable as a factor: the levels that occur, and each row's code."""
    variable, values = study.design.variables[i], study.frame.values[i]
    distinct, codes = np.unique_inverse(values)
    if len(distinct) > _MOST_LEVELS or values.ndim > 1:
        raise EnsembleFormulaError(
            f"{variable.name} has {len(distinct)} values, and the limit is {_MOST_LEVELS}. {advice}"
        )
    levels = variable.levels
    return [f"{each:.15g}" if levels is None else levels[each] for each in distinct], codes


@dataclass(frozen=True, eq=False)
class Arms:
    """`variable` is the treatment's position in the design, and `codes` count from 0."""

    study: Study
    variable: int
    levels: list[str]
    codes: Positions

    @classmethod
    def of(cls, study: Study, column: str) -> Arms:
        variables = study.design.variables
        i = next(i for i, each in enumerate(variables) if each.column == column)
        levels, codes = levels_of(study, i, "For the slope in a dose, use effects().")
        counts = np.bincount(codes)
        if len(levels) < 2:
            raise EnsembleFormulaError(
                f"{column} is {levels[0]} in every row used, so there is nothing to compare."
            )
        if counts.min() < LEAST_IN_ARM:
            raise EnsembleFormulaError(
                f"Only {counts.min()} of the rows used have {column} = {levels[counts.argmin()]}, "
                f"and each level needs {LEAST_IN_ARM}. Drop that level or join it to another; for "
                "the slope in a dose, use effects()."
            )
        return cls(study, i, levels, codes)

    @property
    def name(self) -> str:
        return self.study.design.variables[self.variable].name

    @property
    def terms(self) -> list[str]:
        """`lm`'s name for each arm against the first."""
        variable = self.study.design.variables[self.variable]
        if variable.levels is None and self.levels == ["0", "1"]:
            return [variable.label]
        return [variable.label + level for level in self.levels[1:]]

    @cached_property
    def indicators(self) -> Floats:
        return np.eye(len(self.levels))[self.codes].T

    @cached_property
    def covariates(self) -> list[int]:
        """The inputs that do not read the treatment."""
        return self.study.inputs_of(self.study.apart_from([self.name]))

    def predictions(
        self, learner: Spec | None, propensity: Spec | float | RowValues, seed: int | None
    ) -> list[Predictions]:
        """One for each split."""
        study, (y,) = self.study, self.study.outcomes
        if propensity is None and learner is not None and takes_classes(learner, study):
            propensity = learner
        known = isinstance(propensity, str | Real) or np.ndim(propensity) == 1  # type: ignore[arg-type]
        model = None if known else check_learner("propensity", propensity)
        fitter = CrossFitter(study, seed, self.codes) if learner or model else None
        # Of two arms, the first has the chance that the second leaves.
        targets = self.indicators[len(self.levels) == 2 :]
        adjuster, found, optimism = study.adjuster, [], 1.0
        if learner is None or not (known or model):
            found = [adjuster.search(each, self.covariates, logistic=True) for each in targets]
        if known:
            chances = self._given(propensity)[None, None]
        elif model and fitter:
            chances = np.hstack([fitter.predict(model, each, [self.name]) for each in targets])
        else:
            pairs = zip(found, targets, strict=True)
            chances = np.vstack([adjuster.held_out_estimates(*each, True) for each in pairs])[None]
        chances = chances.clip(1e-12, 1 - 1e-12)
        if len(targets) == 1:
            chances = np.hstack([1 - chances, chances])
        chances /= chances.sum(axis=1, keepdims=True)
        if learner and fitter:
            outcomes = fitter.predict(learner, y, varied=(self.name, self._examples))
        else:
            outcomes, optimism = self._outcomes(y, found)
        splits = zip(*np.broadcast_arrays(outcomes, chances), strict=True)
        return [Predictions(each, chance, optimism) for each, chance in splits]

    def balance(self, weights: Floats) -> pd.DataFrame:
        """Each covariate's standardised difference between arms, before and after weighting.

        Of several arms, it is that of the one farthest from the first.
        """
        study, rows = self.study, {}
        for i, name, values in (study.inputs[k] for k in self.covariates):
            if values.dtype.kind == "f":
                rows[name] = self._differences(values, weights)
                continue
            levels = (*(study.design.variables[i].levels or ()), "NA")
            counts = np.bincount(values)
            for code in np.sort(np.argsort(-counts, kind="stable")[:_MOST_IN_BALANCE]):
                if counts[code]:
                    rows[name + levels[code]] = self._differences(1.0 * (values == code), weights)
        return pd.DataFrame(
            [(name, *each) for name, each in rows.items()], columns=["term", "before", "after"]
        )

    def _differences(self, values: Floats, weights: Floats) -> list[float]:
        before, after = (
            self.indicators * each / (self.indicators @ each)[:, None]
            for each in (self.study.weights, weights)
        )
        values = values - values.mean()
        spread = (
            np.sqrt(max(np.mean(before @ values**2 - (before @ values) ** 2), 0)) or values.std()
        )
        gaps = ((each[1:] - each[0]) @ values / spread for each in (before, after))
        return [float(each[np.abs(each).argmax()]) for each in gaps]

    @property
    def _examples(self) -> list[int]:
        """A row of each arm."""
        return self.indicators.argmax(axis=1).tolist()

    def _outcomes(self, y: Floats, of_treatment: list[Model]) -> tuple[Floats, float]:
        """The default learner's. It also holds whatever predicts the treatment."""
        adjuster, binary = self.study.adjuster, set(np.unique(y)) == {0, 1}
        own = self.study.inputs_of([self.variable])[0]
        inputs, fixed = [*self.covariates, own], self.indicators[1:]
        model = adjuster.search(y, inputs, fixed, logistic=binary)
        model.pop(Block("line", (own,)), None)
        if not binary:
            # A logistic fit's rows carry about a fifth of the weight, and so do its penalties.
            of_treatment = [
                {
                    block: choice._replace(penalty=5 * choice.penalty)
                    for block, choice in each.items()
                }
                for each in of_treatment
            ]
        joined = adjuster.joined([model, *of_treatment], self.covariates)
        scenarios = []
        for row in self._examples:
            values = list(adjuster.basis.values)
            values[own] = np.full(len(y), values[own][row])
            scenarios.append((values, np.repeat(fixed[:, [row]], len(y), axis=1)))
        estimates = adjuster.held_out_estimates(joined, y, binary, fixed, scenarios)
        return estimates.clip(y.min(), y.max()), adjuster.optimism(joined)

    def _given(self, propensity: object) -> Floats:
        if len(self.levels) > 2:
            raise EnsembleFormulaError(
                f"Known propensities are for two arms, and {self.name} has {len(self.levels)}. "
                "Leave propensity out, or give a spec."
            )
        frame = self.study.frame
        if isinstance(propensity, Real):
            return np.full(len(frame), check_share("propensity", propensity))
        given = row_values("propensity", propensity, frame.table).iloc[frame.rows]  # type: ignore[arg-type]
        chances = pd.to_numeric(given, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        if missing_rows(chances).any() or not 0 < chances.min() <= chances.max() < 1:
            raise EnsembleFormulaError(
                f"propensity must be each row's chance of {self.name} = {self.levels[1]}, above 0 "
                "and below 1. Correct it, or leave it out to have it estimated."
            )
        return chances
