"""The compiled steps, against finite differences and the plain equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from ensemble_formula.engines.smooth.deep_network import Descent


@pytest.mark.parametrize(("outputs", "numbers"), [(1, 3), (3, 2), (1, 0)])
def test_gradients_are_those_of_the_loss(outputs, numbers):
    draw, rows = np.random.default_rng(outputs), 24
    x, weights = draw.normal(size=(rows, 4)), draw.uniform(0.5, 1.5, rows)
    targets = draw.normal(size=(rows, 1)) if outputs == 1 else np.eye(3)[np.arange(rows) % 3]
    descent = Descent(x, numbers, targets, weights, units=6, seed=1)
    descent.parameters += draw.normal(0, 0.2, len(descent.parameters)).astype(np.float32)
    descent.cycle(steps=1, batch=rows, rate=0, decay=0)

    def loss(parameters):
        scores = descent.network(parameters).scores(x)
        each = (scores - targets) ** 2 / 2 if outputs == 1 else -targets * log_softmax(scores, 1)
        return each.sum(axis=1) @ weights / rows

    nudges = 1e-6 * np.eye(len(descent.parameters))
    slopes = [(loss(descent.parameters + h) - loss(descent.parameters - h)) / 2e-6 for h in nudges]
    assert np.abs(slopes).max() > 0.05
    assert_allclose(descent.gradient, slopes, atol=2e-5)


def test_scores_are_those_of_the_plain_equations():
    draw = np.random.default_rng(0)
    x = draw.normal(size=(150, 5))
    descent = Descent(x, 3, np.eye(2)[np.arange(150) % 2], np.ones(150), units=7, seed=1)
    net = descent.network(draw.normal(0, 0.5, len(descent.parameters)))
    cosines = np.cos(2 * np.pi * (x[:, :3, None] * net.frequencies + net.phases))
    embedded = np.einsum("ijk,jek->ije", cosines, net.mixing).reshape(150, -1)
    values = np.hstack([x, embedded]) * net.scales
    for weights, biases in zip(net.weights, net.biases, strict=True):
        sums = values @ weights.T + biases
        values = sums * (1 + sums / np.sqrt(sums**2 + net.gate)) / 2
    assert_allclose(net.scores(x), sums, atol=2e-5)


def test_it_learns_a_sharp_curve_and_an_interaction():
    x = np.random.default_rng(0).uniform(-1.7, 1.7, (3000, 3))
    y = np.sin(5 * x[:, :1]) + x[:, 1:2] * x[:, 2:]
    descent = Descent(x[:2000], 3, y[:2000], np.ones(2000), units=32, seed=1)
    descent.cycle(steps=1500, batch=64, rate=0.12, decay=0.015)
    assert np.std(descent.network().scores(x[2000:]) - y[2000:]) < 0.06
