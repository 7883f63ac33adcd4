"""What a variable adds to held-out accuracy, with an interval, and a test that is valid at zero."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats, Positions
from ...checks import check_share, known_arguments
from ...core.fit import Fit
from ...core.inference.distributions import chi_squared_tail, t_quantile
from ...core.spec import Spec
from ...core.training import RowValues, Table
from ...errors import EnsembleFormulaError
from ...runtime.blas import one_thread
from .cross_fitting import CrossFitter, check_learner
from .effects import seed_for
from .learner.adjuster import Adjustment
from .learner.basis import Factor
from .learner.ridge import unit_sums
from .learner.search import Model
from .study import Study, read_study
from .table import Estimate, described, pooled

# How the test's level is shared among slopes, curves, interactions and the fall in accuracy.
_SHARES = {"slopes": 0.55, "curves": 0.2, "interactions": 0.15, "accuracy": 0.1}
_MOST_PROBES = 200
# Where the truth is near 0, the estimate errs as a chi-squared variable does, by about this many
# times the noise variance over the number of units. The influence function misses that.
_LEAST_ERROR = 2.0


@known_arguments
def vimp(
    fit: Fit | str,
    variables: str | Sequence[str | Sequence[str]] | Mapping[str, Sequence[str]] | None = None,
    *,
    data: Table | None = None,
    learner: Spec | None = None,
    conf_level: float = 0.95,
    seed: int | None = None,
    weights: RowValues = None,
    groups: RowValues = None,
    na_action: str | None = None,
) -> pd.DataFrame:
    """The held-out R-squared that is lost when a variable is left out and the model refitted.

    A variable that only repeats what the others say has importance 0. For classes, R-squared is
    the share of the Brier score that the model removes.

    Parameters
    ----------
    fit : Fit or str
        A fitted model, of which it takes what `effects` does; or a formula, with `data`.
    variables : str, list or dict, optional
        By default, each variable. A list within the list is left out together, and a dict names
        such sets: `{"size": ["length", "width"]}`.
    data : DataFrame or dict of columns, optional
        The table, for a formula or for a model saved without its rows.
    learner : Spec, optional
        The model to refit, such as `fit.spec`. By default, that of `effects`.
    conf_level : float, default 0.95
        The confidence level.
    seed, weights, groups, na_action : optional
        As in `effects`.

    Returns
    -------
    DataFrame
        The most important first: `term`, `estimate`, `std_error`, `statistic`, `p_value`,
        `conf_low` and `conf_high`. The test is that the variable says nothing more about the mean
        response. It is a score test, sharper than the interval, and `statistic` is its z value.

    Examples
    --------
    >>> x, u, e = np.random.default_rng(1).normal(size=(3, 500))
    >>> fit = ef.lm("y ~ x + twin", {"y": x + e, "x": x, "twin": x + u})
    >>> ef.vimp(fit).set_index("term")["p_value"].lt(0.05).to_dict()
    {'x': True, 'twin': False}
    """
    from scipy.special import ndtri, stdtr

    learner, seed = check_learner("learner", learner), seed_for(fit, seed)
    level = check_share("conf_level", conf_level)
    study = read_study(fit, data, weights, groups, na_action)
    sets, df, rows = _sets(study, variables), study.n_units - 1, []
    with one_thread():
        refits = _Refits(study, learner, seed)
        for name, chosen in sets.items():
            others = study.inputs_of(study.apart_from(study.columns(chosen)))
            models = study.adjuster.searches(study.outcomes, others)
            estimate, error = _loss(study, *refits.errors(chosen, others, models))
            p_values = _score_tests(study, study.inputs_of(chosen), others, models)
            p_value = _combined(p_values | {"accuracy": float(stdtr(df, -estimate / error))})
            estimate, margin = max(estimate, 0), t_quantile(level, df) * error
            limits = max(estimate - margin, 0), min(estimate + margin, 1)
            z = -float(ndtri(np.clip(p_value, 1e-300, 1 - 1e-16)))
            rows.append((name, estimate, error, z, p_value, *limits))
    headings = ["term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    table = pd.DataFrame(rows, columns=headings)
    table.attrs = {"conf_level": level} | described(study)
    return table.sort_values(["estimate", "statistic"], ascending=False, ignore_index=True)


def _sets(study: Study, variables: Any) -> dict[str, list[int]]:
    def members(names: Any) -> list[int]:
        return sorted(i for family in study.families_of(names) for i in family)

    if isinstance(variables, Mapping):
        sets = {str(name): members(names) for name, names in variables.items()}
    else:
        listed = [variables] if np.isscalar(variables) else variables
        chosen = study.families if variables is None else map(members, listed)
        sets = {study.name_of(each): each for each in chosen}
    if not (sets and all(sets.values())):
        raise EnsembleFormulaError("There is no variable to leave out. Name one in each set.")
    return sets


class _Refits:
    def __init__(self, study: Study, learner: Spec | None, seed: int | None) -> None:
        self.study, self.learner = study, learner
        if learner is None:
            self.models = study.adjuster.searches(study.outcomes, range(len(study.inputs)))
        else:
            self.fitter = CrossFitter(study, seed)
            self.full = self.fitter.residuals(learner, study.outcomes)

    def errors(
        self, chosen: list[int], others: list[int], models: list[Model]
    ) -> tuple[Floats, Floats]:
        """Held-out errors, (splits, outcomes, rows), with and without the chosen variables."""
        study = self.study
        if self.learner is not None:
            without = study.columns(chosen)
            return self.full, self.fitter.residuals(self.learner, study.outcomes, without)
        # Nested models differ by these variables alone, and not by the luck of two searches.
        adjuster = study.adjuster
        full = adjuster.joined([*self.models, *models], (), lighter=1)
        reduced = {block: each for block, each in full.items() if set(block.inputs) <= set(others)}
        fits = map(adjuster.adjustment, (full, reduced))
        one, other = (fit.held_out(fit.residuals(study.outcomes), adjuster.units) for fit in fits)
        # No model predicts beyond the responses that it has seen.
        low, high = (study.outcomes - end(study.outcomes) for end in (np.max, np.min))
        return one.clip(low, high)[None], other.clip(low, high)[None]


def _loss(study: Study, full: Floats, reduced: Floats) -> tuple[float, float]:
    """The fall in R-squared, and its standard error."""
    shares = study.weights / len(study)
    spreads = ((study.outcomes - (study.outcomes @ shares)[:, None]) ** 2).sum(axis=0)
    variance, splits = spreads @ shares, []
    for gaps in (reduced**2 - full**2).sum(axis=1):
        loss = gaps @ shares / variance
        splits.append(
            Estimate(np.array([loss]), (shares * (gaps - loss * spreads) / variance)[None])
        )
    estimate, covariance = pooled(splits, study.units)
    unexplained = (full**2).sum(axis=1).mean(axis=0) @ shares / variance
    least = _LEAST_ERROR * unexplained * (shares @ shares)
    return float(estimate[0]), math.sqrt(covariance[0, 0] + least**2) or 1e-300


def _score_tests(
    study: Study, own: list[int], others: list[int], models: list[Model]
) -> dict[str, float]:
    """Whether the response's residuals vary with those of the variables' features."""
    adjuster, absorbed = study.adjuster, study.absorbed(others)
    if not own:
        return {}
    if absorbed:
        models = adjuster.searches(study.outcomes, others, absorbed=absorbed)
    lines = np.vstack([adjuster.basis.inputs[k].line(adjuster.basis.values[k]) for k in own])
    models = [*models, *adjuster.searches(lines[:_MOST_PROBES], others, absorbed=absorbed)]
    fit = adjuster.adjustment(adjuster.joined(models, others), absorbed)
    residuals = fit.residuals(study.outcomes - study.outcomes.mean(axis=1)[:, None])
    errors = fit.held_out(residuals, study.units)
    probes = dict(_probes(study, own, others, lines, fit))
    tests = {
        name: _score_test(fit.residuals(each), each, residuals, errors, study.weights, study.units)
        for name, each in probes.items()
    }
    return {name: p_value for name, p_value in tests.items() if not math.isnan(p_value)}


def _probes(
    study: Study, own: list[int], others: list[int], lines: Floats, fit: Adjustment
) -> Iterator[tuple[str, Floats]]:
    """Features that are fixed without a look at the response."""
    basis = study.adjuster.basis
    yield "slopes", lines[:_MOST_PROBES]
    margins = [basis.margin(k) for k in own if not isinstance(basis.inputs[k], Factor)]
    if curves := [row * size for each in margins for row, size in [*zip(*each, strict=True)][1:]]:
        yield "curves", np.array(curves[:_MOST_PROBES])
    # Products with what is left of the variable do not repeat the others' own curves.
    leading = fit.residuals(np.array([basis.margin(k)[0][0] for k in own[:4]]))
    partners = [basis.margin(k)[0][0] for k in (*others, *own[1:])][: _MOST_PROBES // len(leading)]
    if partners:
        yield "interactions", np.vstack([leading * each for each in partners])


def _score_test(
    probes: Floats,
    originals: Floats,
    residuals: Floats,
    errors: Floats,
    weights: Floats,
    units: Positions | None,
) -> float:
    """The sum of squared scores, against the scaled chi-squared with its mean and variance."""
    probes = probes[probes.var(axis=1) > 1e-6 * originals.var(axis=1) + 1e-10] * weights
    statistic = float(((residuals @ probes.T) ** 2).sum())
    scores = unit_sums((errors[:, None] * probes).reshape(-1, len(weights)), units)
    lengths = (scores**2).sum(axis=0)
    # Under random signs for the units, a unit's product with itself does not vary.
    mean, variance = lengths.sum(), 2 * (((scores @ scores.T) ** 2).sum() - lengths @ lengths)
    if variance <= 0:
        return math.nan
    return float(chi_squared_tail(2 * mean * statistic / variance, 2 * mean**2 / variance))


def _combined(p_values: dict[str, float]) -> float:
    """Sidak's rule, with unequal shares."""
    total = sum(_SHARES[name] for name in p_values)
    logs = (math.log1p(-min(p, 1 - 1e-16)) * total / _SHARES[name] for name, p in p_values.items())
    return -math.expm1(max(logs))
