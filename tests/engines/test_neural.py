"""The small networks' compiled steps, against finite differences of a plain loss."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from ensemble_formula.engines.smooth import neural

NETWORKS, UNITS = neural._NETWORKS, neural._UNITS


@pytest.mark.parametrize("outputs", [1, 3])
def test_gradients_are_those_of_the_loss(outputs):
    draw, rows = np.random.default_rng(outputs), 20
    x, weights = draw.normal(size=(rows, 4)).astype(np.float32), draw.uniform(0.5, 2, rows)
    targets = draw.normal(size=(rows, 1)) if outputs == 1 else np.eye(3)[np.arange(rows) % 3]
    baseline = draw.normal(size=outputs)
    layers = [np.zeros((3, size, NETWORKS * UNITS), np.float32) for size in (4, outputs)]
    for layer in layers:
        layer[0] = draw.normal(0, 0.3, layer.shape[1:])
    values = [layer[0].astype(float) for layer in layers]

    def loss():
        hidden = np.maximum(x @ values[0], 0).reshape(rows, NETWORKS, UNITS)
        scores = np.einsum("rnu,onu->nro", hidden, values[1].reshape(-1, NETWORKS, UNITS))
        scores += baseline
        each = (scores - targets) ** 2 / 2 if outputs == 1 else -targets * log_softmax(scores, 2)
        return each.sum(axis=(0, 2)) @ weights / rows

    batch = np.arange(rows)[None]
    neural._compiled()(x, targets, weights, baseline, batch, *layers, 0, 1, 0.0, 1.0)
    for layer, value in zip(layers, values, strict=True):
        for place in draw.choice(value.size, 40, replace=False):
            value.flat[place] += 1e-7
            above = loss()
            value.flat[place] -= 2e-7
            # After one step, Adam's running mean is a tenth of the gradient.
            assert_allclose(10 * layer[1].flat[place], (above - loss()) / 2e-7, atol=1e-5)
            value.flat[place] += 1e-7


def test_networks_learn_an_interaction_and_its_noise():
    draw = np.random.default_rng(0)
    x = draw.normal(size=(2000, 2))
    y = x.prod(axis=1, keepdims=True) + draw.normal(0, 0.3, (2000, 1))
    networks = neural.train(x, y, np.ones(2000), steps=1000, seed=1)
    assert np.std(networks.scores(x)[:, 0] - x.prod(axis=1)) < 0.12
    assert networks.noise == pytest.approx(0.09, rel=0.3)
