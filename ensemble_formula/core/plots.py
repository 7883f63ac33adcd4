"""Actual against predicted values, for numbers and classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..render import figures
from .fit import Fit, likeliest


def prediction_plot(
    fit: Fit,
    actual: NDArray[Any],
    estimates: Mapping[str, NDArray[np.float64]],
    smooth: bool = False,
) -> Figure:
    """A panel for each set of estimates of `fit`'s response: points, or counts for classes."""
    if fit.classes is None:
        return figures.actual_against_predicted(actual, estimates, fit.response.label, smooth)
    return figures.confusion(
        {
            name: confusion_table(actual, likeliest(each), fit.classes)
            for name, each in estimates.items()
        }
    )


def confusion_table(
    actual: NDArray[np.integer], predicted: NDArray[np.integer], classes: tuple[Any, ...]
) -> pd.DataFrame:
    known = (actual >= 0) & (predicted >= 0)
    counts = np.zeros((len(classes), len(classes)), dtype=np.int64)
    np.add.at(counts, (actual[known], predicted[known]), 1)
    return pd.DataFrame(counts, pd.Index(classes, name="true"), pd.Index(classes, name="predicted"))
