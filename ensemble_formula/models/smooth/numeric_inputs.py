"""Complete, evenly scaled inputs and a transformed response, for the smooth default members."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Mask, Positions
from ...engines.smooth.ridge import Ridge, fit_ridge, softmax
from ...formula import Design

_MOST_LEVELS = 60
_QUANTILES = np.linspace(0, 1, 13)
_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Inputs:
    """Columns for the numeric features, then indicators of levels and of missing values.

    A missing number is imputed by the median, and a number is held within its training range.
    """

    numeric: Positions
    # Shape (numeric features, quantiles).
    quantiles: Floats
    # For each indicator: its feature, and the level's code or NaN for "missing".
    flagged: Positions
    codes: Floats
    centres: Floats
    scales: Floats
    # The k-th cosine is divided by k to this power.
    damping: float = 1.5

    @property
    def features(self) -> Positions:
        """The feature that each column comes from."""
        return np.concatenate([self.numeric, self.flagged])

    def linear(self, x: Floats) -> Floats:
        """From `Frame.whole_variables`: standardised numbers, and centred indicators."""
        return (self._raw(x) - self.centres) / self.scales

    def standardized(self, x: Floats) -> Floats:
        """The columns of `linear` that come from numeric features."""
        count = len(self.numeric)
        return (self.numbers(x) - self.centres[:count]) / self.scales[:count]

    def ranks(self, x: Floats) -> Floats:
        """The numeric features' places in their training distributions, from 0 to 1."""
        numbers = self.numbers(x)
        for column, quantiles in zip(numbers.T, self.quantiles, strict=True):
            low, high = (quantiles.searchsorted(quantiles, side) for side in ("left", "right"))
            column[:] = np.interp(column, quantiles, (low + high - 1) / (2 * len(quantiles) - 2))
        return numbers

    def cosine_basis(self, x: Floats, count: int) -> Floats:
        """Cosines of each numeric feature's rank, damped so that a ridge keeps them smooth."""
        frequencies = np.arange(1, count + 1)
        angles = (np.pi * self.ranks(x)[:, :, None] * frequencies).reshape(
            len(x), len(self.numeric) * count
        )
        return np.cos(angles) / np.tile(frequencies**self.damping, len(self.numeric))

    def numbers(self, x: Floats) -> Floats:
        return _complete(x[:, self.numeric], self.quantiles)

    def _raw(self, x: Floats) -> Floats:
        return np.hstack([self.numbers(x), _indicators(x[:, self.flagged], self.codes)])


def _complete(numbers: Floats, quantiles: Floats) -> Floats:
    """Gaps take the median, and all else is held between the first and the last quantile."""
    imputed = np.where(np.isnan(numbers), quantiles[:, quantiles.shape[1] // 2], numbers)
    return np.clip(imputed, quantiles[:, 0], quantiles[:, -1])


def _indicators(values: Floats, codes: Floats) -> Mask:
    return (values == codes) | (np.isnan(values) & np.isnan(codes))


def at_most(most: int, rows: int) -> Positions | slice:
    """All the rows, or a random sample of them: every k-th row may hold one arm of a trial."""
    if rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def learn_inputs(
    design: Design, x: Floats, targets: Floats, weights: Floats, most_columns: int
) -> Inputs:
    """`x` holds whole variables. Past `most_columns`, those least related to the targets go."""
    rows = at_most(_MOST_ROWS, len(x))
    sample = x[rows]
    quantiles = _quantiles(sample)
    varies = quantiles[:, 0] < quantiles[:, -1]
    features = design.features
    has_order = np.array([each.levels is None or each.ordered for each in features], dtype=bool)
    numeric = np.flatnonzero(varies & has_order)
    flags = [
        (position, code)
        for position, feature in enumerate(features)
        for code in _codes_to_flag(sample[:, position], feature.levels is not None)
    ]
    flagged = np.array([position for position, _ in flags], dtype=np.int64)
    codes = np.array([code for _, code in flags], dtype=np.float64)

    numbers = _complete(sample[:, numeric], quantiles[numeric])
    columns = np.hstack([numbers, _indicators(sample[:, flagged], codes)])
    centres, spreads = columns.mean(axis=0), columns.std(axis=0)
    kept = np.ones(len(centres), dtype=bool)
    if len(kept) > most_columns:
        centred = targets[rows].reshape(len(sample), -1) - targets[rows].mean(axis=0)
        products = ((columns - centres) / spreads).T @ (centred * weights[rows, None])
        relevance = (products**2).sum(axis=1)
        kept[np.argsort(-relevance, kind="stable")[most_columns:]] = False
    # An even split of an indicator spreads as a standardised number does.
    spreads[len(numeric) :] = 0.5
    kept_numbers, kept_flags = np.split(kept, [len(numeric)])
    return Inputs(
        numeric=numeric[kept_numbers],
        quantiles=quantiles[numeric[kept_numbers]],
        flagged=flagged[kept_flags],
        codes=codes[kept_flags],
        centres=centres[kept],
        scales=spreads[kept],
    )


def _quantiles(x: Floats) -> Floats:
    """Shape (columns, quantiles), of the finite values; NaN for a column that has none."""
    finite = np.isfinite(x)
    ordered = np.sort(np.where(finite, x, np.nan), axis=0)
    places = np.maximum(finite.sum(axis=0) - 1, 0)[:, None] * _QUANTILES
    return np.take_along_axis(ordered.T, places.round().astype(int), axis=1)


def _codes_to_flag(column: Floats, is_factor: bool) -> list[float]:
    """A factor's commonest levels, and NaN if some values are missing. None is a constant."""
    gaps = np.isnan(column)
    codes: list[float] = []
    if is_factor:
        sizes = np.bincount(column[~gaps].astype(int))
        common = np.argsort(-sizes, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(sizes))]
        # One indicator tells two levels apart, and a lone level needs none.
        codes = common[int(len(common) <= 2) :].tolist()
    return [*codes, np.nan] if gaps.any() and not gaps.all() else codes


@dataclass(frozen=True, eq=False)
class SoftInputs:
    """`Inputs` whose numbers are squeezed, so that a long tail does not crowd out the rest."""

    plain: Inputs
    # For each numeric feature. A number stays within one width of the median, and is standardised.
    medians: Floats
    widths: Floats
    centres: Floats
    spreads: Floats

    def columns(self, x: Floats) -> Floats:
        columns, count = self.plain.linear(x), len(self.widths)
        squeezed = _squeezed(self.plain.numbers(x), self.medians, self.widths)
        columns[:, :count] = (squeezed - self.centres) / self.spreads
        return columns


def learn_soft_inputs(plain: Inputs, x: Floats) -> SoftInputs:
    least, low, *_, high, most = plain.quantiles.T
    # About four standard deviations, whatever the outer twelfths of the rows hold.
    widths = 1.5 * np.where(high > low, high - low, most - least)
    medians = np.median(plain.quantiles, axis=1)
    squeezed = _squeezed(plain.numbers(x[at_most(_MOST_ROWS, len(x))]), medians, widths)
    return SoftInputs(plain, medians, widths, squeezed.mean(axis=0), squeezed.std(axis=0))


def _squeezed(numbers: Floats, medians: Floats, widths: Floats) -> Floats:
    return (numbers - medians) / np.hypot(widths, numbers - medians)


@dataclass(frozen=True)
class LogOdds:
    """The scale on which classes are fitted."""

    note = None

    def forward(self, targets: Floats) -> Floats:
        return targets

    def mean(self, scores: Floats, variance: float) -> Floats:
        return softmax(scores)

    def expected_targets(self, scores: Floats) -> Floats:
        return softmax(scores)

    def standardized(self, targets: Floats, weights: Floats) -> Floats:
        centred = targets - weights @ targets / weights.sum()
        return centred / (np.sqrt((centred**2).mean()) or 1.0)

    def link(self, fitted: Floats, targets: Floats, weights: Floats) -> Ridge:
        """What turns least-squares fits to the standardised targets into scores."""
        one_group = np.zeros(fitted.shape[1], dtype=np.int64)
        return fit_ridge(fitted, targets, weights, one_group, one_group[:1])


@dataclass(frozen=True)
class ResponseScale:
    """A power of the response (0 for its logarithm), standardised."""

    power: float
    centre: float
    spread: float
    largest: float

    @property
    def note(self) -> str | None:
        name = {0.5: "square root", 0: "logarithm"}.get(self.power)
        return name and f"Fitted to the {name} of the response, and transformed back."

    def forward(self, targets: Floats) -> Floats:
        """Shape (rows, 1)."""
        return (_powered(targets[:, None], self.power) - self.centre) / self.spread

    def expected_targets(self, scores: Floats) -> Floats:
        return scores

    def standardized(self, targets: Floats, weights: Floats) -> Floats:
        return targets

    def link(self, fitted: Floats, targets: Floats, weights: Floats) -> Ridge:
        return Ridge(np.ones((1, 1)), np.zeros(1), np.zeros(1), 0.0)

    def mean(self, scores: Floats, variance: float) -> Floats:
        """The response's mean, given the mean and the error variance on this scale."""
        values, variance = scores[:, 0] * self.spread + self.centre, variance * self.spread**2
        if self.power == 1:
            return values
        if self.power == 0.5:
            return np.maximum(values, 0) ** 2 + variance
        # An exponential runs away where the model extrapolates.
        return np.exp(np.minimum(values + variance / 2, np.log(self.largest)))


def learn_scale(
    y: Floats, weights: Floats, inputs: Inputs, x: Floats, powers: tuple[float, ...]
) -> ResponseScale:
    """The power under which a lightly penalised linear model makes the response likeliest."""
    power = 1.0
    rows = at_most(_MOST_ROWS, len(y))
    if np.ptp(y[rows]) and len(powers) > 1:
        sample, x = y[rows], inputs.linear(x[rows])
        targets = np.column_stack([_powered(sample, each) for each in powers])
        targets -= targets.mean(axis=0)
        products = x.T @ targets
        slopes = np.linalg.solve(x.T @ x + (1 + x.shape[1] / 4) * np.eye(x.shape[1]), products)
        spreads = np.sqrt((targets**2).sum(axis=0) - (slopes * products).sum(axis=0))
        typical = np.exp(np.log(np.maximum(sample, sample[sample > 0].min() / 2)).mean())
        slope_at_typical = [(each or 1) * typical ** (each - 1) for each in powers]
        power = powers[int(np.argmin(spreads / slope_at_typical))]
    values = _powered(y, power)
    centre = np.average(values, weights=weights)
    spread = np.sqrt(np.average((values - centre) ** 2, weights=weights))
    return ResponseScale(float(power), float(centre), float(spread) or 1.0, float(y.max()))


def _powered(y: Floats, power: float) -> Floats:
    return y**power if power else np.log(y)
