"""What the specs of `lm` and `glm` share: the response as each family needs it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Floats, Mask
from ...core.declaring.records import record
from ...core.inference.regression import RegressionSpec
from ...core.response import Classes, Columns, Numbers, Response
from ...core.training import Table, Training
from ...engines.linear.families import Family
from ...errors import EnsembleFormulaError


@record
class LinearSpec(RegressionSpec):
    """Reads 0 and 1 as two classes if it takes classes, and else False and True as numbers."""

    def prepare(self, data: Table, exclude: Collection[str] = (), **options: Any) -> Training:
        return self._recoded(super().prepare(data, exclude, **options))

    def _check_training(self, training: Training) -> None:
        super()._check_training(self._recoded(training))

    def _recoded(self, training: Training) -> Training:
        frame, y, variable = training.frame, training.response, training.kind.variable
        as_classes = Classes in self.responses
        if as_classes and type(training.kind) is Numbers and is_binary(y):
            variable, y = replace(variable, levels=("0", "1"), level_values=(0, 1)), y.astype(int)
        elif not as_classes and variable.levels == ("FALSE", "TRUE"):
            variable, y = replace(variable, levels=None, level_values=None), y.astype(float)
        else:
            return training
        design = replace(frame.design, response=variable)
        return replace(training, frame=replace(frame, design=design, response=y))


def is_binary(y: Floats) -> bool:
    return bool(((y == 0) | (y == 1)).all())


def too_many_columns(kind: Response) -> str:
    return (
        f"{kind.label} has {len(kind.variable.suffixes)} columns. Only the binomial families take "
        "more than one: cbind(successes, failures)."
    )


def response_and_weights(training: Training, family: Family) -> tuple[Floats, Floats]:
    """The response as numbers, and the prior weights. Counts become shares, weighted by totals."""
    kind, y, weights = training.kind, training.response.astype(float), training.weights_or_ones
    if isinstance(kind, Classes) and kind.width != 2:
        raise EnsembleFormulaError(
            f"A binomial response needs two classes, and {kind.label} has {kind.width}. Name the "
            f'event, as in {kind.label} == "{kind.levels[-1]}" ~ ..., or use ranger or lightgbm.'
        )
    if isinstance(kind, Columns):
        if y.shape[1] != 2:
            raise EnsembleFormulaError(too_many_columns(kind))
        _refuse(training, y.min(axis=1) < 0, "counts that are not negative")
        trials = y.sum(axis=1)
        y, weights = np.divide(y[:, 0], trials, out=y[:, 0], where=trials > 0), weights * trials
        if not weights.any():
            raise EnsembleFormulaError(f"No rows are left: {kind.label} has no trials.")
    elif family.distribution == "binomial":
        wanted = "from 0 to 1 for a binomial model (for counts, write cbind(successes, failures))"
        _refuse(training, (y < 0) | (y > 1), wanted)
    elif family.distribution == "poisson":
        _refuse(training, y < 0, f"0 or more for the {family.name} family")
    elif family.distribution != "gaussian":
        _refuse(training, y <= 0, f"above 0 for the {family.name} family")
    return y, weights


def _refuse(training: Training, bad: Mask, wanted: str) -> None:
    bad = bad & (training.weights_or_ones > 0)
    if bad.any():
        frame, first = training.frame, bad.argmax()
        raise EnsembleFormulaError(
            f"The response {frame.design.formula.response_label} must be {wanted}, but row "
            f"{frame.table.index[frame.rows[first]]} has {training.response[first]}."
        )
