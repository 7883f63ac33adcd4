"""Response: what is predicted, and everything that depends on its kind."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Mask, Positions
from ..errors import EnsembleFormulaError
from ..formula import Design, Variable
from . import metrics
from .metrics import Metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

T = TypeVar("T")


class Response(ABC):
    """A kind of response. Each subclass says which variables it `describes`.

    "Actual" values are the response as a model frame holds it, and "estimates" are what
    `Fit.estimate` returns, of shape (rows, *shape).

    Parameters
    ----------
    variable : Variable
        The left side of the formula, with its label and levels.

    Examples
    --------
    >>> ef.tree("y ~ x", {"y": ["a", "b"], "x": [1, 2]}).kind
    Classes(y)
    """

    # The latest first, so that a new kind is asked before the general one that it refines.
    _kinds: ClassVar[list[type[Response]]] = []

    # As in "the response holds numbers".
    name: ClassVar[str]
    # The values of `type` in `predict`, the default first.
    prediction_types: ClassVar[tuple[str, ...]]
    # By name. The first ranks models.
    metrics: ClassVar[Mapping[str, Metric]]
    # What a prediction interval must stay within, or None where there is no such interval.
    interval_range: ClassVar[tuple[float, float] | None] = None
    # Whether `augmented` wants the actual values.
    has_residuals: ClassVar[bool] = False

    def __init__(self, variable: Variable) -> None:
        self.variable = variable

    def __init_subclass__(cls) -> None:
        if "describes" in vars(cls):
            Response._kinds.insert(0, cls)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.label})"

    @staticmethod
    def of(design: Design) -> Response:
        """The kind of a design's response."""
        variable = design.response
        assert variable is not None
        return next(kind for kind in Response._kinds if kind.describes(variable))(variable)

    @classmethod
    @abstractmethod
    def describes(cls, variable: Variable) -> bool:
        """Whether the left side of a formula is of this kind."""

    def pick(self, table: Mapping[type[Response], T], what: str) -> T:
        """The entry for exactly this kind. Its absence is an error that names `what`."""
        if type(self) not in table:
            takes = " or ".join(kind.name for kind in table)
            raise EnsembleFormulaError(
                f"{what} is for {takes}, and the response {self.label} holds {self.name}."
            )
        return table[type(self)]

    @property
    def label(self) -> str:
        return self.variable.label

    @property
    def classes(self) -> tuple[Any, ...]:
        """The classes as the user had them; none for other kinds."""
        return ()

    @property
    def described(self) -> str:
        """The kind with its levels. Models that can be combined agree on it."""
        return self.name

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's estimate."""

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def metric(self) -> str:
        """The name of the error that ranks models."""
        return next(iter(self.metrics))

    def blank(self, *sizes: int) -> Floats:
        """Missing estimates, of shape (*sizes, *shape)."""
        return np.full((*sizes, *self.shape), np.nan)

    def estimated(self, estimates: Floats) -> Mask:
        """Where estimates of shape (..., *shape) are finite throughout."""
        return np.asarray(np.isfinite(estimates).all(axis=tuple(range(-len(self.shape), 0))))

    @abstractmethod
    def known(self, actual: NDArray[Any]) -> Mask:
        """The rows whose response is not missing."""

    def strata(self, actual: NDArray[Any]) -> Positions | None:
        """Codes that folds keep in proportion, if any."""
        return None

    @abstractmethod
    def targets(self, actual: NDArray[Any]) -> Floats:
        """What perfect estimates would be."""

    @abstractmethod
    def losses(self, actual: NDArray[Any], estimates: Floats) -> Floats:
        """Each row's loss."""

    def score(self, mean_loss: float) -> tuple[float, float]:
        """The ranking metric for a mean loss, and the loss's derivative with respect to it."""
        return mean_loss, 1.0

    def mixed(self, estimates: Floats) -> Floats:
        """Valid estimates from a mix that may have left their range, such as a median."""
        return estimates

    @abstractmethod
    def present(self, estimates: Floats, type: str) -> pd.Series | pd.DataFrame:
        """Estimates as `predict` gives them, for one of `prediction_types`."""

    @abstractmethod
    def augmented(self, estimates: Floats, actual: NDArray[Any] | None) -> pd.DataFrame:
        """The columns that `augment` adds."""

    @abstractmethod
    def columns(self, name: str, estimates: Floats) -> dict[str, Floats]:
        """A model's estimates as named columns, as a stacker reads them."""

    def plot(
        self,
        actual: NDArray[Any],
        estimates: Mapping[str, Floats],
        smooth: bool = False,
        ax: Axes | None = None,
    ) -> Figure:
        """Actual against predicted values, with a panel for each set of estimates."""
        raise EnsembleFormulaError(f"There is no plot of predictions for {self.name}.")


class Numbers(Response):
    """A numeric response: floats with NaN for a gap, and one number as each row's estimate.

    Parameters
    ----------
    variable : Variable
        The left side of the formula.

    Examples
    --------
    >>> ef.lm("y ~ x", {"y": [1, 3, 2], "x": [1, 2, 3]}).kind.metric
    'rmse'
    """

    name = "numbers"
    shape = ()
    prediction_types = ("response",)
    metrics: ClassVar[Mapping[str, Metric]] = {
        "rmse": metrics.rmse,
        "mae": metrics.mae,
        "rsq": metrics.rsq,
        "rsq_trad": metrics.rsq_trad,
    }
    interval_range = (-math.inf, math.inf)
    has_residuals = True

    @classmethod
    def describes(cls, variable: Variable) -> bool:
        return variable.levels is None

    def known(self, actual: Floats) -> Mask:
        return ~np.isnan(actual)

    def targets(self, actual: Floats) -> Floats:
        return actual

    def losses(self, actual: Floats, estimates: Floats) -> Floats:
        return (actual - estimates) ** 2

    def score(self, mean_loss: float) -> tuple[float, float]:
        root = math.sqrt(mean_loss)
        return root, 2 * root or 1.0

    def present(self, estimates: Floats, type: str) -> pd.Series:
        return pd.Series(estimates, copy=True)

    def augmented(self, estimates: Floats, actual: Floats | None) -> pd.DataFrame:
        residuals = {} if actual is None else {".resid": actual - estimates}
        return pd.DataFrame({".fitted": estimates} | residuals)

    def columns(self, name: str, estimates: Floats) -> dict[str, Floats]:
        return {name: estimates}

    def plot(
        self,
        actual: Floats,
        estimates: Mapping[str, Floats],
        smooth: bool = False,
        ax: Axes | None = None,
    ) -> Figure:
        from ..render import figures

        return figures.actual_against_predicted(actual, estimates, self.label, smooth, ax)


class Columns(Numbers):
    """Several columns, as in `cbind(successes, failures)`. Each row's estimate is one number."""

    name = "several columns"

    @classmethod
    def describes(cls, variable: Variable) -> bool:
        return bool(variable.suffixes)

    def pick(self, table: Mapping[type[Response], T], what: str) -> T:
        as_numbers = Numbers in table and Columns not in table
        return table[Numbers] if as_numbers else super().pick(table, what)

    def known(self, actual: Floats) -> Mask:
        return ~np.isnan(actual.sum(axis=1))


class Classes(Response):
    """Classes: codes from 0 with -1 for a gap, and a probability for each as a row's estimate.

    Parameters
    ----------
    variable : Variable
        The left side of the formula, with its levels.

    Examples
    --------
    >>> ef.tree("y ~ x", {"y": ["a", "b"], "x": [1, 2]}).kind.classes
    ('a', 'b')
    """

    name = "classes"
    prediction_types = ("class", "prob")
    metrics: ClassVar[Mapping[str, Metric]] = {
        "log_loss": metrics.log_loss,
        "accuracy": metrics.accuracy,
        "brier": metrics.brier,
        "auc": metrics.auc,
    }

    @classmethod
    def describes(cls, variable: Variable) -> bool:
        return variable.levels is not None

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.variable.level_values or ()

    @property
    def levels(self) -> tuple[str, ...]:
        """The classes as R writes them."""
        return self.variable.levels or ()

    @property
    def described(self) -> str:
        return f"the classes {', '.join(self.levels)}"

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.levels),)

    def known(self, actual: Positions) -> Mask:
        return actual >= 0

    def strata(self, actual: Positions) -> Positions:
        return actual

    def targets(self, actual: Positions) -> Floats:
        return np.eye(self.width)[actual]

    def losses(self, actual: Positions, estimates: Floats) -> Floats:
        return metrics.log_losses(actual, estimates)

    def mixed(self, estimates: Floats) -> Floats:
        # Saved ensembles predict through this floor, so it must never change.
        positive = np.maximum(estimates, 1e-12)
        return positive / positive.sum(axis=1, keepdims=True)

    def labels(self, codes: NDArray[np.integer]) -> pd.Series:
        """Class codes, -1 for missing, as the user's labels."""
        return pd.Series(pd.Categorical.from_codes(codes, dtype=self._label_type, validate=False))

    @cached_property
    def _label_type(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(list(self.classes), self.variable.ordered)

    def present(self, estimates: Floats, type: str) -> pd.Series | pd.DataFrame:
        if type == "class":
            return self.labels(likeliest(estimates))
        return pd.DataFrame(estimates, columns=list(self.classes))

    def augmented(self, estimates: Floats, actual: Positions | None) -> pd.DataFrame:
        added = pd.DataFrame(estimates, columns=[f".prob_{each}" for each in self.classes])
        added.insert(0, ".fitted", self.present(estimates, "class"))
        return added

    def columns(self, name: str, estimates: Floats) -> dict[str, Floats]:
        """For two classes one column, the event's."""
        if self.width <= 2:
            return {name: estimates[:, -1]}
        return {f"{name}_{level}": estimates[:, i] for i, level in enumerate(self.levels)}

    def confusion(self, actual: Positions, predicted: Positions) -> pd.DataFrame:
        """The rows counted by true and predicted class."""
        known = self.known(actual) & self.known(predicted)
        counts = np.zeros((self.width, self.width), dtype=np.int64)
        np.add.at(counts, (actual[known], predicted[known]), 1)
        sides = (pd.Index(self.classes, name=side) for side in ("true", "predicted"))
        return pd.DataFrame(counts, *sides)

    def plot(
        self,
        actual: Positions,
        estimates: Mapping[str, Floats],
        smooth: bool = False,
        ax: Axes | None = None,
    ) -> Figure:
        from ..render import figures

        tables = {name: self.confusion(actual, likeliest(each)) for name, each in estimates.items()}
        return figures.confusion(tables, ax)


def likeliest(probabilities: Floats) -> Positions:
    """Each row's most probable class, the first in a tie, or -1 where it has no probabilities."""
    return np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))
