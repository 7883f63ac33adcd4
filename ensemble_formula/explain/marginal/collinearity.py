"""Variance inflation factors, as in R's car package."""

import numpy as np
import pandas as pd

from ...checks import known_arguments
from ...core.inference.regression import RegressionFit, regression_of
from ...errors import EnsembleFormulaError, warn
from ...formula.values.vectors import listing


@known_arguments
def vif(fit: RegressionFit) -> pd.Series | pd.DataFrame:
    """How many times the other terms inflate the variance of each term's coefficients.

    Parameters
    ----------
    fit : fitted regression
        A model with two terms or more.

    Returns
    -------
    Series or DataFrame
        As in car, a Series by term if each has one coefficient. Otherwise Fox and Monette's
        generalised factors: `GVIF`, `Df`, and `GVIF^(1/(2*Df))`, which compares terms of different
        sizes on the scale of a standard error.

    Examples
    --------
    >>> table = {"y": [1, 3, 2, 5, 7], "x": [1, 2, 3, 4, 5], "z": [1, 3, 2, 5, 4]}
    >>> ef.vif(ef.lm("y ~ x + z", table)).round(2).to_dict()
    {'x': 2.78, 'z': 2.78}
    """
    fit = regression_of("vif", fit, instead="vimp")
    terms, owners = fit.design.terms, fit.coefficient_terms
    if len(terms) < 2:
        raise EnsembleFormulaError("vif needs a model with two terms or more.")
    if aliased := fit.coef().loc[pd.isna].index.tolist():
        raise EnsembleFormulaError(
            f"The other columns determine {listing(aliased)} exactly, so the inflation is "
            "infinite. Drop the terms that have NaN coefficients."
        )
    if not fit.design.intercept:
        warn("The model has no intercept, so these factors also reflect the columns' means.")
    covariance = fit.vcov().to_numpy()[np.ix_(owners >= 0, owners >= 0)]
    owners, errors = owners[owners >= 0], np.sqrt(covariance.diagonal())
    if not (errors > 0).all():
        raise EnsembleFormulaError(
            "vif needs standard errors, and this model fits every row exactly."
        )
    correlation = covariance / errors / errors[:, None]
    # By Schur's formula, det(R_own) det(R_rest) / det(R) is det(R_own) det(inverse(R)_own).
    matrices = (correlation, np.linalg.inv(correlation))
    blocks = [np.ix_(owners == i, owners == i) for i in range(len(terms))]
    logs = np.array([sum(np.linalg.slogdet(each[own])[1] for each in matrices) for own in blocks])
    labels, df = [term.label for term in terms], np.bincount(owners)
    if (df == 1).all():
        return pd.Series(np.exp(logs), labels, name="VIF")
    columns = {"GVIF": np.exp(logs), "Df": df, "GVIF^(1/(2*Df))": np.exp(logs / (2 * df))}
    return pd.DataFrame(columns, labels)
