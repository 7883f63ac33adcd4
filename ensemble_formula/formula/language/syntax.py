"""The syntax tree of an R expression, and how R writes it back as text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True, slots=True)
class Name:
    name: str


@dataclass(frozen=True, slots=True)
class Constant:
    """A literal. `spelling` is set where the value alone does not give R's text: `2L`, `NA`."""

    value: float | str | bool | None
    spelling: str | None = None

    @property
    def integer(self) -> bool:
        return isinstance(self.value, float) and (self.spelling or "").endswith("L")


@dataclass(frozen=True, slots=True)
class Call:
    function: str
    arguments: tuple[tuple[str | None, Node], ...]


@dataclass(frozen=True, slots=True)
class Unary:
    operator: str
    operand: Node


@dataclass(frozen=True, slots=True)
class Chain:
    """Operators of one precedence, applied left to right. Flat, so long sums need no recursion."""

    first: Node
    rest: tuple[tuple[str, Node], ...]


@dataclass(frozen=True, slots=True)
class Group:
    inner: Node


Node: TypeAlias = Name | Constant | Call | Unary | Chain | Group
Style: TypeAlias = Literal["label", "printed", "exact"]

DOT = Name(".")
NAME_PATTERN = r"(?:[^\W\d_]|\.(?![0-9]))[\w.]*"
RESERVED = frozenset(
    {"if", "else", "repeat", "while", "function", "for", "in", "next", "break", "..."}
    | {"TRUE", "FALSE", "NULL", "Inf", "NaN", "NA", "NA_integer_", "NA_real_", "NA_character_"}
)
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v", "\\": "\\"}

_PLAIN_NAME = re.compile(NAME_PATTERN)
_ESCAPED = str.maketrans({character: "\\" + letter for letter, character in ESCAPES.items()})
_UNSPACED = frozenset({"/", "^", ":", "%%", "%/%"})


def quote(name: str) -> str:
    """Put a column name in back-ticks if a formula needs them.

    >>> quote("wt"), quote("body mass")
    ('wt', '`body mass`')
    """
    if _PLAIN_NAME.fullmatch(name) and name not in RESERVED:
        return name
    return _delimit(name, "`")


def _delimit(text: str, mark: str) -> str:
    return mark + text.translate(_ESCAPED).replace(mark, "\\" + mark) + mark


def number_text(value: float, *, exact: bool = False) -> str:
    """Write a number as R's `as.character` does, or with every digit if `exact`."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if value == 0:
        return "0"
    mantissa, _, exponent = f"{value:.14e}".partition("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    scientific = f"{mantissa}e{exponent}"
    if exact and float(scientific) != value:
        return repr(value)
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    fixed = f"{value:.{decimals}f}"
    return fixed if len(fixed) <= len(scientific) else scientific


def deparse(node: Node, style: Style = "label") -> str:
    """Write a tree as R does.

    A "label" has `2` for `2L`, which a "printed" formula keeps. The "exact" style also keeps a
    number's digits beyond R's fifteen.
    """
    match node:
        case Name(name):
            return quote(name)
        case Constant(value, spelling):
            if isinstance(value, float) and spelling is None:
                return number_text(value, exact=style == "exact")
            if node.integer and style == "label":
                return f"{value:.0f}"
            return spelling or _delimit(str(value), '"')
        case Group(inner):
            return f"({deparse(inner, style)})"
        case Unary(operator, operand):
            return operator + deparse(operand, style)
        case Chain(first, rest):
            parts = [deparse(first, style)]
            for operator, operand in rest:
                parts.append(operator if operator in _UNSPACED else f" {operator} ")
                parts.append(deparse(operand, style))
            return "".join(parts)
        case Call(function, arguments):
            parts = [
                ("" if name is None else f"{quote(name)} = ") + deparse(argument, style)
                for name, argument in arguments
            ]
            written = "::".join(quote(part) for part in function.split("::"))
            return f"{written}({', '.join(parts)})"


def children(node: Node) -> list[Node]:
    """The operands or arguments of a node, left to right."""
    match node:
        case Group(inner) | Unary(_, inner):
            return [inner]
        case Chain(first, rest):
            return [first, *(operand for _, operand in rest)]
        case Call(_, arguments):
            return [argument for _, argument in arguments]
    return []


def data_names(node: Node) -> Iterator[str]:
    """Every name that may stand for a column, left to right, with repeats."""
    if isinstance(node, Name):
        yield node.name
        return
    below = children(node)
    if isinstance(node, Call) and node.function == "C":
        below = below[:1]  # the other arguments name a coding
    for child in below:
        yield from data_names(child)


def joined(operator: str, nodes: list[Node]) -> Node:
    """One or more nodes with an operator between each two."""
    first, *rest = nodes
    return Chain(first, tuple((operator, node) for node in rest)) if rest else first


def replace_dot(node: Node, replacement: Node, *, in_calls: bool, in_sum: bool = True) -> Node:
    """Put `replacement` for each `.`, in parentheses where an operator would tear it apart."""

    def below(child: Node, *, in_sum: bool) -> Node:
        return replace_dot(child, replacement, in_calls=in_calls, in_sum=in_sum)

    match node:
        case Name("."):
            whole = in_sum or not isinstance(replacement, Chain | Unary)
            return replacement if whole else Group(replacement)
        case Group(inner):
            return Group(below(inner, in_sum=True))
        case Unary(operator, operand):
            return Unary(operator, below(operand, in_sum=False))
        case Chain(first, rest):
            splice = rest[0][0] == "+" and _is_sum(replacement)
            return Chain(
                below(first, in_sum=splice),
                tuple((operator, below(operand, in_sum=False)) for operator, operand in rest),
            )
        case Call(function, arguments) if in_calls:
            return Call(function, tuple((n, below(a, in_sum=True)) for n, a in arguments))
    return node


def _is_sum(node: Node) -> bool:
    return isinstance(node, Chain) and all(operator == "+" for operator, _ in node.rest)
