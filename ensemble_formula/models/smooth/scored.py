"""What the default members share: they fit scores on a working scale, and are at home with gaps.

Each learns its imputations, scales and penalties from its own training rows, so within each fold.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats, Mask, Positions
from ...checks import print_settings
from ...core.declaring.records import record
from ...core.fit import Fit
from ...core.folds import Folds
from ...core.response import Classes, Numbers, Response
from ...core.spec import Spec
from ...core.training import Training
from ...evaluation.copies import find_copies
from ...evaluation.making_folds import random_folds
from ...evaluation.preparing import without_idle_rows
from ...formula import Design, Frame
from ...render.printed_tables import frame_block
from ...render.summary import Summary
from ...runtime import rng
from ...runtime.parallel import run_local
from .numeric_inputs import Inputs, LogOdds, ResponseScale, at_most, learn_inputs, learn_scale

MOST_COLUMNS = 300
_ROWS_PER_BLOCK = 10_000
_OWN_FOLDS = 5


@dataclass(frozen=True, eq=False)
class WorkingRows:
    """Rows of positive weight: whole variables, targets on `scale`, and weights that average 1."""

    design: Design
    x: Floats
    # Shape (rows, outputs).
    targets: Floats
    weights: Floats
    scale: ResponseScale | LogOdds
    # Each row's fold, for a model that keeps its own folds apart.
    folds: Positions

    @classmethod
    def of(
        cls, training: Training, powers: tuple[float, ...], most_rows: int = 2**62
    ) -> WorkingRows:
        """`powers` are those of a numeric response that may be fitted in its place."""
        rows = np.flatnonzero(training.weights_or_ones)
        rows = rows[at_most(most_rows, len(rows))]
        frame = training.frame if len(rows) == len(training) else training.frame.take(rows)
        x, y = frame.whole_variables(), training.kind.targets(training.response[rows])
        weights = training.weights_or_ones[rows] / training.weights_or_ones[rows].mean()
        inputs = learn_inputs(frame.design, x, y, weights, MOST_COLUMNS)
        # Rows left out here may be transformed later, so they too must allow the power.
        lowest = training.response.min()
        allowed = tuple(p for p in powers if p == 1 or lowest > 0 or (lowest == 0 and p > 0))
        scales: dict[type[Response], Callable[[], ResponseScale | LogOdds]] = {
            Numbers: lambda: learn_scale(y, weights, inputs, x, allowed),
            Classes: LogOdds,
        }
        scale = training.kind.pick(scales, "A smooth model")()
        working = cls(frame.design, x, scale.forward(y), weights, scale, np.zeros_like(rows))
        vars(working)["inputs"] = inputs
        return working

    @property
    def kind(self) -> Response:
        return Response.of(self.design)

    @cached_property
    def inputs(self) -> Inputs:
        return learn_inputs(self.design, self.x, self.targets, self.weights, MOST_COLUMNS)

    def take(self, rows: Mask | Positions | slice) -> WorkingRows:
        """Some of the rows, which learn their `inputs` anew."""
        weights = self.weights[rows] / self.weights[rows].mean()
        x, targets, folds = self.x[rows], self.targets[rows], self.folds[rows]
        return replace(self, x=x, targets=targets, weights=weights, folds=folds)


@record
class ScoredSpec(Spec):
    na_actions: ClassVar[tuple[str, ...]] = ("learn", *Spec.na_actions)

    na_action: str = "learn"


@record
class SelfValidating(ScoredSpec):
    """A model that learns with the help of folds: an ensemble's, or else five of its own."""

    cross_fitted_as: ClassVar[str] = ""
    _powers: ClassVar[tuple[float, ...]] = (1, 0.5)

    seed: int | None = None

    @abstractmethod
    def _cross_fit(
        self,
        working: WorkingRows,
        training: Training,
        folds: Folds,
        seed: int,
        rival: Floats | None,
    ) -> tuple[Fit, Floats]: ...

    def fit_training(self, training: Training) -> Fit:
        spec, counted = self.seeded(rng.stream()), without_idle_rows(training)
        copies, stream = find_copies(counted.frame), rng.stream(spec.seed)
        if len(counted) == 1 or (copies is not None and not np.ptp(copies)):
            # A fold of a tiny table can hold one row, which then checks itself.
            counted, copies = counted.take(np.tile(np.arange(len(counted)), 2)), None
        folds = random_folds(training.kind, counted.response, _OWN_FOLDS, copies, stream)
        fit = spec.cross_fit(counted, folds)[0]
        return replace(fit, spec=self, sample=training.sample(), training=training)

    def cross_fits(self, training: Training, folds: Folds) -> bool:
        every_fold_learns = all(rest.any() for rest, _ in folds)
        return bool(training.weights_or_ones.all() and folds.numbers.any() and every_fold_learns)

    def cross_fit(
        self,
        training: Training,
        folds: Folds,
        threads: int | None = None,
        rival: Floats | None = None,
    ) -> tuple[Fit, Floats]:
        def run(seed: int) -> tuple[Fit, Floats]:
            working = replace(WorkingRows.of(training, self._powers), folds=folds.numbers)
            return self._cross_fit(working, training, folds, seed, rival)

        # As one task, whose own tasks share these threads.
        return run_local(run, [rng.draw_seed() if self.seed is None else self.seed], threads)[0]


@record
class ScoredFit(Fit):
    _internal: ClassVar[str] = "scale scores scores_in_blocks noise upgrades"

    scale: ResponseScale | LogOdds

    @abstractmethod
    def scores(self, x: Floats) -> Floats:
        """From whole variables, shape (rows, outputs): on the working scale, or log odds."""

    @property
    @abstractmethod
    def noise(self) -> float:
        """The error variance on the working scale."""

    def estimate(self, frame: Frame) -> Floats:
        return self.scale.mean(self.scores_in_blocks(frame.whole_variables()), self.noise)

    def scores_in_blocks(self, x: Floats) -> Floats:
        starts = range(0, max(len(x), 1), _ROWS_PER_BLOCK)
        return np.vstack([self.scores(x[start : start + _ROWS_PER_BLOCK]) for start in starts])

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        lines = [f"Call:\n{self.spec.call()}\n", f"Rows: {self.sample.described()}"]
        lines += filter(None, [self.scale.note])
        table = self.tidy().set_index("term").rename_axis(None)
        return Summary("\n".join([*lines, ""]), frame_block(table, *print_settings(digits, scipen)))

    def _terms(self, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame({"term": [feature.name for feature in self.design.features]} | columns)

    def _totals(self, features: Positions, values: Floats | None = None) -> Any:
        """For each feature, the sum of its columns' values, or their number."""
        return np.bincount(features, values, len(self.design.features))


@record
class InputsFit(ScoredFit):
    """A fit with one set of `Inputs`."""

    _internal: ClassVar[str] = "inputs"

    inputs: Inputs

    def tidy(self) -> pd.DataFrame:
        """The variables.

        Returns
        -------
        DataFrame
            Each `term`, with the number of `columns` that it gives the model.
        """
        return self._terms(columns=self._totals(self.inputs.features))


def with_log_odds(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"scale": fields["scale"] or LogOdds()}
