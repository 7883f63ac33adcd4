"""The form in which version 1 files hold an `lm` member that met missing values."""

from __future__ import annotations

from typing import ClassVar

import pandas as pd

from ..arrays import Floats
from ..core.fit import Fit
from ..core.records import record
from ..core.spec import Spec
from ..core.training import Training
from ..evaluation.members import fit_imputed
from ..formula import Frame, impute
from ..render.summary import Summary


@record
class Filled(Spec):
    """Fits an `lm` after filling each gap with the training median, or the commonest level."""

    name: ClassVar[str] = "lm_filled"
    na_actions: ClassVar[tuple[str, ...]] = ("learn",)

    na_action: str = "learn"
    learner: Spec

    def fit_training(self, training: Training) -> Fit:
        return fit_imputed(self.learner.replace(formula=self.formula), training)


@record
class FilledFit(Fit):
    fillings: tuple[Floats, ...]
    model: Fit

    def estimate(self, frame: Frame) -> Floats:
        return self.model.estimate(impute(frame, self.fillings))

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        note = "Missing values were filled with the median, or with the commonest level."
        return Summary(*self.model.summary(digits, scipen).blocks, note)

    def tidy(self) -> pd.DataFrame:
        return self.model.tidy()
