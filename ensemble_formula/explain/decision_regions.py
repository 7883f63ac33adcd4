"""The class that a model predicts over the plane of two variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..checks import check_count, known_arguments
from ..core.fit import Fit
from ..core.new_rows import new_rows
from ..core.response import Classes, likeliest
from ..core.training import Table
from ..errors import EnsembleFormulaError, did_you_mean
from .rows import checked_fit, known_row, known_values, rows_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARGIN = 0.05


@known_arguments
def plot_decision_regions(
    fit: Fit | Mapping[str, Fit],
    data: Table | None = None,
    *,
    variables: Sequence[str] | None = None,
    grid_resolution: int = 200,
    ncol: int = 3,
    ax: Axes | None = None,
) -> Figure:
    """Colour the plane of two numeric variables by the class predicted, under the rows of `data`.

    Parameters
    ----------
    fit : Fit or dict of Fit
        Models of the same classes. A dict gives a panel for each.
    data : DataFrame or dict of columns, optional
        The rows to draw; by default the first model's training rows.
    variables : list of two str, optional
        Needed if the models use more than two columns. The others are held at their median or
        their commonest level.
    grid_resolution : int, default 200
        The cells along each side of the plane.
    ncol : int, default 3
        The panels across.
    ax : matplotlib Axes, optional
        Where to draw one model; by default in a new figure.

    Returns
    -------
    Figure
        The figure that holds the plot.

    Examples
    --------
    >>> table = {"x": [1, 2, 3, 4], "z": [1, 4, 2, 3], "y": ["a", "a", "b", "b"]}
    >>> ef.plot_decision_regions(ef.tree("y ~ x + z", table)).savefig("regions.png")
    """
    from ..render.plots.effect_plots import decision_regions

    models = {str(k): v for k, v in fit.items()} if isinstance(fit, Mapping) else {"": fit}
    first = _checked_classifiers(models)
    table, _ = rows_of(first, data)
    names = _plane(models, variables, table)
    size = check_count("grid_resolution", grid_resolution, least=2, most=1000)
    points = table[names].astype(np.float64)
    (left, right), (bottom, top) = (_limits(points[name]) for name in names)
    centres = (np.arange(size) + 0.5) / size
    x, y = np.meshgrid(left + (right - left) * centres, bottom + (top - bottom) * centres)
    used = {name for model in models.values() for name in model.design.columns}
    held = {name: _typical(table[name]) for name in table.columns if name in used - set(names)}
    plane = pd.DataFrame({names[0]: x.ravel(), names[1]: y.ravel()})
    plane = plane.assign(**{name: value.array.repeat(size**2) for name, value in held.items()})
    with new_rows(quiet=True):
        predicted = {
            name: likeliest(model.estimates(plane)).reshape(size, size)
            for name, model in models.items()
        }
    has_response = all(name in table for name in first.design.response_columns)
    actual = first.observed(table) if has_response else np.full(len(table), -1)
    classes = [str(each) for each in first.kind.classes]
    extent, across = (left, right, bottom, top), check_count("ncol", ncol)
    return decision_regions(predicted, extent, points, actual, classes, across, ax)


def _checked_classifiers(models: Mapping[str, Fit]) -> Fit:
    """The first of models that all predict the same classes."""
    fits = [checked_fit(model) for model in models.values()]
    alike = all(fit.classes == fits[0].classes for fit in fits)
    if not (fits and alike and isinstance(fits[0].kind, Classes)):
        raise EnsembleFormulaError(
            "Decision regions need one or more models of the same classes. For a numeric response, "
            "use partial_dependence with two variables."
        )
    return fits[0]


def _plane(models: Mapping[str, Fit], variables: object, table: pd.DataFrame) -> list[str]:
    """The two columns to draw."""
    columns = {name: about for fit in models.values() for name, about in fit.design.columns.items()}
    names = list(columns) if variables is None else list(np.atleast_1d(variables).tolist())  # type: ignore[call-overload]
    if len(names) != 2 or names[0] == names[1]:
        raise EnsembleFormulaError(
            f"Decision regions need two variables, not {len(set(names))}. Choose two of the "
            f"model's columns with variables=: {', '.join(list(columns)[:20])}."
        )
    for name in names:
        if name not in columns or columns[name].kind != "number" or columns[name].levels:
            raise EnsembleFormulaError(
                f"{name!r} is not a numeric column of the model."
                + ("" if name in columns else did_you_mean(str(name), columns))
                + " For a factor, use partial_dependence."
            )
    for fit in models.values():
        known_row(fit, table)
    return names


def _limits(column: pd.Series) -> tuple[float, float]:
    known = known_values(column)
    low, high = float(known.min()), float(known.max())
    margin = _MARGIN * (high - low) or 0.5
    return low - margin, high + margin


def _typical(column: pd.Series) -> pd.Series:
    """One row of a column: the median among the values that occur, or the commonest level."""
    known = known_values(column)
    if known.dtype.kind in "fiuMm":
        return known.sort_values().iloc[[(len(known) - 1) // 2]]
    return known.mode().head(1)
