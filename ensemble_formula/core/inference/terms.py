"""Terms as sets of variables, so that they can be compared across formulas."""

from collections.abc import Collection, Iterable

from ...formula import Design, Formula
from ...formula.language.algebra import expand
from ...formula.language.syntax import deparse

TermKey = frozenset[str]
"""The source text of each of a term's variables."""


def design_terms(design: Design) -> list[TermKey]:
    sources = [variable.source or variable.label for variable in design.variables]
    return [frozenset(sources[i] for i in term.variables) for term in design.terms]


def formula_terms(formula: Formula) -> list[tuple[str, ...]]:
    """Each term's variables, in the formula's order. A `.` stands for nothing."""
    expansion = expand(*formula.sides, ())
    sources = [deparse(node, "exact") for node in expansion.variables]
    return [tuple(sources[i] for i in term) for term in expansion.terms]


def term_text(variables: Iterable[str]) -> str:
    """A term to write into a formula. The brackets keep a variable such as `x > 1` whole."""
    return ":".join(f"({variable})" for variable in variables)


def is_marginal(term: TermKey, among: Collection[TermKey]) -> bool:
    """Whether a higher-order term contains this one."""
    return any(term < other for other in among)
