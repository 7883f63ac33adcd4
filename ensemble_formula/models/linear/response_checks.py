"""The response as each family needs it."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Mask
from ...core.training import Training
from ...engines.linear.families import Family
from ...errors import EnsembleFormulaError


def with_binary_response(training: Training, *, as_classes: bool) -> Training:
    """Read a response of 0 and 1 as two classes, or else one of False and True as numbers."""
    frame, y = training.frame, training.response
    variable = frame.design.response
    assert variable is not None
    if as_classes and variable.levels is None and y.ndim == 1 and ((y == 0) | (y == 1)).all():
        variable, y = replace(variable, levels=("0", "1"), level_values=(0, 1)), y.astype(np.int64)
    elif not as_classes and variable.levels == ("FALSE", "TRUE"):
        variable, y = replace(variable, levels=None, level_values=None), y.astype(float)
    else:
        return training
    design = replace(frame.design, response=variable)
    return replace(training, frame=replace(frame, design=design, response=y))


def response_and_weights(training: Training, family: Family) -> tuple[Floats, Floats]:
    """The response as numbers, and the prior weights. Counts become shares, weighted by totals."""
    variable, weights = training.frame.design.response, training.weights_or_ones
    assert variable is not None
    y, binomial = training.response.astype(float), family.distribution == "binomial"
    if variable.levels is not None and not binomial:
        raise EnsembleFormulaError(
            f"{variable.label} holds classes, and the {family.name} family needs numbers. For two "
            'classes, pass family="binomial".'
        )
    if variable.levels is not None and len(variable.levels) != 2:
        raise EnsembleFormulaError(
            f"A binomial response needs two classes, and {variable.label} has "
            f"{len(variable.levels)}. Name the event, as in "
            f'{variable.label} == "{variable.levels[-1]}" ~ ..., or use ranger or lightgbm.'
        )
    if y.ndim > 1:
        if not binomial or y.shape[1] != 2:
            raise EnsembleFormulaError(
                f"{variable.label} has {y.shape[1]} columns. Only the binomial families take more "
                "than one: cbind(successes, failures)."
            )
        _refuse(training, y.min(axis=1) < 0, "counts that are not negative")
        trials = y.sum(axis=1)
        y, weights = np.divide(y[:, 0], trials, out=y[:, 0], where=trials > 0), weights * trials
        if not weights.any():
            raise EnsembleFormulaError(f"No rows are left: {variable.label} has no trials.")
    elif binomial:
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
