"""The mean of a few small networks as a model."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from ...arrays import Floats
from ...core.declaring.records import record
from ...core.training import Training
from ...engines.smooth import neural
from ...runtime import rng
from .additive import Additive
from .numeric_inputs import Inputs, at_most
from .scored import InputsFit, ScoredSpec, WorkingRows, with_log_odds

_MOST_ROWS_FOR_EMPHASIS = 4_000
_MOST_ROWS_FOR_NETWORKS = 250_000


@record
class Neural(ScoredSpec):
    """The mean of four neural networks, each with one hidden layer of 48 units.

    A normal prior on the weights keeps them smooth, so they suit small and noisy tables.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200)}).eval("y = 1 + 2 * x")
    >>> ef.Neural("y ~ x", seed=1).fit(rows).predict({"x": [2]}).round().tolist()
    [5.0]
    """

    name: ClassVar[str] = "neural"

    seed: int | None = None

    def fit_training(self, training: Training) -> NeuralFit:
        seed = rng.draw_seed() if self.seed is None else self.seed
        working = WorkingRows.of(training, (1, 0.5), _MOST_ROWS_FOR_NETWORKS)
        emphasis = _emphasis(working, training)
        columns = _network_columns(working.inputs, working.x, NeuralFit.rank_span) * emphasis
        steps = int(200 * max(1, len(columns) / 200) ** 0.7)
        return NeuralFit(
            spec=self,
            sample=training.sample(),
            training=training,
            inputs=working.inputs,
            scale=working.scale,
            seed=seed,
            emphasis=emphasis,
            networks=neural.train(columns, working.targets, working.weights, steps, seed),
        )


@record
class NeuralFit(InputsFit):
    _internal: ClassVar[str] = "emphasis networks rank_span"
    upgrades = (with_log_odds,)

    seed: int
    emphasis: Floats
    networks: neural.Networks
    # The width of the range over which ranks are spread, to match standardised numbers.
    rank_span: float = 3.0

    @property
    def noise(self) -> float:
        return self.networks.noise

    def scores(self, x: Floats) -> Floats:
        return self.networks.scores(
            _network_columns(self.inputs, x, self.rank_span) * self.emphasis
        )


def _emphasis(working: WorkingRows, training: Training) -> Floats:
    """Scales that favour the inputs with an additive effect, without shutting out the others."""
    part = working.take(at_most(_MOST_ROWS_FOR_EMPHASIS, len(working.x)))
    sizes = Additive().fit_problem(part, training).effect_sizes(part.x)
    padded = sizes + (0.3 * sizes.mean() or 1.0)
    inputs = working.inputs
    return np.sqrt(padded / padded.mean())[np.concatenate([inputs.features, inputs.numeric])]


def _network_columns(inputs: Inputs, x: Floats, rank_span: float) -> Floats:
    return np.hstack([inputs.linear(x), rank_span * (inputs.ranks(x) - 0.5)])
