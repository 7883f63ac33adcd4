"""Columns that trees find hard to build for themselves, learned from one fold's training rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...arrays import Floats, Positions
from ...formula import Feature

# Each takes two columns and a slope. None depends on a column's unit.
_OPERATIONS: dict[str, Callable[[Floats, Floats, float], Floats]] = {
    "-": lambda a, b, slope: a - slope * b,
    "*": lambda a, b, _: a * b,
    "/": lambda a, b, _: a / b,
}
_MOST_PAIRS = 8
_STANDARD_ERRORS = 2.5
_FEWEST_LEVELS_TO_ENCODE = 8
_MOST_CLASSES_TO_ENCODE = 8
# A level's mean is pulled toward the whole mean as if by this many rows.
_PRIOR_ROWS = 10


@dataclass(frozen=True)
class Pair:
    """Two numeric features, by position, joined by an operation."""

    left: int
    operation: str
    right: int
    slope: float = 0.0

    def column(self, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = _OPERATIONS[self.operation](x[:, self.left], x[:, self.right], self.slope)
        return np.where(np.isfinite(values), values, np.nan)

    def name(self, names: Sequence[str]) -> str:
        joint = f"{'-+'[self.slope < 0]} {abs(self.slope):.3g} *" if self.slope else self.operation
        return f"{names[self.left]} {joint} {names[self.right]}"


def useful_pairs(x: Floats, residuals: Floats, leading: Sequence[int]) -> tuple[Pair, ...]:
    """The pairs of `leading` features whose steps explain the most of a first model's residuals."""
    # Shuffled, since ties are cut in the rows' order.
    order = np.random.default_rng(0).permutation(len(x))
    x, residuals = x[order], np.clip(residuals, *np.quantile(residuals, [0.01, 0.99]))[order]
    residuals = residuals - residuals.mean(axis=0)
    bins = int(np.clip(len(x) ** 0.4, 2, 64))
    starts = np.arange(bins) * len(x) // bins
    one_sign, found = [not (c < 0).any() or not (c > 0).any() for c in x.T], []
    for left, right in combinations(leading, 2):
        # A ratio means little where its divisor changes sign.
        ratios = [Pair(a, "/", b) for a, b in ((left, right), (right, left)) if one_sign[b]]
        pairs = [Pair(left, "*", right), *ratios[:1]]
        pairs += [Pair(left, "-", right, each) for each in _slopes(x[:, left], x[:, right])]
        ranks = np.argsort([pair.column(x) for pair in pairs], axis=1)
        explained = (np.add.reduceat(residuals[ranks], starts, axis=1) ** 2).sum(axis=(1, 2))
        found.append((explained.max(), pairs[explained.argmax()]))
    # Steps along a column of noise would explain this much, give or take.
    by_chance = (residuals**2).sum() * (1 + _STANDARD_ERRORS * np.sqrt(2 / bins))
    found.sort(key=lambda each: -each[0])
    return tuple(pair for explained, pair in found[:_MOST_PAIRS] if explained > by_chance)


def _slopes(a: Floats, b: Floats) -> list[float]:
    """For a sum and a difference of standard scores, and for a less its usual multiple of b."""
    with np.errstate(all="ignore"):
        known = np.isfinite(a + b)
        a, b, half = a[known], b[known], known.sum() // 2
        if not half:
            return []
        # Theil and Sen's slope, on half of the pairs of rows that share no row.
        slopes = (a[:half] - a[half : 2 * half]) / (b[:half] - b[half : 2 * half])
        slopes = slopes[np.isfinite(slopes)]
        found = a.std() / b.std(), -a.std() / b.std(), np.median(slopes) if len(slopes) else 0
    return [float(each) for each in found if np.isfinite(each) and each]


@dataclass(frozen=True, eq=False)
class Encoding:
    """A large factor as the mean response of each level."""

    feature: int
    # Shape (levels + 1, outputs). The last row is for a missing level.
    means: Floats

    def columns(self, x: Floats) -> Floats:
        return self.means[_codes(x[:, self.feature], len(self.means))]


def encode(
    x: Floats, targets: Floats, weights: Floats, folds: Positions, features: Sequence[Feature]
) -> tuple[tuple[Encoding, ...], list[Floats]]:
    """The encodings for new rows, and columns for these, in which no row sees its own fold."""
    targets = targets[:, -min(max(targets.shape[1] - 1, 1), _MOST_CLASSES_TO_ENCODE) :]
    centred = (targets - weights @ targets / weights.sum()) * weights[:, None]
    encodings, columns = [], []
    for position, feature in enumerate(features):
        if feature.ordered or (size := len(feature.levels or ()) + 1) <= _FEWEST_LEVELS_TO_ENCODE:
            continue
        codes = _codes(x[:, position], size)
        sums = np.zeros((folds.max() + 1, size, 1 + targets.shape[1]))
        np.add.at(sums, (folds, codes), np.column_stack([weights, centred]))
        whole = sums.sum(axis=0)
        others = whole[codes] - sums[folds, codes]
        encodings.append(Encoding(position, whole[:, 1:] / (whole[:, :1] + _PRIOR_ROWS)))
        columns.append(others[:, 1:] / (others[:, :1] + _PRIOR_ROWS))
    return tuple(encodings), columns


def _codes(column: Floats, size: int) -> Positions:
    return np.nan_to_num(column, nan=size - 1).astype(np.int64)
