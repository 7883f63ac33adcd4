"""Functions that learn a basis from the training data: scaling, polynomials and splines."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import EnsembleFormulaError, warn
from ..values.vectors import Memory, Vector, columns, count, fixed, numbers, result, switch
from .aggregates import mean, quantiles, total
from .operators import power

MAX_DEGREE = 50
MAX_BASIS_COLUMNS = 1_000


def _one_column(x: Vector) -> Floats:
    if not x.per_row or x.data.ndim > 1:
        raise EnsembleFormulaError("This needs one column of numbers.")
    return numbers(x)


def _present(data: Floats) -> Floats:
    """The values to learn from."""
    present = data[~np.isnan(data)]
    if not len(present):
        raise EnsembleFormulaError("Every value is missing.")
    if np.isinf(present).any():
        raise EnsembleFormulaError("Some values are infinite. Drop those rows first.")
    return present


def _spread(data: Floats) -> float:
    """Root mean square with the divisor n - 1: for centred data, the standard deviation."""
    spread = math.sqrt(total(data**2) / max(1, len(data) - 1))
    if spread == 0:
        raise EnsembleFormulaError("The values do not vary, so they cannot be scaled.")
    return spread


def _per_column(
    data: Floats, given: Vector | None, argument: str, statistic: Callable[[Floats], float]
) -> Floats | None:
    """`center` or `scale`: TRUE for the statistic, FALSE for none, or the numbers to use."""
    if given is None or given.kind == "boolean":
        if not switch(given, argument, True):
            return None
        return np.array([statistic(_present(column)) for column in data.reshape(len(data), -1).T])
    if len(fixed(given, argument).data) != math.prod(data.shape[1:]):
        raise EnsembleFormulaError(f"'{argument}' must be TRUE, FALSE or a number for each column.")
    return numbers(given)


def _scale(
    x: Vector, center: Vector | None = None, scale: Vector | None = None, *, memory: Memory
) -> Vector:
    data = numbers(x)
    if not memory:
        if not len(data):
            raise EnsembleFormulaError("The data has no rows.")
        shift = _per_column(data, center, "center", mean)
        shift = np.zeros(1) if shift is None else shift
        divisor = _per_column(data - shift, scale, "scale", _spread)
        memory.update(center=shift, scale=np.ones(1) if divisor is None else divisor)
    return result("number", (data - memory["center"]) / memory["scale"], x)


def _learn_polynomials(data: Floats, degree: int) -> Floats:
    """The three-term recurrence of the orthonormal polynomials: a (shift, norm) row per degree."""
    present = _present(data)
    # A few rows usually show enough distinct values, which saves sorting them all.
    if all(len(np.unique(part)) <= degree for part in (present[:1000], present)):
        raise EnsembleFormulaError("'degree' must be less than the number of distinct values.")
    center = mean(present)
    centred = present - center
    steps = [(center, math.sqrt(len(present)))]
    previous, current = np.zeros(len(present)), np.full(len(present), 1 / steps[0][1])
    for _ in range(degree):
        shift = float((centred * current**2).sum())
        following = (centred - shift) * current - steps[-1][1] * previous
        steps.append((shift, math.sqrt((following**2).sum())))
        previous, current = current, following / steps[-1][1]
    return np.array(steps)


def _polynomials(data: Floats, steps: Floats) -> list[Floats]:
    centred = data - steps[0, 0]
    basis = [np.zeros(len(data)), np.full(len(data), 1 / steps[0, 1])]
    for (shift, norm), last_norm in zip(steps[1:], steps[:-1, 1], strict=True):
        basis.append(((centred - shift) * basis[-1] - last_norm * basis[-2]) / norm)
    return basis[2:]


def _poly(
    x: Vector,
    *more: Vector,
    degree: Vector | None = None,
    raw: Vector | None = None,
    simple: Vector | None = None,
    memory: Memory,
) -> Vector:
    switch(simple, "simple")  # in R it only drops attributes
    if degree is None and len(more) == 1 and not more[0].per_row:
        degree, more = more[0], ()
    if not all(vector.per_row for vector in (x, *more)):
        raise EnsembleFormulaError("This needs columns, and named options: degree = 2, raw = TRUE.")
    highest = count(degree, "degree", 1, 1, MAX_DEGREE)
    inputs = [c for v in (x, *more) for c in (numbers(v).T if v.suffixes else [numbers(v)])]
    if math.comb(highest + len(inputs), highest) > MAX_BASIS_COLUMNS + 1:
        raise EnsembleFormulaError(f"A basis may have at most {MAX_BASIS_COLUMNS:,} columns.")
    bases = []
    for position, data in enumerate(inputs):
        if switch(raw, "raw"):
            bases.append([power(data, np.array(d)) for d in range(1, highest + 1)])
            continue
        key = f"recurrence{position}"
        if key not in memory:
            memory[key] = _learn_polynomials(data, highest)
        bases.append(_polynomials(data, memory[key]))
    # Every choice of degrees that sums to at most the highest, with the first varying fastest.
    choices: list[tuple[int, ...]] = [()]
    for _ in inputs:
        choices = [
            (*c, d) for d, c in product(range(highest + 1), choices) if sum(c) + d <= highest
        ]
    products = [
        np.prod([basis[d - 1] for basis, d in zip(bases, choice, strict=True) if d], axis=0)
        for choice in choices[1:]
    ]
    basis = np.array(products).T
    for data in inputs:
        _keep_infinite(basis, data)
    return columns(basis, [".".join(map(str, choice)) for choice in choices[1:]])


def _move_inside(knots: Floats, boundary: Floats) -> Floats:
    """As R does, move knots that fell on a boundary an eighth of the way to the next knot."""
    for end, nearest in zip(boundary, (np.min, np.max), strict=True):
        on_end = knots == end
        if on_end.any():
            if on_end.all():
                raise EnsembleFormulaError(
                    f"So many values equal {end:g} that every knot falls there. List the knots."
                )
            knots = np.where(on_end, end + (nearest(knots[~on_end]) - end) / 8, knots)
    return knots


def _learn_knots(
    data: Floats,
    df: Vector | None,
    knots: Vector | None,
    given_boundary: Vector | None,
    fewest: int,
) -> Floats:
    """The knots in order, with one boundary knot at each end."""
    present = _present(data)
    if given_boundary is None:
        boundary = np.array([present.min(), present.max()])
    else:
        boundary = np.sort(numbers(fixed(given_boundary, "Boundary.knots")))
    if len(boundary) != 2 or not (np.isfinite(boundary).all() and boundary[0] < boundary[1]):
        raise EnsembleFormulaError("A spline needs values that vary, and two boundary knots.")
    if knots is not None:
        inner = np.sort(numbers(fixed(knots, "knots")))
        if len(inner) > MAX_BASIS_COLUMNS - fewest:
            raise EnsembleFormulaError(f"A basis may have at most {MAX_BASIS_COLUMNS:,} columns.")
        if not ((inner > boundary[0]) & (inner < boundary[1])).all():
            raise EnsembleFormulaError(
                f"The knots must lie between {boundary[0]:g} and {boundary[1]:g}. "
                "Move them, or set Boundary.knots."
            )
    else:
        wanted = count(df, "df", fewest, 0, MAX_BASIS_COLUMNS)
        if wanted < fewest:
            warn(f"df = {wanted} is too small for this spline; {fewest} is used.")
        inside = present[(present >= boundary[0]) & (present <= boundary[1])]
        if not len(inside):
            raise EnsembleFormulaError("No value lies between the boundary knots.")
        shares = np.linspace(0, 1, max(0, wanted - fewest) + 2)[1:-1]
        inner = _move_inside(quantiles(inside, shares), boundary)
    return np.concatenate([boundary[:1], inner, boundary[1:]])


def _b_splines(knots: Floats, degree: int, *, intercept: bool) -> Any:
    """The whole basis as one function. Beyond the boundary, the outer polynomials carry on."""
    from scipy.interpolate import BSpline  # scipy loads on first use

    padded = np.pad(knots, degree, mode="edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1)[:, 0 if intercept else 1 :], degree)


def _bs(
    x: Vector,
    df: Vector | None = None,
    knots: Vector | None = None,
    degree: Vector | None = None,
    intercept: Vector | None = None,
    boundary_knots: Vector | None = None,
    *,
    memory: Memory,
) -> Vector:
    data = _one_column(x)
    order, full = count(degree, "degree", 3, 1, MAX_DEGREE), switch(intercept, "intercept")
    if not memory:
        memory["knots"] = _learn_knots(data, df, knots, boundary_knots, order + full)
    basis = _b_splines(memory["knots"], order, intercept=full)(data)
    return columns(_keep_infinite(basis, data))


def _ns(
    x: Vector,
    df: Vector | None = None,
    knots: Vector | None = None,
    intercept: Vector | None = None,
    boundary_knots: Vector | None = None,
    *,
    memory: Memory,
) -> Vector:
    data, full = _one_column(x), switch(intercept, "intercept")
    if not memory:
        memory["knots"] = _learn_knots(data, df, knots, boundary_knots, 1 + full)
    boundary = memory["knots"][[0, -1]]
    splines = _b_splines(memory["knots"], 3, intercept=full)
    # Keep the combinations with no curvature at the boundary, and go on straight from there.
    splines.c = splines.c @ np.linalg.qr(splines(boundary, 2).T, mode="complete")[0][:, 2:]
    clipped = np.clip(data, *boundary)
    basis = splines(clipped)
    beyond = np.abs(data - clipped) > 0
    basis[beyond] += (data - clipped)[beyond, None] * splines(clipped[beyond], 1)
    return columns(_keep_infinite(basis, data))


def _keep_infinite(basis: Floats, data: Floats) -> Floats:
    """Arithmetic on an infinite value gives NaN, which would pass for missing."""
    basis[np.isinf(data)] = np.inf
    return basis


FUNCTIONS: dict[str, Callable[..., Vector]] = {"scale": _scale, "poly": _poly, "bs": _bs, "ns": _ns}
