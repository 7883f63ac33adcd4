"""Fit: what was fitted. Row alignment and the checks on new data are here, for every model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import fields, replace
from functools import cached_property
from inspect import getattr_static
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..checks import check_arguments, check_choice, check_share
from ..errors import EnsembleFormulaError
from ..formula import Design, Frame, Variable, as_table
from ..render.exhibits import Exhibits
from ..render.summary import Summary
from .declaring.records import Conditional, per_row, record
from .level_averaging import mixed_predictions, split_by_levels, unseen_factors
from .new_rows import NewRows, new_rows, read_new_rows
from .outcomes import Outcomes
from .response import Response
from .spec import Spec
from .sums import Sum
from .training import Sample, Table, Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Values = TypeVar("Values", pd.Series, pd.DataFrame)
QUANTILES = (0.1, 0.5, 0.9)
_PREDICT_ARGUMENTS = ("newdata", "type", "interval", "level", "new_levels", "na_action")


class Statistic(NamedTuple):
    """A row at the foot of a regression table. One that is not `usual` shows on request."""

    label: str
    value: object
    usual: bool = True


@record
class Fit(ABC):
    """A fitted model. `spec` is what was asked for, and `nobs` the number of rows used.

    Examples
    --------
    >>> fit = ef.lm("y ~ x", {"y": [2, 4, 6.3], "x": [1, 2, 3]})
    >>> fit.predict({"x": [4, None]}, na_action="impute").round(2).tolist()
    [8.4, 4.1]
    """

    # What `predict` does with an unseen level unless told. Models with a coefficient table say
    # "error", as in R, and also follow R in extrapolating without a warning.
    new_levels: ClassVar[str] = "average"
    # Names that other parts of the package use and users do not. Each subclass lists its own.
    _internal: ClassVar[str] = """
        align averaged_estimate estimate estimates exhibits footer is_training learned
        new_levels observed predicting rows sample seed_used seeded_spec training usable_rows
        given_members learned_from_rows shared_estimates without_rows before_saving
        as_sum held_out_estimates
    """

    spec: Spec
    sample: Sample
    training: Training | None = per_row()

    @property
    def design(self) -> Design:
        return self.sample.design

    @property
    def nobs(self) -> int:
        return self.sample.nobs

    @property
    def response(self) -> Variable:
        assert self.design.response is not None
        return self.design.response

    @cached_property
    def kind(self) -> Response:
        """The kind of response: numbers or classes."""
        return Response.of(self.design)

    @property
    def members(self) -> Mapping[str, Fit]:
        """The models that it combines, by name."""
        return {}

    @property
    def given_members(self) -> Mapping[str, Fit]:
        """Those of its members that came fitted, to rows of their own."""
        return {}

    @property
    def learned_from_rows(self) -> bool:
        """Whether it learned from its training rows. A plain average is only scored on them."""
        return True

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """The response's levels as the user had them, or None for a numeric response."""
        return self.kind.classes or None

    @abstractmethod
    def estimate(self, frame: Frame) -> NDArray[np.float64]:
        """For usable rows: numbers on the response's scale, or (rows, classes) probabilities."""

    @abstractmethod
    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        """The model as R's `summary` prints it.

        Parameters
        ----------
        digits : int, optional
            The significant digits to show; by default, as many as R shows.
        scipen : int, default 0
            As R's option: the larger, the more rarely numbers are in scientific notation.

        Returns
        -------
        Summary
            It prints as text, and shows as tables in a notebook.
        """

    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """One row for each part of the model: a coefficient, a variable, a member or a round.

        Returns
        -------
        DataFrame
            With broom's names for the columns.
        """

    def glance(self) -> pd.DataFrame:
        """One row of statistics of the whole model.

        Returns
        -------
        DataFrame
            The model's own statistics, then `nobs`.
        """
        return pd.DataFrame([self._statistics() | {"nobs": self.nobs}])

    def footer(self) -> dict[str, Statistic]:
        """Its rows at the foot of a regression table. A subclass labels the usual ones."""
        others = {key: Statistic(key, value, False) for key, value in self._statistics().items()}
        return {"nobs": Statistic("Observations", self.nobs)} | others

    def exhibits(self) -> Exhibits:
        """What it offers a report."""
        return Exhibits()

    def as_sum(self) -> Sum | None:
        """Its estimate as a sum of trees, terms or members, if it is one."""
        return None

    def held_out_estimates(self) -> tuple[Outcomes, NDArray[np.float64]] | None:
        """The training rows that have an estimate made without them, and those, if it has any."""
        if self.training is None or self.exhibits().own_rows == Exhibits.own_rows:
            return None
        rows, estimates = self.training, self._estimate_own(self.training.frame)
        known = self.kind.estimated(estimates) & (rows.weights_or_ones > 0)
        outcomes = Outcomes(self.kind, rows.response, rows.weights_or_ones)
        return (outcomes.take(known), estimates[known]) if known.any() else None

    def seed_used(self) -> int | None:
        """The seed that it drew, which it keeps as `seed`, or else its spec's."""
        return getattr(self, "seed", getattr(self.spec, "seed", None))

    def seeded_spec(self) -> Spec:
        """The spec with the seed that was drawn, so that fitting it gives the same model."""
        seed = self.seed_used()
        drawn = seed is not None and getattr(self.spec, "seed", seed) is None
        return self.spec.replace(seed=seed) if drawn else self.spec

    def before_saving(self) -> Self:
        """A copy that has worked out whatever it must still report once its rows are dropped."""
        return self

    def without_rows(self) -> Self:
        """A copy that holds nothing for each training row, for a learner among many."""
        emptied: Any = {each.name: None for each in fields(self) if each.metadata.get("per_row")}
        return replace(self, **emptied)

    def predict(
        self,
        newdata: Table | None = None,
        *,
        type: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
        new_levels: str | None = None,
        na_action: str | None = None,
        **options: Any,
    ) -> pd.Series | pd.DataFrame:
        """One prediction per row of `newdata`, on its index; without it, for the training rows.

        Parameters
        ----------
        newdata : DataFrame or dict of columns, optional
            The rows to predict, with the columns that the formula reads.
        type : str, optional
            For classes, "class" gives labels and "prob" a column for each class. Some models have
            more types, such as a `glm`'s "link".
        interval : {"confidence", "prediction"}, optional
            The kind of interval, in models that have one.
        level : float, default 0.95
            The interval's coverage.
        new_levels : {"average", "na", "error"}, optional
            For a level that the model never saw: the mean prediction over the known levels, by
            their training shares; a missing prediction; or an error. The default is "error" for
            models with a coefficient table, and otherwise "average", with a warning.
        na_action : {"pass", "impute"}, optional
            For a gap of a kind that the model never met: leave the prediction missing, or fill in
            the training median or commonest level. The default is "pass", with a warning.
        **options
            The model's own, such as `quantiles` for a forest.

        Returns
        -------
        Series or DataFrame
            One row for each row predicted. With `interval`, the columns are `fit`, `lwr` and `upr`.
        """
        types = self._prediction_types()
        kind = types[0] if type is None else check_choice("type", type, types)
        check_arguments("predict", options, (*self._prediction_options(), *_PREDICT_ARGUMENTS))
        if interval == "none":
            interval = None
        if interval is not None:
            if not self._interval_kinds():
                raise EnsembleFormulaError(f"This {self.spec.name} model has no intervals.")
            check_choice("interval", interval, self._interval_kinds())
            level = check_share("level", level)

        def ask(rows: Frame, kind: str = kind, **changes: Any) -> pd.Series | pd.DataFrame:
            if interval is None:
                return self._predict(rows, kind, **options | changes)
            return self._interval(rows, kind, interval, level, **options)

        with self.predicting(new_levels, na_action) as call:
            frame = self._own_frame("newdata") if newdata is None else self.usable_rows(newdata)
            if call.averaged and newdata is not None and unseen_factors(frame):
                shares = options.get("quantiles", QUANTILES) if kind == "quantiles" else None
                return self.align(mixed_predictions(self, frame, ask, level, shares), frame)
            return self.align(ask(frame), frame)

    def estimates(self, data: Table) -> NDArray[np.float64]:
        """`estimate` for every row of a table, NaN where the model cannot say.

        Every model averages over unseen levels here, unless `new_rows` is in force.
        """
        with new_rows(quiet=True):
            frame = self.usable_rows(data)
            values = self.averaged_estimate(frame)
        everywhere = np.full((len(frame.table), *values.shape[1:]), np.nan)
        everywhere[frame.rows] = values
        return everywhere

    def shared_estimates(
        self, table: pd.DataFrame, known: dict[int, NDArray[np.float64]]
    ) -> NDArray[np.float64]:
        """`estimates`. A model with members reuses and adds to theirs, `known` by `id`."""
        return self.estimates(table)

    def averaged_estimate(self, frame: Frame) -> NDArray[np.float64]:
        """`estimate` for a frame from `usable_rows`, which may hold unseen levels."""
        if not unseen_factors(frame):
            return self.estimate(frame)
        ordinary, blocks = split_by_levels(self, frame, sum(self.kind.shape))
        values = self.kind.blank(len(frame))
        variance = np.zeros(len(frame))
        if len(ordinary):
            values[ordinary] = self.estimate(frame.take(ordinary))
        for copies in blocks:
            estimates = self.estimate(copies.frame)
            values[copies.positions] = copies.mean(estimates)
            if self.kind.interval_range is not None:
                variance[copies.positions] = copies.variance(estimates)
        with new_rows(quiet=True) as call:
            call.note_variance(frame, variance)
        return values

    def predicting(
        self, new_levels: str | None = None, na_action: str | None = None
    ) -> AbstractContextManager[NewRows]:
        """Within this, calls of `predict` follow these choices, and warn once, at the end.

        Parameters
        ----------
        new_levels, na_action : str, optional
            As in `predict`.

        Returns
        -------
        context manager
            For a `with` statement.
        """
        default = self.new_levels
        return new_rows(new_levels, na_action, default=default, check_ranges=default != "error")

    def learned(self, what: Literal["shares", "ranges", "typical"]) -> Any:
        """What `Training` says of the predictors; None for a version 1 file without its rows."""
        return getattr(self.sample if self.training is None else self.training, what)

    def observed(self, data: Table) -> NDArray[Any]:
        """A table's response as the model sees it: numbers with NaN, or class codes with -1."""
        response = self.design.evaluate(as_table(data), response=True, predictors=False).response
        assert response is not None
        return response

    def augment(
        self,
        newdata: Table | None = None,
        *,
        new_levels: str | None = None,
        na_action: str | None = None,
    ) -> pd.DataFrame:
        """The table with `.fitted` and, where the response is known, `.resid` or class shares.

        Parameters
        ----------
        newdata : DataFrame or dict of columns, optional
            The rows to predict; by default, the training rows.
        new_levels, na_action : str, optional
            As in `predict`.

        Returns
        -------
        DataFrame
            A copy of the table, with the new columns last.
        """
        with self.predicting(new_levels, na_action):
            frame = self._own_frame("newdata") if newdata is None else self.usable_rows(newdata)
            if newdata is None or not unseen_factors(frame):
                added = self._added_columns(frame)
            else:
                added = pd.DataFrame(mixed_predictions(self, frame, self._added_columns))
                if isinstance(added[".fitted"].dtype, pd.CategoricalDtype):
                    shares = added.filter(like=".prob_").to_numpy()
                    added[".fitted"] = self.kind.present(shares, "class")
        added = self.align(added, frame)
        table = frame.table.iloc[self._reported_rows(frame)]
        return table.assign(**{name: column.array for name, column in added.items()})

    def plot(self, data: Table | None = None, *, ax: Axes | None = None) -> Figure:
        """Actual against predicted values, on the training rows or on `data`.

        Parameters
        ----------
        data : DataFrame or dict of columns, optional
            Rows with their response; by default, the training rows.
        ax : matplotlib Axes, optional
            Where to draw; by default, in a new figure.

        Returns
        -------
        matplotlib Figure
            Points for numbers, or a table of counts for classes.
        """
        if data is not None:
            return self.kind.plot(self.observed(data), {"": self.estimates(data)}, ax=ax)
        estimates = self._estimate_own(self._own_frame("data"))
        return self.kind.plot(self.rows().response, {"": estimates}, ax=ax)

    def update(self, formula: str | None = None, data: Table | None = None, **changes: Any) -> Fit:
        """Fit again with a changed formula (`. ~ . - x`), other data or other options.

        Parameters
        ----------
        formula : str, optional
            The new formula, in which `.` stands for that side of the old one.
        data : DataFrame or dict of columns, optional
            The table to fit to; by default, the training table.
        **changes
            New values for the model's options.

        Returns
        -------
        Fit
            A new model. This one is unchanged.
        """
        if formula is not None:
            changes["formula"] = self.design.formula.update(formula).text
        table = self._own_frame("data").table if data is None else data
        return self.spec.replace(**changes).fit(table)

    def rows(self, data: Table | None = None) -> Training:
        """The training rows: those held, or for a model saved without them, found in `data`."""
        if self.training is not None and data is None:
            return self.training
        if data is None:
            raise _saved_without_rows("data")
        training = self.spec.prepare(data, quiet=True)
        digest = self.sample.digest if self.training is None else self.training.digest()
        if training.digest() != digest:
            raise EnsembleFormulaError(
                f"data is not the table that this model was fitted to ({self.nobs} rows used). "
                "Pass that table, with its rows in the same order."
            )
        return training

    def usable_rows(self, data: Table) -> Frame:
        """New data's frame, less the rows with a gap of a kind that the model never met.

        An unseen level is an error. Within `new_rows` it is treated as chosen there, and the frame
        is then for `averaged_estimate`.
        """
        return read_new_rows(self, data)

    def is_training(self, frame: Frame) -> bool:
        """Whether these are the model's own rows, for which a forest predicts out of bag."""
        return self.training is not None and frame is self.training.frame

    def align(self, values: Values, frame: Frame, training: Training | None = None) -> Values:
        """Put values for a frame's rows on its table's index, with gaps for rows left out.

        Pass `training` where it came from `rows(data)`, so that `na_action` applies to it.
        """
        reported = self._reported_rows(frame, training)
        if len(reported) > len(frame):
            values = values.set_axis(frame.rows).reindex(reported)
        index = frame.table.index
        every_row = len(reported) == len(index) and not self.is_training(frame)
        return values.set_axis(index if every_row else index[reported])

    def __dir__(self) -> list[str]:
        cls = type(self)
        internal = {
            name for each in cls.__mro__ for name in vars(each).get("_internal", "").split()
        }
        return [
            name
            for name in super().__dir__()
            if not (name.startswith("_") or name in internal)
            and (
                not isinstance(getattr_static(cls, name, None), Conditional) or hasattr(self, name)
            )
            and (name != "members" or self.members)
        ]

    def __repr__(self) -> str:
        return str(self._printed())

    def _repr_html_(self) -> str:
        return self._printed()._repr_html_()

    def _printed(self) -> Summary:
        """What R's `print` shows."""
        return self.summary()

    def _statistics(self) -> dict[str, Any]:
        """The columns of `glance`, apart from `nobs`."""
        return {}

    def _prediction_types(self) -> tuple[str, ...]:
        """The values of `type` in `predict`, the default first."""
        return self.kind.prediction_types

    def _prediction_options(self) -> tuple[str, ...]:
        """Further arguments of `predict`, which it hands to `_predict` and `_interval`."""
        return ()

    def _interval_kinds(self) -> tuple[str, ...]:
        return ()

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        """Predictions for usable rows, in order. Override it to add types or options."""
        own = self.is_training(frame)
        return self.kind.present(self._estimate_own(frame) if own else self.estimate(frame), kind)

    def _interval(
        self, frame: Frame, kind: str, interval: str, level: float, **options: Any
    ) -> pd.DataFrame:
        """`fit`, `lwr` and `upr` for usable rows; needed where `_interval_kinds` has any."""
        raise NotImplementedError

    def _estimate_own(self, frame: Frame) -> NDArray[np.float64]:
        """Estimates for the training rows. Models that have held-out ones give those."""
        return self.estimate(frame)

    def _added_columns(self, frame: Frame) -> pd.DataFrame:
        """The columns that `augment` adds, for usable rows."""
        own = self.is_training(frame)
        estimates = self._estimate_own(frame) if own else self.estimate(frame)
        # A class is given no residual, and a new table may hold one that the model never met.
        wanted = self.kind.has_residuals and set(self.design.response_columns) <= set(frame.table)
        actual = self.observed(frame.table)[frame.rows] if wanted else None
        return self.kind.augmented(estimates, actual)

    def _own_frame(self, argument: str) -> Frame:
        if self.training is None:
            raise _saved_without_rows(argument)
        return self.training.frame

    def _reported_rows(self, frame: Frame, training: Training | None = None) -> NDArray[np.int64]:
        """The table's rows that get a result: all of new data, and R's choice of training rows."""
        training = training or (self.training if self.is_training(frame) else None)
        if training is None:
            return np.arange(len(frame.table))
        padded = self.spec.na_action == "exclude" and len(training.dropped)
        return np.union1d(frame.rows, training.dropped) if padded else frame.rows


def check_spec(name: str, given: object) -> Spec:
    if isinstance(given, Spec):
        return given
    if isinstance(given, Fit):
        remedy = "This model is already fitted: pass its .spec."
    elif isinstance(given, type) and issubclass(given, Spec):
        remedy = f"Add brackets: {given.__name__}()."
    elif hasattr(given, "get_params"):
        remedy = "Wrap a scikit-learn estimator in Sklearn()."
    else:
        remedy = f"Got {type(given).__name__}."
    raise EnsembleFormulaError(
        f"{name} must be a spec, such as Tree(max_depth=2) or Lm(). {remedy}"
    )


def _saved_without_rows(argument: str) -> EnsembleFormulaError:
    return EnsembleFormulaError(
        f"This needs the training rows, and the model was saved without them. Pass {argument}=, "
        "or save it with keep_data=True."
    )
