"""The fitted rules that turn members' estimates into one, and the methods that choose them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...arrays import Floats

Method = str | Callable[..., float]


@dataclass(frozen=True, eq=False)
class Combiner(ABC):
    """A member whose weight is 0 is never asked for predictions."""

    weights: Floats

    @property
    def used(self) -> NDArray[np.bool_]:
        return self.weights != 0

    @abstractmethod
    def combine(self, estimates: Floats, table: pd.DataFrame | None = None) -> Floats:
        """From (used members, rows[, classes]). Only a stacker reads the rows' `table`."""


@dataclass(frozen=True, eq=False)
class Weighted(Combiner):
    def combine(self, estimates: Floats, table: pd.DataFrame | None = None) -> Floats:
        # Unlike a matrix product, this gives a row the same digits alone and in a batch.
        mean = sum(w * each for w, each in zip(self.weights[self.used], estimates, strict=True))
        return as_probabilities(mean) if (self.weights < 0).any() else np.asarray(mean)


@dataclass(frozen=True, eq=False)
class Median(Combiner):
    def combine(self, estimates: Floats, table: pd.DataFrame | None = None) -> Floats:
        return as_probabilities(np.median(estimates, axis=0))


def as_probabilities(estimates: Any) -> Floats:
    """Class estimates made positive and scaled to sum to 1; numbers as they are."""
    if estimates.ndim == 1:
        return estimates
    positive = np.maximum(estimates, 1e-12)
    return positive / positive.sum(axis=1, keepdims=True)
