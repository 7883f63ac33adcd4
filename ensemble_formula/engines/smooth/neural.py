"""Small neural networks of one hidden layer, trained side by side and then averaged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...runtime.parallel import stop_if_abandoned

Singles = NDArray[np.float32]

_NETWORKS = 4
_UNITS = 48
_BATCH = 128
_RATE = 0.02
_STEPS_BETWEEN_CHECKS = 500
# The precision of the normal prior on each weight, for a standardised response and for log odds.
_PRECISION = {False: 18.0, True: 3.0}


@dataclass(frozen=True, eq=False)
class Networks:
    """`inner` has shape (inputs + 1, units) and `outer` (outputs, units), over all the networks."""

    inner: Singles
    outer: Singles
    baseline: Floats
    # The mean squared error of the last batches.
    noise: float
    count: int = 4

    def scores(self, x: Floats) -> Floats:
        """Shape (rows, outputs): estimates, or log odds."""
        hidden = np.maximum(x @ self.inner[:-1] + self.inner[-1], 0)
        return hidden @ self.outer.T / self.count + self.baseline


def train(x: Floats, targets: Floats, weights: Floats, steps: int, seed: int) -> Networks:
    """`targets` is one standardised column, or an indicator for each class."""
    generator = np.random.default_rng(seed % 2**32)
    inputs = np.ones((len(x), x.shape[1] + 1), dtype=np.float32)
    inputs[:, :-1] = x
    width, outputs = inputs.shape[1], targets.shape[1]
    # Each layer's weights, above the two running means that Adam keeps of their gradients.
    inner = np.zeros((3, width, _NETWORKS * _UNITS), dtype=np.float32)
    outer = np.zeros((3, outputs, _NETWORKS * _UNITS), dtype=np.float32)
    inner[0] = generator.standard_normal(inner.shape[1:]) / np.sqrt(width)
    outer[0] = generator.standard_normal(outer.shape[1:]) / _UNITS
    shares = (weights @ targets + 0.5) / weights.sum()
    baseline = np.log(shares) if outputs > 1 else np.zeros(1)
    decay, noise = _PRECISION[outputs > 1] / len(x), 1.0
    targets = np.ascontiguousarray(targets, dtype=np.float64)
    for start in range(0, steps, _STEPS_BETWEEN_CHECKS):
        stop_if_abandoned()
        shape = (min(_STEPS_BETWEEN_CHECKS, steps - start), min(len(x), _BATCH))
        batches = generator.integers(len(x), size=shape)
        data = inputs, targets, weights, baseline
        noise = _compiled()(*data, batches, inner, outer, start, steps, decay, noise)
    return Networks(inner[0].copy(), outer[0].copy(), baseline, float(noise), _NETWORKS)


@cache
def _compiled() -> Callable[..., Any]:
    # The package first: importing a submodule of it races with a forest that imports numba too.
    from numba import extending

    from ...runtime.kernel_cache import compiled

    options: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
    extending.register_jitable(**options)(_errors)
    extending.register_jitable(**options)(_adam)
    return compiled(_descend, nogil=True, **options)


def _descend(
    inputs: Singles,
    targets: Floats,
    weights: Floats,
    baseline: Floats,
    batches: NDArray[np.int64],
    inner: Singles,
    outer: Singles,
    start: int,
    steps: int,
    decay: float,
    noise: float,
) -> float:
    size, outputs, zero = batches.shape[1], targets.shape[1], np.float32(0)
    batch = np.empty((size, inputs.shape[1]), np.float32)
    errors, slopes = np.empty(outputs), np.empty(_UNITS, np.float32)
    for step in range(len(batches)):
        for row in range(size):
            for column in range(inputs.shape[1]):
                batch[row, column] = inputs[batches[step, row], column]
        hidden = np.dot(batch, inner[0])
        outer_gradient = np.zeros(outer[0].shape, np.float32)
        squares = 0.0
        for row in range(size):
            chosen = batches[step, row]
            for first in range(0, _NETWORKS * _UNITS, _UNITS):
                at = np.uint64(first)
                _errors(hidden, row, at, outer, baseline, targets, chosen, errors)
                squares += weights[chosen] * errors[0] ** 2
                slopes[:] = zero
                for output in range(outputs):
                    error = np.float32(errors[output] * weights[chosen] / size)
                    for unit in range(_UNITS):
                        place = at + np.uint64(unit)
                        outer_gradient[output, place] += error * max(hidden[row, place], zero)
                        slopes[unit] += error * outer[0, output, place]
                # From here on `hidden` holds the gradient with respect to itself.
                for unit in range(_UNITS):
                    place = at + np.uint64(unit)
                    hidden[row, place] = slopes[unit] if hidden[row, place] > zero else zero
        if outputs == 1:
            noise = 0.9 * noise + 0.1 * squares / (size * _NETWORKS)
        done = start + step + 1
        rate = _RATE * (1 - (done - 1) / steps) * np.sqrt(1 - 0.99**done) / (1 - 0.9**done)
        _adam(inner, np.dot(batch.T, hidden), np.float32(decay * noise), np.float32(rate))
        _adam(outer, outer_gradient, np.float32(decay * noise), np.float32(rate))
    return noise


def _errors(
    hidden: Singles,
    row: int,
    at: Any,
    outer: Singles,
    baseline: Floats,
    targets: Floats,
    chosen: int,
    errors: Floats,
) -> None:
    """One network's estimates for one row, less the targets. Unsigned indices skip sign tests."""
    outputs, largest = len(errors), -1e30
    for output in range(outputs):
        total = np.float32(0)
        for unit in range(_UNITS):
            place = at + np.uint64(unit)
            total += max(hidden[row, place], np.float32(0)) * outer[0, output, place]
        errors[output] = total + baseline[output]
        largest = max(largest, errors[output])
    divisor = 1.0
    if outputs > 1:
        divisor = 0.0
        for output in range(outputs):
            errors[output] = np.exp(errors[output] - largest)
            divisor += errors[output]
    for output in range(outputs):
        errors[output] = errors[output] / divisor - targets[chosen, output]


def _adam(layer: Singles, gradient: Singles, decay: Any, rate: Any) -> None:
    single, values, means, squares = np.float32, layer[0], layer[1], layer[2]
    for i in range(gradient.shape[0]):
        for j in range(gradient.shape[1]):
            # The tiny terms keep dead units out of subnormal numbers, which are slow.
            slope = gradient[i, j] + decay * values[i, j] + single(1e-12)
            means[i, j] = single(0.9) * means[i, j] + single(0.1) * slope
            squares[i, j] = single(0.99) * squares[i, j] + single(0.01) * slope**2 + single(1e-16)
            values[i, j] -= rate * means[i, j] / (np.sqrt(squares[i, j]) + single(1e-6))
