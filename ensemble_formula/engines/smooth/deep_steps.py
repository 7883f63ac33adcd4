"""The compiled steps that train and apply a `DeepNetwork`.

Arrays hold a row for each unit and a column for each row of the batch, so that every inner loop
runs along memory. `layers` and `slopes` are a network's arrays, and their gradients.
"""

from typing import Any

import numpy as np
from numba import extending
from numpy.typing import NDArray

from ...runtime.kernel_cache import compiled

Singles = NDArray[np.float32]
single = np.float32
# Small enough for the cache.
_ROWS_PER_BLOCK = 64
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
_step = extending.register_jitable(**_OPTIONS)


@_step
def _cosine(turns: Any) -> Any:
    """cos(2 pi turns) to 2e-6, as a polynomial that the compiler can vectorise."""
    square = (turns - np.rint(turns)) ** 2
    tail = single(-85.271689) + square * (single(58.790636) + square * single(-21.071134))
    return single(0.99999922) + square * (
        single(-19.738981) + square * (single(64.928668) + square * tail)
    )


@_step
def _embed(layers: Any, inputs: Singles, width: int, cosines: Singles) -> None:
    """Fill the rows of `inputs` from `width` on."""
    frequencies, phases, mixing = layers[:3]
    numbers, embedded, count = mixing.shape
    inputs[width:] = 0
    for j in range(numbers):
        for k in range(count):
            frequency, phase = frequencies[j, k], phases[j, k]
            for i in range(inputs.shape[1]):
                cosines[j, k, i] = _cosine(frequency * inputs[j, i] + phase)
            for e in range(embedded):
                share, total = mixing[j, e, k], inputs[width + j * embedded + e]
                for i in range(inputs.shape[1]):
                    total[i] += share * cosines[j, k, i]


@_step
def _embedding_slopes(
    layers: Any, slopes: Any, inputs: Singles, width: int, cosines: Singles, errors: Singles
) -> None:
    frequencies, phases, mixing = layers[:3]
    numbers, embedded, count = mixing.shape
    size = inputs.shape[1]
    passed = np.empty(size, single)
    for j in range(numbers):
        for k in range(count):
            passed[:] = 0
            for e in range(embedded):
                share, error, total = mixing[j, e, k], errors[width + j * embedded + e], single(0)
                for i in range(size):
                    total += error[i] * cosines[j, k, i]
                    passed[i] += share * error[i]
                slopes[2][j, e, k] = total
            # A quarter of a turn on, the cosine is its own derivative.
            frequency, phase = frequencies[j, k], phases[j, k] + single(0.25)
            by_phase = by_frequency = single(0)
            for i in range(size):
                slope = passed[i] * _cosine(frequency * inputs[j, i] + phase)
                by_phase += slope
                by_frequency += slope * inputs[j, i]
            slopes[0][j, k], slopes[1][j, k] = 2 * np.pi * by_frequency, 2 * np.pi * by_phase


@_step
def _activate(sums: Singles, biases: Singles, gate: Any, derivatives: Singles) -> None:
    for unit in range(len(sums)):
        bias = biases[unit]
        for i in range(sums.shape[1]):
            value = sums[unit, i] + bias
            inverse = single(1) / np.sqrt(value * value + gate)
            half = single(0.5) * value * inverse
            sums[unit, i] = value * (single(0.5) + half)
            derivatives[unit, i] = single(0.5) + half + gate * half * inverse * inverse


@_step
def _output_errors(
    sums: Singles, biases: Singles, targets: Singles, weights: Singles, rows: Any
) -> None:
    """Turn the last layer into the slope of half the squared error, or of the log loss."""
    outputs = len(sums)
    for i in range(len(rows)):
        largest, total = single(-1e30), single(outputs == 1)
        for k in range(outputs):
            sums[k, i] += biases[k]
            largest = max(largest, sums[k, i])
        for k in range(outputs * (outputs > 1)):
            # The floor keeps probabilities out of subnormal numbers, which are slow.
            sums[k, i] = np.exp(max(sums[k, i] - largest, single(-30)))
            total += sums[k, i]
        for k in range(outputs):
            sums[k, i] = (sums[k, i] / total - targets[rows[i], k]) * weights[rows[i]] / len(rows)


@_step
def _adam(
    values: Singles, gradient: Singles, moments: Singles, rates: Singles, decays: Singles,
    rate: float, step: int,
) -> None:  # fmt: skip
    stride, shrink = single(rate * np.sqrt(1 - 0.95**step) / (1 - 0.9**step)), single(rate)
    means, squares = moments[0], moments[1]
    for i in range(len(values)):
        # The tiny terms keep idle parameters out of subnormal numbers.
        slope = gradient[i] + single(1e-15)
        means[i] = single(0.9) * means[i] + single(0.1) * slope
        squares[i] = single(0.95) * squares[i] + single(0.05) * slope * slope + single(1e-24)
        move = rates[i] * means[i] / (np.sqrt(squares[i]) + single(1e-9))
        values[i] -= stride * move + shrink * decays[i] * values[i]


def _descend(
    x: Singles, targets: Singles, weights: Singles, batches: Any, rates: Any, done: int,
    layers: Any, slopes: Any, gate: Any,
    parameters: Singles, gradient: Singles, moments: Singles, shares: Singles, decays: Singles,
) -> None:  # fmt: skip
    phases, scales, matrices, biases = layers[1], layers[3], layers[4], layers[5]
    size, width, hidden = batches.shape[1], x.shape[1], len(matrices) - 1
    inputs = np.empty((len(scales), size), single)
    scaled, input_errors = np.empty_like(inputs), np.empty_like(inputs)
    cosines = np.empty((phases.shape[0], phases.shape[1], size), single)
    values = np.empty((hidden, len(biases[0]), size), single)
    derivatives, errors = np.empty_like(values), np.empty_like(values)
    outputs = np.empty((targets.shape[1], size), single)
    for step in range(len(batches)):
        rows = batches[step]
        for i in range(size):
            for j in range(width):
                inputs[j, i] = x[rows[i], j]
        _embed(layers, inputs, width, cosines)
        for j in range(len(scales)):
            for i in range(size):
                scaled[j, i] = scales[j] * inputs[j, i]
        for layer in range(hidden):
            np.dot(matrices[layer], values[layer - 1] if layer else scaled, values[layer])
            _activate(values[layer], biases[layer], gate, derivatives[layer])
        np.dot(matrices[hidden], values[hidden - 1], outputs)
        _output_errors(outputs, biases[hidden], targets, weights, rows)

        for layer in range(hidden, -1, -1):
            error = outputs if layer == hidden else errors[layer]
            for unit in range(len(error)):
                if layer < hidden:
                    for i in range(size):
                        error[unit, i] *= derivatives[layer, unit, i]
                total = single(0)
                for i in range(size):
                    total += error[unit, i]
                slopes[5][layer][unit] = total
            np.dot(error, (values[layer - 1] if layer else scaled).T, slopes[4][layer])
            np.dot(matrices[layer].T, error, errors[layer - 1] if layer else input_errors)
        for j in range(len(scales)):
            total, scale = single(0), scales[j]
            for i in range(size):
                total += input_errors[j, i] * inputs[j, i]
                input_errors[j, i] *= scale
            slopes[3][j] = total
        _embedding_slopes(layers, slopes, inputs, width, cosines, input_errors)
        _adam(parameters, gradient, moments, shares, decays, rates[step], done + step + 1)


def _forward(x: Any, layers: Any, gate: float) -> Any:
    phases, scales, matrices, biases = layers[1], layers[3], layers[4], layers[5]
    scores, width = np.empty((len(x), len(biases[-1]))), x.shape[1]
    for first in range(0, len(x), _ROWS_PER_BLOCK):
        size = min(_ROWS_PER_BLOCK, len(x) - first)
        values = np.empty((len(scales), size))
        for i in range(size):
            for j in range(width):
                values[j, i] = x[first + i, j]
        _embed(layers, values, width, np.empty((phases.shape[0], phases.shape[1], size)))
        for j in range(len(scales)):
            for i in range(size):
                values[j, i] *= scales[j]
        for layer in range(len(matrices)):
            values = np.dot(matrices[layer], values)
            if layer < len(matrices) - 1:
                _activate(values, biases[layer], gate, np.empty_like(values))
        for i in range(size):
            for k in range(len(values)):
                scores[first + i, k] = values[k, i] + biases[-1][k]
    return scores


descend = compiled(_descend, nogil=True, **_OPTIONS)
forward = compiled(_forward, nogil=True, **_OPTIONS)
