"""Spec: what to fit. Choosing the training rows is done here, for every model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sized
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..checks import check_choice
from ..errors import EnsembleFormulaError, warn
from ..formula import Formula, as_table, identifiers, learn
from ..runtime import rng
from .declaring.equality import same_value
from .declaring.records import aliases, record
from .folds import Folds
from .response import Classes, Columns, Numbers, Response
from .training import (
    Functions,
    RowValues,
    Table,
    Training,
    Withheld,
    columns_named,
    row_mask,
    row_weights,
)

if TYPE_CHECKING:
    from .fit import Fit

ROW_OPTIONS = ("weights", "subset", "groups", "time", "folds")


@dataclass(frozen=True, eq=False)
class Host:
    """What an ensemble tells a model that is to be its member."""

    kind: Response
    formula: str | None = None
    functions: Functions = None
    groups: RowValues = None
    time: RowValues = None


@record
class Spec(ABC):
    """A model to fit later: a formula and options, without data.

    Specs are equal when their options are.

    Parameters
    ----------
    formula : str
        An R formula, such as `"y ~ x + log(z)"`. A member may leave it to its ensemble.
    weights : str or array of shape (rows,)
        Each row's weight: a column name, an expression or one value per row.
    subset : str or array of shape (rows,)
        The rows to use: a condition such as `"age > 50"`, or True or False for each row.
    na_action
        For rows with missing values: "omit" drops them, "exclude" also keeps their place in
        results, "fail" refuses them, and "learn", in models that can, uses them.
    functions : dict of callables
        Functions of your own that the formula may call, by name.

    Examples
    --------
    >>> spec = ef.Lm("y ~ x", subset="x > 1")
    >>> spec.fit({"y": [9, 2, 3, 5], "x": [1, 2, 3, 4]}).nobs
    3
    """

    # The function that fits this kind of model, for printing the call.
    name: ClassVar[str]
    na_actions: ClassVar[tuple[str, ...]] = ("omit", "exclude", "fail")
    # What a summary calls the estimates of `cross_fit`.
    cross_fitted_as: ClassVar[str] = "cross-fitted"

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

    # Abilities. A subclass overrides these with a plain value, or a property if options decide.
    @property
    def responses(self) -> Collection[type[Response]]:
        """The kinds of response that it takes, each exactly: not their subclasses."""
        return (Numbers, Classes)

    @property
    def takes_weights(self) -> bool:
        return True

    @property
    def takes_offsets(self) -> bool:
        return False

    @property
    def takes_gaps(self) -> bool:
        """Whether, as it is set, it learns from rows with missing predictors."""
        return self.reader().na_action == "learn"

    @property
    def omits_by_default(self) -> bool:
        """Whether it drops rows with gaps for want of anything better, rather than by request."""
        reader = self.reader()
        return reader.na_action == type(reader).na_action == "omit"

    def reader(self) -> Spec:
        """The spec that reads the predictors: itself, unless it hands them to a learner."""
        return self

    def as_member(self, host: Host) -> Self:
        """This model as an ensemble should fit it, with what it inherits."""
        changes: dict[str, Any] = {}
        if self.formula is None and host.formula is not None:
            changes["formula"] = host.formula
        if host.functions:
            changes["functions"] = {**host.functions, **(self.functions or {})}
        return self.replace(**changes) if changes else self

    def cross_fits(self, training: Training, folds: Folds) -> bool:
        """Whether `cross_fit` is as honest as refitting on these folds of these rows."""
        return False

    def cross_fit(
        self,
        training: Training,
        folds: Folds,
        threads: int | None = None,
        rival: Floats | None = None,
    ) -> tuple[Fit, Floats]:
        """One fit, and each row's estimate made without that row (NaN where there is none).

        `rival` holds such estimates from the members so far. A slow model may give up early if it
        cannot add to them.
        """
        raise NotImplementedError

    def dependence(self) -> tuple[RowValues, RowValues]:
        """The `groups` and `time` by which its own folds keep dependent rows together."""
        return None, None

    def within(self, groups: RowValues, time: RowValues) -> Self:
        """This model for rows that depend on one another so, if it makes folds of its own."""
        return self

    def grower(self, training: Training, threads: int | None = None) -> Any:
        """What fits many of this model to rows that are prepared once, if it has such a path."""
        return None

    def noun(self, exact: bool = False) -> str:
        """What a summary calls one such learner."""
        return f"{self.name} model"

    def fit(self, data: Table) -> Fit:
        """Fit the model to a table.

        Parameters
        ----------
        data : DataFrame or dict of columns
            The table with the formula's columns.

        Returns
        -------
        Fit
            The fitted model.
        """
        return self.fit_training(self.prepare(data))

    def prepare(self, data: Table, exclude: Collection[str] = (), **options: Any) -> Training:
        """Learn the design and choose the rows. `options` go to `formula.learn`.

        `quiet=True` is for a model within another, which has warned of identifiers already.
        """
        quiet = options.pop("quiet", False)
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
            weightless=None if weights is None else weights == 0,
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
        if not quiet and (names := identifiers(frame, training.weights)):
            warn(
                f"Nearly every row has its own value of {', '.join(names)}, as with an id, a name "
                "or free text. The model can learn nothing from that for new rows, whose values "
                "it will not have seen. Leave it out of the formula."
            )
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
        """A copy with some options changed.

        Parameters
        ----------
        **changes
            The options' new values.

        Returns
        -------
        Spec
            A spec of the same class.
        """
        return replace(self, **changes)

    def seeded(self, stream: rng.Stream) -> Self:
        """A copy that draws nothing from the global stream, so that any thread may fit it."""
        unseeded = getattr(self, "seed", 0) is None
        return self.replace(seed=stream.seed()) if unseeded else self

    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {each: getattr(self, each.name) for each in fields(self) if each.name != "formula"}
        names = aliases(type(self))
        return {
            names.get(each.name, each.name): value
            for each, value in values.items()
            if not _is_default(each, value)
        }

    def call(self) -> str:
        """The call as R would show it, such as `lm(formula = y ~ x, weights = w)`."""
        shown = {} if self.formula is None else {"formula": Formula.parse(self.formula)}
        arguments = [
            f"{name} = {_as_r(value, bare=name in ROW_OPTIONS)}"
            for name, value in (shown | self._shown_options()).items()
        ]
        return f"{self.name}({', '.join(arguments)})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and same_value(_compared(self), _compared(other))

    def __hash__(self) -> int:
        return hash((type(self), self.formula))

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

    @classmethod
    def _check_given(cls, options: Mapping[str, Any]) -> None:
        """Refuse keywords with a better message than that they are unknown."""
        return

    def _refusal(self, what: Literal["response", "weights", "offset"], training: Training) -> str:
        """The message for what it cannot take. Override it to give the model's own remedy."""
        kind = training.kind
        if what == "offset":
            return f"{self.name} cannot use offset(). {_offset_remedy(training)}"
        if what == "weights":
            return f"{self.name} takes no row weights. Leave weights out."
        if isinstance(kind, Columns):
            return (
                f"The response {kind.label} has several columns, and this model predicts one. "
                "Fit a model to each."
            )
        return (
            f"{self.name} predicts {' or '.join(each.name for each in self.responses)}, and "
            f"{kind.label} holds {kind.name}. Use another model."
        )

    def check_takes(self, training: Training) -> None:
        """Refuse rows whose offset, response or weights it does not declare that it takes."""
        if training.frame.design.has_offset and not self.takes_offsets:
            raise EnsembleFormulaError(self._refusal("offset", training))
        if type(training.kind) not in self.responses:
            raise EnsembleFormulaError(self._refusal("response", training))
        if training.weights is not None and not self.takes_weights:
            raise EnsembleFormulaError(self._refusal("weights", training))

    def _check_training(self, training: Training) -> None:
        frame = training.frame
        self.check_takes(training)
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


def _offset_remedy(training: Training) -> str:
    design, y = training.frame.design, training.response
    if type(training.kind) in (Classes, Columns):
        return 'Use glm with family="binomial", or enter its variable as an ordinary predictor.'
    if type(training.kind) is not Numbers:
        return "Enter its variable as an ordinary predictor."
    counts = (y >= 0).all() and (y == np.floor(y)).all()
    if counts or any(each.label.startswith("offset(log(") for each in design.offsets):
        return (
            'For counts with an exposure, use glm with family="poisson" or lightgbm with '
            'objective="poisson", which take it; or model the rate, as in I(count / exposure) ~ x, '
            "with the exposure as weights."
        )
    return "Subtract it from the response instead, as in I(y - z) ~ x."


def holds_rows(option: str, value: object) -> bool:
    """Whether an option was given as one value per row, rather than by name."""
    return option in ROW_OPTIONS and isinstance(value, Sized) and not isinstance(value, str)


def _compared(spec: Any) -> list[object]:
    """The order of members counts, as it decides their seeds. That of other names does not."""
    return [
        list(value.items())
        if isinstance(value, dict) and any(isinstance(each, Spec) for each in value.values())
        else value
        for value in (getattr(spec, each.name) for each in fields(spec))
    ]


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
