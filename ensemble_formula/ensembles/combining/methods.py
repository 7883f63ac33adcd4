"""The combining methods by name, shared by `average` and `ensemble`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from ...checks import check_choice
from ...core.declaring.records import record
from ...core.fit import Fit
from ...core.response import Classes, Numbers, Response
from ...core.spec import Host, Spec
from ...core.training import RowValues, Training
from ...errors import EnsembleFormulaError, shown
from ...evaluation.held_out import HeldOut
from ...formula import Formula
from ...runtime import rng
from . import weighting
from .auto import fit_auto
from .combiners import Combiner, Median, Method, Weighted
from .information import CRITERIA, criterion_weights
from .stacker import fit_stacker

# These learn nothing from held-out rows.
FIXED_METHODS = ("equal", "median", *CRITERIA)
_NAMES = ("auto", "median", *weighting.WEIGHERS, *CRITERIA)
_ONLY_FOR = {Numbers: ("rmse", "mse", "mae"), Classes: ("log_loss", "brier")}


@record
class Combining(Spec):
    """What the specs of `average`, `stack` and `ensemble` share.

    Parameters
    ----------
    method : str or callable
        How to combine. "equal", "median", "aic", "aicc" and "bic" learn nothing from held-out
        rows. "auto", "simplex", "nnls", "greedy" and "min_variance" do, as does a stacker's formula
        such as `"y ~ a * b"`, or the inverse of an error: "rmse", "mse", "mae", "log_loss", "brier"
        or `function(actual, predicted)`.
    learner
        What fits a stacker's formula: by default `Lm()`, or for classes a logistic model of the
        members' probabilities.
    groups : str or array of shape (rows,)
        Rows that belong together. They stay in one fold, and count as one in standard errors.
    """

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

    @property
    def fitted_members(self) -> Mapping[str, Fit]:
        """The members that came fitted, to rows of their own."""
        return {}

    @property
    def threads(self) -> int | None:
        return None

    def replace(self, **changes: Any) -> Self:
        if "~" not in str(changes.get("method", "~")):
            changes.setdefault("learner", None)
        return super().replace(**changes)

    def seeded(self, stream: rng.Stream) -> Self:
        spec = super().seeded(stream)
        return spec if self.learner is None else spec.replace(learner=self.learner.seeded(stream))

    def check_suits(self, kind: Response) -> None:
        for other, methods in _ONLY_FOR.items():
            if self.method in methods and self.method not in (
                own := kind.pick(_ONLY_FOR, f"method={self.method!r}")
            ):
                raise EnsembleFormulaError(
                    f"method={self.method!r} is for {other.name}, and the response holds "
                    f"{kind.name}. Use {' or '.join(map(repr, own))}."
                )

    def combiner(
        self,
        members: Mapping[str, Fit],
        held_out: HeldOut | None,
        training: Training | None,
        seed: int | None = None,
    ) -> Combiner:
        """The rule that the method gives. One that `learns` needs the rows."""
        self.check_suits(next(iter(members.values())).kind)
        if held_out is not None and len(held_out) < 2:
            raise EnsembleFormulaError(
                f"Only {len(held_out)} held-out rows have a response and a prediction from every "
                "member. Give more rows, or fill in their missing values."
            )
        if self.method in CRITERIA:
            return Weighted(criterion_weights(members, str(self.method)))
        if not self.learns:
            return (Median if self.method == "median" else Weighted).even(len(members))
        assert held_out is not None
        assert training is not None
        if not self.stacks:
            return self.learn_weights(held_out)
        host = Host(training.kind, str(self.method), self.functions)
        return fit_stacker(self.learner, host, list(members), held_out, training, rng.stream(seed))

    def learn_weights(self, held_out: HeldOut) -> Combiner:
        """For the methods that need held-out predictions and nothing more."""
        if callable(self.method):
            metric = weighting.supplied_metric(self.method, held_out.outcomes.kind)
            return Weighted(weighting.inverse_error(metric, held_out))
        if self.method == "auto":
            return fit_auto(held_out)
        return Weighted(weighting.WEIGHERS[self.method](held_out))
