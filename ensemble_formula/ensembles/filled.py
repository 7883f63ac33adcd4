"""Lets a model that cannot learn from missing values use every row."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..formula import Frame
from ..models.fit import Fit
from ..models.records import record
from ..models.spec import Spec
from ..models.training import Training
from ..render.summary import Summary


@record
class Filled(Spec):
    """Fits an `lm` after filling each gap with the training median, or the commonest level."""

    name: ClassVar[str] = "lm_filled"
    na_actions: ClassVar[tuple[str, ...]] = ("learn",)

    na_action: str = "learn"
    learner: Spec

    def fit_training(self, training: Training) -> FilledFit:
        fillings = tuple(map(_typical, training.frame.values))
        filled = replace(training, frame=_fill(training.frame, fillings))
        model = self.learner.replace(formula=self.formula).fit_training(filled)
        sample = training.sample()
        return FilledFit(
            spec=self, sample=sample, training=training, fillings=fillings, model=model
        )


@record
class FilledFit(Fit):
    fillings: tuple[Floats, ...]
    model: Fit

    def estimate(self, frame: Frame) -> Floats:
        return self.model.estimate(_fill(frame, self.fillings))

    def summary(self, digits: int | None = None, scipen: int = 0) -> Summary:
        note = "Missing values were filled with the median, or with the commonest level."
        return Summary(*self.model.summary(digits, scipen).blocks, note)

    def tidy(self) -> pd.DataFrame:
        return self.model.tidy()


def _typical(values: np.ndarray) -> Floats:
    if values.dtype.kind != "f":
        return np.array([np.bincount(values[values >= 0], minlength=1).argmax()], dtype=np.float64)
    known = values[~np.isnan(values).reshape(len(values), -1).any(axis=1)]
    return np.atleast_1d(np.median(known, axis=0)) if len(known) else np.zeros(1)


def _fill(frame: Frame, fillings: tuple[Floats, ...]) -> Frame:
    values = (
        np.where(
            np.isnan(each) if each.dtype.kind == "f" else each < 0, filling.astype(each.dtype), each
        )
        for each, filling in zip(frame.values, fillings, strict=True)
    )
    return replace(frame, values=tuple(values))
