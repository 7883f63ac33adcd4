"""Robust and clustered covariances of coefficients, with the defaults of R's sandwich package."""

from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

from ...arrays import Floats, Mask, Positions
from ...checks import check_choice
from ...core.inference.coefficients import Vcov
from ...core.inference.terms import formula_terms
from ...core.training import Functions, Training, row_values
from ...errors import EnsembleFormulaError
from ...formula import Formula
from .influence import Influence

_NAMES = ("classical", "HC0", "HC1", "HC2", "HC3")
_MOST_CLUSTERINGS = 6


def sandwich(
    vcov: Vcov, rows: Influence, training: Training, functions: Functions, *, linear: bool
) -> Floats:
    """(rank, rank): a covariance that does not assume equal, or independent, errors."""
    counted = rows.weights > 0
    n_rows = int(counted.sum())
    # In the orthonormal basis, columns of very different scales lose no digits.
    scores = rows.solution.whiten(rows.x)[counted]
    scores *= rows.scores[counted, None]
    bread = rows.solution.inverse_triangle
    residual_df = rows.df_residual or np.nan
    if isinstance(vcov, str) and "~" not in vcov:
        kind = _check_name(vcov)
        if kind in ("HC2", "HC3"):
            scores /= _unexplained(rows, training, kind)[counted, None] ** (1 + (kind == "HC3"))
        correction = n_rows / residual_df if kind == "HC1" else 1
        return bread @ (scores.T @ scores) @ bread.T * correction

    clusterings = _clusterings(vcov, training, functions, counted)
    meat = np.zeros_like(bread)
    # Rows that share clusters in two clusterings were counted twice, and so on in turn.
    for size in range(1, len(clusterings) + 1):
        for chosen in combinations(clusterings, size):
            codes = reduce(_crossed, chosen)
            count = codes.max() + 1
            sums = np.array([np.bincount(codes, each) for each in scores.T]).reshape(-1, count)
            meat += (-1) ** (size + 1) * count / (count - 1) * (sums @ sums.T)
    correction = (n_rows - 1) / residual_df if linear else 1
    return bread @ meat @ bread.T * correction


def _check_name(vcov: str) -> str:
    try:
        return check_choice("vcov", vcov, _NAMES)
    except EnsembleFormulaError as error:
        raise EnsembleFormulaError(f'{error} To cluster by a column, write "~ column".') from None


def _unexplained(rows: Influence, training: Training, kind: str) -> Floats:
    if len(exact := np.flatnonzero(rows.leverage == 1)):
        label = training.frame.table.index[training.frame.rows[exact[0]]]
        raise EnsembleFormulaError(
            f"{kind} is not defined, because row {label} has leverage 1: a coefficient rests on "
            'that row alone. Use vcov="HC1", or drop the row.'
        )
    return np.sqrt(1 - rows.leverage)


def _clusterings(
    vcov: Vcov, training: Training, functions: Functions, counted: Mask
) -> list[Positions]:
    """For each way of clustering, a code from 0 for each row that counts."""
    frame = training.frame

    def codes_of(given: Vcov) -> Positions:
        labels = row_values("vcov", given, frame.table, functions).iloc[frame.rows[counted]]
        codes = pd.factorize(labels)[0]
        name = given if isinstance(given, str) else "vcov"
        if (codes < 0).any():
            raise EnsembleFormulaError(
                f"{name} is missing in {(codes < 0).sum()} of the model's rows, which therefore "
                "have no cluster. Fill it in, or leave those rows out with subset=."
            )
        if labels.dtype.kind == "f" and labels.abs().max() >= 2**53:
            raise EnsembleFormulaError(
                f"{name} holds decimal numbers too long to keep every digit, so different ids may "
                'have merged. Read the table with read_table, or the column with dtype="str".'
            )
        if codes.max() < 1:
            raise EnsembleFormulaError(f"{name} has one value only; clustering needs two or more.")
        return codes

    if not isinstance(vcov, str):
        return [codes_of(vcov)]
    formula = Formula.parse(vcov)
    terms = formula_terms(formula)
    if formula.response_label is not None or not 1 <= len(terms) <= _MOST_CLUSTERINGS:
        raise EnsembleFormulaError(
            f"vcov must name 1 to {_MOST_CLUSTERINGS} cluster columns after the ~, as in "
            f'"~ firm + year", not {vcov!r}.'
        )
    return [reduce(_crossed, map(codes_of, term)) for term in terms]


def _crossed(first: Positions, second: Positions) -> Positions:
    return pd.factorize(first * len(first) + second)[0]
