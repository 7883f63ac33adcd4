"""What a fitted model of any kind does with its variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..checks import check_count, known_arguments
from ..core.fit import Fit
from ..core.new_rows import new_rows
from ..core.response import Classes, Numbers, Response, likeliest
from ..core.training import Table
from ..errors import EnsembleFormulaError, did_you_mean
from ..formula import as_table, learn, quote
from ..render.plotted import PlottedTable
from ..runtime.parallel import progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ROWS_AT_ONCE = 2**16
_MOST_GRID_POINTS = 1_000_000
_MARGIN = 0.05


class PartialDependence(PlottedTable):
    """The values of one or two variables, and the mean prediction at each."""

    def _figure(self, ax: Axes | None) -> Figure:
        from ..render.effect_plots import effect_lines, effect_maps

        count, label = self.attrs["variables"], self.attrs["label"]
        grid, effects = self.iloc[:, :count], self.iloc[:, count : count + self.attrs["effects"]]
        if effects.shape[1] == 2:
            effects, label = effects.iloc[:, 1:], f"Mean probability of {effects.columns[1]}"
        if count == 1:
            return effect_lines(grid.iloc[:, 0], effects, label, ax)
        return effect_maps(grid, effects, label, ax)


@known_arguments
def partial_dependence(
    fit: Fit,
    variable: str | Sequence[str],
    data: Table | None = None,
    *,
    grid: Iterable[Any] | Mapping[str, Iterable[Any]] | None = None,
    grid_resolution: int = 25,
) -> PartialDependence:
    """The mean prediction when every row of `data` is given the same value of a column, or of two.

    Parameters
    ----------
    fit : Fit
        Any fitted model.
    variable : str or list of two
        The columns to vary.
    data : DataFrame or dict of columns, optional
        The rows to average over; by default the training rows, with their weights.
    grid : list, or dict of lists by variable, optional
        The values to try; by default a factor's levels, or a number's quantiles.
    grid_resolution : int, default 25
        The most quantiles to try.

    Returns
    -------
    DataFrame
        The values tried and `yhat`, or for classes a column of probabilities each. `.plot()` draws
        it.

    Examples
    --------
    >>> fit = ef.lm("y ~ x + z", {"y": [1, 4, 5, 8], "x": [0, 1, 2, 3], "z": [0, 1, 0, 1]})
    >>> ef.partial_dependence(fit, "x", grid=[0, 10]).round(6)
        x  yhat
    0   0   1.5
    1  10  21.5
    """
    table, weights = _rows_of(_checked_fit(fit), data)
    names = _checked_variables(fit, variable)
    known_row = _known_row(fit, table)
    resolution = check_count("grid_resolution", grid_resolution, least=2)
    given = _given_grid(names, grid)
    points = _grid_points(table, names, given, resolution)
    if given:
        # A level that the model never saw is a slip in a grid, and is not averaged over.
        tried = {name: points[name].array for name in given}
        fit.usable_rows(known_row.iloc[[0] * len(points)].assign(**tried))
    with new_rows(quiet=True):
        means = _mean_estimates(fit, table, weights, points)
    by_kind: dict[type[Response], tuple[Sequence[Any], str]] = {
        Numbers: (["yhat"], f"Mean predicted {fit.kind.label}"),
        Classes: (fit.kind.classes, "Mean probability"),
    }
    columns, label = fit.kind.pick(by_kind, "partial_dependence")
    effects = pd.DataFrame(means, columns=list(columns))
    result = PartialDependence(pd.concat([points, effects], axis=1))
    result.attrs = {"variables": len(names), "effects": means.shape[1], "label": label}
    return result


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
    from ..render.effect_plots import decision_regions

    models = {str(k): v for k, v in fit.items()} if isinstance(fit, Mapping) else {"": fit}
    first = _checked_classifiers(models)
    table, _ = _rows_of(first, data)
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


def _checked_fit(fit: object) -> Fit:
    if not isinstance(fit, Fit):
        raise EnsembleFormulaError(
            f"This needs a fitted model, not a {type(fit).__name__}. Fit it to data first."
        )
    return fit


def _rows_of(fit: Fit, data: Table | None) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    if data is None:
        training = fit.rows()
        table, weights = training.frame.table.iloc[training.frame.rows], training.weights
        if weights is not None:
            table, weights = table[weights > 0], weights[weights > 0]
    else:
        table, weights = as_table(data), None
    if not len(table):
        raise EnsembleFormulaError("data has no rows. Pass a table like the training data.")
    return table, np.ones(len(table)) if weights is None else weights


def _checked_variables(fit: Fit, given: Any) -> list[str]:
    names = list(given) if isinstance(given, list | tuple | pd.Index) else [given]
    if not (all(isinstance(name, str) for name in names) and 0 < len(set(names)) == len(names) < 3):
        raise EnsembleFormulaError(f"Name one column, or a list of two, not {given!r}.")
    columns = list(fit.design.columns)
    for name in names:
        if name not in columns:
            hint = did_you_mean(name, columns) or f" It uses: {', '.join(columns[:20]) or 'none'}."
            raise EnsembleFormulaError(f"The model does not use a column {name!r}.{hint}")
    return names


def _known_row(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """A row of known levels, if there is one. Reading names a column that is absent or unfit."""
    with new_rows("na", quiet=True):
        fit.estimates(table.iloc[:1])
        rows = fit.usable_rows(table).rows
    return table[list(fit.design.columns)].iloc[rows[:1] if len(rows) else [0]]


def _given_grid(names: list[str], grid: Any) -> Mapping[str, Any]:
    if grid is not None and not isinstance(grid, Mapping):
        grid = {names[0]: grid} if len(names) == 1 else {None: grid}
    if not set(grid := grid or {}) <= set(names):
        raise EnsembleFormulaError(f"grid must be a dict of values with keys among {names}.")
    return grid


def _grid_points(
    table: pd.DataFrame, names: list[str], grid: Mapping[str, Any], resolution: int
) -> pd.DataFrame:
    axes = [
        _given_values(name, grid[name]) if name in grid else _usual_values(table[name], resolution)
        for name in names
    ]
    _check_grid_size(math.prod(len(values) for values in axes))
    frames = [values.reset_index(drop=True).to_frame() for values in axes]
    return frames[0] if len(frames) == 1 else frames[0].merge(frames[1], how="cross")


def _check_grid_size(count: int) -> None:
    if count > _MOST_GRID_POINTS:
        raise EnsembleFormulaError(
            f"A grid of {count:,} points or more is beyond the limit of {_MOST_GRID_POINTS:,}. "
            "Try fewer."
        )


def _given_values(name: str, values: Any) -> pd.Series:
    is_list = np.iterable(values) and not isinstance(values, str)
    listed = list(islice(values, _MOST_GRID_POINTS + 1)) if is_list else []
    _check_grid_size(len(listed))
    if not listed or np.ndim(listed) > 1:
        raise EnsembleFormulaError(f"grid must list values of {name}, not {values!r}.")
    return pd.Series(listed, name=name)


def _usual_values(column: pd.Series, resolution: int) -> pd.Series:
    """Values that occur, so that whole numbers, dates and `factor(x)` all stay valid."""
    known = _known(column)
    distinct = known.drop_duplicates()
    frame = learn(f"~ {quote(str(column.name))}", distinct.to_frame())
    if frame.design.variables[0].levels is not None:
        return distinct.iloc[frame.values[0].argsort()]
    if len(distinct) <= resolution:
        return distinct.sort_values()
    places = np.linspace(0, len(known) - 1, resolution).round().astype(np.intp)
    return known.sort_values().iloc[places].drop_duplicates()


def _known(column: pd.Series) -> pd.Series:
    known = column[column.notna() & ~column.isin([np.inf, -np.inf])]
    if known.empty:
        raise EnsembleFormulaError(f"{column.name} is missing in every row. Pass other data.")
    return known


def _mean_estimates(
    fit: Fit, table: pd.DataFrame, weights: NDArray[np.float64], points: pd.DataFrame
) -> NDArray[np.float64]:
    """Shape (points, outputs). Small tables are stacked, so that few predictions are needed."""
    table = table[list(fit.design.columns)].reset_index(drop=True)
    at_once, means = max(_ROWS_AT_ONCE // len(table), 1), []
    starts = range(0, len(points), at_once)
    with progress(len(starts), "partial dependence") as advance:
        for start in starts:
            part = points.iloc[start : start + at_once]
            stacked = table.iloc[np.tile(np.arange(len(table)), len(part))]
            for name, values in part.items():
                stacked[name] = values.array.repeat(len(table))
            estimates = fit.estimates(stacked).reshape(len(part), len(table), -1)
            counted = np.where(np.isnan(estimates), 0, weights[:, None])
            sizes = counted.sum(axis=1)
            totals = (np.where(counted > 0, estimates, 0) * counted).sum(axis=1)
            means.append(totals / np.where(sizes > 0, sizes, np.nan))
            advance()
    return np.concatenate(means)


def _checked_classifiers(models: Mapping[str, Fit]) -> Fit:
    """The first of models that all predict the same classes."""
    fits = [_checked_fit(model) for model in models.values()]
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
        _known_row(fit, table)
    return names


def _limits(column: pd.Series) -> tuple[float, float]:
    known = _known(column)
    low, high = float(known.min()), float(known.max())
    margin = _MARGIN * (high - low) or 0.5
    return low - margin, high + margin


def _typical(column: pd.Series) -> pd.Series:
    """One row of a column: the median among the values that occur, or the commonest level."""
    known = _known(column)
    if known.dtype.kind in "fiuMm":
        return known.sort_values().iloc[[(len(known) - 1) // 2]]
    return known.mode().head(1)
