"""Tail areas and quantiles. scipy.special loads in a fraction of the time of scipy.stats."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats


def t_tails(statistics: Floats, df: float) -> Floats:
    """Two-sided p-values; infinite degrees of freedom give the normal distribution's."""
    from scipy.special import log_ndtr, stdtr

    below = -np.abs(statistics)
    # Through the logarithm, the normal tail reaches the smallest numbers, as R's does.
    return 2 * (np.exp(log_ndtr(below)) if df == math.inf else stdtr(df, below))


def t_quantile(level: float, df: float) -> float:
    """How many standard errors a two-sided interval reaches on each side."""
    from scipy.special import ndtri, stdtrit

    tail = (1 - level) / 2
    return -float(ndtri(tail) if df == math.inf else stdtrit(df, tail))


def f_tail(statistics: ArrayLike, df: ArrayLike, df_residual: ArrayLike) -> Floats:
    from scipy.special import fdtrc

    if np.all(np.equal(df_residual, math.inf)):
        return chi_squared_tail(np.multiply(statistics, df), df)
    return fdtrc(df, df_residual, statistics)


def chi_squared_tail(statistics: ArrayLike, df: ArrayLike) -> Floats:
    from scipy.special import chdtrc

    return chdtrc(df, statistics)
