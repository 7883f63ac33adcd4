"""What bagging and boosting share: one spec fitted many times, and the sum of its answers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...core.declaring.records import checked_options, only_if, option, record, whole_number
from ...core.fit import Fit, check_spec
from ...core.response import Classes
from ...core.spec import Host, Spec
from ...core.sums import TreeSum
from ...core.training import Table, Training
from ...engines.forest import averaged
from ...engines.forest.forest import spans
from ...errors import EnsembleFormulaError
from ...formula import Design, Formula, Frame, Term, as_table
from ...models.prediction_error import error_measure, mean_loss, summed_loss
from ...models.staged import StagedFit
from ...models.tree.tree import Tree
from ...models.tree.tree_growing import Trees, by_variable, inputs_of
from ...render.exhibits import Exhibit, Exhibits
from ...render.plotted import PlottedTable
from ...runtime import rng
from ...runtime.parallel import run_tasks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LEARNERS = 1_000_000
_CELLS_AT_ONCE = 2**22
_CELLS_WORTH_A_THREAD = 2**14


@record
class RepeatedSpec(Spec):
    """A spec that fits its `learner` many times.

    Parameters
    ----------
    na_action
        For rows with missing values. "learner" leaves the choice to the learner; otherwise "learn",
        "omit", "exclude" or "fail".
    learner
        The model to repeat, as a spec without a formula. By default a tree: full-grown for bagging,
        and a stump for boosting.
    """

    na_actions: ClassVar[tuple[str, ...]] = ("learner", "learn", *Spec.na_actions)
    default_learner: ClassVar[Tree]

    na_action: str = "learner"
    learner: Spec | None = None
    seed: int | None = option(default=None, check=lambda _, seed: rng.check_seed(seed))
    num_threads: int | None = whole_number(None, least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(**checked_options(self))
        if self.learner is not None:
            self._adopt(check_spec("learner", self.learner))

    def prepare(self, data: Table, exclude: Collection[str] = (), **options: Any) -> Training:
        if self.formula is None:
            return super().prepare(data)
        learner = self.full_learner().replace(weights=self.weights, subset=self.subset)
        training = learner.prepare(data, exclude, **options)
        self.check_takes(training)
        return training

    @property
    def takes_weights(self) -> bool:
        return self.full_learner().takes_weights

    @property
    def takes_offsets(self) -> bool:
        return self.full_learner().takes_offsets

    def reader(self) -> Spec:
        return self.full_learner().reader()

    def as_member(self, host: Host) -> Self:
        learner = self.learner and self.learner.as_member(Host(host.kind))
        return super().as_member(host).replace(learner=learner)

    def learner_noun(self, exact: bool) -> str:
        return (self.learner or self.default_learner).noun(exact)

    def columns_left_out(self, table: pd.DataFrame) -> tuple[str, ...]:
        return (*super().columns_left_out(table), *self.full_learner().columns_left_out(table))

    def full_learner(self) -> Spec:
        """The learner with this spec's formula, ready for prepared rows."""
        chosen = {} if self.na_action == "learner" else {"na_action": self.na_action}
        learner = self.learner or self.default_learner
        return learner.replace(formula=self.formula, functions=self.functions, **chosen)

    def _adopt(self, learner: Spec) -> None:
        """Take over the learner's choice of variables and rows, so that there is only one."""
        names = ("formula", "weights", "subset", "functions")
        moved = {name: value for name in names if (value := getattr(learner, name)) is not None}
        for name, value in moved.items():
            own = getattr(self, name)
            if not (own is None or own is value or (isinstance(own, str) and own == str(value))):
                raise EnsembleFormulaError(
                    f"{self.name} and its learner each have their own {name}. Give it to only one."
                )
        self._settle(**moved, learner=learner.replace(**dict.fromkeys(moved)))
        if self.na_action == "learner" and learner.na_action == "exclude":
            self._settle(na_action="exclude")


@dataclass(frozen=True, eq=False)
class TreeLearners:
    """Trees on the forest engine, with the weighted sum of their variables' gains."""

    groups: tuple[Trees, ...]
    gains: Floats
    has_importance: ClassVar[bool] = True

    def total(self, frame: Frame, weights: Floats, threads: int | None) -> Floats:
        """The weighted sum of the answers of the first `len(weights)` learners."""
        total: Any = 0.0
        for forest, x in inputs_of(self.groups, frame):
            total += forest.weighted_sum(x, weights[: forest.num_trees], threads)
            if not len(weights := weights[forest.num_trees :]):
                break
        return total

    def each(self, frame: Frame, threads: int | None) -> Iterator[Floats]:
        for forest, x in inputs_of(self.groups, frame):
            for answer in np.moveaxis(forest.predict_each(x, threads=threads), 1, 0):
                is_vote = forest.kind == "classification"
                yield as_votes(answer.astype(np.intp), forest.n_classes) if is_vote else answer

    def importance(self, design: Design, weights: Floats) -> pd.Series:
        return by_variable(design, self.gains)


@dataclass(frozen=True, eq=False)
class FittedLearner:
    """A model of any kind, and which of the ensemble's variables it sees, if not all."""

    fit: Fit
    variables: tuple[int, ...] | None = None

    def answer(self, frame: Frame, voting: bool) -> Floats:
        # A new frame, lest the model take these for its own rows.
        values = frame.values
        if self.variables is not None:
            values = tuple(values[position] for position in self.variables)
        estimates = self.fit.estimate(replace(frame, design=self.fit.design, values=values))
        if voting and isinstance(self.fit.kind, Classes):
            return as_votes(estimates.argmax(axis=1), self.fit.kind.width)
        return estimates


@dataclass(frozen=True, eq=False)
class FittedLearners:
    """The same as `TreeLearners`, for models of any kind."""

    members: tuple[FittedLearner, ...]
    voting: bool

    @property
    def has_importance(self) -> bool:
        return self.members[0].fit.exhibits().importance is not None

    def total(self, frame: Frame, weights: Floats, threads: int | None) -> Floats:
        first = replace(self, members=self.members[: len(weights)])
        total: Any = 0.0
        for answer, weight in zip(first.each(frame, threads), weights, strict=True):
            total += weight * answer
        return total

    def each(self, frame: Frame, threads: int | None) -> Iterator[Floats]:
        threads = threads_for(frame, threads)
        return run_tasks(
            lambda each: each.answer(frame, self.voting), self.members, threads=threads
        )

    def importance(self, design: Design, weights: Floats) -> pd.Series:
        fits: list[Any] = [member.fit for member in self.members]
        table = pd.concat([fit.importance() for fit in fits], axis=1, ignore_index=True, sort=False)
        totals = (table.fillna(0) @ np.abs(weights)).rename("importance")
        return totals.sort_values(ascending=False, kind="stable")


Learners: TypeAlias = TreeLearners | FittedLearners


class ErrorCurve(PlottedTable):
    """An ensemble's error by its number of learners."""

    def _figure(self, ax: Axes | None) -> Figure:
        from ...render.plots.tree_plots import error_curves

        return error_curves(self, self.attrs["measure"], ax)


@record
class RepeatedFit(StagedFit):
    """Learners, each with a weight."""

    _internal: ClassVar[str] = "learners learner_weights"

    spec: RepeatedSpec
    learners: Learners
    learner_weights: Floats

    @cached_property
    def design(self) -> Design:
        """With every column that the learners read, which may be more than the formula names."""
        design = self.sample.design
        if isinstance(self.learners, TreeLearners):
            return design
        designs = (member.fit.design for member in self.learners.members)
        read = {name: column for each in designs for name, column in each.columns.items()}
        return replace(design, columns=design.columns | read | design.columns)

    def estimate(self, frame: Frame) -> Floats:
        return self._estimate_first(frame, len(self.learner_weights))

    def as_sum(self) -> TreeSum | None:
        weights = self.learner_weights
        # Votes against a class are clipped, and so are not a sum.
        if not (isinstance(self.learners, TreeLearners) and weights.any() and weights.min() >= 0):
            return None
        return TreeSum(partial(inputs_of, self.learners.groups), weights / weights.sum())

    def errors(self, data: Table | None = None) -> ErrorCurve:
        """The error of the first 1, 2, ... learners, and with `data` their error there too.

        It is the share of rows misclassified, or the root mean squared error. `.plot()` draws it.

        Parameters
        ----------
        data : DataFrame or dict of columns, optional
            Rows to predict, with their response.

        Returns
        -------
        DataFrame
            A row for each number of learners.
        """
        columns = self._own_errors(required=data is None)
        if data is not None:
            table = as_table(data)
            frame = self.usable_rows(table)
            actual = self.observed(table)[frame.rows]
            known = self.kind.known(actual)
            if not known.any():
                raise EnsembleFormulaError(
                    "data has no row with its response and predictors known."
                )
            rows = Training(replace(frame, response=actual)).take(np.flatnonzero(known))
            columns["test"] = self._error_curve(rows)
        counts = pd.RangeIndex(1, len(self.learner_weights) + 1, name="learners")
        curve = ErrorCurve(columns, counts)
        curve.attrs["measure"] = error_measure(self.kind).label
        return curve

    @only_if(lambda fit: fit.learners.has_importance)
    def importance(self) -> pd.Series:
        """The learners' importances, averaged by their weights, largest first.

        Returns
        -------
        Series
            By variable.
        """
        return self._scaled_importance(self.learners.importance(self.design, self.learner_weights))

    @abstractmethod
    def _own_errors(self, required: bool) -> dict[str, Floats]:
        """The columns of `errors` that come from the training rows."""

    @abstractmethod
    def _scaled_importance(self, totals: pd.Series) -> pd.Series: ...

    @abstractmethod
    def _combined(self, total: Floats, weights: Floats) -> Floats:
        """Estimates, from the weighted sum of the answers of learners with these weights."""

    def _exhibits(self, title: str, headline: dict[str, str], has_curve: bool) -> Exhibits:
        curve = Exhibit(
            "Diagnostics", "The error as learners are added.", lambda: self.errors().plot()
        )
        importance = self.importance if self.learners.has_importance else None
        return Exhibits(title, headline, [curve] * has_curve, importance)

    def _estimate_first(self, frame: Frame, count: int) -> Floats:
        weights = self.learner_weights[:count]
        return self._combined(self.learners.total(frame, weights, self.spec.num_threads), weights)

    def _error_curve(self, rows: Training, heard: NDArray[np.bool_] | None = None) -> Floats:
        """`heard`, of shape (learners, rows), says which learners may judge which rows."""
        weights, width, measure = self.learner_weights, self.kind.width, error_measure(self.kind)
        losses, sizes = np.zeros((2, len(weights)))
        for span in spans(len(rows), max(_CELLS_AT_ONCE // (len(weights) * width), 256), 1):
            part = rows.take(np.arange(span.start, span.stop))
            total: Any = 0.0
            times = np.zeros(len(part))
            for index, answer in enumerate(self.learners.each(part.frame, self.spec.num_threads)):
                if heard is None:
                    total = total + weights[index] * answer
                    estimates = self._combined(total, weights[: index + 1])
                else:
                    counted = heard[index, span.start : span.stop]
                    total, times = total + (answer.T * counted).T, times + counted
                    estimates = averaged(total, times)
                loss, size = summed_loss(measure.loss, estimates, part)
                losses[index] += loss
                sizes[index] += size
        return measure.from_mean(mean_loss(losses, sizes))

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        if (count := self._first_stages(options)) is None:
            return super()._predict(frame, kind)
        return self.kind.present(self._estimate_first(frame, count), kind)


def fit_learner(
    spec: Spec, training: Training, terms: Sequence[int] | None = None
) -> FittedLearner:
    """Fit to these rows and, if given, only these terms. The learner drops its copy of the rows."""
    variables = None
    if terms is not None:
        frame, variables = _with_terms(training.frame, terms)
        training = replace(training, frame=frame)
        spec = spec.replace(formula=frame.design.formula.text)
    return FittedLearner(spec.fit_training(training).without_rows(), variables)


def threads_for(frame: Frame, threads: int | None) -> int | None:
    """On a small table, threads would only wait for one another."""
    return 1 if len(frame) * len(frame.values) < _CELLS_WORTH_A_THREAD else threads


def as_votes(codes: NDArray[np.integer], n_classes: int) -> Floats:
    votes = np.zeros((len(codes), n_classes))
    votes[np.arange(len(codes)), codes] = 1
    return votes


def _with_terms(frame: Frame, positions: Sequence[int]) -> tuple[Frame, tuple[int, ...]]:
    """The frame of some terms, with levels and bases as they were, and the variables it keeps."""
    design = frame.design
    terms = [design.terms[position] for position in positions]
    kept = sorted({variable for term in terms for variable in term.variables})
    place = {variable: position for position, variable in enumerate(kept)}
    labels = [term.label for term in terms] + [offset.label for offset in design.offsets]
    labels += ["0"] * (not design.intercept)
    narrowed = replace(
        design,
        formula=Formula.parse(f"{design.formula.response_label} ~ {' + '.join(labels)}"),
        variables=tuple(design.variables[variable] for variable in kept),
        terms=tuple(Term(term.label, tuple(place[v] for v in term.variables)) for term in terms),
    )
    values = tuple(frame.values[variable] for variable in kept)
    return replace(frame, design=narrowed, values=values), tuple(kept)
