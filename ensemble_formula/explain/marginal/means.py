"""Estimated marginal means and their contrasts, as in R's emmeans."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from ...checks import check_choice, check_flag, check_share, known_arguments
from ...core.inference.coefficients import Vcov, describe_covariance
from ...core.inference.delta_method import Linearised
from ...core.inference.regression import RegressionFit, regression_of
from ...core.training import Table
from ...errors import EnsembleFormulaError, warn
from ...render.plotted import PlottedTable
from ...render.summary import Summary
from ...runtime.memory import check_memory
from .over_grid.families import contrast_family
from .over_grid.mean_tables import COLUMNS, MeanEstimates
from .over_grid.multiplicity import read_adjustment
from .over_grid.reference_grid import WEIGHTS, ReferenceGrid
from .over_grid.scales import Scale
from .predictors import column_names
from .results import ResultTable, check_free

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")
_NAME_IN_SPECS = re.compile(r"`([^`]+)`|([^\s`*+:]+)")


class _MeanTable(ResultTable):
    _metadata = ["_source", "_infer"]  # noqa: RUF012
    _source: MeanEstimates
    # Whether it prints its intervals, and its tests.
    _infer = (True, False)

    @known_arguments
    def summary(
        self,
        infer: bool | Sequence[bool] | None = None,
        level: float | None = None,
        adjust: str | None = None,
    ) -> Summary:
        """The table as R prints it.

        Parameters
        ----------
        infer : bool or pair of bool, optional
            Whether to show intervals, and tests. By default means show the first, and contrasts
            the second.
        level : float, optional
            Another confidence level.
        adjust : str, optional
            Another adjustment, as in `pairs`.

        Returns
        -------
        Summary
        """
        wanted: Any = self._infer if infer is None else infer
        pair = wanted if np.shape(wanted) == (2,) else (wanted, wanted)
        return self._changed(level, adjust).summary(*(check_flag("infer", each) for each in pair))

    @known_arguments
    def confint(self, level: float | None = None, adjust: str | None = None) -> Self:
        """The same table, printed with its intervals.

        Parameters
        ----------
        level : float, optional
            Another confidence level.
        adjust : str, optional
            Another adjustment, as in `pairs`.

        Returns
        -------
        DataFrame
        """
        result = self._of(self._changed(level, adjust))
        result._infer = (True, False)
        return result

    def __repr__(self) -> str:
        return str(self.summary()) if self._untouched() else repr(self.tidy())

    def _repr_html_(self) -> Any:
        return (self.summary() if self._untouched() else self.tidy())._repr_html_()

    def _untouched(self) -> bool:
        return self.tidy().equals(self._source.table)

    def _changed(self, level: float | None, adjust: str | None) -> MeanEstimates:
        source = self._source
        if level is not None:
            source = replace(source, level=check_share("level", level))
        if adjust is not None:
            source = replace(source, adjust=_suitable(adjust, source.all_pairs))
        return source

    @classmethod
    def _of(cls, source: MeanEstimates) -> Self:
        result = cls(source.table, copy=True)
        result._source = source
        return result


class Contrasts(_MeanTable):
    """A DataFrame of contrasts among adjusted means, which prints as R prints it."""

    _infer = (False, True)


class MarginalMeans(_MeanTable, PlottedTable):
    """A DataFrame of adjusted means, which prints as R prints it. `plot()` draws them."""

    @known_arguments
    def pairs(self, adjust: str = "tukey", *, reverse: bool = False) -> Contrasts:
        """Every difference between two means, within each group of `by`.

        Parameters
        ----------
        adjust : str, default "tukey"
            For the tests and intervals of each group: "tukey", "dunnettx", "mvt", "sidak",
            "scheffe", "bonferroni", "holm", "hochberg", "fdr", "BY" or "none".
        reverse : bool, default False
            Take the earlier mean from the later.

        Returns
        -------
        DataFrame
            `contrast`, the `by` columns, and the columns of the means. With `type="response"` and
            a log or logit scale, the estimates are ratios.
        """
        return self.contrast("pairwise", adjust, reverse=reverse)

    @known_arguments
    def contrast(
        self,
        method: str | Mapping[str, Sequence[float]] = "eff",
        adjust: str | None = None,
        *,
        ref: str | int | None = None,
        reverse: bool = False,
    ) -> Contrasts:
        """A family of contrasts among the means, within each group of `by`.

        Parameters
        ----------
        method : str or dict, default "eff"
            "eff" (each against the mean of all), "del.eff" (of the others), "pairwise",
            "revpairwise", "trt.vs.ctrl" or "dunnett" (against the first), "trt.vs.ctrlk" (the
            last), "consec" or "poly"; or a dict with a weight for each mean under each name.
        adjust : str, optional
            As in `pairs`. By default, R's choice for the method.
        ref : str or int, optional
            The control of "trt.vs.ctrl": its name or, as in R, its position from 1.
        reverse : bool, default False
            Turn each difference round.

        Returns
        -------
        DataFrame
            As from `pairs`.
        """
        means = self._source
        size, groups = means.size, len(means.labels) // means.size
        ratios = means.scale.of_differences()
        sign = "/" if ratios and means.undone else "-"
        reverse = check_flag("reverse", reverse)
        family = contrast_family(method, means.names, groups, ref, reverse, sign)
        weights = family.weights
        if np.abs(weights.sum(axis=1)).max() > 1e-9 * np.abs(weights).max():
            ratios = None
        check_memory(
            24 * len(weights) * groups * means.estimates.gradients.shape[1],
            f"The gradients of {len(weights) * groups:,} contrasts",
            "Compare fewer means",
        )
        values, gradients = (
            each.reshape(groups, size, *each.shape[1:]).swapaxes(0, 1) for each in means.estimates
        )
        found = Linearised(np.nan_to_num(values), gradients).combined(weights)
        found.values[(weights != 0) @ np.isnan(values)] = np.nan
        labels = means.labels[means.by].iloc[np.repeat(np.arange(groups) * size, len(weights))]
        labels.insert(0, "contrast", family.labels * groups)
        undone = means.undone and ratios is not None
        odds = ratios is not None and ratios != means.scale
        source = replace(
            means,
            labels=labels.reset_index(drop=True),
            names=family.labels,
            estimates=Linearised(*(np.concatenate(each.swapaxes(0, 1)) for each in found)),
            adjust=_suitable(family.adjust if adjust is None else adjust, family.all_pairs),
            scale=ratios or means.scale,
            undone=undone,
            heading=("odds.ratio" if odds else "ratio") if undone else "estimate",
            stranded=bool(means.scale.name) and ratios is None,
            all_pairs=family.all_pairs,
        )
        return Contrasts._of(source)

    def _figure(self, ax: Axes | None) -> Figure:
        from ...render.marginal.plots import interaction_plot

        means = self._source
        label = f"{means.axis_label}\nwith {100 * means.level:g}% interval"
        return interaction_plot(means.table, list(means.labels), label, ax)


@known_arguments
def emmeans(
    fit: RegressionFit,
    specs: str | Sequence[str],
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    type: Literal["link", "response"] = "link",
    vcov: Vcov = None,
    *,
    weights: Literal["equal", "proportional", "outer", "cells"] = "equal",
    level: float = 0.95,
    df: float | None = None,
    data: Table | None = None,
) -> MarginalMeans:
    """Adjusted means: predictions averaged over the other factors, with numbers at their means.

    Parameters
    ----------
    fit : fitted regression
        A model with a coefficient table. For any other, see `avg_predictions`.
    specs : str or list of str
        The columns whose combinations get a mean, or R's "~ a * b | c". "~ 1" is the grand mean.
    by : str or list of str, optional
        Columns within whose groups the means are listed and compared.
    at : dict, optional
        By column, the values to use in place of a number's mean or of all of a factor's levels.
    type : {"link", "response"}, default "link"
        "response" undoes the link, and a logarithm or square root on the left of the formula.
    vcov : str or array, optional
        "HC0" to "HC3", clusters such as "~ firm", or a matrix, as in `fit.tidy`.
    weights : {"equal", "proportional", "outer", "cells"}, default "equal"
        For the other factors' levels: equal; by their joint frequencies; by the product of their
        separate frequencies; or by their frequencies within each mean's own rows.
    level : float, default 0.95
        The confidence level.
    df : float, optional
        The degrees of freedom; by default, those that R's emmeans takes for the model.
    data : table, optional
        The training table, if the model was saved without its rows.

    Returns
    -------
    DataFrame
        The columns named, then `estimate`, `std_error`, `df`, `statistic`, `p_value`, `conf_low`
        and `conf_high`, all NaN for a mean that is not estimable. It prints as in R, and has
        `pairs()`, `contrast()`, `confint()`, `tidy()` and `plot()`.

    Examples
    --------
    >>> fit = ef.lm("y ~ g", {"y": [1, 3, 2, 6, 8, 9], "g": ["a", "a", "a", "b", "b", "b"]})
    >>> ef.emmeans(fit, "g").pairs()[["contrast", "estimate", "p_value"]].round(3)
      contrast  estimate  p_value
    0    a - b    -5.667    0.006
    """
    fit = regression_of("emmeans", fit, instead="avg_predictions")
    names, groups = _read_specs(specs, by, fit)
    scale = Scale.of(fit)
    if undone := check_choice("type", type, ("link", "response")) == "response":
        scale.check_known()
    if df is not None and not (isinstance(df, int | float) and df > 0):
        raise EnsembleFormulaError(f"df must be a number above 0, not {df!r}.")
    undone, level = undone and bool(scale.name), check_share("level", level)
    grid = ReferenceGrid.of(fit, fit.rows(data), at)
    estimates = grid.means(names + groups, check_choice("weights", weights, WEIGHTS))
    places = grid.positions(names + groups)
    columns = {name: grid.axes[name].values.array.take(each) for name, each in places.items()}
    overall = {} if names else {"1": ["overall"] * len(estimates.values)}
    texts = _mean_names(grid, names)
    source = MeanEstimates(
        labels=pd.DataFrame(overall | columns),
        by=groups,
        estimates=estimates,
        delta=fit.delta_method(vcov, data),
        standard_errors=describe_covariance(vcov),
        df=fit.means_df if df is None else df,
        nobs=fit.nobs,
        level=level,
        adjust="none",
        averaged_over=grid.averaged_over(names + groups),
        scale=scale,
        undone=undone,
        heading=fit.mean_name if undone else "emmean",
        names=texts,
        axis_label=_axis_label(fit, undone, scale),
    )
    return MarginalMeans._of(source)


def _read_specs(specs: object, by: object, fit: RegressionFit) -> tuple[list[str], list[str]]:
    known = fit.design.columns
    if isinstance(specs, str) and specs not in known and re.search(r"[~|*+:]|^1$", specs):
        left, _, right = specs.rpartition("~")
        if left.strip():
            raise EnsembleFormulaError(
                f'Write specs as "~{right}", and call .pairs() or .contrast() on the result.'
            )
        specs, within = (
            [quoted or bare for quoted, bare in _NAME_IN_SPECS.findall(part) if bare != "1"]
            for part in right.partition("|")[::2]
        )
        by = within if by is None else by
    groups = column_names("by", by, known, "the model")
    names = [
        name for name in column_names("specs", specs, known, "the model") if name not in groups
    ]
    check_free(names + groups, (*COLUMNS, "contrast"))
    return names, groups


def _mean_names(grid: ReferenceGrid, names: list[str]) -> list[str]:
    """What each mean is called in a contrast. As in R, levels that are numbers follow the name."""
    parts = []
    for name, places in grid.positions(names).items():
        labels = grid.axes[name].labels
        prefix = name * all(_NUMBER.fullmatch(label) for label in labels)
        parts.append([prefix + labels[i] for i in places])
    return [" ".join(each) for each in zip(*parts, strict=True)] or ["overall"]


def _axis_label(fit: RegressionFit, undone: bool, scale: Scale) -> str:
    label = fit.response.label
    if undone and len(scale.steps) > (fit.link != "identity"):
        label = ", ".join(fit.design.response_columns)
    if fit.kind.classes and fit.response.levels != ("FALSE", "TRUE"):
        label = f"{label} = {fit.kind.classes[-1]}"
    if fit.link != "identity" and not undone:
        return f"{label} ({fit.link} scale)"
    return f"Probability of {label}" if fit.kind.classes else f"Adjusted {label}"


def _suitable(adjust: object, all_pairs: bool) -> str:
    if (method := read_adjustment(adjust)) != "tukey" or all_pairs:
        return method
    warn('Tukey\'s adjustment is for all pairs of means only. As in R, these use "sidak" instead.')
    return "sidak"
