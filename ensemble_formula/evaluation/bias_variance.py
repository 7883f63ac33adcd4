"""A learner's error, split into bias and variance by refitting it on bootstrap samples."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..checks import check_count, known_arguments
from ..core.fit import Fit, check_spec
from ..core.new_rows import new_rows
from ..core.response import Classes, Numbers, Response
from ..core.spec import Spec
from ..core.training import RowValues, Table, Training, columns_named, row_values
from ..errors import EnsembleFormulaError
from ..formula import as_table
from ..render.plotted import PlottedTable
from ..runtime import rng
from ..runtime.running import run_fits
from .members import blaming, check_same_response, named

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_REFITS = 1_000_000


class BiasVariance(PlottedTable):
    """Each model's error and its parts."""

    def _figure(self, ax: Axes | None) -> Figure:
        from ..render.plots.tree_plots import stacked_errors

        first = "Squared bias" if "noise" in self else "Squared bias and noise"
        names = {"bias_squared": first, "variance": "Variance", "noise": "Noise"}
        parts = self[[name for name in names if name in self]].rename(columns=names)
        return stacked_errors(parts, self.attrs["measure"], ax)


@dataclass(frozen=True, eq=False)
class _Spread:
    """The refits' predictions for the test rows: (rows, 1) numbers or (rows, classes) shares."""

    first: Fit
    mean: Floats
    variance: Floats


@known_arguments
def bias_variance(
    spec: Spec | Mapping[str, Spec],
    train: Table,
    test: Table,
    *,
    times: int = 100,
    truth: RowValues = None,
    seed: int | None = None,
    num_threads: int | None = None,
) -> BiasVariance:
    """Refit a spec, or each of a dict of specs, on `times` bootstrap samples, and predict `test`.

    `variance` is the spread of the predictions, `bias_squared` the squared error of their mean,
    and `error` the sum: the mean squared error or, for classes, the Brier score summed over the
    classes. The bias includes the noise, unless `truth` is given.

    Parameters
    ----------
    spec : Spec or dict of Spec
        The models, each with its formula. All meet the same samples.
    train, test : DataFrame or dict of columns
        The rows to sample from, and the rows to predict. A level that only `test` has is averaged
        over, with one warning.
    times : int, default 100
        The number of samples.
    truth : str or array of shape (test rows,), optional
        The true function on the test rows; for two classes, the probability of the second.
    seed : int, optional
        Fixes the samples.
    num_threads : int, optional
        The most threads to use; by default, one for each core.

    Returns
    -------
    DataFrame
        A row for each model. `.plot()` draws it.

    Examples
    --------
    >>> table = pd.DataFrame({"x": ef.runif(200, -2, 2)}).eval("y = x**2")
    >>> specs = {"line": ef.Lm("y ~ x"), "tree": ef.Tree("y ~ x")}
    >>> ef.bias_variance(specs, table[:150], table[150:], times=20).bias_squared.idxmax()
    'line'
    """
    models = named(spec, "spec", specs_allowed=True)
    specs = {name: check_spec(name, model) for name, model in models.items()}
    times = check_count("times", times, least=2, most=_MOST_REFITS)
    train, test = as_table(train), as_table(test)
    known = None if truth is None else _numbers(row_values("truth", truth, test))
    # Every spec meets the same samples, so that luck does not tell them apart.
    stream = rng.stream(seed)
    seeds = [stream.seed() for _ in range(times)]
    left_out = columns_named(train, truth)
    trainings = {name: each.prepare(train, left_out) for name, each in specs.items()}
    check_same_response({name: each.kind for name, each in trainings.items()})
    spreads = {
        name: _refit(name, each, trainings[name], test, seeds, num_threads)
        for name, each in specs.items()
    }
    with new_rows(quiet=True):  # The refits were silent: here is one warning for all.
        for each in spreads.values():
            each.first.estimates(test)
    return _decomposed(spreads, test, known)


def _refit(
    name: str,
    spec: Spec,
    training: Training,
    test: pd.DataFrame,
    seeds: list[int],
    threads: int | None,
) -> _Spread:
    weights = training.weights
    counted = np.arange(len(training)) if weights is None else np.flatnonzero(weights)

    def fit_sample(seed: int) -> Fit:
        stream = rng.Stream(seed)
        rows = counted[stream.with_replacement(len(counted), len(counted))]
        with blaming(name, "on a bootstrap sample"):
            return spec.seeded(stream).fit_training(training.take(rows))

    def estimate(fit: Fit) -> Floats:
        with new_rows("average", quiet=True):
            return fit.averaged_estimate(frame)

    (first,) = run_fits(fit_sample, seeds[:1], threads=threads)
    # The gaps and levels that a model knows are those of all the rows, not one sample's luck.
    whole = replace(first, sample=training.sample(), training=training)
    with new_rows("average", quiet=True):
        frame = whole.usable_rows(test)
    mean = estimate(first).copy()
    squares = np.zeros_like(mean)
    later = run_fits(lambda s: estimate(fit_sample(s)), seeds[1:], threads=threads, label=name)
    for count, estimates in enumerate(later, start=2):
        step = estimates - mean
        mean += step / count
        squares += step * (estimates - mean)
    means, variances = np.full((2, len(test), *mean.shape[1:]), np.nan)
    means[frame.rows], variances[frame.rows] = mean, squares / len(seeds)
    return _Spread(whole, means.reshape(len(test), -1), variances.reshape(len(test), -1))


def _decomposed(
    spreads: Mapping[str, _Spread], test: pd.DataFrame, truth: Floats | None
) -> BiasVariance:
    fit = next(iter(spreads.values())).first
    kind, observed = fit.kind, fit.observed(test)
    measure, true_targets = kind.pick(_BY_KIND, "bias_variance")
    actual = kind.targets(observed).reshape(len(test), -1)
    actual = np.where(kind.known(observed)[:, None], actual, np.nan)
    target = actual if truth is None else true_targets(truth, kind)
    everything = np.hstack([actual, target, *(each.mean for each in spreads.values())])
    rows = np.isfinite(everything).all(axis=1)
    if not rows.any():
        raise EnsembleFormulaError("test has no row with its response and predictors known.")

    def average(squares: Floats) -> float:
        return float(squares[rows].sum(axis=1).mean())

    parts = {
        "bias_squared": [average((each.mean - target) ** 2) for each in spreads.values()],
        "variance": [average(each.variance) for each in spreads.values()],
    }
    if truth is not None:
        parts["noise"] = [average((actual - target) ** 2)] * len(spreads)
    total = np.sum(list(parts.values()), axis=0)
    table = BiasVariance(parts | {"error": total}, pd.Index(list(spreads), name="model"))
    table.attrs["measure"] = measure
    return table


def _true_probabilities(truth: Floats, kind: Response) -> Floats:
    if kind.width != 2 or (truth < 0).any() or (truth > 1).any():
        raise EnsembleFormulaError(
            "With classes, truth is the probability of the second of two, from 0 to 1. Give that, "
            "or leave it out."
        )
    return np.column_stack([1 - truth, truth])


# The name of the error, and the true function in the shape of the estimates.
_BY_KIND: dict[type[Response], tuple[str, Callable[[Floats, Response], Floats]]] = {
    Numbers: ("Mean squared error", lambda truth, kind: truth[:, None]),
    Classes: ("Brier score", _true_probabilities),
}


def _numbers(truth: pd.Series) -> Floats:
    if not pd.api.types.is_numeric_dtype(truth := truth.infer_objects()):
        raise EnsembleFormulaError(f"truth must be numbers, not {truth.dtype} values.")
    return truth.to_numpy(dtype=np.float64, na_value=np.nan)
