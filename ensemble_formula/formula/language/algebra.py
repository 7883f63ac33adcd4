"""R's term algebra: the right side of a formula, expanded to an ordered list of terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from ...errors import EnsembleFormulaError
from .syntax import Call, Chain, Constant, Group, Name, Node, Unary, children, deparse

MAX_INTERACTIONS = 50_000
# Bounds the time spent on formulas that multiply much and still end with few terms.
MAX_STEPS = 4_000_000
_STEPS_PER_TERM = 4

_OPERATORS = frozenset({"+", "-", "*", "/", ":", "^", "%in%"})
_Terms: TypeAlias = dict[frozenset[int], None]  # an ordered set of sets of variable positions


@dataclass(frozen=True)
class Expansion:
    """What R's `terms` gives. Terms and offsets hold positions in `variables`."""

    variables: tuple[Node, ...]
    labels: tuple[str, ...]
    terms: tuple[tuple[int, ...], ...]
    offsets: tuple[int, ...]
    idle_offsets: tuple[str, ...]  # taken out by `-` or crossed, which R disregards
    intercept: bool
    warnings: tuple[str, ...]


def expand(left: Node | None, right: Node, dot: Sequence[str]) -> Expansion:
    """Expand a formula. The response, if there is one, is variable 0."""
    expander = _Expander(dot)
    if left is not None:
        expander.variable(left)
    terms = expander.terms(right, adding=True)
    offsets = {
        position
        for position, node in enumerate(expander.variables)
        if isinstance(node, Call) and node.function in ("offset", "stats::offset")
    }
    labels = tuple(expander.positions)
    kept = [tuple(sorted(term)) for term in terms if term.isdisjoint(offsets)]
    return Expansion(
        variables=tuple(expander.variables),
        labels=labels,
        terms=tuple(sorted(kept, key=len)),
        offsets=tuple(sorted(offsets)),
        idle_offsets=tuple(labels[i] for i in sorted(offsets) if frozenset((i,)) not in terms),
        intercept=expander.intercept,
        warnings=tuple(expander.warnings),
    )


def _is_condition(node: Node) -> bool:
    match node:
        case Group(inner):
            return _is_condition(inner)
        case Chain(_, ((operator, _), *_)) if operator in ("|", "||"):
            return all(map(_is_condition, children(node)))
        case Chain(_, rest):
            return rest[-1][0] in ("==", "!=", "<", "<=", ">", ">=", "&", "%in%")
        case Unary("!") | Call("is.na"):
            return True
    return False


def _refuse_bars(node: Node) -> None:
    """R reads any bar as "or". Outside a call it means a group, unless it joins conditions."""
    is_bar = isinstance(node, Chain) and node.rest[0][0] in ("|", "||")
    if is_bar and not _is_condition(node):
        raise EnsembleFormulaError(
            f"({deparse(node)}) is a random effect, and mixed models are not supported. Enter the "
            'group as a factor instead, as in y ~ x + factor(id). For "or", write I(a | b).'
        )
    if not isinstance(node, Call):
        for child in children(node):
            _refuse_bars(child)


class _Expander:
    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.variables: list[Node] = []
        self.positions: dict[str, int] = {}
        self.intercept = True
        self.warnings: dict[str, None] = {}
        self.steps_left = MAX_STEPS

    @cached_property
    def dot_terms(self) -> _Terms:
        return dict.fromkeys(self.variable(Name(name)) for name in self.dot)

    def variable(self, node: Node) -> frozenset[int]:
        position = self.positions.setdefault(deparse(node), len(self.variables))
        if position == len(self.variables):
            _refuse_bars(node)
            self.variables.append(node)
            self.steps_left += 100  # the limit is on multiplying, not on wide tables
        return frozenset((position,))

    def spend(self, steps: int, interactions: int = 0) -> None:
        self.steps_left -= steps
        if self.steps_left < 0 or interactions > MAX_INTERACTIONS:
            raise EnsembleFormulaError(
                f"The formula expands too far: the limits are {MAX_INTERACTIONS:,} terms in a "
                f"product and {MAX_STEPS:,} steps. Use a lower power, or cross fewer variables."
            )

    def terms(self, node: Node, *, adding: bool) -> _Terms:
        """Expand a node. Under a minus sign `adding` flips, and with it the sense of 0 and 1."""
        match node:
            case Name("."):
                self.spend(10 * len(self.dot_terms))
                return self.dot_terms.copy()
            case Constant(None):
                return {}
            case Constant(value):
                if value not in (0, 1):
                    raise EnsembleFormulaError(
                        f"{deparse(node)} cannot be a term: the only numbers are 0 and 1, and "
                        "column names take back-ticks, not quotes. For arithmetic write I(...)."
                    )
                self.intercept = adding == (value == 1)
                return {}
            case Group(inner) | Unary("+", inner):
                return self.terms(inner, adding=adding)
            case Unary("-", inner):
                self.terms(inner, adding=not adding)
                return {}
            case Chain(first, rest) if any(operator in _OPERATORS for operator, _ in rest):
                return self.chain(first, rest, adding=adding)
        return {self.variable(node): None}

    def chain(self, first: Node, rest: tuple[tuple[str, Node], ...], *, adding: bool) -> _Terms:
        # In `x %% 2 %in% g`, all up to the last arithmetic operator is one variable.
        split = max((i + 1 for i, (op, _) in enumerate(rest) if op not in _OPERATORS), default=0)
        if split:
            left: _Terms = {self.variable(Chain(first, rest[:split])): None}
        else:
            left = self.terms(first, adding=adding)
        for operator, operand in rest[split:]:
            if operator == "^":
                left = self.power(left, operand)
                continue
            right = self.terms(operand, adding=adding != (operator == "-"))
            self.spend(len(right))
            if operator == "+":
                left.update(right)
            elif operator == "-":
                for term in right:
                    left.pop(term, None)
            elif left:
                left = self.multiply(operator, left, right)
            elif right:
                self.warnings[
                    f"'{operator}' has no term on its left, so, as in R, {deparse(operand)} is "
                    "left out there. For arithmetic write I(...), as in I(1/x)."
                ] = None
        return left

    def multiply(self, operator: str, left: _Terms, right: _Terms) -> _Terms:
        if operator == ":":
            return self.product(left, right)
        if operator == "*":
            return left | right | self.product(left, right)
        if operator == "/":
            return left | self.product([frozenset[int]().union(*left)], right)
        return self.product(left, {frozenset[int]().union(*right): None})

    def product(self, left: Iterable[frozenset[int]], right: _Terms) -> _Terms:
        result: _Terms = {}
        size = sum(map(len, right)) + _STEPS_PER_TERM * len(right)
        for term in left:
            self.spend(1 + size + len(term) * (1 + len(right)))
            result.update(dict.fromkeys([term | other for other in right]))
            self.spend(0, len(result))
        return result

    def power(self, base: _Terms, exponent: Node) -> _Terms:
        value = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(value, float) or not 1 <= value < 2**31:
            raise EnsembleFormulaError(
                f"Terms cannot be raised to the power {deparse(exponent)}: ^ takes a whole number "
                "from 1, the highest order of interaction. For arithmetic write I(...)."
            )
        result = base
        for _ in range(int(value) - 1):
            previous, result = result, self.product(base, result)
            if list(previous) == list(result):
                break
        return result
