"""The deep network as a model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pandas as pd

from ...arrays import Floats
from ...checks import check_count
from ...core.declaring.records import record
from ...core.response import Classes, Numbers
from ...engines.smooth.deep_network import DeepNetwork, Descent
from .lockstep import Learned, Learner, LockstepFit, LockstepSpec, Starter
from .numeric_inputs import SoftInputs, learn_soft_inputs
from .scored import WorkingRows

_SHORTEST_CYCLE = 30
_MOST_CYCLES = 7
# The weight decay is a floor, plus a prior that counts for more with fewer and noisier rows.
_LEAST_DECAY = 0.015
_PRIOR_ROWS = 400


@record
class Deep(LockstepSpec):
    """A neural network of three hidden layers, with learned cosines of each number.

    It trains on five folds at once, in cycles that double in length, until the held-out error
    stops falling. It suits tables with a strong signal and many interactions.

    Parameters
    ----------
    units
        The width of each hidden layer. By default 64, or 96 from 20,000 rows on.
    steps
        The length of the longest cycle. By default it grows with the rows.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200)}).eval("y = 1 + 2 * x")
    >>> ef.Deep("y ~ x", seed=1).fit(rows).predict({"x": [2]}).round().tolist()
    [5.0]
    """

    name: ClassVar[str] = "deep"

    units: int | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.units is not None:
            self._settle(units=check_count("units", self.units, most=4096))
        if self.steps is not None:
            self._settle(steps=check_count("steps", self.steps, most=1_000_000))

    def _stages(self, rows: int) -> list[int]:
        longest = self.steps or usual_steps(rows)
        halved = [longest >> i for i in range(_MOST_CYCLES)]
        return [each for each in halved[::-1] if each >= min(_SHORTEST_CYCLE, longest)]

    def _starter(self, whole: WorkingRows) -> Starter:
        rows = len(whole.x)
        return partial(_DeepLearner, units=self.units or usual_units(rows), rows=rows)

    def _fit_type(self) -> type[LockstepFit]:
        return DeepFit


def usual_units(rows: int) -> int:
    return 64 if rows < 20_000 else 96


def usual_steps(rows: int) -> int:
    return int(min(25 * rows**0.6, 30_000))


class _DeepLearner(Learner):
    def __init__(
        self, working: WorkingRows, held_out: Floats, seed: int, units: int, rows: int
    ) -> None:
        self._inputs = learn_soft_inputs(working.inputs, working.x)
        columns, numbers = self._inputs.columns(working.x), len(working.inputs.numeric)
        self._descent = Descent(columns, numbers, working.targets, working.weights, units, seed)
        self._held_out, self._rows = self._inputs.columns(held_out), rows
        self._rate = working.kind.pick(
            {Numbers: 0.12 if rows >= 1000 else 0.06, Classes: 0.06}, "Deep"
        )
        self.keep()

    def advance(self, length: int, noise: float) -> Floats:
        decay = _LEAST_DECAY + _PRIOR_ROWS * noise / max(self._rows, 100)
        self._descent.cycle(length, 64 if self._rows < 20_000 else 128, self._rate, decay)
        return self._descent.network().scores(self._held_out)

    def keep(self) -> None:
        self._best = self._descent.network()

    def best(self) -> DeepPart:
        return DeepPart(self._inputs, self._best)


@dataclass(frozen=True, eq=False)
class DeepPart(Learned):
    inputs: SoftInputs
    network: DeepNetwork

    def scores(self, x: Floats) -> Floats:
        return self.network.scores(self.inputs.columns(x))


@record
class DeepFit(LockstepFit):
    """The mean of some deep networks, each trained for `steps` steps.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200)}).eval("y = sin(x)")
    >>> ef.Deep("y ~ x", seed=1).fit(rows).tidy().term.tolist()
    ['x']
    """

    parts: tuple[DeepPart, ...]

    def tidy(self) -> pd.DataFrame:
        """The variables.

        Returns
        -------
        DataFrame
            Each `term`, with the number of `columns` that it gives the network.
        """
        return self._terms(columns=self._totals(self.parts[0].inputs.plain.features))
