"""The columns of R's model matrix: which factors get contrasts, and what the columns are called."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import EnsembleFormulaError
from .features import check_width
from .functions.factors import cell_labels
from .values.contrasts import MAX_POLYNOMIAL_LEVELS, POLYNOMIAL, TREATMENT, Contrast
from .values.vectors import listing
from .variables import Term, Variable

MAX_MATRIX_COLUMNS = 100_000


@dataclass(frozen=True)
class CodedTerm:
    """A term's columns. A factor that is not in `contrasts` has an indicator for every level."""

    variables: tuple[int, ...]
    contrasts: dict[int, Contrast]
    names: list[str]


def code_terms(
    variables: Sequence[Variable], terms: Sequence[Term], *, intercept: bool
) -> list[CodedTerm]:
    coded = []
    width = 0
    contrasted = _contrasted_factors(variables, terms, intercept=intercept)
    for term, factors in zip(terms, contrasted, strict=True):
        contrasts = {i: _contrast(variables[i]) for i in factors}
        names = [_column_names(variables[i], contrasts.get(i)) for i in term.variables]
        check_width(term, [len(group) for group in names])
        columns = names[0] if len(names) == 1 else cell_labels(names, ":")
        coded.append(CodedTerm(term.variables, contrasts, columns))
        width += len(columns)
        if width > MAX_MATRIX_COLUMNS:
            raise EnsembleFormulaError(
                f"The model matrix would have more than {MAX_MATRIX_COLUMNS:,} columns. "
                "Use fewer terms, or a tree model."
            )
    return coded


def _contrasted_factors(
    variables: Sequence[Variable], terms: Sequence[Term], *, intercept: bool
) -> Iterator[list[int]]:
    """A factor gets contrasts if the rest of its term is empty or lies within an earlier term.

    Without an intercept, the first factor of all gets every indicator in its place.
    """
    earlier: defaultdict[int, set[int]] = defaultdict(set)  # the terms that hold each variable
    seen: set[tuple[int, ...]] = {()}
    constant_spanned = intercept
    for position, term in enumerate(terms):
        factors = []
        for i in term.variables:
            if variables[i].levels is None:
                continue
            rest = tuple(j for j in term.variables if j != i)
            if constant_spanned and (rest in seen or set.intersection(*(earlier[j] for j in rest))):
                factors.append(i)
            constant_spanned = True
        yield factors
        seen.add(term.variables)
        for i in term.variables:
            earlier[i].add(position)


def _contrast(variable: Variable) -> Contrast:
    contrast = variable.contrast or (POLYNOMIAL if variable.ordered else TREATMENT)
    if contrast.kind == "poly" and len(variable.levels or ()) > MAX_POLYNOMIAL_LEVELS:
        raise EnsembleFormulaError(
            f"{variable.label} has too many levels for polynomial contrasts: the limit is "
            f"{MAX_POLYNOMIAL_LEVELS}. Use as.numeric(), or choose another coding in contrasts=."
        )
    return contrast


def _column_names(variable: Variable, contrast: Contrast | None) -> list[str]:
    levels = variable.levels
    if levels is None:
        return [variable.label + suffix for suffix in variable.suffixes or ("",)]
    if len(levels) < 2:
        raise EnsembleFormulaError(
            f"{variable.label} has only one level in the rows used ({listing(levels)}), and "
            "contrasts need two or more. Leave it out of the formula."
        )
    return [variable.label + end for end in (contrast.suffixes(levels) if contrast else levels)]
