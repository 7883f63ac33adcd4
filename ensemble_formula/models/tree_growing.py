"""Growing trees on one set of rows many times, with its factors' levels in a useful order.

The engine splits numbers. Each tree therefore numbers the levels of an unordered factor by their
responses in its own sample, which leaves nothing of the other rows in it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..engines.forest import Forest, Grown, Predictors, Settings, grow, prepare
from ..errors import EnsembleFormulaError
from ..formula import Design, Frame
from .ranger_factors import LevelNumbers
from .training import Training

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees that number the levels alike. A factor that is not listed keeps its codes."""

    forest: Forest
    level_numbers: LevelNumbers


class Grower:
    """Ranks the predictors once, for any number of trees."""

    def __init__(self, training: Training, order_levels: bool, threads: int | None = None) -> None:
        design = training.frame.design
        if not design.features:
            raise EnsembleFormulaError(f"{design.formula} has no variable to split on. Add one.")
        self._y = single_response(training)
        self._n_classes = class_count(design)
        self._predictors = prepare(training.frame.whole_variables(), threads)
        self._threads = threads
        self._factors = {
            column: (_codes(self._predictors.x[:, column]), len(feature.levels))
            for column, feature in enumerate(design.features)
            if order_levels and feature.levels and len(feature.levels) > 2 and not feature.ordered
        }

    @property
    def orders_levels(self) -> bool:
        """If so, trees with different samples or weights must be grown one at a time."""
        return bool(self._factors)

    def grow(
        self,
        settings: Settings,
        weights: Floats | None,
        sample: NDArray[np.integer] | slice = slice(None),
        label: str | None = None,
    ) -> tuple[Trees, Grown, Floats]:
        """Also gives the matrix that the trees saw. `sample` is what `settings` will draw."""
        numbers = tuple(
            (column, self._number_levels(codes, count, weights, sample))
            for column, (codes, count) in self._factors.items()
        )
        predictors = self._renumbered(numbers) if numbers else self._predictors
        threads = self._threads
        grown = grow(predictors, self._y, settings, weights=weights, threads=threads, label=label)
        return Trees(grown.forest, numbers), grown, predictors.x

    def _number_levels(
        self,
        codes: NDArray[np.intp],
        count: int,
        weights: Floats | None,
        sample: NDArray[np.integer] | slice,
    ) -> Floats:
        """Places by mean response or, among classes, along the shares' first principal axis."""
        # Missing values gather in a first level of their own, which is then left out.
        groups, y = codes[sample] + 1, self._y[sample]
        weights = np.ones(len(y)) if weights is None else weights[sample] / weights.max()
        sizes = np.bincount(groups, weights, count + 1)[1:]
        if (width := self._n_classes) > 2:
            cells = np.bincount(groups * width + y, weights, (count + 1) * width)
            sums = cells.reshape(-1, width)[1:]
        else:
            sums = np.bincount(groups, weights * y, count + 1)[1:, None]
        seen = sizes > 0
        # A level without rows counts as average.
        keys = np.zeros(count)
        if seen.any():
            offsets = sums[seen] / sizes[seen, None] - sums.sum(axis=0) / sizes.sum()
            keys[seen] = offsets @ _first_axis(offsets, sizes[seen]) if width > 2 else offsets[:, 0]
        return keys.argsort(kind="stable").argsort().astype(np.float64)

    def _renumbered(self, numbers: LevelNumbers) -> Predictors:
        """The predictors with other numbers for some levels, without sorting any column again."""
        old = self._predictors
        new = replace(old, x=old.x.copy("F"), ranks=old.ranks.copy(), values=old.values.copy())
        for column, of_level in numbers:
            present = new.values[old.value_starts[column] + 1 : old.value_starts[column + 1]]
            present[:] = of_level[present.astype(np.intp)]
            new.ranks[column] = np.append(0, present.argsort().argsort() + 1)[old.ranks[column]]
            new.x[:, column] = _numbered(self._factors[column][0], of_level)
            present.sort()
        return new


def inputs_of(groups: Iterable[Trees], frame: Frame) -> Iterator[tuple[Forest, Floats]]:
    """Each group's forest with the matrix to give it, which holds only until the next is taken."""
    x = frame.whole_variables()
    codes: dict[int, NDArray[np.intp]] = {}
    for group in groups:
        for column, of_level in group.level_numbers:
            if column not in codes:
                codes[column] = _codes(x[:, column])
            x[:, column] = _numbered(codes[column], of_level)
        yield group.forest, x


def by_variable(design: Design, values: Floats) -> pd.Series:
    """One value for each feature, under its name, largest first."""
    series = pd.Series(values, [feature.name for feature in design.features], name="importance")
    return series.sort_values(ascending=False, kind="stable")


def class_count(design: Design) -> int:
    """0 for a numeric response."""
    assert design.response is not None
    return len(design.response.levels or ())


def single_response(training: Training) -> NDArray[Any]:
    if training.response.ndim > 1:
        raise EnsembleFormulaError(
            f"The response {training.frame.design.formula.response_label} has several columns, "
            "and this model predicts one. Fit a model to each."
        )
    return training.response


def _first_axis(offsets: Floats, sizes: NDArray[Any]) -> Floats:
    axis = np.linalg.svd(offsets * np.sqrt(sizes)[:, None], full_matrices=False)[2][0]
    # The sign is LAPACK's whim, and would decide ties between cuts.
    return axis * np.sign(axis[np.abs(axis).round(9).argmax()])


def _codes(column: Floats) -> NDArray[np.intp]:
    return np.fmax(column, -1).astype(np.intp)


def _numbered(codes: NDArray[np.intp], of_level: Floats) -> Floats:
    return np.append(of_level, np.nan)[codes]
