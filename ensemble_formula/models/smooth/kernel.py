"""The Gaussian process as a model."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...checks import check_count
from ...core.declaring.records import record
from ...core.folds import Folds
from ...core.training import Training
from ...engines.smooth import gaussian_process
from ...engines.smooth.gaussian_process import KernelSum
from ...engines.smooth.ridge import Ridge
from ...runtime.memory import check_memory
from ...runtime.parallel import run_local
from .numeric_inputs import SoftInputs, at_most, learn_soft_inputs
from .scored import ScoredFit, SelfValidating, WorkingRows

# The scales are learned from all the rows. With this many rows for each scale, that flatters the
# folds' error by well under 1%. With fewer, each fold must learn its own.
_ROWS_PER_SCALE = 60
_ROWS_PER_CENTRE = 8
_CENTRES_PER_ROW = 1.5


@record
class Kernel(SelfValidating):
    """A Gaussian process with a Matérn 3/2 kernel and a length scale for each variable.

    It suits smooth responses with little noise, which rest on a few of the variables.

    Parameters
    ----------
    centres
        The most kernels that the fit is a sum of. It learns from eight times as many rows.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200)}).eval("y = sin(x)")
    >>> ef.Kernel("y ~ x", seed=1).fit(rows).predict({"x": [1]}).round(3).tolist()
    [0.841]
    """

    name: ClassVar[str] = "kernel"

    centres: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(centres=check_count("centres", self.centres, most=50_000))

    def cross_fits(self, training: Training, folds: Folds) -> bool:
        scales = len(training.frame.design.features)
        enough = len(training) >= _ROWS_PER_SCALE * max(scales, 10)
        return enough and folds.are_symmetric and super().cross_fits(training, folds)

    def _cross_fit(
        self,
        working: WorkingRows,
        training: Training,
        folds: Folds,
        seed: int,
        rival: Floats | None,
    ) -> tuple[KernelFit, Floats]:
        chosen = at_most(_ROWS_PER_CENTRE * self.centres, len(training))
        part, numbers = working.take(chosen), folds.numbers[chosen]
        inputs = learn_soft_inputs(part.inputs, part.x)
        x = inputs.columns(part.x)
        groups = np.unique_inverse(part.inputs.features).inverse_indices
        targets = working.scale.standardized(part.targets, part.weights)
        steps = 30 if len(x) < 1000 else 50
        scales, noise = gaussian_process.learn_scales(x, targets, part.weights, groups, steps, seed)
        count = int(min(_CENTRES_PER_ROW * len(x), self.centres))
        check_memory(8 * (folds.count + 5) * count**2, "The kernel's equations", "Lower centres")
        centres = gaussian_process.blended_centres(x, scales, count, seed)
        whole, *without = gaussian_process.fit_folds(
            x, targets, part.weights, numbers, folds.count, scales, centres, noise
        )

        def held_out(fold: int) -> Floats:
            return without[fold].scores(inputs.columns(working.x[folds.numbers == fold + 1]))

        sums = np.empty(working.targets.shape)
        for fold, values in enumerate(run_local(held_out, range(folds.count)), 1):
            sums[folds.numbers == fold] = values
        link = working.scale.link(sums, working.targets, working.weights)
        scores = link.scores(sums)
        variance = float(working.weights @ ((scores - working.targets) ** 2).mean(axis=1))
        fit = KernelFit(
            spec=self,
            sample=training.sample(),
            training=training,
            scale=working.scale,
            seed=seed,
            inputs=inputs,
            kernels=whole,
            link=link,
            variance=variance / len(scores),
        )
        return fit, working.scale.mean(scores, fit.noise)


@record
class KernelFit(ScoredFit):
    """A fitted Gaussian process.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 3, 200), "z": np.arange(200) % 7})
    >>> fit = ef.Kernel("y ~ x + z", seed=1).fit(rows.eval("y = sin(3 * x)"))
    >>> fit.tidy().set_index("term").relevance.idxmax()
    'x'
    """

    _internal: ClassVar[str] = "inputs kernels link variance"

    seed: int
    inputs: SoftInputs
    kernels: KernelSum
    # From the sums of kernels to the working scale, or to log odds.
    link: Ridge
    variance: float

    @property
    def noise(self) -> float:
        return self.variance

    def scores(self, x: Floats) -> Floats:
        return self.link.scores(self.kernels.scores(self.inputs.columns(x)))

    def tidy(self) -> pd.DataFrame:
        """The variables.

        Returns
        -------
        DataFrame
            Each `term`, and its `relevance`: one over its length scale, in standard deviations.
        """
        features = self.inputs.plain.features
        columns = np.maximum(self._totals(features), 1)
        return self._terms(relevance=self._totals(features, self.kernels.scales) / columns)
