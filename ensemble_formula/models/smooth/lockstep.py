"""Models that learn in stages on every fold at once, and stop when the held-out error does.

One more learner takes the same stages on all the rows. Nothing is refitted: the fit is the mean of
these learners, and the folds' own estimates are the held-out ones.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from ...arrays import Floats
from ...core.declaring.records import record
from ...core.folds import Folds
from ...core.outcomes import Outcomes
from ...core.training import Training
from ...runtime.parallel import progress, run_local
from .scored import ScoredFit, SelfValidating, WorkingRows

# A stage must lower the loss by this share for another to follow.
_LEAST_GAIN = 0.002


@dataclass(frozen=True, eq=False)
class Learned(ABC):
    """What one learner has learned."""

    @abstractmethod
    def scores(self, x: Floats) -> Floats:
        """From whole variables, shape (rows, outputs): on the working scale, or log odds."""


class Learner(ABC):
    @abstractmethod
    def advance(self, length: int, noise: float) -> Floats:
        """Take a stage, and score the held-out rows. `noise` is the share of loss still left."""

    @abstractmethod
    def keep(self) -> None:
        """Remember the present state as the best."""

    @abstractmethod
    def best(self) -> Learned: ...


# From the rows to fit, the whole variables of those held out, and a seed.
Starter: TypeAlias = Callable[[WorkingRows, Floats, int], Learner]


@record
class LockstepSpec(SelfValidating):
    # Whether the folds' learners join in predicting, up to this many rows.
    _most_rows_to_average: ClassVar[float] = math.inf

    @abstractmethod
    def _stages(self, rows: int) -> Sequence[int]:
        """Their lengths, in steps or rounds."""

    @abstractmethod
    def _starter(self, whole: WorkingRows) -> Starter:
        """What starts a learner on part of these rows."""

    def _patience(self, rows: int) -> int:
        """How many stages in a row may fail to gain."""
        return 0

    @abstractmethod
    def _fit_type(self) -> type[LockstepFit]: ...

    def _cross_fit(
        self,
        working: WorkingRows,
        training: Training,
        folds: Folds,
        seed: int,
        rival: Floats | None,
    ) -> tuple[LockstepFit, Floats]:
        count, everything = len(training), np.ones(len(training), dtype=bool)
        splits = [(everything, ~everything), *(each for each in folds if each[1].any())]

        starter = self._starter(working)

        def start(i: int) -> Learner:
            rest, test = splits[i]
            return starter(working.take(rest), working.x[test], seed + i)

        learners = run_local(start, range(len(splits)))
        rows = np.flatnonzero(folds.numbers)
        outcomes = Outcomes(training.kind, training.response, working.weights).take(rows)
        no_skill = outcomes.mean(outcomes.losses(outcomes.baseline()))
        stages, losses, left = self._stages(count), list[float](), 1.0
        with progress(len(stages), f"Fitting {self.name}") as advance:
            for length in stages:
                scores = np.full(working.targets.shape, np.nan)
                found = run_local(lambda each: each.advance(length, left), learners)  # noqa: B023
                for (_, test), values in zip(splits, found, strict=True):
                    scores[test] = values
                noise = float(outcomes.mean((scores - working.targets)[rows] ** 2).mean())
                estimates = working.scale.mean(scores, noise)
                losses.append(outcomes.mean(outcomes.losses(estimates[rows])))
                if losses[-1] <= min(losses):
                    best, left = (
                        (estimates, noise, len(losses)),
                        min(losses[-1] / (no_skill or 1), 1),
                    )
                    for learner in learners:
                        learner.keep()
                advance()
                if _has_stalled(losses, self._patience(count)) or (
                    rival is not None
                    and _is_hopeless(losses, len(stages), outcomes, estimates[rows], rival[rows])
                ):
                    break
        # Forward in time, a fold's learner lacks the latest rows, which matter most.
        averaged = folds.are_symmetric and count <= self._most_rows_to_average
        fit = self._fit_type()(
            spec=self,
            sample=training.sample(),
            training=training,
            scale=working.scale,
            seed=seed,
            parts=tuple(each.best() for each in (learners if averaged else learners[:1])),
            variance=best[1],
            steps=sum(stages[: best[2]]),
        )
        return fit, best[0]


def _has_stalled(losses: list[float], patience: int) -> bool:
    earlier, recent = losses[: -patience - 1], losses[-patience - 1 :]
    return bool(earlier) and not min(recent) < (1 - _LEAST_GAIN) * min(earlier)


def _is_hopeless(
    losses: list[float], stages: int, outcomes: Outcomes, estimates: Floats, rival: Floats
) -> bool:
    """Whether it earns no weight beside `rival`, and at its present pace will never catch up."""
    if len(losses) < 3 or not np.isfinite(rival).all():
        return False
    pace = min(losses[-1] / losses[-2], losses[-2] / losses[-3], 1)
    behind = losses[-1] * pace ** (stages - len(losses)) > outcomes.mean(outcomes.losses(rival))
    blended = outcomes.mean(outcomes.losses(0.95 * rival + 0.05 * estimates))
    return bool(behind and blended >= outcomes.mean(outcomes.losses(rival)))


@record
class LockstepFit(ScoredFit):
    _internal: ClassVar[str] = "parts variance"

    seed: int
    parts: tuple[Learned, ...]
    # Of the held-out errors on the working scale.
    variance: float
    # The steps or rounds that each learner kept.
    steps: int

    @property
    def noise(self) -> float:
        return self.variance

    def scores(self, x: Floats) -> Floats:
        return np.mean([part.scores(x) for part in self.parts], axis=0)
