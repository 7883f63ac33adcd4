"""The penalised fits, against direct solutions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ensemble_formula.engines.smooth import ridge


def problem(seed, rows=300):
    draw = np.random.default_rng(seed)
    x, weights = draw.normal(2, 1, (rows, 6)), draw.uniform(0.5, 1.5, rows)
    return draw, x, (x - 2) @ [1.5, -1, 0.5, 0, 0, 0], weights / weights.mean()


def fit(x, targets, weights):
    return ridge.fit_ridge(x, targets, weights, np.arange(6), np.zeros(6, dtype=int))


def hold_variances(monkeypatch, variances):
    monkeypatch.setattr(ridge, "_variances", lambda *_: variances)


@pytest.mark.parametrize("seed", range(5))
def test_numbers_solve_the_penalised_normal_equations(seed, monkeypatch):
    draw, x, signal, weights = problem(seed)
    y = signal + draw.normal(size=len(x))
    y -= weights @ y / len(y)
    variances = draw.uniform(0.01, 1, 6)
    hold_variances(monkeypatch, variances)
    found = fit(x, y[:, None], weights)
    columns = np.column_stack([x, np.ones(len(x))])
    gram = columns.T @ (columns * weights[:, None])
    penalised = gram + np.diag([*(found.noise / variances), 0])
    direct = np.linalg.solve(penalised, columns.T @ (weights * y))
    assert_allclose([*found.slopes[:, 0], *found.intercepts], direct, rtol=1e-8)
    assert_allclose(found.freedom, np.linalg.solve(penalised, gram).diagonal()[:6], rtol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_two_classes_reach_the_penalised_maximum(seed, monkeypatch):
    from scipy.optimize import minimize

    draw, x, signal, weights = problem(seed)
    event, variances = signal + draw.logistic(size=len(x)) > 0, draw.uniform(0.05, 1, 6)
    hold_variances(monkeypatch, variances)
    centred = np.column_stack([x - weights @ x / len(x), np.ones(len(x))])
    # The first class keeps its starting score, and the other's intercept has a weak prior.
    first_class = np.log((weights @ ~event + 0.5) / len(x))

    def loss(slopes):
        scores = centred @ slopes - first_class
        penalty = slopes**2 @ [*(1 / variances), 0.01] / 2
        return weights @ (np.logaddexp(0, scores) - event * scores) + penalty

    direct = centred @ minimize(loss, np.zeros(7), method="BFGS", jac="3-point").x - first_class
    scores = fit(x, np.eye(2)[1 * event], weights).scores(x)
    assert_allclose(scores[:, 1] - scores[:, 0], direct, atol=1e-5)


def test_the_learned_penalties_spare_useful_columns_and_shrink_the_others():
    draw, x, signal, weights = problem(0, rows=100)
    y = signal + draw.normal(size=len(x))
    found = fit(x, ((y - weights @ y / len(y)) / y.std())[:, None], weights)
    assert found.freedom[:2].min() > 0.95
    assert found.freedom[3:].max() < found.freedom[:3].min()
    assert found.noise * y.var() == pytest.approx(1, abs=0.3)
