"""What the specs of `lm` and `glm` share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..records import record
from ..spec import Spec
from ..training import Training

if TYPE_CHECKING:
    from .fit import LinearFit


class Submodel(NamedTuple):
    """How well some of a model's columns fit. For `lm`, the deviance is the residual sum."""

    deviance: float
    rank: int


Refit = Callable[[NDArray[np.bool_]], Submodel]


@record
class LinearSpec(Spec):
    """A model with one coefficient for each column of the model matrix."""

    takes_offsets = True

    contrasts: str | Mapping[str, Any] | None = None

    def design_options(self) -> dict[str, Any]:
        return {"contrasts": self.contrasts}

    @abstractmethod
    def fit_training(self, training: Training) -> LinearFit: ...

    @abstractmethod
    def submodels(self, training: Training) -> Refit:
        """A function that fits these rows with a choice of the model matrix's columns."""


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
