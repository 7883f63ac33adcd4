"""The default learner's algebra, against refitting."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ensemble_formula.explain.debiased.learner import adjuster
from ensemble_formula.explain.debiased.learner.ridge import FixedEffects, Smoother


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([None, 3, 25]))
def test_held_out_fits_equal_refitting(seed, count):
    random = np.random.default_rng(seed)
    features, other = random.normal(size=(2, 5, 40))
    y, weights, penalties = random.normal(size=40), random.uniform(0.2, 3, 40), random.random(5) + 1
    units = None if count is None else random.integers(count, size=40)
    smoother = Smoother(features.copy(), weights, penalties)
    errors = smoother.held_out(smoother.residuals(y[None]), units)[0]

    def refit(kept):
        weighted = features * weights * kept
        return np.linalg.solve(weighted @ features.T + np.diag(penalties), weighted @ y)

    labels = np.arange(40) if units is None else units
    refits = np.array([refit(labels != each) for each in labels])
    assert_allclose(errors, y - np.einsum("ij,ji->i", refits, features), atol=1e-4)
    elsewhere = refit(True) @ other - smoother.pull(other, errors, units)
    assert_allclose(elsewhere, np.einsum("ij,ji->i", refits, other), atol=1e-4)


def test_fixed_effects_equal_regression_on_indicators():
    random = np.random.default_rng(1)
    factors, weights = random.integers([[12], [7]], size=(2, 90)), random.uniform(0.5, 2, 90)
    values = random.normal(size=(40, 90))
    indicators = np.hstack([np.eye(12)[each] for each in factors])
    root = np.sqrt(weights)[:, None]
    fitted = indicators @ np.linalg.lstsq(indicators * root, values.T * root)[0]
    assert_allclose(
        FixedEffects(list(factors), weights).remove(values), values - fitted.T, atol=1e-7
    )


@pytest.mark.parametrize(
    "shape",
    [
        lambda a, b, c: np.sin(2 * a) + b**2,
        lambda a, b, c: a * b * c,
        lambda a, b, c: 3.0 * ((a > 0.3) & (b < 0)),
        lambda a, b, c: 2.0 * ((a > 0) ^ (b > 0)),
        lambda a, b, c: 2 * np.sin(a + b + c),
    ],
)
def test_the_search_finds_curves_steps_and_interactions(shape, monkeypatch):
    # So that half of the rows are beyond those searched.
    monkeypatch.setattr(adjuster, "_MOST_SEARCHED", 800)
    *inputs, noise = np.random.default_rng(2).normal(size=(5, 1600))
    truth = shape(*inputs[:3])
    learner = adjuster.Adjuster(inputs, np.ones(1600), None)
    y = truth + noise / 2
    estimates = learner.held_out_estimates(learner.search(y, range(4)), y, False)[0]
    assert np.mean((estimates - truth) ** 2) < 0.07 * truth.var()
