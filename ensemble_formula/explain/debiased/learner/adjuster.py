"""The default learner on one table: searches, joins what they find, and fits it to all the rows.

An estimate's bias is the product of two models' errors. So whatever helps to predict either the
response or the variable goes into one model of both, with less penalty than prediction would want.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....arrays import Floats, Positions
from .basis import Basis, Block, Factor
from .ridge import FixedEffects, Smoother, logistic_step
from .search import Choice, Model, Search

# The search reads at most this many rows. The final fit reads them all.
_MOST_SEARCHED = 20_000
_MOST_TARGETS = 4
_UNDERSMOOTHING = 4
# What picking the best of many features costs, about as much as placing a change point.
_DF_OF_A_PICK = 4
_FREE = 1e-7
_NEWTON_STEPS = 25


class Adjustment(NamedTuple):
    """Residuals on the other variables."""

    smoother: Smoother
    effects: FixedEffects
    optimism: float

    def residuals(self, targets: Floats) -> Floats:
        return self.smoother.residuals(self.effects.remove(targets))

    def held_out(self, residuals: Floats, units: Positions | None) -> Floats:
        inflation = self.effects.inflation(units) * self.optimism
        return self.smoother.held_out(residuals, units) * inflation


class Adjuster:
    """`values` are the inputs: floats for numbers, integers for factors. Weights average 1."""

    def __init__(
        self, values: Sequence[NDArray[Any]], weights: Floats, units: Positions | None
    ) -> None:
        self.weights, self.units = weights, units
        rows = len(weights)
        # Multiples of the golden ratio fall evenly, and in step with no cycle in the rows.
        spread = np.arange(rows) * 0.6180339887498949 % 1
        self.searched = np.flatnonzero(spread * rows <= _MOST_SEARCHED)
        self.sample = Basis([each[self.searched] for each in values])
        self.basis = self.sample if len(self.searched) == rows else Basis(values, self.sample)
        self.constant = np.ones((1, rows))

    def search(
        self,
        target: Floats,
        inputs: Sequence[int],
        fixed: Floats | None = None,
        absorbed: Collection[int] = (),
        logistic: bool = False,
    ) -> Model:
        rows = self.searched
        weights, units = self.weights[rows], None if self.units is None else self.units[rows]
        effects = FixedEffects([self.sample.values[i] for i in absorbed], weights)
        always = self._with_constant(fixed)[:, rows]
        search = Search(self.sample, target[rows], always, weights, units, effects, logistic)
        return search.run([i for i in inputs if np.ptp(self.sample.values[i])])

    def searches(
        self,
        targets: Floats,
        inputs: Sequence[int],
        fixed: Floats | None = None,
        absorbed: Collection[int] = (),
    ) -> list[Model]:
        """One for each target or, of many, for their leading principal components."""
        if len(targets) > _MOST_TARGETS:
            axes = np.linalg.eigh(np.cov(targets[:, self.searched]))[1]
            targets = axes[:, -_MOST_TARGETS:].T @ targets
        return [self.search(target, inputs, fixed, absorbed) for target in targets]

    def joined(
        self, models: Iterable[Model], inputs: Sequence[int], lighter: float = _UNDERSMOOTHING
    ) -> Model:
        """Every block at its least penalty. Where rows allow, lines are free, as in `lm`."""
        joined: Model = {}
        for model in models:
            for block, (width, penalty) in model.items():
                joined[block] = min(
                    Choice(width, penalty / lighter), joined.get(block, Choice(width, np.inf))
                )
        lines = [Block("line", (i,)) for i in inputs]
        widths = [len(self.sample.features(line)) for line in lines]
        if 3 * sum(widths) <= len(self.weights):
            joined |= {line: Choice(k, _FREE) for line, k in zip(lines, widths, strict=True)}
        return joined

    def adjustment(self, model: Model, absorbed: Collection[int] = ()) -> Adjustment:
        effects = FixedEffects([self.basis.values[i] for i in absorbed], self.weights)
        model = {
            block: choice
            for block, choice in model.items()
            if not (block.kind == "line" and block.inputs[0] in absorbed)
        }
        features, penalties = _design(self.basis, model, self.constant)
        features[1:] = effects.remove(features[1:], overwrite=True)
        return Adjustment(
            Smoother(features, self.weights, penalties), effects, self.optimism(model)
        )

    def optimism(self, model: Model) -> float:
        """How much larger held-out errors would be, had the search not seen the rows either."""
        picked = sum(block.kind in ("box", "cross", "product") for block in model)
        return float((1 + _DF_OF_A_PICK * picked / len(self.weights)) ** 0.5)

    def held_out_estimates(
        self,
        model: Model,
        target: Floats,
        logistic: bool,
        fixed: Floats | None = None,
        scenarios: Sequence[tuple[Sequence[NDArray[Any]], Floats]] = (),
    ) -> Floats:
        """Each row's estimate without its unit: as it is, or under each (inputs, fixed) scenario.

        A logistic fit leaves the unit out by one Newton step.
        """
        from scipy.special import expit

        features, penalties = _design(self.basis, model, self._with_constant(fixed))
        coefficients, weights, working = np.zeros(len(features)), self.weights, target
        if logistic:
            # A weak prior keeps separated classes finite.
            penalties[1:] = np.maximum(penalties[1:], 0.05)
        for _ in range(_NEWTON_STEPS):
            if logistic:
                weights, working = logistic_step(features, target, self.weights, coefficients)
            smoother = Smoother(features.copy(), weights, penalties)
            before = coefficients
            coefficients = smoother.whitened @ (smoother.scale * working) @ smoother.root
            if not logistic or weights @ ((coefficients - before) @ features) ** 2 < 1e-3:
                break
        errors = smoother.held_out((working - coefficients @ features)[None], self.units)[0]
        estimates = [] if scenarios else [working - errors]
        for values, given in scenarios:
            basis = Basis(values, self.sample)
            features = _design(basis, model, self._with_constant(given))[0]
            estimates.append(coefficients @ features - smoother.pull(features, errors, self.units))
        return np.asarray(expit(estimates) if logistic else estimates)

    def levels(self, i: int) -> int:
        """The number of an input's levels; 0 for a number."""
        return self.basis.values[i].max() + 1 if isinstance(self.sample.inputs[i], Factor) else 0

    def _with_constant(self, fixed: Floats | None) -> Floats:
        return self.constant if fixed is None else np.vstack([self.constant, fixed])


def _design(basis: Basis, model: Model, fixed: Floats) -> tuple[Floats, Floats]:
    """The features, and the penalty of each."""
    widths = [choice.width for choice in model.values()]
    penalties = np.repeat([choice.penalty for choice in model.values()], widths)
    return basis.matrix(fixed, list(model), widths), np.append(np.zeros(len(fixed)), penalties)
