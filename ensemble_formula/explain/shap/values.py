"""`shap_values`, and the table that it returns."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from ...arrays import Floats, Positions
from ...checks import check_choice, check_count, check_flag, known_arguments
from ...core.fit import Fit
from ...core.new_rows import new_rows
from ...core.sums import TermSum
from ...core.training import Table
from ...errors import EnsembleFormulaError, shown, warn
from ...formula import as_table
from ...render.plotted import PlottedTable
from ..rows import checked_fit, model_columns, rows_of, sampled
from .games import Game
from .methods import Explainer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BASELINE = "baseline"


class ShapValues(PlottedTable):
    """Each variable's part in each prediction. `attrs["method"]` says how they were found."""

    # The rows explained, which the plots show. pandas would compare and copy them in `attrs`.
    _metadata: ClassVar[list[str]] = ["_rows"]
    _rows: pd.DataFrame

    @known_arguments
    def plot_row(self, row: int = 0, *, ax: Axes | None = None) -> Figure:
        """The steps from the baseline to one row's prediction, the largest at the top.

        Parameters
        ----------
        row : int, default 0
            The row's position in the data, from 0.
        ax : matplotlib Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        Figure
            With a panel for each class, if there are more than two.
        """
        from ...render.plots.shap_plots import waterfalls

        row = check_count("row", row, least=0, most=len(self._rows) - 1)
        steps = {label: values.iloc[row] for label, values in self._by_output().items()}
        if any(each.isna().any() for each in steps.values()):
            raise EnsembleFormulaError(f"Row {row} has no values to draw. Choose another row.")
        return waterfalls(steps, self._rows.iloc[[row]], ax)

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.attrs.get('method', '')}".rstrip()

    def _figure(self, ax: Axes | None) -> Figure:
        from ...render.plots.shap_plots import swarms

        if len(self._rows) == 1:
            return self.plot_row(ax=ax)
        return swarms(self._by_output(), self._rows, ax)

    def _by_output(self) -> dict[str, pd.DataFrame]:
        """By what is predicted: the values of the variables, and last the baseline."""
        count, labels = len(self._rows), self.attrs["labels"]
        columns = self.iloc[:, : self._rows.shape[1] + 1]
        return {label: columns.iloc[k * count : (k + 1) * count] for k, label in enumerate(labels)}


@known_arguments
def shap_values(
    fit: Fit,
    data: Table | None = None,
    *,
    background: Table | int = 100,
    type: Literal["response", "link"] = "response",
    exact: bool = False,
    permutations: int = 100,
    seed: int = 1,
    num_threads: int | None = None,
) -> ShapValues:
    """Share out among the variables each prediction's distance from the mean prediction.

    These are interventional SHAP values. They are exact for trees, forests and linear models, and
    for any model of few variables; otherwise they are estimated from paired permutations.

    Parameters
    ----------
    fit : Fit
        Any fitted model.
    data : DataFrame or dict of columns, optional
        The rows to explain; by default the training rows.
    background : DataFrame or int, default 100
        The rows to compare with, or how many to draw from the training rows, by their weights. A
        model saved without its rows draws them from `data`.
    type : {"response", "link"}, default "response"
        The scale. For classes, "response" is the probability. "link" is for `glm`.
    exact : bool, default False
        Never estimate, but try every subset of up to 14 variables, however long that takes.
    permutations : int, default 100
        The least number of pairs of orders to estimate from, dealt out over the background rows.
    seed : int, default 1
        Fixes the background and the orders.
    num_threads : int, optional
        The most threads to use on trees; by default, one for each core.

    Returns
    -------
    DataFrame
        A column for each variable, and `baseline`, the mean prediction over the background. A row
        sums to its prediction. Of two classes the second is explained; with more, the index has
        the class first. `.plot()` draws all the rows and `.plot_row(0)` one.

    Examples
    --------
    >>> fit = ef.lm("y ~ x + z", {"y": [1, 4, 5, 8], "x": [0, 1, 2, 3], "z": [0, 1, 0, 1]})
    >>> ef.shap_values(fit, {"x": [3, 1], "z": [0, 1]}).round(6)
         x    z  baseline
    0  3.0 -0.5       4.5
    1 -1.0  0.5       4.5
    """
    link = check_choice("type", type, ("response", "link")) == "link"
    if not isinstance(checked_fit(fit).as_sum(), TermSum) and link:
        raise EnsembleFormulaError(
            f'This {fit.spec.name} model has no link. Leave out type="link".'
        )
    explainer = Explainer(
        check_flag("exact", exact),
        check_count("permutations", permutations),
        check_count("seed", seed, least=0),
        link,
        num_threads,
    )
    table, _ = rows_of(fit, data)
    with fit.predicting():
        estimates = explainer.estimates(fit, table)
    rows = np.flatnonzero(np.isfinite(estimates).all(axis=1))
    outputs, labels = _outputs(fit, link)
    values = np.full((len(table), len(fit.design.columns) + 1, len(outputs)), np.nan)
    # Mixed rows hold combinations of levels that no row had, and that is not the user's doing.
    with new_rows("average", quiet=True):
        others, baseline = _background(fit, explainer, background, table.iloc[rows])
        table = model_columns(fit, table)
        values[rows, -1] = baseline[outputs]
        if len(rows) and table.shape[1]:
            both = pd.concat([table.iloc[rows], others], ignore_index=True)
            values[rows, :-1] = explainer.values(fit, Game(both, len(rows), outputs))
    if lost := int(np.isnan(values[rows]).any(axis=(1, 2)).sum()):
        warn(
            f"{lost:,} rows have missing SHAP values: the formula gives no value for some mixes of "
            "their variables with the background's. Make such a term a column of its own."
        )
    result = ShapValues(_as_table(fit, values, table, outputs))
    result._rows = table
    methods = "; ".join(explainer.used) or "exact"
    method = f"SHAP values against {len(others):,} background rows: {methods}."
    result.attrs = {"method": method, "labels": labels}
    return result


def _outputs(fit: Fit, link: bool) -> tuple[Positions, list[str]]:
    """Which columns of an estimate to explain, and what each is."""
    classes, label = fit.kind.classes, fit.kind.label
    if link or not classes:
        return np.arange(1), [f"Predicted {label}{', on the link scale' * link}"]
    outputs = np.arange(int(len(classes) == 2), len(classes))
    return outputs, [f"Probability that {label} is {classes[k]}" for k in outputs]


def _background(
    fit: Fit, explainer: Explainer, given: Any, explained: pd.DataFrame
) -> tuple[pd.DataFrame, Floats]:
    """The background rows that have a prediction, and their mean prediction."""
    if isinstance(given, Real):
        size = check_count("background", given)
        if fit.training is None and len(explained) < 2:
            raise EnsembleFormulaError(
                "The model was saved without its rows, and data has too few to compare with. Pass "
                "background=, a table of typical rows."
            )
        table, weights = rows_of(fit, explained if fit.training is None else None)
        table = table.iloc[sampled(weights, size, explainer.seed)]
    elif given is None or isinstance(given, str):
        raise EnsembleFormulaError(f"background must be a table or a count, not {shown(given)}.")
    else:
        table = as_table(given)
    estimates = explainer.estimates(fit, table)
    if not (known := np.isfinite(estimates).all(axis=1)).any():
        raise EnsembleFormulaError("No background row has a prediction. Pass complete rows.")
    return model_columns(fit, table[known]), estimates[known].mean(axis=0)


def _as_table(fit: Fit, values: Floats, rows: pd.DataFrame, outputs: Positions) -> pd.DataFrame:
    # A variable of that name is quoted, as a formula may quote it.
    names = [*(f"`{name}`" if name == BASELINE else name for name in rows.columns), BASELINE]
    tables = [pd.DataFrame(each, rows.index, names) for each in values.transpose(2, 0, 1)]
    if len(outputs) == 1:
        return tables[0]
    return pd.concat(tables, keys=fit.kind.classes, names=["class"])
