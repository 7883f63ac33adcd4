"""Chooses blocks of features for one target, and a penalty for each, by marginal likelihood.

Each round proposes the blocks that the residuals point to, admits those that raise the marginal
likelihood by more than looking through so many would by chance, and tunes all penalties with
MacKay's fixed point. A block whose penalty grows without bound leaves again.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....arrays import Floats, Positions
from .basis import Basis, Block
from .proposals import Proposer
from .ridge import FixedEffects, inverse_root, logistic_step, unit_sums

_ROUNDS = 6
_TUNINGS = 4
_MOST_ADMITTED = 10  # in a round, besides curves
_MOST_FEATURES = 1200
# On few rows each chance find lowers the noise, which makes the next one easier.
_ROWS_PER_BLOCK = 15
_LEAST_DF = 0.05
# Of a block's prior variance to the noise, in units of its best determined direction.
_SIGNAL_RATIOS = np.logspace(-1, 7, 25)[:, None]


class Choice(NamedTuple):
    width: int
    penalty: float


Model = dict[Block, Choice]


class Search:
    """`fixed` features, the constant among them, are always in and have no penalty."""

    def __init__(
        self,
        basis: Basis,
        target: Floats,
        fixed: Floats,
        weights: Floats,
        units: Positions | None,
        effects: FixedEffects,
        logistic: bool = False,
    ) -> None:
        self.basis, self.weights, self.units = basis, weights, units
        self.effects, self.logistic = effects, logistic
        if not logistic:
            target = (target - target.mean()) / (target.std() or 1)
        self.target = effects.remove(target[None])[0]
        self.features = effects.remove(fixed)
        self.n_fixed = len(fixed)
        self.coefficients = np.zeros(len(fixed))
        self.blocks: list[Block] = []
        self.widths = np.empty(0, dtype=np.int64)
        self.penalties: Floats = np.empty(0)
        self.gram: Floats
        self.moments: Floats

    def run(self, inputs: Sequence[int]) -> Model:
        lines = [Block("line", (i,)) for i in inputs]
        self._admit([(line, self._features(line), 10.0) for line in lines])
        proposer = Proposer(self.basis, inputs)
        for number in range(_ROUNDS):
            if self.noise < 1e-9 or not inputs:
                break
            parts = np.split(self.coefficients[self.n_fixed :], self.widths.cumsum())
            proposed = proposer.blocks(self.scores, dict(zip(self.blocks, parts, strict=False)))
            found = sorted(self._worthy(proposed), key=lambda each: -each[0])
            if found:
                self._admit(self._affordable([each[1:] for each in found]))
            # A round that adds next to nothing leaves the next with the same residuals.
            if number and sum(each[0] for each in found) < 2:
                break
        choices = map(Choice, self.widths.tolist(), self.penalties.tolist())
        return dict(zip(self.blocks, choices, strict=True))

    def _features(self, block: Block) -> Floats:
        return self.effects.remove(self.basis.features(block))

    def _worthy(self, proposed: dict[Block, int]) -> Iterator[tuple[float, Block, Floats, float]]:
        """Those that pass, each with its margin of evidence, features and best penalty."""
        if not proposed:
            return
        built = [self._features(block) for block in proposed]
        widths = np.array([len(each) for each in built])
        scaled = np.vstack(built)
        scores, noises = scaled @ self.scores, self._noises(scaled, widths)
        scaled *= self.scale
        explained = self.root @ ((self.features * self.scale) @ scaled.T)
        stops = widths.cumsum()
        for (block, searched), features, stop, noise in zip(
            proposed.items(), built, stops, noises, strict=True
        ):
            part = slice(stop - len(features), stop)
            own = scaled[part] @ scaled[part].T
            sizes, directions = np.linalg.eigh(own - explained[:, part].T @ explained[:, part])
            if sizes[-1] <= 1e-7 * own.trace() + 1e-12:
                continue
            variances = _SIGNAL_RATIOS / sizes[-1]
            spread = 1 + variances * np.maximum(sizes, 0)
            fit = variances * (scores[part] @ directions) ** 2 / (noise * spread)
            gains = (fit - np.log(spread)).sum(axis=1) / 2
            best = gains.argmax()
            if (margin := gains[best] - 0.5 - math.log(searched)) > 0:
                yield margin, block, features, 1 / variances[best, 0]

    def _affordable(
        self, found: list[tuple[Block, Floats, float]]
    ) -> list[tuple[Block, Floats, float]]:
        room, others = _MOST_FEATURES - len(self.features), 0
        taken: list[tuple[Block, Floats, float]] = []
        places = len(self.target) // _ROWS_PER_BLOCK - sum(b.kind != "line" for b in self.blocks)
        for each in found:
            others += each[0].kind != "curve"
            if len(taken) >= places:
                break
            if len(each[1]) <= room and (each[0].kind == "curve" or others <= _MOST_ADMITTED):
                room -= len(each[1])
                taken.append(each)
        return taken

    def _noises(self, features: Floats, widths: Positions) -> Floats:
        """The noise that each block meets, which unequal spread, weights and groups change."""
        squares = features**2
        if self.units is None:
            met = squares @ self.scores**2
        else:
            met = (unit_sums(features * self.scores, self.units) ** 2).sum(axis=1)
        starts = widths.cumsum() - widths
        sizes = np.add.reduceat(squares @ self.scale**2, starts)
        measured = self.lost * np.add.reduceat(met, starts) / np.maximum(sizes, 1e-300)
        return np.asarray(np.maximum(measured, self.noise))

    def _admit(self, found: list[tuple[Block, Floats, float]]) -> None:
        self.blocks += [block for block, _, _ in found]
        self.features = np.vstack([self.features, *(features for _, features, _ in found)])
        self.widths = np.append(self.widths, [len(each[1]) for each in found]).astype(np.int64)
        self.penalties = np.append(self.penalties, [penalty for _, _, penalty in found])
        self.coefficients = np.pad(
            self.coefficients, (0, len(self.features) - len(self.coefficients))
        )
        self._weigh()
        self._solve()
        if not self.blocks:
            return
        starts = self.widths.cumsum() - self.widths
        excess = self._noises(self.features[self.n_fixed :], self.widths) / self.noise
        for _ in range(_TUNINGS):
            shrunk = (self.root**2).sum(axis=0) * self._each_penalty()
            dfs = np.add.reduceat(np.maximum(1 - shrunk[self.n_fixed :], 1e-9), starts)
            sizes = np.add.reduceat(self.coefficients[self.n_fixed :] ** 2, starts)
            tuned = self.noise * excess * dfs / (sizes + 1e-30)
            # Separated classes would drive a logistic penalty to 0.
            self.penalties = tuned.clip(1e-3 if self.logistic else 1e-8, 1e12)
            if self.logistic:
                self._weigh()
            self._solve()
        self._keep(dfs > _LEAST_DF)

    def _keep(self, kept: np.ndarray) -> None:
        columns = np.append(np.ones(self.n_fixed, dtype=bool), np.repeat(kept, self.widths))
        self.blocks = [block for block, keep in zip(self.blocks, kept, strict=True) if keep]
        self.widths, self.penalties = self.widths[kept], self.penalties[kept]
        self.features, self.moments = self.features[columns], self.moments[columns]
        self.gram = self.gram[np.ix_(columns, columns)]
        self._solve()

    def _each_penalty(self) -> Floats:
        return np.append(np.full(self.n_fixed, 1e-6), np.repeat(self.penalties, self.widths))

    def _weigh(self) -> None:
        weights, self.working = self.weights, self.target
        if self.logistic:
            weights, self.working = logistic_step(
                self.features, self.target, weights, self.coefficients
            )
        self.scale = np.sqrt(weights)
        scaled = self.features * self.scale
        self.gram, self.moments = scaled @ scaled.T, scaled @ (self.scale * self.working)

    def _solve(self) -> None:
        penalties = self._each_penalty()
        self.root = inverse_root(self.gram, penalties)
        self.coefficients = self.root @ self.moments @ self.root
        residuals = self.working - self.coefficients @ self.features
        self.scores = self.scale**2 * residuals
        rows = len(residuals)
        df = len(penalties) - (self.root**2).sum(axis=0) @ penalties + self.effects.df
        self.lost = rows / max(rows - df, 1)
        self.noise = 1.0 if self.logistic else self.lost * (self.scores @ residuals) / rows + 1e-12
