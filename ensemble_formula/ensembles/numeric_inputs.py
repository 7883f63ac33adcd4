"""Complete, evenly scaled inputs and a transformed response, for the smooth default members."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Positions
from ..formula import Frame

_MOST_LEVELS = 60
_QUANTILES = np.linspace(0, 1, 13)
_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Inputs:
    """Columns for the numeric features, then indicators of levels and of missing values.

    A missing number is filled with the median, and a number is held within its training range.
    """

    numeric: Positions
    # Shape (numeric features, quantiles).
    quantiles: Floats
    # For each indicator: its feature, and the level's code or NaN for "missing".
    flagged: Positions
    codes: Floats
    centres: Floats
    scales: Floats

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
        return (self._numbers(x) - self.centres[:count]) / self.scales[:count]

    def ranks(self, x: Floats) -> Floats:
        """The numeric features' places in their training distributions, from 0 to 1."""
        numbers = self._numbers(x)
        for column, quantiles in zip(numbers.T, self.quantiles, strict=True):
            low, high = (quantiles.searchsorted(quantiles, side) for side in ("left", "right"))
            column[:] = np.interp(column, quantiles, (low + high - 1) / (2 * len(quantiles) - 2))
        return numbers

    def waves(self, x: Floats, count: int) -> Floats:
        """Cosines of each numeric feature's rank, damped so that a ridge keeps them smooth."""
        frequencies = np.arange(1, count + 1)
        angles = (np.pi * self.ranks(x)[:, :, None] * frequencies).reshape(
            len(x), len(self.numeric) * count
        )
        return np.cos(angles) / np.tile(frequencies**1.5, len(self.numeric))

    def _numbers(self, x: Floats) -> Floats:
        numbers = x[:, self.numeric]
        filled = np.where(np.isnan(numbers), self.quantiles[:, len(_QUANTILES) // 2], numbers)
        return np.clip(filled, self.quantiles[:, 0], self.quantiles[:, -1])

    def _raw(self, x: Floats) -> Floats:
        values = x[:, self.flagged]
        flags = (values == self.codes) | (np.isnan(values) & np.isnan(self.codes))
        return np.hstack([self._numbers(x), flags])


def learn_inputs(frame: Frame, x: Floats, weights: Floats, most_columns: int) -> Inputs:
    """`x` is the frame's whole variables. Past `most_columns`, the least related go."""
    step = -(-len(x) // _MOST_ROWS)
    sample = np.where(np.isinf(x[::step]), np.nan, x[::step])
    ordered, counts = np.sort(sample, axis=0), (~np.isnan(sample)).sum(axis=0)
    places = (np.maximum(counts - 1, 0)[:, None] * _QUANTILES).round().astype(int)
    quantiles = np.take_along_axis(ordered.T, places, axis=1)
    varies = quantiles[:, 0] < quantiles[:, -1]
    numeric, flags = [], []
    for position, feature in enumerate(frame.design.features):
        if varies[position] and (feature.levels is None or feature.ordered):
            numeric.append(position)
        if varies[position] and feature.levels is not None:
            sizes = np.bincount(ordered[: counts[position], position].astype(int))
            common = np.argsort(-sizes, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(sizes))]
            flags += [(position, code) for code in common[int(len(common) == 2) :]]
        if 0 < counts[position] < len(sample):
            flags.append((position, np.nan))
    flagged, codes = np.array(flags, dtype=np.float64).reshape(-1, 2).T
    columns = np.array(numeric, dtype=np.int64)
    inputs = Inputs(columns, quantiles[columns], flagged.astype(np.int64), codes, codes, codes)
    raw = inputs._raw(sample)
    centres, spreads = raw.mean(axis=0), raw.std(axis=0)
    kept = np.arange(raw.shape[1])
    if len(kept) > most_columns:
        assert frame.response is not None
        relevance = _relevance((raw - centres) / spreads, frame.response[::step], weights[::step])
        kept = np.sort(np.argsort(-relevance, kind="stable")[:most_columns])
    numbers, indicators = kept[kept < len(columns)], kept[kept >= len(columns)] - len(columns)
    return Inputs(
        columns[numbers],
        inputs.quantiles[numbers],
        inputs.flagged[indicators],
        codes[indicators],
        centres[kept],
        # An even split of an indicator spreads as a standardised number does.
        np.where(kept < len(columns), spreads[kept], 0.5),
    )


def _relevance(standardized: Floats, response: NDArray[np.generic], weights: Floats) -> Floats:
    targets = (
        response[:, None]
        if response.dtype.kind == "f"
        else response[:, None] == np.unique(response)
    )
    centred = targets - targets.mean(axis=0)
    return ((standardized.T @ (centred * weights[:, None])) ** 2).sum(axis=1)


@dataclass(frozen=True)
class ResponseScale:
    """A power of the response (0 for its logarithm), standardised."""

    power: float
    centre: float
    spread: float
    largest: float

    def forward(self, y: Floats) -> Floats:
        return (_powered(y, self.power) - self.centre) / self.spread

    def mean(self, estimates: Floats, variance: float) -> Floats:
        """The response's mean, given the mean and the error variance on this scale."""
        values, variance = estimates * self.spread + self.centre, variance * self.spread**2
        if self.power == 1:
            return values
        if self.power == 0.5:
            return np.maximum(values, 0) ** 2 + variance
        # An exponential runs away where the model extrapolates.
        return np.exp(np.minimum(values + variance / 2, np.log(self.largest)))


def learn_scale(
    y: Floats, weights: Floats, inputs: Floats, powers: tuple[float, ...]
) -> ResponseScale:
    """The power under which a lightly penalised linear model makes the response likeliest."""
    power = 1.0
    step = -(-len(y) // _MOST_ROWS)
    if np.ptp(y[::step]) and len(powers) > 1:
        sample, x = y[::step], inputs[::step]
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
