"""`Formula`: parsed text that knows no data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ...errors import EnsembleFormulaError
from .algebra import Expansion, expand
from .parser import MAX_CHARACTERS, parse_formula
from .syntax import (
    DOT,
    Chain,
    Constant,
    Group,
    Name,
    Node,
    Style,
    Unary,
    data_names,
    deparse,
    joined,
    replace_dot,
)

_ONE = Constant(1.0)


@dataclass(frozen=True)
class Formula:
    """An R model formula.

    >>> formula = Formula.parse("log(mpg)~wt*hp")
    >>> print(formula)
    log(mpg) ~ wt * hp
    >>> print(formula.update(". ~ . - wt:hp + cyl"))
    log(mpg) ~ wt + hp + cyl
    """

    text: str

    @staticmethod
    def parse(formula: str | Formula) -> Formula:
        """Check the syntax of a formula. Formulas that differ only in spacing come out equal."""
        if isinstance(formula, Formula):
            return formula
        if not isinstance(formula, str):
            raise EnsembleFormulaError(
                f"A formula is a string such as 'y ~ x', not a {type(formula).__name__}. "
                "The formula comes first, then the data."
            )
        return _parse(formula)

    @cached_property
    def sides(self) -> tuple[Node | None, Node]:
        """The syntax trees of the left side, if there is one, and of the right side."""
        return parse_formula(self.text)

    def __str__(self) -> str:
        return _write(*self.sides, "printed")

    @property
    def response_label(self) -> str | None:
        """The left side as R writes it."""
        left = self.sides[0]
        return None if left is None else deparse(left)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names that may stand for columns, in order of first mention, without `.`."""
        found = (name for side in self.sides if side is not None for name in data_names(side))
        return tuple(name for name in dict.fromkeys(found) if name != ".")

    def update(self, change: str | Formula) -> Formula:
        """R's `update`: in `change`, each `.` stands for that side of this formula."""
        old_left, old_right = self.sides
        change = Formula.parse(change)
        left, right = change.sides
        if list(data_names(right)).count(".") * len(self.text) > MAX_CHARACTERS:
            raise EnsembleFormulaError("The updated formula would be too long. Use fewer dots.")
        if left is None:
            left = old_left
        elif old_left is not None:
            left = replace_dot(left, old_left, in_calls=True)
        elif left == DOT:
            left = None
        right = replace_dot(right, old_right, in_calls=True)
        # Terms cannot be simplified while it is unknown what `.` holds.
        if "." not in data_names(right):
            expansion = expand(left, right, ())
            # R cannot take an offset out with `-`, though that is plainly what the change means.
            removed = set(expansion.idle_offsets)
            if removed:
                removed -= set(expand(old_left, old_right, ()).idle_offsets)
                removed &= set(expand(*change.sides, ()).labels)
            right = _simplified(expansion, removed)
        return Formula.parse(_write(left, right, "exact"))

    def with_dot(self, columns: Sequence[str]) -> Formula:
        """This formula with `.` written out as the sum of `columns`."""
        left, right = self.sides
        total = joined("+", [Name(name) for name in columns] or [Constant(None, "NULL")])
        right = _ONE if right == DOT and not columns else replace_dot(right, total, in_calls=False)
        return Formula(_write(left, right, "exact"))


@lru_cache(maxsize=64)
def _parse(text: str) -> Formula:
    return Formula(_write(*parse_formula(text), "exact"))


def _write(left: Node | None, right: Node, style: Style) -> str:
    start = "~" if left is None else deparse(left, style) + " ~ "
    return start + deparse(right, style)


def _simplified(expansion: Expansion, removed_offsets: set[str]) -> Node:
    """The right side as a plain sum of terms."""
    variables = [
        Group(node) if isinstance(node, Chain | Unary) else node for node in expansion.variables
    ]
    terms = [joined(":", [variables[i] for i in term]) for term in expansion.terms]
    terms += [variables[i] for i in expansion.offsets if expansion.labels[i] not in removed_offsets]
    total = joined("+", terms or [_ONE])
    return total if expansion.intercept else Chain(total, (("-", _ONE),))
