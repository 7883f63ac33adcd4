"""The combining methods by name, shared by `average` and `ensemble`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...checks import check_choice
from ...core.records import record
from ...core.spec import Spec
from ...core.training import RowValues
from ...errors import EnsembleFormulaError, shown
from ...evaluation.held_out import HeldOut
from ...formula import Formula
from ...runtime import rng
from . import weighting
from .auto import fit_auto
from .combiners import Combiner, Median, Method, Weighted
from .information import CRITERIA

# These learn nothing from held-out rows.
FIXED_METHODS = ("equal", "median", *CRITERIA)
_NAMES = ("auto", "median", *weighting.WEIGHERS, *CRITERIA)
_ONLY_FOR = {"numbers": ("rmse", "mse", "mae"), "classes": ("log_loss", "brier")}


@record
class Combining(Spec):
    """What the specs of `average`, `stack` and `ensemble` share."""

    method: Method
    learner: Spec | None = None
    groups: RowValues = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stacks:
            self._settle(method=Formula.parse(str(self.method)).text)
        elif not callable(self.method):
            check_choice("method", self.method, _NAMES)
        if self.learner is not None and not isinstance(self.learner, Spec):
            raise EnsembleFormulaError(
                f"learner must be a spec such as Ranger() or Sklearn(estimator), not "
                f"{shown(self.learner)}."
            )
        if self.learner is not None and not self.stacks:
            raise EnsembleFormulaError('learner fits a stacker. Pass method="y ~ ." with it.')
        if self.learner is not None and self.learner.formula not in (None, self.method):
            raise EnsembleFormulaError(
                "The learner is fitted to the stacker's formula. Leave its own formula out."
            )

    @property
    def stacks(self) -> bool:
        return isinstance(self.method, str) and "~" in self.method

    @property
    def learns(self) -> bool:
        """Whether the method needs held-out rows."""
        return self.method not in FIXED_METHODS

    def replace(self, **changes: Any) -> Any:
        if "~" not in str(changes.get("method", "~")):
            changes.setdefault("learner", None)
        return super().replace(**changes)

    def seeded(self, stream: rng.Stream) -> Any:
        spec = super().seeded(stream)
        return spec if self.learner is None else spec.replace(learner=self.learner.seeded(stream))

    def check_suits(self, classes: bool) -> None:
        kind, other = ("classes", "numbers") if classes else ("numbers", "classes")
        if self.method in _ONLY_FOR[other]:
            raise EnsembleFormulaError(
                f"method={self.method!r} is for {other}, and the response holds {kind}. Use "
                f"{' or '.join(map(repr, _ONLY_FOR[kind]))}."
            )


def learn_combiner(method: Method, held_out: HeldOut) -> Combiner:
    """For the methods that need held-out predictions and nothing more."""
    if callable(method):
        return Weighted(weighting.inverse_error(weighting.supplied_metric(method), held_out))
    if method == "auto":
        return fit_auto(held_out)
    return Weighted(weighting.WEIGHERS[method](held_out))


def even_combiner(members: int, median: bool = False) -> Combiner:
    return (Median if median else Weighted)(np.full(members, 1 / members))
