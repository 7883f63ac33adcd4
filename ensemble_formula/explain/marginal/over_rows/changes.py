"""What changing one variable does: a comparison of two settings, or a slope."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ....arrays import Floats
from ....checks import check_choice
from ....core.inference.delta_method import Linearised
from ....core.inference.regression import RegressionFit
from ....errors import EnsembleFormulaError, shown, warn
from ..predictors import Levels, Predictor, as_numbers
from ..results import check_size
from .averaging import Population
from .nudging import nudged_frames

SLOPES = {"dydx": "dY/dX", "eyex": "eY/eX", "eydx": "eY/dX", "dyex": "dY/eX"}
_SCHEMES = ("reference", "sequential", "pairwise", "revreference", "revsequential", "revpairwise")
_SPREADS = ("sd", "2sd", "iqr", "minmax")
_MOST_PAIRS = 100_000
# As a share of the range. It is marginaleffects' step, so that the digits agree.
_STEP = 1e-4

Labelled = Iterator[tuple[str, Linearised]]


@dataclass(frozen=True)
class Comparison:
    """Two means' ratio, or their difference on a `scale` that gives values and slopes."""

    levels_label: str
    step_label: str
    scale: Callable[[Floats], tuple[Floats, Floats]] | None = None
    divides: bool = False
    ratio_label: str | None = None

    def __call__(self, high: Linearised, low: Linearised) -> Linearised:
        with np.errstate(all="ignore"):
            if self.divides:
                ratio = high.values / low.values
                gradients = high.gradients - ratio[..., None] * low.gradients
                return Linearised(ratio, gradients / low.values[..., None])
            high, low = self._scaled(high), self._scaled(low)
            return Linearised(high.values - low.values, high.gradients - low.gradients)

    def _scaled(self, means: Linearised) -> Linearised:
        if self.scale is None:
            return means
        values, slopes = self.scale(means.values)
        if (np.isnan(values) > np.isnan(means.values)).any():
            raise EnsembleFormulaError(
                'comparison="lnratio" needs mean predictions above 0, and "lnor" needs '
                'probabilities. For these predictions, use "difference".'
            )
        return Linearised(values, means.gradients * slopes[..., None])


def _log(mean: Floats) -> tuple[Floats, Floats]:
    return np.log(mean), 1 / mean


def _logit(mean: Floats) -> tuple[Floats, Floats]:
    return np.log(mean / (1 - mean)), 1 / (mean * (1 - mean))


COMPARISONS = {
    "difference": Comparison("{} - {}", "{}"),
    "ratio": Comparison("mean({}) / mean({})", "mean({})", divides=True),
    "lnratio": Comparison("ln(mean({}) / mean({}))", "mean({})", _log, ratio_label="Ratio"),
    "lnor": Comparison("ln(odds({}) / odds({}))", "{}", _logit, ratio_label="Odds ratio"),
}


def has_levels(predictor: Predictor) -> bool:
    return predictor.is_factor or predictor.is_binary


def count_settings(predictor: Predictor) -> int:
    return len(predictor.levels) if predictor.is_factor else 2


def compared(
    population: Population, predictor: Predictor, choice: object, comparison: Comparison
) -> Labelled:
    """`choice` is the user's entry in `variables`, or None."""
    if has_levels(predictor) and not _is_number(choice):
        return _between_levels(population, predictor, choice, comparison)
    if predictor.is_factor:
        raise EnsembleFormulaError(
            f"{predictor.name} is a factor, and takes no step. List two of its levels, low first."
        )
    return _between_numbers(population, predictor, choice, comparison)


def mean_at(population: Population, settings: dict[str, tuple[Levels, int]]) -> Linearised:
    """The mean prediction when every row is given these levels."""

    def predict(rows: pd.DataFrame) -> Linearised:
        changes = {name: levels.repeated(i, len(rows)) for name, (levels, i) in settings.items()}
        return population.predict(rows, changes)

    return population.mean(predict)


def _between_levels(
    population: Population, predictor: Predictor, choice: object, comparison: Comparison
) -> Labelled:
    if choice is None or isinstance(choice, str):
        levels = predictor.levels
        scheme = check_choice(f"The contrast of {predictor.name}", choice or "reference", _SCHEMES)
        pairs = _pairs(scheme.removeprefix("rev"), len(levels), len(population.groups))
        pairs = [pair[::-1] for pair in pairs] if scheme.startswith("rev") else pairs
    else:
        levels, pairs = _two(predictor, choice), [(0, 1)]
    mean = cache(lambda i: mean_at(population, {predictor.name: (levels, i)}))
    for low, high in pairs:
        label = comparison.levels_label.format(levels.labels[high], levels.labels[low])
        yield label, comparison(mean(high), mean(low))


def _pairs(scheme: str, count: int, groups: int) -> list[tuple[int, int]]:
    if scheme == "reference":
        return [(0, i) for i in range(1, count)]
    if scheme == "sequential":
        return list(pairwise(range(count)))
    total = groups * count * (count - 1) // 2
    check_size(total, _MOST_PAIRS, "pairs", 'Use "reference" or "sequential".')
    return list(combinations(range(count), 2))


def _two(predictor: Predictor, choice: object) -> Levels:
    levels = predictor.chosen(choice)
    if len(levels) != 2:
        raise EnsembleFormulaError(
            f"List two values of {predictor.name} to compare, not {shown(choice)}."
        )
    return levels


def _between_numbers(
    population: Population, predictor: Predictor, choice: Any, comparison: Comparison
) -> Labelled:
    name, numbers = predictor.name, predictor.numbers
    x = as_numbers(population.rows[name])
    low: Any
    high: Any
    if choice is None or _is_number(choice):
        step = predictor.chosen(1 if choice is None else choice)
        label, low, high = f"+{step.labels[0]}", x, x + step.values[0]
        label = comparison.step_label.format(label)
    else:
        if not isinstance(choice, str):
            two = _two(predictor, choice)
            ordered = two.take(two.values.argsort().tolist())
            (low, high), names = ordered.values, ordered.labels[::-1]
        elif check_choice(f"The contrast of {name}", choice, _SPREADS) == "iqr":
            (low, high), names = np.quantile(numbers, [0.25, 0.75]), ["Q3", "Q1"]
        elif choice == "minmax":
            (low, high), names = predictor.range, ["Max", "Min"]
        else:
            share, text = (0.5, "sd/2") if choice == "sd" else (1, "sd")
            low, high = numbers.mean() + np.array([-share, share]) * numbers.std(ddof=1)
            bare = "mean({})" in comparison.levels_label
            names = [f"x {sign} {text}" if bare else f"(x {sign} {text})" for sign in "+-"]
        label = comparison.levels_label.format(*names)

    def mean(values: Any) -> Linearised:
        column = np.broadcast_to(values, x.shape)
        return population.mean(
            lambda rows: population.predict(rows, {name: column[rows.index]}),
            np.isfinite(x) if np.ndim(low) else None,
        )

    yield label, comparison(mean(high), mean(low))


def sloped(population: Population, predictor: Predictor, slope: str, eps: float | None) -> Labelled:
    """The mean over rows of the central difference in the prediction."""
    name, (least, most) = predictor.name, predictor.range
    x = as_numbers(population.rows[name])
    fit = population.fit
    if isinstance(fit, RegressionFit):
        step = eps or _STEP * ((most - least) or abs(most) or 1)
        difference = partial(_smooth_difference, population, fit, predictor, step, bool(eps))
        if predictor.readers and all(each.levels for each in predictor.readers.values()):
            warn(
                f"{name} enters the model only in steps, so its slope is 0 between them. Use "
                f'avg_comparisons, as with variables={{"{name}": "iqr"}}.'
            )
    else:
        # Trees are flat between their cuts, so the step is wide, and stays within the data.
        step = eps or float(predictor.numbers.std()) / 2 or (most - least) / 8 or 1
        difference = partial(_wide_difference, population, predictor, step)

    def by_row(rows: pd.DataFrame) -> Linearised:
        here = x[rows.index]
        (values, gradients), widths = difference(rows, here)
        factors = ((here if slope.endswith("ex") else 1) / widths)[:, None]
        values = values * factors
        gradients *= factors[..., None]
        if not slope.startswith("ey"):
            return Linearised(values, gradients)
        y = population.predict(rows, {})
        values = values / y.values
        return Linearised(
            values, (gradients - values[..., None] * y.gradients) / y.values[..., None]
        )

    yield SLOPES[slope], population.mean(by_row, np.isfinite(x))


def _wide_difference(
    population: Population, predictor: Predictor, step: float, rows: pd.DataFrame, x: Floats
) -> tuple[Linearised, Floats]:
    least, most = predictor.range if np.ptp(predictor.range) else (-np.inf, np.inf)
    low = np.maximum(x - step / 2, np.minimum(x, least))
    high = np.minimum(x + step / 2, np.maximum(x, most))
    ends = [population.predict(rows, {predictor.name: end}) for end in (high, low)]
    return COMPARISONS["difference"](*ends), high - low


def _smooth_difference(
    population: Population,
    fit: RegressionFit,
    predictor: Predictor,
    step: float,
    fixed: bool,
    rows: pd.DataFrame,
    x: Floats,
) -> tuple[Linearised, Floats]:
    frames, widths = nudged_frames(fit, predictor, rows, x, step, fixed)
    high, low = (population.outputs_of(fit.linearised(f, population.scale)) for f in frames)
    np.subtract(high.gradients, low.gradients, out=high.gradients)
    return Linearised(high.values - low.values, high.gradients), widths


def _is_number(choice: object) -> bool:
    return isinstance(choice, Real) and not isinstance(choice, bool)
