"""Spec and Fit: what to fit, and what was fitted.

Row alignment, missing values and the checks on new data live here, for every model. A new model
subclasses both under `@record`, and writes `Spec.fit_training`, `Fit.estimate`, `summary` and
`tidy`.
"""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sized
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import rng
from ..checks import check_arguments, check_choice, check_share, known_arguments
from ..errors import EnsembleFormulaError
from ..formula import Design, Formula, Frame, Variable, as_table, learn
from ..render.summary import Summary
from .training import (
    Functions,
    RowValues,
    Sample,
    Training,
    Withheld,
    columns_named,
    row_mask,
    row_weights,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
Values = TypeVar("Values", pd.Series, pd.DataFrame)

ROW_OPTIONS = ("weights", "subset", "groups", "time", "folds")


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """Make a Spec or Fit a frozen dataclass whose public methods refuse unknown arguments."""
    cls = dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, known_arguments(member))
    return cls


def per_row() -> Any:
    """Declare a field that holds something for each training row, which saving leaves out."""
    return field(default=None, metadata={"per_row": True})


def only_if(applies: Callable[[Any], bool]) -> Callable[[T], T]:
    """Make a method absent from the fits for which it means nothing."""

    def decorate(method: Any) -> Any:
        checked = known_arguments(method)

        def bind(fit: object) -> Any:
            if not applies(fit):
                raise AttributeError(f"This model has no {method.__name__}().")
            return checked.__get__(fit)

        return property(bind, doc=method.__doc__)

    return decorate


@record
class Spec(ABC):
    """A model to fit later: a formula and options, without data.

    `weights` and `subset` take a column name, an expression or one value per row. `na_action` is
    "omit", "exclude" (results keep a place for dropped rows), "fail" or, for trees, "learn".
    `functions` makes functions of your own callable in the formula.

    >>> spec = ef.Lm("y ~ x", subset="x > 1")
    >>> spec.fit({"y": [9, 2, 3, 5], "x": [1, 2, 3, 4]}).nobs
    3
    """

    # The function that fits this kind of model, for printing the call.
    name: ClassVar[str]
    na_actions: ClassVar[tuple[str, ...]] = ("omit", "exclude", "fail")
    takes_offsets: ClassVar[bool] = False

    formula: str | None = field(default=None, kw_only=False)
    weights: RowValues = None
    subset: RowValues = None
    na_action: str = "omit"
    functions: Functions = None

    def __post_init__(self) -> None:
        if self.formula is not None:
            self._settle(formula=Formula.parse(self.formula).text)
        action = str(self.na_action).removeprefix("na.")
        self._settle(na_action=check_choice("na_action", action, self.na_actions))

    def fit(self, data: Any) -> Fit:
        """Fit the model to a table."""
        return self.fit_training(self.prepare(data))

    def prepare(self, data: Any, exclude: Collection[str] = (), **options: Any) -> Training:
        """Learn the design and choose the rows. `options` go to `formula.learn`."""
        if self.formula is None:
            raise EnsembleFormulaError(
                f'{self!r} has no formula. Give it one, as in {type(self).__name__}("y ~ .").'
            )
        formula, table = Formula.parse(self.formula), as_table(data)
        if formula.response_label is None:
            raise EnsembleFormulaError(f"{formula} has no response. Name one before the ~.")
        chosen = np.ones(len(table), dtype=bool)
        if self.subset is not None:
            chosen = row_mask(self.subset, table, self.functions)
        weights = None if self.weights is None else row_weights(self.weights, table, self.functions)
        options = {"keep_missing": self.na_action == "learn", **self.design_options(), **options}
        frame = learn(
            formula,
            table,
            keep=chosen if weights is None else chosen & ~np.isnan(weights),
            exclude=(*exclude, *self.columns_left_out(table)),
            functions=self.functions,
            **options,
        )
        lost = chosen.copy()
        lost[frame.rows] = False
        training = Training(
            frame, None if weights is None else weights[frame.rows], np.flatnonzero(lost)
        )
        self._check_training(training)
        return training

    def columns_left_out(self, table: pd.DataFrame) -> tuple[str, ...]:
        """The columns that options name, which `.` does not stand for."""
        return columns_named(table, self.weights)

    def design_options(self) -> dict[str, Any]:
        """Further arguments of `formula.learn`, such as `contrasts` or `class_response`."""
        return {}

    @abstractmethod
    def fit_training(self, training: Training) -> Fit:
        """Fit to prepared rows. Ensembles call this on resamples, where a level may be absent."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some options changed."""
        return replace(self, **changes)

    def seeded(self, stream: rng.Stream) -> Self:
        """A copy that draws nothing from the global stream, so that any thread may fit it."""
        unseeded = getattr(self, "seed", 0) is None
        return self.replace(seed=stream.seed()) if unseeded else self

    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {each: getattr(self, each.name) for each in fields(self) if each.name != "formula"}
        return {each.name: value for each, value in values.items() if not _is_default(each, value)}

    def call(self) -> str:
        """The call as R would show it, such as `lm(formula = y ~ x, weights = w)`."""
        shown = {} if self.formula is None else {"formula": Formula.parse(self.formula)}
        arguments = [
            f"{name} = {_as_r(value, bare=name in ROW_OPTIONS)}"
            for name, value in (shown | self._shown_options()).items()
        ]
        return f"{self.name}({', '.join(arguments)})"

    def __repr__(self) -> str:
        formula = [] if self.formula is None else [repr(self.formula)]
        options = [f"{name}={brief(value, repr)}" for name, value in self._shown_options().items()]
        return f"{type(self).__name__}({', '.join(formula + options)})"

    def _shown_options(self) -> dict[str, Any]:
        return {
            name: Withheld(f"<{len(value)} values>") if holds_rows(name, value) else value
            for name, value in self.options().items()
        }

    def _settle(self, **values: object) -> None:
        """Store checked values; only for `__init__` and `__post_init__`."""
        vars(self).update(values)

    def _check_training(self, training: Training) -> None:
        frame = training.frame
        if frame.design.has_offset and not self.takes_offsets:
            raise EnsembleFormulaError(
                f"{self.name} cannot use offset(). Subtract it from the response instead."
            )
        if training.weights is not None and not training.weights.any():
            raise EnsembleFormulaError("No rows are left: every weight is zero.")
        if self.na_action == "fail" and len(training.dropped):
            first = frame.table.iloc[training.dropped[0]]
            used = [*frame.design.response_columns, *frame.design.columns]
            culprits = [name for name in used if pd.isna(first[name])]
            raise EnsembleFormulaError(
                f"{len(training.dropped)} rows have missing values, first row {first.name} in "
                f"{', '.join(culprits) or 'a computed term or weight'}. Fill them in, or pass "
                'na_action="omit" to drop those rows.'
            )


@record
class Fit(ABC):
    """A fitted model. `spec` is what was asked for, and `nobs` the number of rows used.

    >>> fit = ef.lm("y ~ x", {"y": [2, 4, 6.3], "x": [1, 2, 3]})
    >>> fit.predict({"x": [4, None]}).round(2).tolist()
    [8.4, nan]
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

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """The response's levels as the user had them, or None for a numeric response."""
        return None if self.response.levels is None else self.response.level_values

    @abstractmethod
    def estimate(self, frame: Frame) -> NDArray[np.float64]:
        """For usable rows: numbers on the response's scale, or (rows, classes) probabilities."""

    @abstractmethod
    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        """The model as R's `summary` prints it."""

    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """One row for each part of the model: a coefficient, a variable, a member or a round."""

    def glance(self) -> pd.DataFrame:
        """One row of statistics of the whole model."""
        return pd.DataFrame([self._statistics() | {"nobs": self.nobs}])

    def predict(
        self,
        newdata: Any = None,
        *,
        type: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
        **options: Any,
    ) -> pd.Series | pd.DataFrame:
        """One prediction per row of `newdata`, on its index; without it, for the training rows.

        For classes, `type="class"` gives labels and `type="prob"` a column per class. With
        `interval`, the columns are `fit`, `lwr` and `upr`.
        """
        types = self._prediction_types()
        kind = types[0] if type is None else check_choice("type", type, types)
        check_arguments("predict", options, self._prediction_options())
        frame = self._own_frame("newdata") if newdata is None else self.usable_rows(newdata)
        if interval in (None, "none"):
            values = self._predict(frame, kind, **options)
        elif not self._interval_kinds():
            raise EnsembleFormulaError(f"This {self.spec.name} model has no intervals.")
        else:
            interval = check_choice("interval", interval, self._interval_kinds())
            values = self._interval(frame, kind, interval, check_share("level", level), **options)
        return self.align(values, frame)

    def estimates(self, data: Any) -> NDArray[np.float64]:
        """`estimate` for every row of a table, NaN where the model cannot say."""
        frame = self.usable_rows(data)
        values = self.estimate(frame)
        everywhere = np.full((len(frame.table), *values.shape[1:]), np.nan)
        everywhere[frame.rows] = values
        return everywhere

    def observed(self, data: Any) -> NDArray[Any]:
        """A table's response as the model sees it: numbers with NaN, or class codes with -1."""
        response = self.design.evaluate(as_table(data), response=True, predictors=False).response
        assert response is not None
        return response

    def augment(self, newdata: Any = None) -> pd.DataFrame:
        """The table with `.fitted` and, where the response is known, `.resid` or class shares."""
        frame = self._own_frame("newdata") if newdata is None else self.usable_rows(newdata)
        added = self.align(self._added_columns(frame), frame)
        table = frame.table.iloc[self._reported_rows(frame)]
        return table.assign(**{name: column.array for name, column in added.items()})

    def plot(self, data: Any = None) -> Figure:
        """Actual against predicted values, on the training rows or on `data`."""
        from .plots import prediction_plot

        if data is not None:
            return prediction_plot(self, self.observed(data), {"": self.estimates(data)})
        frame = self._own_frame("data")
        return prediction_plot(self, self.rows().response, {"": self._estimate_own(frame)})

    def update(self, formula: str | None = None, data: Any = None, **changes: Any) -> Fit:
        """Fit again with a changed formula (`. ~ . - x`), other data or other options."""
        if formula is not None:
            changes["formula"] = self.design.formula.update(formula).text
        table = self._own_frame("data").table if data is None else data
        return self.spec.replace(**changes).fit(table)

    def rows(self, data: Any = None) -> Training:
        """The training rows: those held, or for a model saved without them, found in `data`."""
        if self.training is not None and data is None:
            return self.training
        if data is None:
            raise _saved_without_rows("data")
        training = self.spec.prepare(data)
        digest = self.sample.digest if self.training is None else self.training.digest()
        if training.digest() != digest:
            raise EnsembleFormulaError(
                f"data is not the table that this model was fitted to ({self.nobs} rows used). "
                "Pass that table, with its rows in the same order."
            )
        return training

    def usable_rows(self, data: Any) -> Frame:
        """New data's frame, less the rows with a gap of a kind that the model never met."""
        frame = self.design.evaluate(as_table(data))
        gaps = frame.missing()
        if self.sample.learned_missing:
            gaps = np.delete(gaps, self.sample.learned_missing, axis=1)
        unusable = gaps.any(axis=1)
        if frame.offset is not None:
            unusable |= np.isnan(frame.offset)
        return frame.take(np.flatnonzero(~unusable)) if unusable.any() else frame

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

    def labels(self, codes: NDArray[np.integer]) -> pd.Series:
        """Class codes, -1 for missing, as the user's labels."""
        return pd.Series(pd.Categorical.from_codes(codes, dtype=self._label_type, validate=False))

    @cached_property
    def _label_type(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(list(self.classes or ()), self.response.ordered)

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
        return ("response",) if self.classes is None else ("class", "prob")

    def _prediction_options(self) -> tuple[str, ...]:
        """Further arguments of `predict`, which it hands to `_predict` and `_interval`."""
        return ()

    def _interval_kinds(self) -> tuple[str, ...]:
        return ()

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        """Predictions for usable rows, in order. Override it to add types or options."""
        own = self.is_training(frame)
        return self._present(self._estimate_own(frame) if own else self.estimate(frame), kind)

    def _interval(
        self, frame: Frame, kind: str, interval: str, level: float, **options: Any
    ) -> pd.DataFrame:
        """`fit`, `lwr` and `upr` for usable rows; needed where `_interval_kinds` has any."""
        raise NotImplementedError

    def _estimate_own(self, frame: Frame) -> NDArray[np.float64]:
        """Estimates for the training rows. Models that have held-out ones give those."""
        return self.estimate(frame)

    def _present(self, estimates: NDArray[np.float64], kind: str) -> pd.Series | pd.DataFrame:
        """Estimates as numbers, as labels (a tie goes to the first level) or as probabilities."""
        if self.classes is None:
            return pd.Series(estimates, copy=True)
        if kind == "class":
            return self.labels(likeliest(estimates))
        return pd.DataFrame(estimates, columns=list(self.classes))

    def _added_columns(self, frame: Frame) -> pd.DataFrame:
        """The columns that `augment` adds, for usable rows."""
        own = self.is_training(frame)
        estimates = self._estimate_own(frame) if own else self.estimate(frame)
        if self.classes is not None:
            added = pd.DataFrame(estimates, columns=[f".prob_{each}" for each in self.classes])
            added.insert(0, ".fitted", self.labels(likeliest(estimates)))
            return added
        added = pd.DataFrame({".fitted": estimates})
        if all(name in frame.table for name in self.design.response_columns):
            added[".resid"] = self.observed(frame.table)[frame.rows] - estimates
        return added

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


def likeliest(probabilities: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each row's most probable class, or -1 where it has no probabilities."""
    return np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))


def _saved_without_rows(argument: str) -> EnsembleFormulaError:
    return EnsembleFormulaError(
        f"This needs the training rows, and the model was saved without them. Pass {argument}=, "
        "or save it with keep_data=True."
    )


def holds_rows(option: str, value: object) -> bool:
    """Whether an option was given as one value per row, rather than by name."""
    return option in ROW_OPTIONS and isinstance(value, Sized) and not isinstance(value, str)


def _is_default(declared: Field[Any], value: object) -> bool:
    factory = declared.default_factory
    default = declared.default if factory is MISSING else factory()
    return type(value) is type(default) and value == default


def _as_r(value: object, bare: bool = False) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        return value if bare else f'"{value}"'
    return brief(value, str)


def brief(value: object, show: Callable[[object], str]) -> str:
    """An option's value, without spelling out one value per row or a function's address."""
    if isinstance(value, np.ndarray | pd.Series) or (
        isinstance(value, list | tuple) and len(value) > 10
    ):
        return f"<{len(value)} values>"
    if isinstance(value, pd.DataFrame):
        return f"<{len(value)} rows>"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {brief(each, repr)}' for key, each in value.items())}}}"
    return "<function>" if callable(value) else show(value)
