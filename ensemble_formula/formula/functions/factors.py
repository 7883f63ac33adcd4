"""Functions that make and rearrange factors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from ...arrays import Floats
from ...errors import EnsembleFormulaError
from ..values.contrasts import named_contrast
from ..values.vectors import (
    Array,
    Memory,
    Vector,
    aligned,
    as_factor,
    count,
    drop_unused,
    fixed,
    from_levels,
    known_codes,
    listing,
    match_labels,
    numbers,
    result,
    select_levels,
    strings,
    switch,
)
from .operators import binary

MAX_CELLS = 1_000_000
_MISSING = Vector("boolean", np.full(1, np.nan), per_row=False)


def _remembered(factor: Vector, memory: Memory) -> Vector:
    """A factor with the levels that it had in training, whichever of them new data has."""
    if "levels" not in memory:
        memory["levels"] = factor.labels
        return factor
    levels = memory["levels"]
    codes = known_codes(factor, levels, "The factor", memory.get("unseen"))
    return replace(factor, data=codes, labels=levels, level_values=levels)


def _with_levels(x: Vector, levels: Vector) -> Vector:
    """A factor with the listed levels; other values are missing."""
    if x.kind == "number" and levels.kind == "number":
        x = replace(x, whole=levels.whole)  # both must spell 100000 alike
    coded = as_factor(x)
    labels = tuple(strings(levels, "levels"))
    if len(set(labels)) < len(labels):
        raise EnsembleFormulaError("'levels' names a level twice.")
    own = dict(zip(coded.labels, coded.level_values, strict=True))
    values = tuple(own.get(label, label) for label in labels)
    return Vector(
        "factor", match_labels(coded.data, coded.labels, labels), x.per_row, labels, values
    )


def _relabelled(factor: Vector, labels: Vector) -> Vector:
    names = strings(labels, "labels")
    if len(names) == 1 and len(factor.labels) != 1:
        names = [f"{names[0]}{number}" for number in range(1, len(factor.labels) + 1)]
    if len(names) != len(factor.labels):
        raise EnsembleFormulaError(
            f"There are {len(names)} labels for {len(factor.labels)} levels."
        )
    return from_levels("factor", factor.data, names, factor.per_row)


def _missing_as_level(factor: Vector, memory: Memory) -> Vector:
    """Give the missing values a level, NA, if training had any."""
    gaps = factor.missing()
    if not ("NA" in memory["levels"] if memory else gaps.any()):
        return factor
    codes = np.where(gaps, len(factor.labels), factor.data)
    return from_levels("factor", codes, [*factor.level_values, "NA"], factor.per_row)


def _add_na(x: Vector, *, memory: Memory) -> Vector:
    return _factor(x, exclude=None, memory=memory)


def _factor(
    x: Vector,
    levels: Vector | None = None,
    labels: Vector | None = None,
    *,
    exclude: Vector | None = _MISSING,
    ordered: Vector | None = None,
    memory: Memory,
) -> Vector:
    factor = drop_unused(as_factor(x)) if levels is None else _with_levels(x, levels)
    if exclude is None and levels is None:
        factor = _missing_as_level(factor, memory)
    elif exclude is not None and exclude is not _MISSING:
        unwanted = set(strings(exclude, "exclude"))
        kept = [code for code, label in enumerate(factor.labels) if label not in unwanted]
        factor = select_levels(factor, kept)
    if levels is None:
        factor = _remembered(factor, memory)
    if labels is not None:
        factor = _relabelled(factor, labels)
    return replace(factor, ordered=switch(ordered, "ordered", x.ordered), contrast=None)


def _ordered(
    x: Vector, levels: Vector | None = None, labels: Vector | None = None, *, memory: Memory
) -> Vector:
    return replace(_factor(x, levels, labels, memory=memory), ordered=True)


def _as_factor(x: Vector, *, memory: Memory) -> Vector:
    return x if x.kind == "factor" else _factor(x, memory=memory)


def _as_ordered(x: Vector, *, memory: Memory) -> Vector:
    return replace(_as_factor(x, memory=memory), ordered=True)


def _level_position(factor: Vector, level: Vector, argument: str) -> int:
    """A level given by its name, or by its position from 1."""
    if level.kind == "number":
        return count(level, argument, 1, 1, len(factor.labels)) - 1
    names = strings(level, argument)
    if len(names) != 1 or names[0] not in factor.labels:
        raise EnsembleFormulaError(
            f"'{argument}' must be one of {listing(factor.labels)}, not {listing(names)}."
        )
    return factor.labels.index(names[0])


def _relevel(x: Vector, ref: Vector, *, memory: Memory) -> Vector:
    if x.ordered:
        raise EnsembleFormulaError(
            "An ordered factor has no reference level. Use factor(x, ordered = FALSE) first."
        )
    if not x.coded and x.kind != "boolean":
        raise EnsembleFormulaError("relevel() needs a factor or text. Write factor(x).")
    factor = _as_factor(x, memory=memory)
    first = _level_position(factor, ref, "ref")
    return select_levels(factor, [first, *(i for i in range(len(factor.labels)) if i != first)])


def _coded_factor(
    x: Vector,
    contr: Vector | None = None,
    *,
    base: Vector | None = None,
    reference: Vector | None = None,
    levels: Vector | None = None,
    memory: Memory,
) -> Vector:
    """R's and patsy's `C`. `base` is R's position of a level, `reference` patsy's level itself."""
    factor = _as_factor(x, memory=memory) if levels is None else _with_levels(x, levels)
    if contr is None and base is None and reference is None:
        return factor
    name = "treatment" if contr is None else "".join(strings(contr, "contr"))
    # R's contr.treatment(3) knows how many levels there are, but not their names.
    numbered = name.startswith("contr.") and name.endswith("()")
    contrast = replace(named_contrast(name.removesuffix("()")), numbered=numbered)
    if reference is not None:
        if reference.kind == "number" and x.coded and not _names_level(reference, factor):
            base = replace(reference, data=reference.data + 1)  # patsy counts from 0
        else:
            base = as_factor(replace(reference, whole=x.whole))
    if base is not None:
        if contrast.kind != "treatment":
            raise EnsembleFormulaError("Only treatment coding has a reference level.")
        contrast = replace(contrast, base=_level_position(factor, base, "reference"))
    return replace(factor, contrast=contrast)


def _names_level(value: Vector, factor: Vector) -> bool:
    return set(strings(value, "reference")) <= set(factor.labels)


def cell_labels(levels: Sequence[Sequence[str]], separator: str) -> list[str]:
    """A name for every combination of levels, with the first factor varying fastest."""
    if math.prod(map(len, levels)) > MAX_CELLS:
        raise EnsembleFormulaError(
            f"The crossed factors have more than {MAX_CELLS:,} combinations of levels. "
            "Cross fewer factors, or merge levels."
        )
    return [separator.join(cell[::-1]) for cell in product(*levels[::-1])]


def cell_codes(codes: Sequence[Array], sizes: Sequence[int]) -> Array:
    """Each row's position among `cell_labels`, -1 if any factor is missing."""
    cells = np.zeros(1, np.intp)
    for factor, size in zip(codes[::-1], sizes[::-1], strict=True):
        cells = np.where((cells < 0) | (factor < 0), -1, cells * size + factor)
    return cells


def _crossed(factors: Sequence[Vector], separator: str, *, last_fastest: bool) -> Vector:
    codes = aligned(factors, [factor.data for factor in factors])
    levels = [factor.labels for factor in factors]
    sizes = [len(labels) for labels in levels]
    labels = cell_labels(levels, separator)
    crossed = from_levels("factor", cell_codes(codes, sizes), labels, factors[0].per_row)
    if not last_fastest:
        return crossed
    order = np.arange(len(labels)).reshape(sizes, order="F").ravel().tolist()
    positions = {label: code for code, label in enumerate(crossed.labels)}
    return select_levels(crossed, list(dict.fromkeys(positions[labels[i]] for i in order)))


def _interaction(
    x: Vector,
    *more: Vector,
    drop: Vector | None = None,
    sep: Vector | None = None,
    lex_order: Vector | None = None,
    memory: Memory,
) -> Vector:
    factors = [drop_unused(as_factor(v)) if v.kind != "factor" else v for v in (x, *more)]
    separator = "." if sep is None else "".join(strings(sep, "sep"))
    crossed = _crossed(factors, separator, last_fastest=switch(lex_order, "lex.order"))
    return _remembered(drop_unused(crossed) if switch(drop, "drop") else crossed, memory)


def colon(left: Vector, right: Vector) -> Vector:
    """Inside a call, `:` crosses two factors and makes a range of two numbers."""
    if left.kind == right.kind == "factor":
        return _crossed((left, right), ":", last_fastest=True)
    return binary(":", left, right)


def _even_breaks(data: Floats, intervals: int) -> Floats:
    """Equal intervals over the data's range, with both ends moved out by a thousandth of it."""
    present = data[~np.isnan(data)]
    if not len(present) or not np.isfinite(present).all():
        raise EnsembleFormulaError("A number of intervals needs finite values. List the breaks.")
    low, high = present.min(), present.max()
    margin = (high - low or abs(low) or 1) / 1000
    if low == high:
        return np.linspace(low - margin, high + margin, intervals + 1)
    breaks = np.linspace(low, high, intervals + 1)
    breaks[[0, -1]] = low - margin, high + margin
    return breaks


def _interval_labels(breaks: Floats, digits: int, *, right: bool, closed: bool) -> list[str]:
    for precision in range(digits, max(12, digits) + 1):
        ends = [f"{end + 0.0:.{precision}g}".replace("inf", "Inf") for end in breaks.tolist()]
        if all(low != high for low, high in pairwise(ends)):
            break
    else:
        return [f"Range_{number}" for number in range(1, len(breaks))]
    if ends[-1] == "Inf" and ends[0] == "-Inf":
        ends[-1] = " Inf"  # R pads the infinities to one width
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed:
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return labels


def _cut(
    x: Vector,
    breaks: Vector,
    labels: Vector | None = None,
    include_lowest: Vector | None = None,
    right: Vector | None = None,
    dig_lab: Vector | None = None,
    ordered_result: Vector | None = None,
    *,
    memory: Memory,
) -> Vector:
    data = numbers(x)
    if x.kind != "number" or data.ndim > 1:
        raise EnsembleFormulaError("cut() needs one column of numbers. Use as.numeric() first.")
    if len(fixed(breaks, "breaks").data) == 1:
        if "breaks" not in memory:
            memory["breaks"] = _even_breaks(data, count(breaks, "breaks", 0, 2, MAX_CELLS))
        ends = memory["breaks"]
    else:
        ends = np.sort(numbers(breaks))
    if not (ends[1:] > ends[:-1]).all():
        raise EnsembleFormulaError("'breaks' must be distinct, and none may be missing.")
    on_right, closed = switch(right, "right", True), switch(include_lowest, "include.lowest")
    codes = np.searchsorted(ends, data, side="left" if on_right else "right") - 1
    codes[codes == len(ends) - 1] = -1
    if closed:
        codes[data == ends[0 if on_right else -1]] = 0 if on_right else len(ends) - 2
    if labels is None:
        digits = count(dig_lab, "dig.lab", 3, 1, 22)
        names = _interval_labels(ends, digits, right=on_right, closed=closed)
    elif labels.kind == "boolean" and not switch(labels, "labels"):
        return result("number", np.where(codes < 0, np.nan, codes + 1), x, whole=True)
    elif len(names := strings(labels, "labels")) != len(ends) - 1:
        raise EnsembleFormulaError(f"There are {len(names)} labels for {len(ends) - 1} intervals.")
    factor = from_levels("factor", codes, names, x.per_row)
    return replace(factor, ordered=switch(ordered_result, "ordered_result"))


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "factor": _factor,
    "ordered": _ordered,
    "as.factor": _as_factor,
    "as.ordered": _as_ordered,
    "addNA": _add_na,
    "relevel": _relevel,
    "C": _coded_factor,
    "interaction": _interaction,
    "cut": _cut,
}
