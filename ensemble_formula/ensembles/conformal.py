"""Quantiles of a new response: the prediction, plus a spread times a quantile of held-out scores.

docs/intervals.md has the equations.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..arrays import Floats, Mask, Positions
from ..core.outcomes import Outcomes
from .spread import Binned, Curve, Variables, learn_spread, mean_spread, spread_at

# Names among the spread's variables that no term of a formula has.
PREDICTION, TIME, HORIZON = "<prediction>", "<time>", "<horizon>"
UNBOUNDED = (-math.inf, math.inf)

_PARTS = 5
_LEAST_ROWS = 50
_LEAST_PILE = 10
_MOST_ROWS = 30_000
_MOST_CELLS = 3_000_000
_EVEN_LEVELS = 200
_TAIL_LEVELS = 200


@dataclass(frozen=True, eq=False)
class Clock:
    """Where a forecast's training rows end. Without a `column`, time is counted in periods."""

    column: str | None
    end: float

    def read(self, variables: Variables, rows: int) -> dict[str, Floats]:
        times = np.full(rows, self.end + 1) if self.column is None else variables[self.column]
        return {TIME: times, HORIZON: times - self.end}


def _with_two_tails(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one curve, of the prediction, and the same scores on both sides."""
    return {
        "levels": old["levels"],
        "scores": np.array([-old["scores"], old["scores"]]),
        "scale": 1.0,
        "curves": {PREDICTION: Curve(old["predictions"], old["spreads"], math.nan)},
        "widest": float(old["spreads"].max()),
    }


@dataclass(frozen=True, eq=False)
class Calibration:
    """The spread of the errors, and quantiles of the scores, which are errors over spreads."""

    upgrades: ClassVar = (_with_two_tails,)

    # Shape (2, levels): the lower and the upper score that hold each share between them.
    levels: Floats
    scores: Floats
    scale: float
    curves: dict[str, Curve]
    # The largest spread of a training row.
    widest: float
    # The range that the response was seen to keep to.
    support: tuple[float, float] = UNBOUNDED
    clock: Clock | None = None

    @property
    def reads_rows(self) -> bool:
        return self.clock is not None or bool(self.curves.keys() - {PREDICTION})

    def limits(
        self,
        estimates: Floats,
        variables: Variables,
        levels: Floats,
        far: Mask,
        level_variance: Floats | None,
    ) -> Floats:
        """Shape (rows, levels): the upper limit at each level, or the lower if it is negative.

        A limit is infinite if the held-out rows are too few to support it. `far` rows get the
        widest spread, and `level_variance` is what an unseen level of a factor adds.
        """
        from scipy.special import ndtri

        rows, beyond = len(estimates), far
        variables = {**variables, PREDICTION: estimates}
        if self.clock is not None:
            variables |= self.clock.read(variables, rows)
            beyond = far | (variables[HORIZON] > 0)
        spreads = spread_at(self.scale, self.curves, variables, rows)
        spreads = np.where(far, np.fmax(spreads, self.widest), spreads)[:, None]
        lower, upper = (
            np.interp(np.abs(levels) - 1e-12, self.levels, scores, right=end)
            for scores, end in zip(self.scores, UNBOUNDED, strict=True)
        )
        margins = spreads * np.where(levels < 0, lower, upper)
        if level_variance is not None and (unseen := level_variance > 0).any():
            median = spreads[unseen] * self.scores[:, 0].mean()
            extra = np.sqrt(level_variance[unseen, None]) * ndtri((1 + levels) / 2)
            margins[unseen] = median + np.sign(levels) * np.hypot(margins[unseen] - median, extra)
        # The support is known of rows like the training rows. Past those, a trend may leave it.
        centres = np.clip(estimates, *self.support)
        leaves = (beyond & (centres != estimates))[:, None]
        inside = np.clip(centres[:, None] + margins, *self.support)
        return np.where(leaves, estimates[:, None] + margins, inside)


def calibrate(
    outcomes: Outcomes,
    estimates: Floats,
    variables: Variables,
    folds: Positions,
    support: tuple[float, float],
    forecast: tuple[Clock, dict[str, Floats]] | None = None,
) -> Calibration:
    """From held-out rows. A `forecast` brings the time and the horizon of each."""
    clock, times = forecast or (None, {})
    errors = outcomes.response - np.clip(estimates, *support)
    outcomes = _evenly_by_unit(outcomes)
    variables = {PREDICTION: estimates, **times, **variables}
    if clock is not None:
        variables.pop(clock.column or "", None)
    parts = folds if clock is not None else folds % _PARTS
    sizes = replace(outcomes, response=np.abs(errors))
    scale, curves, spreads = _cross_fitted(sizes, variables, parts)
    if clock is not None:
        curves = {name: curve.drawn_on() for name, curve in curves.items()}
    levels, scores = _tails(replace(outcomes, response=errors / spreads))
    if clock is not None:
        # The bias of a few past periods may last or may not, so it widens a side and narrows none.
        even = np.quantile(
            sizes.response / spreads, levels, weights=sizes.weights, method="inverted_cdf"
        )
        scores = np.array([np.minimum(scores[0], -even), np.maximum(scores[1], even)])
    widest = float(spread_at(scale, curves, variables, len(errors)).max())
    return Calibration(levels, scores, scale, curves, widest, support, clock)


def support_of(outcomes: Outcomes) -> tuple[float, float]:
    """0 if no value crosses it, 1 for shares, and an extreme at which values pile up, as at a cap.

    Any other extreme is no bound: rows with large predictions would often pass it.
    """
    response, units = outcomes.response, outcomes.units()
    least, most = float(response.min()), float(response.max())

    def is_piled(end: float) -> bool:
        return len(np.unique(units[response == end])) >= max(_LEAST_PILE, units.max() / 100)

    floor = 0.0 if least >= 0 else -math.inf
    ceiling = 1.0 if least >= 0 and most <= 1 else 0.0 if most <= 0 else math.inf
    return least if is_piled(least) else floor, most if is_piled(most) else ceiling


def forecast_of(
    periods: Positions, columns: Variables, time: object, rows: Positions
) -> tuple[Clock, dict[str, Floats]]:
    """The clock, and the held-out `rows`' times and horizons, for folds that ran forward.

    The clock is the column that `time` names or, failing that, any that the models read and that
    rises from each period to the next.
    """
    order = np.argsort(periods, kind="stable")
    starts = np.flatnonzero(np.diff(periods[order], prepend=-1))
    places = np.unique_inverse(periods)[1][rows]
    for name in sorted(columns, key=lambda name: not (isinstance(time, str) and name == time)):
        times = columns[name]
        ends = np.maximum.reduceat(times[order], starts)
        if (np.minimum.reduceat(times[order], starts)[1:] > ends[:-1]).all():
            horizons = times[rows] - ends[places - 1]
            return Clock(name, float(ends[-1])), {TIME: times[rows], HORIZON: horizons}
    return Clock(None, len(starts) - 1.0), {TIME: places.astype(np.float64)}


def _cross_fitted(
    sizes: Outcomes, variables: Variables, parts: Positions
) -> tuple[float, dict[str, Curve], Floats]:
    """The mean of the parts' spreads, and each row's spread as the other parts teach it."""
    if _effective_count(sizes) < _LEAST_ROWS or parts.min() == parts.max():
        scale = float(sizes.mean(sizes.response)) or 1.0
        return scale, {}, np.full(len(sizes), scale)
    # A few curves need no more rows than these. Every row is still scored.
    most = min(_MOST_ROWS, max(_MOST_CELLS // len(variables), _MOST_ROWS // 10))
    taken = np.sort(np.random.default_rng(0).permutation(len(sizes))[:most])
    sample = sizes.take(taken)
    weights = sample.weights * (_effective_count(sample) / sample.weights.sum())
    binned = {name: Binned.of(values[taken]) for name, values in variables.items()}
    spreads, learned = np.empty(len(sizes)), []
    for part in np.unique(parts):
        test = parts == part
        learned.append(learn_spread(binned, sample.response, weights, np.flatnonzero(~test[taken])))
        own = {name: variables[name][test] for name in learned[-1][1]}
        spreads[test] = spread_at(*learned[-1], own, int(test.sum()))
    # A refit to all rows could take up a variable that no part did, and that no score has tried.
    return *mean_spread(learned), spreads


def _tails(scores: Outcomes) -> tuple[Floats, Floats]:
    """Levels, and the lower and upper score that each leave out half of the rest."""
    order, count = np.argsort(scores.response), _effective_count(scores)
    ordered, shares = scores.response[order], scores.weights[order] / scores.weights.sum()
    # A new score falls below the k-th of n with probability k / (n + 1).
    below = ((shares.cumsum() - shares / 2) * count + 0.5) / (count + 1)
    least = 2 / (count + 1)
    misses = np.r_[np.linspace(least, 1, _EVEN_LEVELS), np.geomspace(least, 1, _TAIL_LEVELS)]
    levels = np.unique(1 - misses.clip(max=1))
    table = np.interp([(1 - levels) / 2, (1 + levels) / 2], below, ordered)
    # Past that, the rows cannot vouch for each tail, but the largest error still does for both.
    largest = np.abs(ordered).max()
    return np.r_[levels, count / (count + 1)], np.c_[table, [-largest, largest]]


def _evenly_by_unit(outcomes: Outcomes) -> Outcomes:
    """Each group counts once, however many rows it has."""
    units = outcomes.units()
    return replace(outcomes, weights=outcomes.weights / np.bincount(units)[units])


def _effective_count(scores: Outcomes) -> float:
    """How many independent rows of equal weight would tell as much."""
    totals = np.bincount(scores.units(), scores.weights / scores.weights.max())
    return _independent_rows(scores, totals.sum() ** 2 / (totals @ totals))


def _independent_rows(scores: Outcomes, units: float) -> float:
    """Between the units and the rows, by how alike the scores within a group are."""
    if scores.groups is None:
        return float(units)
    ranks = np.abs(scores.response).argsort().argsort() / len(scores)
    error = scores.standard_error(ranks - scores.mean(ranks))
    return float(np.clip(1 / 12 / error**2, units, len(scores))) if error > 0 else float(units)


def calibrate_as_version_1(outcomes: Outcomes, estimates: Floats) -> Calibration:
    """A version 1 file that holds its rows has no calibration, and must give its old intervals."""
    sizes, units = np.abs(outcomes.response - estimates), int(outcomes.units().max()) + 1
    bins = int(np.clip(units // 100, 1, 20))
    edges = np.quantile(estimates, np.arange(1, bins) / bins)
    place = np.unique_inverse(np.searchsorted(edges, estimates))[1]
    centres, spreads = (
        np.bincount(place, each) / np.bincount(place) for each in (estimates, sizes)
    )
    spreads = np.maximum(spreads, 0.05 * sizes.mean() or 1.0)
    scores = replace(
        _evenly_by_unit(outcomes), response=sizes / np.interp(estimates, centres, spreads)
    )
    order, count = np.argsort(scores.response), _independent_rows(scores, units)
    levels = scores.weights[order].cumsum() / scores.weights.sum() * count / (count + 1)
    even, tail = np.linspace(0, len(order) - 1, 500), np.geomspace(1, len(order), 200)
    kept = np.unique(np.r_[even, len(order) - tail].round().astype(int))
    old = {"levels": levels[kept], "scores": scores.response[order][kept]}
    return Calibration(**_with_two_tails(old | {"predictions": centres, "spreads": spreads}))
