"""The Gaussian process, against its textbook equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from ensemble_formula.engines.smooth import gaussian_process as gp


def kernel(a, b):
    return (1 + cdist(a, b)) * np.exp(-cdist(a, b))


def rows(seed, count=60):
    draw = np.random.default_rng(seed)
    return draw.normal(size=(count, 4)), draw.normal(size=(count, 2)), draw.uniform(0.5, 2, count)


@pytest.mark.parametrize("seed", range(3))
def test_slopes_are_those_of_the_marginal_likelihood(seed):
    x, targets, weights = rows(seed)
    groups, logs = np.array([0, 1, 1, 2]), np.random.default_rng(seed).normal(-0.5, 0.5, 5)

    def likelihood(logs):
        z, (signal, noise) = x * np.exp(logs[groups]), np.exp(logs[-2:])
        covariance = signal * kernel(z, z) + np.diag(noise / weights + 1e-7 * signal)
        return multivariate_normal(cov=covariance).logpdf(targets.T).mean()

    slopes = [(likelihood(logs + h) - likelihood(logs - h)) / 2e-5 for h in 1e-5 * np.eye(5)]
    assert_allclose(gp.likelihood_slopes(logs, x, targets, weights, groups), slopes, rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_each_fold_is_the_direct_fit_without_it(seed):
    x, targets, weights = rows(seed)
    scales, folds, noise = np.array([1, 0.5, 2, 0.3]), np.arange(60) % 3 + 1, 0.05
    centres = gp.blended_centres(x, scales, 25, seed)
    fits = gp.fit_folds(x, targets, weights, folds, 3, scales, centres, noise)
    assert len(fits) == 4
    for fold, fit in enumerate(fits):
        basis, counted = kernel(x * scales, fit.centres), weights * (folds != fold)
        equations = basis.T * counted @ basis + noise * kernel(fit.centres, fit.centres)
        direct = basis @ np.linalg.solve(equations, basis.T * counted @ targets)
        assert_allclose(fit.scores(x), direct, atol=1e-8)


def test_scales_find_the_variable_that_matters_and_the_noise():
    x, noise, _ = rows(0, count=600)
    y = np.sin(3 * x[:, :1]) + 0.1 * noise[:, :1]
    scales, ratio = gp.learn_scales(x, y / y.std(), np.ones(600), np.arange(4), 50, seed=1)
    assert scales[0] > 10 * scales[1:].max()
    assert ratio < 0.05


def test_no_centre_is_a_row_even_among_copies():
    x = np.tile(rows(0)[0], (4, 1))
    assert cdist(gp.blended_centres(x, np.ones(4), 300, seed=1), x).min() > 0.01
