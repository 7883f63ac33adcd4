"""Combining members that are already fitted, on rows that they did not see."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import pandas as pd

from ..checks import known_arguments
from ..core.declaring.records import record
from ..core.fit import Fit
from ..core.spec import Host, Spec, brief
from ..core.training import RowValues, Sample, Table, Training
from ..errors import EnsembleFormulaError
from ..evaluation.copies import note_on_copies
from ..evaluation.extrapolation import NEAR
from ..evaluation.held_out import complete_rows, known_responses
from ..evaluation.making_folds import units_of_scoring
from ..evaluation.members import Fits, check_same_response, estimates_of_all, joint_design, named
from ..evaluation.overlap import models_that_saw
from ..evaluation.preparing import without_idle_rows
from ..formula import Design, Formula, as_table
from .combining.combiners import Method
from .combining.methods import Combining
from .ensemble_fit import EnsembleFit


@record
class Average(Combining):
    """The spec of `average` and `stack`: fitted members, and how to combine them.

    Parameters
    ----------
    members : dict or list of fits
        Fitted models of the same response. Those in a list are named by their kind.
    """

    name: ClassVar[str] = "average"
    na_actions: ClassVar[tuple[str, ...]] = ("omit", "exclude")

    members: dict[str, Fit]
    method: Method = "equal"

    def __post_init__(self) -> None:
        super().__post_init__()
        members = named(self.members, "members")
        check_same_response({name: member.kind for name, member in members.items()})
        self._settle(members=members, formula=self.method if self.stacks else None)

    @property
    def fitted_members(self) -> Mapping[str, Fit]:
        return self.members

    def as_member(self, host: Host) -> Self:
        return self

    def fit(self, data: Table | None) -> EnsembleFit:
        if data is None and self.learns:
            raise EnsembleFormulaError(
                f"method={self.method!r} learns from rows that the members did not see. Pass "
                "them as data, or let ensemble() cross-validate."
            )
        if data is None and not (self.weights is None and self.groups is None):
            raise EnsembleFormulaError(
                "weights and groups describe held-out rows, so they need data. The members' "
                "own weights come from method."
            )
        if data is None:
            return self._unassessed(self._first_members_rows())
        table = as_table(data)
        if not self.learns and models_that_saw(self.members, table):
            return self._unassessed(self._rows(table))
        return self.fit_training(self.prepare(table) if self.learns else self._rows(table))

    def prepare(self, data: Table, exclude: Collection[str] = (), **options: Any) -> Training:
        table = as_table(data)
        training = self._rows(table)
        if names := models_that_saw(self.members, table.iloc[training.frame.rows]):
            raise EnsembleFormulaError(
                f"data holds training rows of the member {names[0]}, on which an overfitted model "
                "looks best. Pass held-out rows (see split), or let ensemble() cross-validate "
                "the members."
            )
        return training

    def fit_training(self, training: Training) -> EnsembleFit:
        frame = training.frame
        predictions = estimates_of_all(self.members, frame.table.iloc[frame.rows])
        groups = units_of_scoring(self.groups, frame, self.functions)
        held_out = complete_rows(predictions, training, groups)
        return EnsembleFit(
            spec=self,
            sample=training.sample(),
            training=training,
            combiner=self.combiner(self.members, held_out, training),
            predictions=predictions,
            groups=groups,
            ordinary_reach=NEAR,
            notes=(note_on_copies(groups),) if groups is not None and self.groups is None else (),
        )

    def call(self) -> str:
        options, shown = self.options(), [f"members = list({', '.join(self.members)})"]
        for name in ("method", "learner", "weights", "groups"):
            if name in options and not (name == "method" and self.stacks):
                shown.append(f"{name} = {_described(options[name], bare=name != 'method')}")
        if self.stacks:
            return f"stack(formula = {self.formula}, {', '.join(shown)})"
        return f"average({', '.join(shown)})"

    def replace(self, **changes: Any) -> Self:
        if (formula := changes.pop("formula", None)) is not None:
            changes["method"] = formula
        return super().replace(**changes)

    def __repr__(self) -> str:
        return self.call()

    def _design(self) -> Design:
        first = next(iter(self.members.values()))
        design = joint_design(first.design, self.members)
        formula = Formula.parse(f"{first.response.source or first.response.label} ~ .")
        return replace(design, formula=formula.with_dot(list(design.columns)), offsets=())

    def _rows(self, table: pd.DataFrame) -> Training:
        return known_responses(self._design(), table, self.weights, self.subset, self.functions)

    def _first_members_rows(self) -> Training | None:
        design, training = self._design(), next(iter(self.members.values())).training
        if training is None or not all(name in training.frame.table for name in design.columns):
            return None
        frame = design.evaluate(training.frame.table, response=True, predictors=False)
        rows = without_idle_rows(training).frame.rows
        return Training(frame.take(rows), dropped=training.dropped)

    def _unassessed(self, training: Training | None) -> EnsembleFit:
        nobs = next(iter(self.members.values())).nobs
        return EnsembleFit(
            spec=self,
            sample=Sample(self._design(), nobs, 0, ()) if training is None else training.sample(),
            training=training,
            combiner=self.combiner(self.members, None, None),
        )


def _described(value: object, bare: bool) -> str:
    if isinstance(value, str):
        return value if bare else f'"{value}"'
    if isinstance(value, Spec):
        return value.call()
    return brief(value, str)


@known_arguments
def average(
    members: Fits,
    data: Table | None = None,
    method: Method = "equal",
    *,
    learner: Spec | None = None,
    weights: RowValues = None,
    groups: RowValues = None,
) -> EnsembleFit:
    """Combine fitted models.

    Parameters
    ----------
    members : dict or list of fits
        Fitted models of the same response. Those in a list are named by their kind.
    data : DataFrame or dict of columns, optional
        Rows that the members did not see. They give held-out errors and prediction intervals.
    method : str or callable, default "equal"
        "equal", "median", "aic", "aicc" and "bic" need no `data`. The others learn from it:
        "simplex", "nnls", "greedy", "min_variance", "auto", a stacker's formula, or the inverse of
        an error: "rmse", "mse", "mae", "log_loss", "brier" or `function(actual, predicted)`.
    learner : Spec, optional
        What fits a stacker's formula; see `stack`.
    weights : str or array of shape (rows,), optional
        Each held-out row's weight: a column name, an expression or one value per row.
    groups : str or array of shape (rows,), optional
        Held-out rows that belong together, and count as one in standard errors.

    Returns
    -------
    EnsembleFit

    Examples
    --------
    >>> train = {"y": [1, 2, 3, 4], "x": [1, 2, 3, 4]}
    >>> members = {"flat": ef.lm("y ~ 1", train), "line": ef.lm("y ~ x", train)}
    >>> ef.average(members).predict({"x": [5]}).round(2).tolist()
    [3.75]
    >>> ef.average(members, {"y": [0.5, 4.5], "x": [0, 5]}, method="rmse").coef().round(2).tolist()
    [0.2, 0.8]
    """
    fits = named(members, "members")
    spec = Average(members=fits, method=method, learner=learner, weights=weights, groups=groups)
    return spec.fit(data)


@known_arguments
def stack(
    formula: str,
    members: Fits,
    data: Table,
    learner: Spec | None = None,
    *,
    weights: RowValues = None,
    groups: RowValues = None,
) -> EnsembleFit:
    """Fit a model whose variables are the members' predictions on held-out `data`.

    Parameters
    ----------
    formula : str
        Such as `"y ~ a * b"`. A member's name wins over a column's, and `.` means the members only.
    members : dict or list of fits
        Fitted models of the same response. Those in a list are named by their kind.
    data : DataFrame or dict of columns
        Rows that the members did not see.
    learner : Spec, optional
        By default `Lm()`, or for classes a logistic model of the members' probabilities.
    weights : str or array of shape (rows,), optional
        Each held-out row's weight: a column name, an expression or one value per row.
    groups : str or array of shape (rows,), optional
        Held-out rows that belong together, and count as one in standard errors.

    Returns
    -------
    EnsembleFit

    Examples
    --------
    >>> members = {"a": ef.lm("y ~ x", {"y": [1, 2, 3, 4], "x": [1, 2, 3, 4]})}
    >>> fit = ef.stack("y ~ a", members, {"y": [11, 13, 15], "x": [5, 6, 7]})
    >>> fit.coef().round(2).to_dict()
    {'(Intercept)': 1.0, 'a': 2.0}
    """
    method = Formula.parse(formula).text
    return average(members, data, method, learner=learner, weights=weights, groups=groups)
