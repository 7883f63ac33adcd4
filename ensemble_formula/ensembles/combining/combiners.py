"""The fitted rules that turn members' estimates into one, and what each can say of itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from ...arrays import Floats, Mask
from ...core.fit import Fit
from ...core.folds import Folds
from ...core.response import Response
from ...core.training import Training
from ...evaluation.held_out import HeldOut
from ...evaluation.making_folds import random_folds
from ...formula import Column
from ...render.summary import PrintedTable
from ...runtime import rng

Method = str | Callable[..., float]
RESAMPLES = 200
_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a combiner was chosen from, and so what it can be checked by."""

    held_out: HeldOut
    members: Mapping[str, Fit]
    training: Training
    # The folds of `training` on which the members were refitted; None if they came fitted.
    member_folds: Folds | None
    # Learns the weights again from other rows; None if they were not learned from rows.
    learn: Callable[[HeldOut], Combiner] | None
    threads: int | None

    def folds(self) -> Folds:
        """Of the held-out rows."""
        if self.member_folds is not None:
            return self.member_folds.take(self.held_out.rows)
        rows = self.held_out.outcomes
        return random_folds(rows.kind, rows.response, _FOLDS, rows.groups, rng.Stream(0))


@dataclass(frozen=True, eq=False)
class Combiner(ABC):
    """A mean of the members, unless a subclass says otherwise, as `Stacker` does.

    A member whose weight is 0 is never asked for predictions.
    """

    # For the summary: what is done beyond taking the mean.
    note: ClassVar[str] = ""

    weights: Floats

    @property
    def used(self) -> Mask:
        return self.weights != 0

    @abstractmethod
    def combine(
        self, estimates: Floats, kind: Response, table: pd.DataFrame | None = None
    ) -> Floats:
        """From (used members, rows, *kind.shape). `table` has those rows' `columns`."""

    @property
    def columns(self) -> dict[str, Column]:
        """The data's own columns that it reads."""
        return {}

    @property
    def has_coef(self) -> bool:
        return True

    def coef(self, names: list[str]) -> pd.Series:
        return pd.Series(self.weights, names, name="weight", copy=True)

    def tidy(self, member_table: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        table = member_table().rename(columns={"weight": "estimate"})
        return table.rename_axis("term").reset_index()

    def member_columns(self) -> dict[str, Floats]:
        """Its part of the table of members."""
        return {"weight": self.weights}

    def blocks(self, digits: int, scipen: int, refitted: bool) -> list[str | PrintedTable]:
        """Its part of the summary. `refitted` members were cross-validated on the same rows."""
        return [self.note] if self.note else []

    def stacker(self) -> Fit:
        raise AttributeError("This ensemble has weights, not a stacker.")

    def updated_formula(self, change: str) -> str:
        """The stacker's formula that `update` means by `change`."""
        return change

    def cross_validated(self, evidence: Evidence) -> Floats:
        """For the held-out rows: estimates from combiners that did not learn from them."""
        held_out, kind = evidence.held_out, evidence.held_out.outcomes.kind
        if evidence.learn is None:
            return self.combine(held_out.estimates[self.used], kind)
        combined = kind.blank(len(held_out))
        for rest, test in evidence.folds():
            # Forward in time, the first fold has no held-out rows before it to learn from.
            past = held_out.take(np.flatnonzero(rest))
            rule = evidence.learn(past) if len(past) else Weighted.even(len(self.weights))
            combined[test] = rule.combine(held_out.estimates[:, test][rule.used], kind)
        return combined

    def weight_limits(self, evidence: Evidence) -> Floats | None:
        """Shape (members, 2): 95% percentile limits over resamples of rows or of whole groups."""
        if evidence.learn is None:
            return None
        # A generator of its own, so that looking at a model never changes what is drawn next.
        generator = np.random.default_rng(0)
        units = evidence.held_out.outcomes.units()
        count = units.max() + 1
        weights = []
        for _ in range(RESAMPLES):
            copies = np.bincount(generator.integers(count, size=count), minlength=count)[units]
            resample = evidence.held_out.take(np.repeat(np.arange(len(units)), copies))
            weights.append(evidence.learn(resample).weights)
        return np.quantile(weights, [0.025, 0.975], axis=0).T

    @classmethod
    def even(cls, members: int) -> Combiner:
        return cls(np.full(members, 1 / members))


@dataclass(frozen=True, eq=False)
class Weighted(Combiner):
    def combine(
        self, estimates: Floats, kind: Response, table: pd.DataFrame | None = None
    ) -> Floats:
        mean = self.mean(estimates)
        return kind.mixed(mean) if (self.weights < 0).any() else mean

    def mean(self, values: Floats) -> Floats:
        # Unlike a matrix product, this gives a row the same digits alone and in a batch.
        return np.asarray(sum(w * v for w, v in zip(self.weights[self.used], values, strict=True)))


@dataclass(frozen=True, eq=False)
class Median(Combiner):
    def combine(
        self, estimates: Floats, kind: Response, table: pd.DataFrame | None = None
    ) -> Floats:
        return kind.mixed(np.median(estimates, axis=0))
