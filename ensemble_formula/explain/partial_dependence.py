"""What a fitted model of any kind does with its variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ..arrays import Floats, Positions
from ..checks import check_count, check_flag, check_share, known_arguments
from ..core.fit import Fit
from ..core.inference.coefficients import Vcov
from ..core.inference.distributions import t_quantile
from ..core.inference.regression import RegressionFit
from ..core.level_averaging import unseen_factors
from ..core.new_rows import new_rows
from ..core.response import Classes, Numbers, Response
from ..core.training import Table
from ..engines.linear.families import Family
from ..errors import EnsembleFormulaError, did_you_mean
from ..formula import learn, quote
from ..render.plotted import PlottedTable
from ..runtime.memory import check_memory
from ..runtime.parallel import progress
from .rows import checked_fit, known_row, known_values, rows_of, sampled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..render.plots.effect_plots import Effect

_ROWS_AT_ONCE = 2**16
_MOST_GRID_POINTS = 1_000_000
_USUAL_CURVES = 100
_BAND = ("std_error", "conf_low", "conf_high")


class PartialDependence(PlottedTable):
    """The values of one or two variables, and the mean prediction at each."""

    _metadata: ClassVar[list[str]] = ["individual"]
    individual: pd.DataFrame | None = None
    """If asked for: the same table for each of some rows, under their labels."""

    def drawing(self) -> Effect:
        """What its plot shows. Of two classes, that is the second."""
        from ..render.plots.effect_plots import Effect

        factors, width, label = self.attrs["factors"], self.attrs["effects"], self.attrs["label"]
        count = len(factors)
        shown = slice(count + (width == 2), count + width)
        means, limits, curves = self.iloc[:, shown], None, None
        if width == 2:
            label = f"Mean probability of {means.columns[0]}"
        if self.attrs["bands"]:
            bands = self.iloc[:, count + width : count + width + len(_BAND) * means.shape[1]]
            limits = bands.to_numpy(float).reshape(len(self), -1, len(_BAND))[..., 1:]
        if self.individual is not None:
            curves = self.individual.iloc[:, shown].to_numpy(float).reshape(-1, *means.shape)
        return Effect(self.iloc[:, :count], factors, means, label, limits, curves)

    def _figure(self, ax: Axes | None) -> Figure:
        from ..render.plots.effect_plots import effect_plot

        return effect_plot(self.drawing(), ax)


@known_arguments
def partial_dependence(
    fit: Fit,
    variable: str | Sequence[str],
    data: Table | None = None,
    *,
    grid: Iterable[Any] | Mapping[str, Iterable[Any]] | None = None,
    grid_resolution: int = 25,
    individual: bool | int = False,
    conf_int: bool = False,
    conf_level: float = 0.95,
    vcov: Vcov = None,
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
    individual : bool or int, default False
        Also keep and draw the curves of single rows: 100 drawn at random, or so many.
    conf_int : bool, default False
        Add a confidence band, for a model with a coefficient table.
    conf_level : float, default 0.95
        Its level, at each value by itself.
    vcov : str or array, optional
        Its standard errors, as in `tidy`.

    Returns
    -------
    DataFrame
        The values tried and `yhat`, or for classes a column of probabilities each. A band adds
        `std_error`, `conf_low` and `conf_high`, for the second of two classes. `.plot()` draws
        it, and `.individual` holds the rows' curves.

    Examples
    --------
    >>> fit = ef.lm("y ~ x + z", {"y": [1, 4, 5, 8], "x": [0, 1, 2, 3], "z": [0, 1, 0, 1]})
    >>> ef.partial_dependence(fit, "x", grid=[0, 10]).round(6)
        x  yhat
    0   0   1.5
    1  10  21.5
    """
    table, weights = rows_of(checked_fit(fit), data)
    names = _checked_variables(fit, variable)
    row = known_row(fit, table)
    resolution = check_count("grid_resolution", grid_resolution, least=2)
    level, banded = check_share("conf_level", conf_level), check_flag("conf_int", conf_int)
    if vcov is not None and not banded:
        raise EnsembleFormulaError("vcov is for the confidence band. Add conf_int=True.")
    given = _given_grid(names, grid)
    factors = {name: is_factor(fit, table[name]) for name in names}
    points = _grid_points(table, factors, given, resolution)
    if given:
        # A level that the model never saw is a slip in a grid, and is not averaged over.
        tried = {name: points[name].array for name in given}
        fit.usable_rows(row.iloc[[0] * len(points)].assign(**tried))
    by_kind: dict[type[Response], tuple[Sequence[Any], str]] = {
        Numbers: (["yhat"], f"Mean predicted {fit.kind.label}"),
        Classes: (fit.kind.classes, "Mean probability"),
    }
    columns, label = fit.kind.pick(by_kind, "partial_dependence")
    followed = _followed_rows(individual, weights, len(points) * len(columns))
    with new_rows(quiet=True):
        bands = [_bands(fit, table, weights, points, level, vcov)] if banded else []
        means, curves = _estimates(fit, table, weights, points, followed)
    effects = pd.DataFrame(means, columns=list(columns))
    result = PartialDependence(pd.concat([points, effects, *bands], axis=1))
    if len(followed):
        values = pd.DataFrame(curves.reshape(-1, len(columns)), columns=list(columns))
        repeated = pd.concat([points] * len(followed), ignore_index=True)
        labels = table.index[followed].repeat(len(points))
        result.individual = pd.concat([repeated, values], axis=1).set_axis(labels)
    drawn_as = tuple(factors[name] or points[name].dtype.kind not in "fiuM" for name in names)
    result.attrs = {"factors": drawn_as, "effects": len(columns), "label": label, "bands": banded}
    return result


def _followed_rows(individual: object, weights: Floats, values_each: int) -> Positions:
    if individual is False:
        return np.empty(0, np.intp)
    size = _USUAL_CURVES if individual is True else check_count("individual", individual)
    size = min(size, len(weights))
    check_memory(64 * size * values_each, f"Keeping {size:,} curves", "Ask for fewer")
    return sampled(np.ones(len(weights)), size)


def is_factor(fit: Fit, column: pd.Series) -> bool:
    """Whether it holds levels, is an indicator, or has a level for each value: `factor(x)`."""
    design, count = fit.design, column.nunique()
    uses = [each for each in design.variables if column.name in design.columns_of(each)]
    as_levels = bool(uses) and all(count <= len(each.levels or ()) for each in uses)
    read = design.columns[str(column.name)]
    is_level = bool(read.levels) or read.kind in ("text", "boolean")
    return is_level or as_levels or bool(column.dropna().isin([0, 1]).all())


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


def _given_grid(names: list[str], grid: Any) -> Mapping[str, Any]:
    if grid is not None and not isinstance(grid, Mapping):
        grid = {names[0]: grid} if len(names) == 1 else {None: grid}
    if not set(grid := grid or {}) <= set(names):
        raise EnsembleFormulaError(f"grid must be a dict of values with keys among {names}.")
    return grid


def _grid_points(
    table: pd.DataFrame, factors: Mapping[str, bool], grid: Mapping[str, Any], resolution: int
) -> pd.DataFrame:
    axes = [
        _given_values(name, grid[name])
        if name in grid
        else usual_values(table[name], len(table) if as_levels else resolution)
        for name, as_levels in factors.items()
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


def usual_values(column: pd.Series, resolution: int) -> pd.Series:
    """Values that occur, so that whole numbers, dates and `factor(x)` all stay valid."""
    known = known_values(column)
    distinct = known.drop_duplicates()
    frame = learn(f"~ {quote(str(column.name))}", distinct.to_frame())
    if frame.design.variables[0].levels is not None:
        return distinct.iloc[frame.values[0].argsort()]
    if len(distinct) <= resolution:
        return distinct.sort_values()
    places = np.linspace(0, len(known) - 1, resolution).round().astype(np.intp)
    return known.sort_values().iloc[places].drop_duplicates()


def _stacked(fit: Fit, table: pd.DataFrame, points: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The table once for each point. Small ones come together, so that few calls are needed."""
    table = table[list(fit.design.columns)].reset_index(drop=True)
    at_once = max(_ROWS_AT_ONCE // len(table), 1)
    starts = range(0, len(points), at_once)
    with progress(len(starts), "partial dependence") as advance:
        for start in starts:
            part = points.iloc[start : start + at_once]
            stacked = table.iloc[np.tile(np.arange(len(table)), len(part))]
            for name, values in part.items():
                stacked[name] = values.array.repeat(len(table))
            yield stacked
            advance()


def _estimates(
    fit: Fit, table: pd.DataFrame, weights: Floats, points: pd.DataFrame, followed: Positions
) -> tuple[Floats, Floats]:
    """The means, shape (points, outputs), and the curves, shape (followed, points, outputs)."""
    means, curves = [], []
    for stacked in _stacked(fit, table, points):
        estimates = fit.estimates(stacked).reshape(-1, len(table), fit.kind.width)
        counted = np.where(np.isnan(estimates), 0, weights[:, None])
        sizes = counted.sum(axis=1)
        totals = (np.where(counted > 0, estimates, 0) * counted).sum(axis=1)
        means.append(totals / np.where(sizes > 0, sizes, np.nan))
        curves.append(estimates[:, followed])
    return np.concatenate(means), np.concatenate(curves).swapaxes(0, 1)


def _bands(
    fit: Fit, table: pd.DataFrame, weights: Floats, points: pd.DataFrame, level: float, vcov: Vcov
) -> pd.DataFrame:
    """By the delta method, on the scale of the link, so that a probability stays in its range."""
    if not isinstance(fit, RegressionFit):
        raise EnsembleFormulaError(
            f"A confidence band needs a coefficient table, which this {fit.spec.name} model lacks. "
            "effects(fit) gives each variable's average effect with an interval."
        )
    delta, link = fit.delta_method(vcov), Family("quasi", fit.link)
    rows = []
    for stacked in _stacked(fit, table, points):
        frame = fit.usable_rows(stacked)
        if unseen_factors(frame):
            raise EnsembleFormulaError(
                "data has levels that the model never saw, which have no band. Drop those rows."
            )
        edges = frame.rows.searchsorted(np.arange(len(table), len(stacked), len(table)))
        for places in np.split(np.arange(len(frame)), edges):
            if not len(places):
                rows.append(np.full(len(_BAND), np.nan))
                continue
            shares = weights[frame.rows[places] % len(table)]
            mean, gradient = fit.linearised(frame.take(places)).combined(
                shares[None] / shares.sum()
            )
            error = np.where(delta.estimable(gradient), delta.errors(gradient), np.nan).ravel()
            with np.errstate(all="ignore"):
                eta = link.statsmodels.link(mean.ravel())
                margin = t_quantile(level, fit.test_df) * error / np.abs(link.slope(eta))
                limits = link.mean_range(eta, eta - margin, eta + margin)
            rows.append(np.column_stack([error, *limits]).ravel())
    ends = [f"_{each}" for each in fit.kind.classes] if fit.kind.width > 2 else [""]
    return pd.DataFrame(rows).set_axis([name + end for end in ends for name in _BAND], axis=1)
