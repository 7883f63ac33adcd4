"""Families of contrasts among means: their weights and labels, under emmeans' names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import gcd, lcm

import numpy as np

from ....arrays import Floats
from ....checks import check_choice
from ....errors import EnsembleFormulaError, shown
from ..results import check_size

# Each method's usual adjustment.
METHODS = {
    "pairwise": "tukey",
    "revpairwise": "tukey",
    "tukey": "tukey",
    "trt.vs.ctrl": "dunnettx",
    "trt.vs.ctrl1": "dunnettx",
    "trt.vs.ctrlk": "dunnettx",
    "dunnett": "dunnettx",
    "consec": "mvt",
    "eff": "fdr",
    "del.eff": "fdr",
    "poly": "none",
}
_DEGREES = ("linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6")
_MOST_CONTRASTS = 50_000
_MOST_MEANS = 1_000


@dataclass(frozen=True)
class ContrastFamily:
    """`weights` is (contrasts, means). `all_pairs` says whether Tukey's adjustment suits it."""

    labels: list[str]
    weights: Floats
    adjust: str = "none"
    all_pairs: bool = False


def contrast_family(
    method: object, names: list[str], groups: int, ref: object, reverse: bool, sign: str
) -> ContrastFamily:
    """For means with these names, in each of `groups`. `sign` stands between two names."""
    if isinstance(method, Mapping):
        return _given(method, len(names))
    if isinstance(method, str) and method.replace("_", ".") in METHODS:
        method = method.replace("_", ".")
    method, count = check_choice("method", method, METHODS), len(names)
    if count < 2:
        raise EnsembleFormulaError(
            "There is only one mean to compare. For a number, list its values in at=."
        )
    adjust, remedy = METHODS[method], "Compare within groups, with by=."
    check_size(count, _MOST_MEANS, "means to compare", remedy)
    size = count * (count - 1) // 2 if adjust == "tukey" else count
    check_size(size * groups, _MOST_CONTRASTS, "contrasts", 'Use fewer means, or "trt.vs.ctrl".')
    if ref is not None and adjust != "dunnettx":
        raise EnsembleFormulaError('ref= names the control of method="trt.vs.ctrl".')
    shown_names = [f"({name})" if re.search(r"[-+*/]", name) else name for name in names]
    if method == "poly":
        weights = _polynomials(count)
        return ContrastFamily(list(_DEGREES[: len(weights)]), weights)
    if adjust == "fdr":
        weights = (count * np.eye(count) - 1) / (count - (method == "del.eff"))
        return ContrastFamily([f"{name} effect" for name in shown_names], weights, adjust)
    if adjust == "tukey":
        backwards = (method == "revpairwise") != reverse
        first, second = np.tril_indices(count, -1) if backwards else np.triu_indices(count, 1)
    else:
        if method == "consec":
            first, second = np.arange(1, count), np.arange(count - 1)
        else:
            control = (
                (count - 1) * (method == "trt.vs.ctrlk") if ref is None else _control(ref, names)
            )
            first, second = np.delete(np.arange(count), control), np.full(count - 1, control)
        first, second = (second, first) if reverse else (first, second)
    labels = [
        f"{shown_names[i]} {sign} {shown_names[j]}" for i, j in zip(first, second, strict=True)
    ]
    identity = np.eye(count)
    return ContrastFamily(labels, identity[first] - identity[second], adjust, adjust == "tukey")


def _control(ref: object, names: list[str]) -> int:
    """A name or, as in R, a position from 1."""
    if isinstance(ref, int | np.integer) and 1 <= ref <= len(names):
        return int(ref) - 1
    return names.index(check_choice("ref, unless it is a position from 1,", ref, names))


def _given(method: Mapping[object, object], count: int) -> ContrastFamily:
    try:
        weights = np.array(list(method.values()), dtype=float)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape[1:] != (count,) or not np.isfinite(weights).all():
        raise EnsembleFormulaError(
            f"Each contrast needs {count} numbers, one for each mean, not {shown(method)}."
        )
    return ContrastFamily([str(name) for name in method], weights)


def _polynomials(count: int) -> Floats:
    """Orthogonal polynomials on equally spaced points, in the smallest whole numbers."""
    x = [Fraction(2 * i - count + 1, 2) for i in range(count)]
    before, last = [Fraction(0)] * count, [Fraction(1)] * count
    rows = []
    for k in range(min(count - 1, len(_DEGREES))):
        # The recurrence of the discrete Chebyshev polynomials.
        weight = Fraction(k * k * (count * count - k * k), 4 * (4 * k * k - 1))
        before, last = last, [t * a - weight * b for t, a, b in zip(x, last, before, strict=True)]
        common = lcm(*(each.denominator for each in last))
        whole = [int(each * common) for each in last]
        divisor = gcd(*whole)
        rows.append([each // divisor for each in whole])
    return np.array(rows, dtype=float)
