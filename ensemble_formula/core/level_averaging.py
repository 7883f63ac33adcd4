"""Predictions for rows with an unseen level: the mixture of those for the known levels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats, Mask
from ..formula import Frame, impute
from ..formula.values.vectors import UNSEEN
from .new_rows import NewRows, Predictor, new_rows, shares_of

Codes = NDArray[np.intp]
Predictions: TypeAlias = pd.Series | pd.DataFrame

# Up to this many combinations of known levels are all tried for a row.
MAX_COMBINATIONS = 256
# Past that, a factor's levels are put in this many bands by their effect, two from each.
_BANDS = 32
_CELLS_AT_ONCE = 2_000_000
_QUANTILE_GRID = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class Copies:
    """Each of some rows, once for each combination of known levels, which has its weight."""

    positions: Codes
    frame: Frame
    weights: Floats

    def by_row(self, values: Any) -> NDArray[Any]:
        """Values for the copies, in the shape (rows, combinations, ...)."""
        array = np.asarray(values)
        return array.reshape(len(self.positions), len(self.weights), *array.shape[1:])

    def mean(self, values: Any) -> Floats:
        return np.einsum("nk...,k->n...", self.by_row(values), self.weights)

    def variance(self, values: Any) -> Floats:
        return np.square(self.by_row(values) - self.mean(values)[:, None]) @ self.weights


def unseen_factors(frame: Frame) -> list[int]:
    return [
        i
        for i, codes in enumerate(frame.values)
        if codes.dtype.kind != "f" and codes.min(initial=0) == UNSEEN
    ]


def split_by_levels(fit: Predictor, frame: Frame, width: int = 1) -> tuple[Codes, Iterator[Copies]]:
    """The positions of the ordinary rows, and the copies of the others, a block at a time."""
    factors = unseen_factors(frame)
    unseen = [frame.values[i] == UNSEEN for i in factors]
    shares = partial(shares_of, fit)

    @cache
    def condensed(i: int) -> Floats:
        return _condensed(fit, frame, i, shares(i))

    def blocks() -> Iterator[Copies]:
        for pattern, rows in _patterns(unseen):
            chosen = list(compress(factors, pattern))
            if _are_few(map(shares, chosen)):
                codes, weights = _crossed([shares(i) for i in chosen])
            else:
                codes, weights = _coupled([condensed(i) for i in chosen])
            for part in _blocks(rows, len(weights) * (len(frame.values) + width + 10)):
                copies = frame.take(np.repeat(part, len(weights)))
                values = list(copies.values)
                for i, levels in zip(chosen, codes, strict=True):
                    values[i] = np.tile(levels, len(part))
                yield Copies(part, replace(copies, values=tuple(values)), weights)

    return np.flatnonzero(~np.logical_or.reduce(unseen)), blocks()


def average_jointly(estimate: Callable[[pd.DataFrame], Floats], table: pd.DataFrame) -> Floats:
    """An ensemble's estimates, where those for unseen levels are the mean of its own.

    Its members average for themselves, but a combination of means is the mean of the combinations
    only if it is linear. So such rows are asked again, with all members at the same level.
    """
    with new_rows(quiet=True) as call:
        if call.asking:
            return estimate(table)
        call.turn_to(table)
        call.asking = True
        try:
            values = estimate(table)
            return _asked_again(call, estimate, table, values) if call.averaged else values
        finally:
            call.asking, call.chosen = False, {}


def _asked_again(
    call: NewRows, estimate: Callable[[pd.DataFrame], Floats], table: pd.DataFrame, values: Floats
) -> Floats:
    """Members keep their own means where they disagree on the shares, or the levels are many."""
    met, variance = call.averaged, call.level_variance
    agreed = {
        label: first
        for label, (first, *rest) in met.items()
        if len(first.rows) == len(table) and all(map(first.is_like, rest))
    }
    if not agreed:
        return values
    call.averaged, call.level_variance, values = {}, None, values.copy()
    for pattern, rows in _patterns([each.rows for each in agreed.values()]):
        shares = {label: agreed[label].shares for label in compress(agreed, pattern)}
        if not _are_few(shares.values()):
            continue
        codes, weights = _crossed(list(shares.values()))
        for part in _blocks(rows, len(weights) * (table.shape[1] + 10)):
            call.chosen = {k: np.tile(c, len(part)) for k, c in zip(shares, codes, strict=True)}
            each = estimate(table.iloc[np.repeat(part, len(weights))])
            each = each.reshape(len(part), len(weights), *each.shape[1:])
            values[part] = np.average(each, axis=1, weights=weights)
            if variance is not None and each.ndim == 2:
                variance[part] = np.square(each - values[part, None]) @ weights
            call.averaged = {}
    call.averaged, call.level_variance = met, variance
    return values


def _patterns(unseen: Sequence[Mask]) -> Iterator[tuple[Mask, Codes]]:
    """Each set of factors that are unseen together, with its rows."""
    rows = np.flatnonzero(np.logical_or.reduce(unseen))
    flags = np.column_stack([each[rows] for each in unseen])
    patterns, which = np.unique(flags, axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        yield pattern, rows[which.ravel() == number]


def _blocks(rows: Codes, cells_per_row: int) -> list[Codes]:
    step = max(1, _CELLS_AT_ONCE // cells_per_row)
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def _are_few(shares: Iterable[Floats]) -> bool:
    return math.prod(int(np.count_nonzero(each)) for each in shares) <= MAX_COMBINATIONS


def _known_levels(shares: Floats) -> Codes:
    # A factor that training had only gaps in has no level to offer, and becomes a gap.
    return np.flatnonzero(shares) if shares.any() else np.array([-1])


def _crossed(shares: Sequence[Floats]) -> tuple[list[Codes], Floats]:
    codes: list[Codes] = []
    weights = np.ones(1)
    for known, share in zip(map(_known_levels, shares), shares, strict=True):
        codes = [*(np.repeat(each, len(known)) for each in codes), np.tile(known, len(weights))]
        weights = np.outer(weights, np.append(share, 1)[known]).ravel()
    return codes, weights


def _coupled(shares: Sequence[Floats]) -> tuple[list[Codes], Floats]:
    """Few combinations in which each level still has its share: exact for an additive model."""
    generator = np.random.default_rng(0)
    levels = [generator.permutation(_known_levels(each)) for each in shares]
    ends = [np.cumsum(np.append(s, 1)[known])[:-1] for s, known in zip(shares, levels, strict=True)]
    cuts = np.unique(np.concatenate([[0, 1], *ends]).clip(0, 1))
    middles = (cuts[1:] + cuts[:-1]) / 2
    codes = [known[np.searchsorted(end, middles)] for known, end in zip(levels, ends, strict=True)]
    return codes, np.diff(cuts)


def _condensed(fit: Predictor, frame: Frame, i: int, shares: Floats) -> Floats:
    """Shares on few levels that give a typical row the same mean prediction as all levels do."""
    levels = np.flatnonzero(shares)
    if len(levels) <= 2 * _BANDS:
        return shares
    row, fillings = frame.take([0]), fit.learned("typical")
    if fillings is not None:
        blank = pd.DataFrame({name: [np.nan] for name in frame.design.columns})
        row = frame.design.evaluate(blank, unseen={}, fillings=fillings)
    row = impute(row, [np.zeros(1)] * len(row.values))
    effects = []
    for part in _blocks(levels, len(row.values)):
        copies = row.take(np.zeros(len(part), np.intp))
        values = (*copies.values[:i], part, *copies.values[i + 1 :])
        estimates = fit.estimate(replace(copies, values=values)).reshape(len(part), -1)
        effects.append(estimates @ np.arange(1, estimates.shape[1] + 1))
    effect = np.concatenate(effects)
    order = np.argsort(effect, kind="stable")
    levels, effect = levels[order], effect[order]
    bands = ((np.cumsum(shares[levels]) - shares[levels] / 2) * _BANDS).astype(np.intp)
    kept = np.zeros(len(shares))
    for band in np.unique(bands):
        inside, heights = levels[bands == band], effect[bands == band]
        mean = np.average(heights, weights=shares[inside])
        above = min(int(np.searchsorted(heights, mean)), len(inside) - 1)
        below = max(above - 1, 0)
        gap = heights[above] - heights[below]
        upper = np.clip((mean - heights[below]) / gap, 0, 1) if gap > 0 else 1.0
        np.add.at(kept, inside[[below, above]], shares[inside].sum() * np.array([1 - upper, upper]))
    return kept


def mixed_predictions(
    fit: Predictor,
    frame: Frame,
    ask: Callable[..., Predictions],
    level: float = 0.95,
    quantiles: Sequence[float] | None = None,
) -> Predictions:
    """What `ask` gives for a frame, with the mixture over the known levels for unseen ones."""
    width = sum(fit.kind.shape) + (0 if quantiles is None else len(_QUANTILE_GRID))
    ordinary, blocks = split_by_levels(fit, frame, width)
    parts = [ask(frame.take(ordinary)).set_axis(ordinary)] if len(ordinary) else []
    for copies in blocks:
        mixed: Predictions
        if quantiles is not None:
            names = ask(copies.frame.take([0])).columns
            pooled = copies.by_row(ask(copies.frame, quantiles=_QUANTILE_GRID))
            mixed = pd.DataFrame(_pooled_quantiles(pooled, copies, quantiles), columns=names)
        elif isinstance(given := ask(copies.frame), pd.DataFrame):
            mixed = _mixed_table(given, copies, level)
        elif isinstance(given.dtype, pd.CategoricalDtype):
            mixed = fit.kind.present(copies.mean(ask(copies.frame, kind="prob")), "class")
        else:
            mixed = _mixed_column(given, copies)
        parts.append(mixed.set_axis(copies.positions))
    whole: Predictions = pd.concat(parts).sort_index()
    return whole


def _mixed_column(column: pd.Series, copies: Copies) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        votes = copies.mean(np.eye(len(column.cat.categories))[column.cat.codes])
        return pd.Series(pd.Categorical.from_codes(votes.argmax(axis=1), dtype=column.dtype))
    if column.dtype.kind in "iu":
        # The number of a leaf has no mean: it is known only if every level leads there.
        leaves = copies.by_row(column)
        return pd.Series(leaves[:, 0], dtype="Int64").where((leaves == leaves[:, :1]).all(axis=1))
    return pd.Series(copies.mean(column))


def _mixed_table(table: pd.DataFrame, copies: Copies, level: float) -> pd.DataFrame:
    mixed = pd.concat([_mixed_column(column, copies) for _, column in table.items()], axis=1)
    mixed.columns = table.columns
    # A new level may be like any of the known ones, so their spread adds to the uncertainty.
    if list(table.columns[:3]) == ["fit", "lwr", "upr"]:
        fit, low, high = (copies.by_row(table[name]) for name in ("fit", "lwr", "upr"))
        mixed["lwr"] = np.minimum(-_upper_limit(-fit, -low, copies.weights, level), mixed["fit"])
        mixed["upr"] = np.maximum(_upper_limit(fit, high, copies.weights, level), mixed["fit"])
    if list(table.columns[[0, -1]]) == ["fit", "se_fit"]:
        mixed["se_fit"] = np.sqrt(copies.mean(table["se_fit"] ** 2) + copies.variance(table["fit"]))
    return mixed


def _upper_limit(centres: Floats, limits: Floats, weights: Floats, level: float) -> Floats:
    """The upper limit of a mixture of normal curves, each with its own centre and limit."""
    from scipy.special import ndtr, ndtri

    share = (1 + level) / 2
    low, high = limits.min(axis=1), limits.max(axis=1)
    with np.errstate(all="ignore"):
        scales = np.maximum((limits - centres) / ndtri(share), 1e-300)
        centres = np.minimum(centres, limits)
        for _ in range(30):
            middle = (low + high) / 2
            short = ndtr((middle[:, None] - centres) / scales) @ weights < share
            low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high


def _pooled_quantiles(grid: Floats, copies: Copies, shares: Sequence[float]) -> Floats:
    """Quantiles of the mixture, from each copy's quantiles on an even grid."""
    weights = np.repeat(copies.weights, grid.shape[2])
    pooled = grid.reshape(len(grid), -1)
    return np.array(
        [
            np.quantile(row, np.ravel(shares), weights=weights, method="inverted_cdf")
            for row in pooled
        ]
    )
