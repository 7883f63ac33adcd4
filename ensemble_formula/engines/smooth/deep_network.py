"""A network of three hidden layers, in which each number also enters through learned cosines.

The cosines are the periodic embeddings of Gorishniy and others (2022). They let a small network
follow sharp bends in one variable. A learned scale on each input lets it shut out useless ones.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ...runtime.parallel import stop_if_abandoned

Singles = NDArray[np.float32]

_COSINES = 8
_EMBEDDED = 3
_HIDDEN_LAYERS = 3
_GATE = 2.0
_STEPS_BETWEEN_CHECKS = 500
# The share of a cycle in which the learning rate rises. In the rest it falls to 0.
_WARM_UP = 0.15


@dataclass(frozen=True, eq=False)
class DeepNetwork:
    """The first `len(frequencies)` inputs are numbers, and the others indicators."""

    # Shape (numbers, cosines), in turns.
    frequencies: Singles
    phases: Singles
    # Shape (numbers, embedded, cosines).
    mixing: Singles
    # Shape (inputs + numbers * embedded,).
    scales: Singles
    # For each layer, shapes (units, inputs) and (units,).
    weights: tuple[Singles, ...]
    biases: tuple[Singles, ...]
    # A unit gives v (1 + v / sqrt(v² + gate)) / 2: the shape of a SiLU, without an exponential.
    gate: float

    def scores(self, x: Floats) -> Floats:
        """Shape (rows, outputs): estimates, or log odds."""
        from .deep_steps import forward

        if x.shape[1] + math.prod(self.mixing.shape[:2]) != len(self.scales):
            raise EnsembleFormulaError("The network does not fit its inputs. Fit it again.")
        # In double precision, a row gets the same digits alone and in a batch.
        embedding = (each.astype(float) for each in (self.frequencies, self.phases, self.mixing))
        layers = (
            tuple(each.astype(float) for each in part) for part in (self.weights, self.biases)
        )
        return forward(
            np.ascontiguousarray(x, float),
            (*embedding, self.scales.astype(float), *layers),
            self.gate,
        )

    def after_loading(self) -> None:
        """Compiled code follows these shapes."""
        numbers, embedded, cosines = self.mixing.shape
        sizes = [len(self.scales), *(len(each) for each in self.biases)]
        sound = (
            self.frequencies.shape == self.phases.shape == (numbers, cosines)
            and len(self.scales) >= numbers * (embedded + 1)
            and [each.shape for each in self.weights] == list(zip(sizes[1:], sizes, strict=False))
        )
        if not sound:
            raise ValueError("a network's layers do not fit together")


def _single(values: Floats) -> Singles:
    return np.ascontiguousarray(values, np.float32)


class Descent:
    """A network in training, by Adam with decoupled weight decay.

    `targets` is one standardised column, or an indicator for each class. Weights average 1.
    """

    def __init__(
        self, x: Floats, numbers: int, targets: Floats, weights: Floats, units: int, seed: int
    ) -> None:
        self._generator = np.random.default_rng(seed % 2**32)
        self._rows = (_single(x), _single(targets), _single(weights))
        shares = (weights @ targets + 0.5) / weights.sum()
        baseline = np.log(shares) if len(shares) > 1 else np.zeros(1)
        parts = self._starting_values(x.shape[1], numbers, units, baseline)
        self._shapes = [values.shape for values, _, _ in parts]
        # One long vector each: the parameters, their share of the rate, and of the decay.
        self.parameters, self._rate_shares, self._decay_shares = (
            np.concatenate(
                [np.broadcast_to(part[i], part[0].shape).ravel() for part in parts]
            ).astype(np.float32)
            for i in range(3)
        )
        self.gradient = np.zeros_like(self.parameters)
        self._moments = np.zeros((2, len(self.parameters)), np.float32)
        self._steps = 0

    def _starting_values(
        self, inputs: int, numbers: int, units: int, baseline: Floats
    ) -> list[tuple[Floats, float, float]]:
        normal, width = self._generator.normal, inputs + _EMBEDDED * numbers
        fans = [width, *[units] * (_HIDDEN_LAYERS - 1)]
        sizes = np.maximum(fans, 1) ** -0.5
        return [
            (normal(0, 0.3, (numbers, _COSINES)), 0.1, 0),
            (self._generator.random((numbers, _COSINES)), 0.1, 0),
            (normal(0, 0.2, (numbers, _EMBEDDED, _COSINES)), 0.1, 0.1),
            (np.ones(width), 3, 0.6),
            *[
                (normal(0, 1.3 * size, (units, fan)), size, 1)
                for fan, size in zip(fans, sizes, strict=True)
            ],
            (np.zeros((len(baseline), units)), units**-0.5, 1),
            *[(normal(0, 0.3, units), 0.1, 0) for _ in fans],
            (baseline, 0.1, 0),
        ]

    def cycle(self, steps: int, batch: int, rate: float, decay: float) -> None:
        """Take some steps, with a learning rate that rises to `rate` and then falls to 0."""
        from .deep_steps import descend

        rows = len(self._rows[0])
        batch, progress = min(batch, rows), (np.arange(steps) + 0.5) / steps
        rates = rate * np.minimum(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        passes = [self._generator.permutation(rows) for _ in range(-(-steps * batch // rows))]
        batches = np.concatenate(passes)[: steps * batch].reshape(steps, batch)
        layers, slopes = self._layers(self.parameters), self._layers(self.gradient)
        adam = self.parameters, self.gradient, self._moments, self._rate_shares
        decays = np.float32(decay) * self._decay_shares
        for start in range(0, steps, _STEPS_BETWEEN_CHECKS):
            stop_if_abandoned()
            part = slice(start, start + _STEPS_BETWEEN_CHECKS)
            schedule = batches[part], rates[part], self._steps + start
            descend(*self._rows, *schedule, layers, slopes, np.float32(_GATE), *adam, decays)
        self._steps += steps

    def network(self, parameters: NDArray[np.floating] | None = None) -> DeepNetwork:
        """A copy of the network as it stands, or with other values of its parameters."""
        values = self.parameters if parameters is None else parameters
        return DeepNetwork(*self._layers(values.copy()), gate=_GATE)

    def _layers(self, flat: NDArray[Any]) -> tuple[Any, Any, Any, Any, Any, Any]:
        ends = np.cumsum([np.prod(shape) for shape in self._shapes])
        frequencies, phases, mixing, scales, *rest = (
            part.reshape(shape)
            for part, shape in zip(np.split(flat, ends), self._shapes, strict=False)
        )
        layers = len(rest) // 2
        return frequencies, phases, mixing, scales, tuple(rest[:layers]), tuple(rest[layers:])
