"""A fitted forest: its predictions, its out-of-bag results and its summary."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats
from ...checks import check_count, check_flag, print_settings
from ...core.declaring.records import per_row, record
from ...core.fit import QUANTILES, Statistic
from ...core.quantiles import checked_shares, quantile_names
from ...core.response import Classes
from ...core.sums import TreeSum
from ...core.training import Table, Training
from ...engines.forest import Forest, LeftOut, Settings
from ...errors import EnsembleFormulaError
from ...formula import Frame
from ...render.exhibits import Exhibits
from ...render.number_format import format_number
from ...render.summary import Summary
from ...runtime.parallel import run_tasks
from ..features import feature_names
from ..prediction_error import (
    brier_loss,
    judged_rows,
    mean_loss,
    misclassified,
    squared_error,
    summed_loss,
)
from ..staged import StagedFit
from .ranger_factors import LevelNumbers, apply_numbers, as_codes
from .ranger_options import RangerOptions
from .ranger_settings import sampling_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


# For each type of forest: R's name for it, its loss, and the type of prediction that is "response".
_TYPES = {
    "regression": ("Regression", squared_error, "response"),
    "classification": ("Classification", misclassified, "class"),
    "probability": ("Probability estimation", brier_loss, "prob"),
}
_VALUES_PER_BLOCK = 2**22


@record
class RangerFit(StagedFit):
    """A fitted forest. `prediction_error` and `r_squared` (for numbers) are out of bag.

    Examples
    --------
    >>> data = {"x": range(20), "y": ["a"] * 10 + ["b"] * 10}
    >>> ef.ranger("y ~ x", data, seed=1).predict({"x": [2, 17]}).tolist()
    ['a', 'b']
    """

    _stage_option: ClassVar[str] = "num_trees"
    _internal: ClassVar[str] = "confusion_counts forest inbag level_numbers out_of_bag settings"

    spec: RangerOptions
    forest: Forest
    settings: Settings
    level_numbers: LevelNumbers
    variable_importance: Floats
    prediction_error: float = math.nan
    r_squared: float | None = None
    confusion_counts: NDArray[np.int64] | None = None
    out_of_bag: Floats | None = per_row()
    inbag: NDArray[np.int32] | None = per_row()

    @property
    def seed(self) -> int:
        """The seed that grew this forest, given or drawn."""
        return self.settings.seed

    @property
    def num_trees(self) -> int:
        return self.forest.num_trees

    _stages = num_trees

    @property
    def mtry(self) -> int | None:
        return self.settings.mtry

    @property
    def confusion_matrix(self) -> pd.DataFrame:
        """Out-of-bag counts, with the true class down and the predicted class across."""
        if self.confusion_counts is None:
            raise AttributeError("Only a forest of classes with oob_error=True has this matrix.")
        classes = pd.Index(self.classes)
        return pd.DataFrame(
            self.confusion_counts, classes.rename("true"), classes.rename("predicted"), copy=True
        )

    def inbag_counts(self) -> pd.DataFrame:
        """The times that each tree drew each training row. It needs `keep_inbag=True`.

        Returns
        -------
        DataFrame of shape (rows, trees)
            Trees count from 1.
        """
        frame = self.rows().frame
        if self.inbag is None:
            raise EnsembleFormulaError("The counts were not kept. Fit with keep_inbag=True.")
        return self.align(_by_tree(self.inbag.T), frame)

    def estimate(self, frame: Frame) -> Floats:
        return self.forest.predict(self._matrix(frame), threads=self.spec.num_threads)

    def predict(
        self,
        newdata: Table | None = None,
        *,
        type: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
        **options: Any,
    ) -> pd.Series | pd.DataFrame:
        """One prediction per row of `newdata`; without it, out of bag for the training rows.

        Parameters
        ----------
        newdata : DataFrame or dict of columns, optional
            The rows to predict.
        type : str, default "response"
            Or "terminalNodes"; for classes "class" or "prob"; with `quantreg=True`, "quantiles".
        interval : {"prediction"}, optional
            Needs `quantreg=True`.
        level : float, default 0.95
            The interval's coverage.
        **options
            `num_trees` uses the first trees only, `predict_all=True` gives a column for each tree,
            and `quantiles` lists the probabilities for that type. Also `num_threads`, and every
            model's `new_levels` and `na_action`.

        Returns
        -------
        Series or DataFrame
            On the index of `newdata`. An interval has the columns `fit`, `lwr` and `upr`.
        """
        if type == "se" or "se_method" in options:
            raise EnsembleFormulaError(
                'Jackknife standard errors (type="se") are not supported. For the uncertainty of '
                'a prediction, fit with quantreg=True and use interval="prediction".'
            )
        wants_quantiles = type == "quantiles" or interval == "prediction"
        if wants_quantiles and self.kind.interval_range and not self.settings.quantiles:
            raise EnsembleFormulaError("Quantiles and intervals need a fit with quantreg=True.")
        if "quantiles" in options and type != "quantiles":
            raise EnsembleFormulaError('quantiles= needs type="quantiles".')
        if check_flag("predict_all", options.get("predict_all", False)) and wants_quantiles:
            raise EnsembleFormulaError("One tree has no quantiles. Leave out predict_all.")
        return super().predict(newdata, type=type, interval=interval, level=level, **options)

    def importance(self) -> pd.Series:
        """Each variable's importance: by permutation if that was asked for, else by impurity.

        Returns
        -------
        Series
            By variable, in the formula's order.
        """
        names = feature_names(self.design)
        return pd.Series(self.variable_importance, names, name=self.settings.importance, copy=True)

    def tidy(self) -> pd.DataFrame:
        """The importance as a table.

        Returns
        -------
        DataFrame
            `term` and `importance`.
        """
        return self.importance().rename_axis("term").reset_index(name="importance")

    def tree_info(self, tree: int = 1) -> pd.DataFrame:
        """R's `treeInfo`: a row for each node of a tree. Trees count from 1, and nodes from 0.

        Parameters
        ----------
        tree : int, default 1
            Which tree.

        Returns
        -------
        DataFrame
            Each node's children, variable and threshold, or its prediction.
        """
        nodes = self.forest.nodes(check_count("tree", tree, most=self.num_trees) - 1)
        is_leaf = nodes.left < 0
        names = np.array([*feature_names(self.design), None])
        left = pd.Series(nodes.left, dtype="Int64").mask(is_leaf)
        table = pd.DataFrame(
            {
                "left_child": left,
                "right_child": left + 1,
                "variable": names[nodes.variable],
                "threshold": nodes.threshold,
                "missing_right": nodes.missing_right,
                "terminal": is_leaf,
            }
        ).rename_axis("node")
        if self.forest.kind == "probability":
            table[[f"prob_{label}" for label in self.kind.classes]] = nodes.value
        elif self.forest.kind == "classification":
            table["prediction"] = self._labels(as_codes(nodes.value[:, 0]))
        else:
            table["prediction"] = nodes.value[:, 0]
        return table

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        """The forest as R prints it.

        Parameters
        ----------
        digits : int, optional
            Significant digits; by default as in R.
        scipen : int, default 0
            As in R: larger values put off scientific notation.

        Returns
        -------
        Summary
            Text that prints as it stands.
        """
        digits, scipen = print_settings(digits, scipen, usual_digits=7)
        settings, error = self.settings, self.prediction_error
        usual_rule = "gini" if settings.n_classes else "variance"
        facts: dict[str, object] = {
            "Type": _TYPES[settings.kind][0],
            "Number of trees": self.num_trees,
            "Sample size": self.sample.described(),
            "Number of independent variables": self.forest.n_variables,
            "Mtry": settings.mtry,
            "Target node size": settings.min_node_size,
            "Variable importance mode": self.spec.importance,
            "Splitrule": self.spec.splitrule or usual_rule,
        }
        if settings.random_splits:
            facts["Number of random splits"] = settings.random_splits
        if settings.kind == "classification":
            facts["OOB prediction error"] = f"{100 * error:.2f} %".replace("nan", "NaN")
        else:
            measure = "Brier s." if settings.n_classes else "MSE"
            facts[f"OOB prediction error ({measure})"] = _figure(error, digits, scipen)
        if self.r_squared is not None:
            facts["R squared (OOB)"] = _figure(self.r_squared, digits, scipen)
        lines = [f"{name + ':':<34}{value} " for name, value in facts.items()]
        return Summary("Ranger result\n", f"Call:\n {self.spec.call()} \n", "\n".join(lines))

    def plot(self, data: Table | None = None, *, ax: Axes | None = None) -> Figure:
        """The variables' importance; with `data`, actual against predicted values.

        Parameters
        ----------
        data : DataFrame or dict of columns, optional
            Rows to predict, with their response.
        ax : matplotlib Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        from ...render.figures import bars

        if data is not None:
            return super().plot(data, ax=ax)
        return bars(self.importance(), f"{self.settings.importance.title()} importance", ax)

    def as_sum(self) -> TreeSum:
        weights = np.full(self.num_trees, 1 / self.num_trees)
        return TreeSum(lambda frame: [(self.forest, self._matrix(frame))], weights)

    def footer(self) -> dict[str, Statistic]:
        rows = super().footer()
        rows["prediction_error"] = Statistic("Out-of-bag error (forest)", self.prediction_error)
        # It must not share a row with an R squared from the training rows.
        if rows.pop("r_squared", None):
            rows["oob_r_squared"] = Statistic("Out-of-bag R²", self.r_squared)
        return rows

    def exhibits(self) -> Exhibits:
        labels = {"num_trees": "Trees", "r_squared": "R²", "prediction_error": "Out-of-bag error"}
        return Exhibits("Random forest", labels, importance=self.importance, own_rows="out of bag")

    def _statistics(self) -> dict[str, Any]:
        return {
            "num_trees": self.num_trees,
            "mtry": self.mtry,
            "min_node_size": self.settings.min_node_size,
            "prediction_error": self.prediction_error,
        } | ({} if self.r_squared is None else {"r_squared": self.r_squared})

    def _prediction_types(self) -> tuple[str, ...]:
        quantiles = ["quantiles"] * self.settings.quantiles
        return tuple(
            dict.fromkeys(["response", *self.kind.prediction_types, *quantiles, "terminalNodes"])
        )

    def _prediction_options(self) -> tuple[str, ...]:
        return (*super()._prediction_options(), "predict_all", "quantiles", "num_threads")

    def _interval_kinds(self) -> tuple[str, ...]:
        return ("prediction",) if self.settings.quantiles else ()

    def _predict(self, frame: Frame, kind: str, **options: Any) -> pd.Series | pd.DataFrame:
        trees, threads = self._trees_and_threads(options)
        if kind == "response":
            kind = _TYPES[self.forest.kind][2]
        if kind == "terminalNodes":
            return _by_tree(self.forest.terminal_nodes(self._matrix(frame), trees, threads))
        if kind == "quantiles":
            shares = checked_shares(options.get("quantiles", QUANTILES))
            names = quantile_names(shares)
            return pd.DataFrame(self._quantiles(frame, shares, trees, threads), columns=names)
        if options.get("predict_all"):
            values = self.forest.predict_each(self._matrix(frame), trees, threads)
            return _by_tree(values) if kind == "response" else self._classes_by_tree(values, kind)
        return self.kind.present(self._mean(frame, trees, threads), kind)

    def _interval(
        self, frame: Frame, kind: str, interval: str, level: float, **options: Any
    ) -> pd.DataFrame:
        if kind != "response":
            raise EnsembleFormulaError(f'An interval goes with type="response", not "{kind}".')
        trees, threads = self._trees_and_threads(options)
        lower, upper = self._quantiles(frame, (1 + np.array([-level, level])) / 2, trees, threads).T
        return pd.DataFrame({"fit": self._mean(frame, trees, threads), "lwr": lower, "upr": upper})

    def _estimate_own(self, frame: Frame) -> Floats:
        return self._mean(frame, self.num_trees, self.spec.num_threads)

    def _trees_and_threads(self, options: dict[str, Any]) -> tuple[int, int | None]:
        if (threads := options.get("num_threads", self.spec.num_threads)) is not None:
            threads = check_count("num_threads", threads, least=0)
        return self._first_stages(options) or self.num_trees, threads

    def _labels(self, codes: NDArray[np.int64]) -> pd.Series:
        assert isinstance(self.kind, Classes)
        return self.kind.labels(codes)

    def _matrix(self, frame: Frame) -> Floats:
        return apply_numbers(frame.whole_variables(), self.level_numbers)

    def _left_out(self) -> LeftOut:
        rows = self.rows()
        x, weights = self._matrix(rows.frame), sampling_weights(rows)
        return LeftOut(self.forest, x, rows.response, self.settings, weights)

    def _mean(self, frame: Frame, trees: int, threads: int | None) -> Floats:
        if not self.is_training(frame):
            return self.forest.predict(self._matrix(frame), trees, threads)
        if trees == self.num_trees and self.out_of_bag is not None:
            return self.out_of_bag.copy()
        return self._left_out().predict(trees, threads)

    def _classes_by_tree(self, values: Floats, kind: str) -> pd.DataFrame:
        trees, votes = _tree_numbers(values.shape[1]), self.forest.kind == "classification"
        if kind == "class":
            codes = as_codes(values) if votes else values.argmax(axis=2)
            return pd.concat(map(self._labels, codes.T), axis=1).set_axis(trees, axis=1)
        shares = self.kind.targets(as_codes(values)) if votes else values
        columns = pd.MultiIndex.from_product([self.classes, trees], names=["class", "tree"])
        return pd.DataFrame(shares.transpose(0, 2, 1).reshape(-1, len(columns)), columns=columns)

    def _quantiles(self, frame: Frame, shares: Floats, trees: int, threads: int | None) -> Floats:
        responses: Callable[[slice], Floats]
        if self.is_training(frame):
            neighbours = self._left_out().neighbours(trees, threads)
            y = np.append(self.rows().response, np.nan)
            responses = lambda rows: y[neighbours[rows]]  # noqa: E731
        else:
            x = self._matrix(frame)
            responses = lambda rows: self.forest.responses(x[rows], trees)  # noqa: E731
        size = max(_VALUES_PER_BLOCK // trees, 1)
        blocks = run_tasks(
            lambda start: _row_quantiles(responses(slice(start, start + size)), shares),
            range(0, max(len(frame), 1), size),
            threads=threads,
        )
        return np.concatenate(list(blocks))


def out_of_bag_statistics(
    settings: Settings, training: Training, estimates: Floats | None
) -> dict[str, Any]:
    """The error, with R squared or the confusion matrix. Each row of some weight counts once."""
    y, counted = training.response, training.weights_or_ones > 0
    if estimates is None:
        return {} if settings.n_classes else {"r_squared": math.nan}
    rows = training.reweighted(counted.astype(np.float64))
    error = float(mean_loss(*summed_loss(_TYPES[settings.kind][1], estimates, rows)))
    if settings.kind == "regression":
        variance = float(y[counted].var(ddof=1)) if np.ptp(y[counted]) else math.nan
        return {"prediction_error": error, "r_squared": 1 - error / variance}
    judged, width = judged_rows(estimates, rows.weights_or_ones), settings.n_classes
    cells = y[judged].astype(np.intp) * width + estimates[judged].argmax(axis=1)
    counts = np.bincount(cells, minlength=width**2).reshape(width, width)
    return {"prediction_error": error, "confusion_counts": counts}


def _row_quantiles(values: Floats, shares: Floats) -> Floats:
    """R's default quantiles of each row, without its NaN. Much faster than `np.nanquantile`."""
    last = np.maximum(values.shape[1] - np.isnan(values).sum(axis=1) - 1, 0)
    values = np.ascontiguousarray(values)
    values.sort(axis=1)
    places = last[:, None] * shares
    below = np.take_along_axis(values, np.floor(places).astype(np.intp), axis=1)
    above = np.take_along_axis(values, np.ceil(places).astype(np.intp), axis=1)
    return below + (above - below) * (places % 1)


def _tree_numbers(count: int) -> pd.RangeIndex:
    return pd.RangeIndex(1, count + 1, name="tree")


def _by_tree(values: NDArray[Any]) -> pd.DataFrame:
    return pd.DataFrame(values, columns=_tree_numbers(values.shape[1]))


def _figure(value: float, digits: int, scipen: int) -> str:
    return "NaN" if math.isnan(value) else format_number(value, digits, scipen)
