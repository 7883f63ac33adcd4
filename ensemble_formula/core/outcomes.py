"""Scores of estimates, with standard errors that treat a group as the unit."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Positions
from .response import Response


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What happened in some rows, with their weights and group codes."""

    kind: Response
    response: NDArray[Any]
    weights: Floats
    groups: Positions | None = None

    def __len__(self) -> int:
        return len(self.response)

    def take(self, rows: NDArray[Any]) -> Outcomes:
        groups = None if self.groups is None else self.groups[rows]
        return Outcomes(self.kind, self.response[rows], self.weights[rows], groups)

    def units(self) -> Positions:
        """Each row's independent unit, its group or itself, numbered from 0 without gaps."""
        if self.groups is None:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]

    def mean(self, values: NDArray[Any]) -> Any:
        """The weighted mean over rows."""
        return self.weights @ values / self.weights.sum()

    def losses(self, estimates: Floats) -> Floats:
        return self.kind.losses(self.response, estimates)

    def targets(self) -> Floats:
        return self.kind.targets(self.response)

    def baseline(self) -> Floats:
        """Estimates with no skill: the mean, or the class shares, of the rows of other units."""
        units, targets = self.units(), self.targets().reshape(len(self), -1)
        sums = np.column_stack([self.weights, self.weights[:, None] * targets])
        others = sums.sum(axis=0) - np.column_stack([np.bincount(units, c) for c in sums.T])[units]
        # Half a row of the whole keeps a class that one unit alone has from being impossible.
        others += sums.mean(axis=0) / 2
        return (others[:, 1:] / others[:, :1]).reshape(len(self), *self.kind.shape)

    def measure(self, metric: str, estimates: Floats) -> float:
        return self.kind.metrics[metric](self.response, estimates, self.weights)

    def metrics(self, estimates: Floats) -> dict[str, float]:
        return {name: self.measure(name, estimates) for name in self.kind.metrics}

    def score(self, estimates: Floats) -> tuple[float, Floats]:
        """The metric that ranks models, and each row's first-order effect on it."""
        losses = self.losses(estimates)
        mean = float(self.mean(losses))
        score, slope = self.kind.score(mean)
        return score, (losses - mean) / slope

    def standard_error(self, effects: Floats) -> float:
        """Of a weighted mean, given each row's deviation from it."""
        totals = np.bincount(self.units(), self.weights * effects) / self.weights.sum()
        count = len(totals)
        return math.sqrt(totals @ totals * count / (count - 1)) if count > 1 else math.nan
