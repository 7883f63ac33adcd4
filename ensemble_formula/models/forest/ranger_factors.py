"""The numbers that a forest splits a factor on: its levels' places, counted from 1 as in R."""

from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.training import Training
from ...formula import Design, Frame

# For each factor among the features: its column, and the number of each of its levels.
LevelNumbers: TypeAlias = tuple[tuple[int, NDArray[np.float64]], ...]


def factor_columns(design: Design) -> list[int]:
    """The features that have levels. True and false are not levels to ranger, but 1 and 0."""

    def is_boolean(term: int) -> bool:
        first, *others = (design.variables[i] for i in design.terms[term].variables)
        return not others and all(isinstance(value, bool) for value in first.level_values or ())

    return [
        column
        for column, feature in enumerate(design.features)
        if feature.levels is not None and not is_boolean(feature.term)
    ]


def number_levels(training: Training, x: NDArray[np.float64], by_response: bool) -> LevelNumbers:
    """Number the levels as declared or, for unordered factors if asked, by their responses."""
    design = training.frame.design
    numbers = []
    for column in factor_columns(design):
        feature = design.features[column]
        if by_response and not feature.ordered:
            keys = _response_keys(training, x[:, column], len(feature.levels or ()))
            places = keys.argsort(kind="stable").argsort()
        else:
            places = _declared_places(training.frame, column)
        numbers.append((column, places.astype(np.float64) + 1))
    return tuple(numbers)


def apply_numbers(x: NDArray[np.float64], numbers: LevelNumbers) -> NDArray[np.float64]:
    """Replace level codes, in place."""
    for column, of_level in numbers:
        x[:, column] = np.append(of_level, np.nan)[as_codes(x[:, column])]
    return x


def as_codes(numbers: NDArray[np.float64]) -> NDArray[np.intp]:
    """The engine's numbers of levels or classes as integers, with -1 for a gap."""
    return np.fmax(numbers, -1).astype(np.intp)


def _declared_places(frame: Frame, column: int) -> NDArray[np.intp]:
    """A level with no rows keeps its place in R, which moves the midpoints between the others."""
    feature = frame.design.features[column]
    first, *others = (frame.design.variables[i] for i in frame.design.terms[feature.term].variables)
    if not others and first.column in frame.table:
        dtype = frame.table[first.column].dtype
        if isinstance(dtype, pd.CategoricalDtype):
            places = dtype.categories.get_indexer(list(first.level_values or ()))
            if (places >= 0).all():
                return places
    return np.arange(len(feature.levels or ()))


def _response_keys(
    training: Training, column: NDArray[np.float64], n_levels: int
) -> NDArray[np.float64]:
    """What each level is sorted by; NaN, which sorts last, for a level with no rows."""
    known = ~np.isnan(column) & (training.weights_or_ones > 0)
    codes, y = column[known].astype(np.intp), training.response[known]
    sizes = np.bincount(codes, minlength=n_levels)
    divisors = np.where(sizes > 0, sizes, np.nan)
    n_classes = len(training.kind.classes)
    if n_classes <= 2:
        means = np.bincount(codes, y, n_levels) / divisors
        # A second pass, as in R's mean, lets equal means of fractions come out equal.
        corrections = np.bincount(codes, y - means[codes], n_levels) / divisors
        return means if (y == np.rint(y)).all() else means + corrections
    counts = np.bincount(codes * n_classes + y, minlength=n_levels * n_classes)
    shares = counts.reshape(n_levels, n_classes)[:, np.unique(y)] / divisors[:, None]
    seen = sizes > 0
    if seen.sum() < 2 or shares.shape[1] < 2:
        return np.zeros(n_levels)
    covariance = np.cov(shares[seen], rowvar=False, aweights=sizes[seen])
    first_axis = np.linalg.svd(covariance - covariance.mean(axis=0))[2][0]
    return (shares * first_axis).sum(axis=1)
