"""Text to syntax tree, by R's grammar. Nothing here evaluates anything."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from ...errors import EnsembleFormulaError
from .syntax import (
    ESCAPES,
    NAME_PATTERN,
    RESERVED,
    Call,
    Chain,
    Constant,
    Group,
    Name,
    Node,
    Unary,
    children,
    number_text,
)

MAX_DEPTH = 100
MAX_CHARACTERS = 10_000_000

_TOKEN = re.compile(
    rf"""(?:\s|\#[^\n]*)*+(?:
      (?P<number>0[xX][0-9a-fA-F]{{1,16}}L?|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    | (?P<name>{NAME_PATTERN})
    | (?P<quoted>`(?:[^`\\]|\\.)*+`)
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | (?P<symbol>%[^%\n]*%|\*\*|::|<-|<=|>=|==|!=|&&|\|\||[-+*/^:~<>!&|(),=])
    | (?P<end>\Z)
    | (?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_SURROGATE = re.compile(r"[\ud800-\udfff]")

_NOT, _COMPARISON, _SIGN, _POWER = 3, 4, 9, 10
PRECEDENCE = {
    **dict.fromkeys(("|", "||"), 1),
    **dict.fromkeys(("&", "&&"), 2),
    **dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), _COMPARISON),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/"), 6),
    **dict.fromkeys(("%%", "%/%", "%in%"), 7),
    ":": 8,
    "^": _POWER,
}
_LITERALS: dict[str, float | bool | None] = {
    "TRUE": True,
    "FALSE": False,
    "NULL": None,
    "Inf": math.inf,
    **dict.fromkeys(("NaN", "NA", "NA_integer_", "NA_real_", "NA_character_"), math.nan),
}
# After these, T and F are R's abbreviations even if the table has a column of that name.
_SWITCHES = frozenset(
    {"raw", "simple", "center", "scale", "right", "include.lowest", "ordered", "ordered_result"}
    | {"intercept", "na.rm", "drop", "labels", "lex.order"}
)
_TICKS = "Put a column name with spaces or symbols in back-ticks: `body mass`."
_HINTS = {
    "=": "Write == to compare.",
    "<-": "Write '< -' with a space to compare with a negative number.",
    "$": "Name the column alone, without its table.",
    "[": "Formulas have no indexing: use subset= for rows, and c(1, 2) for a list.",
    "~": "A formula has one ~.",
    "and": "Write & for 'and'.",
    "or": "Write | for 'or'.",
    "in": "Write %in% to test membership.",
    **dict.fromkeys("`'\"", "This quote is never closed."),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "Use plain quotes."),
    **dict.fromkeys("\u2212\u2013\u2014", "Use a plain minus sign."),
    **dict.fromkeys("\u223c\u02dc\uff5e", "Use a plain ~."),
}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise EnsembleFormulaError(
                f"The formula is longer than {MAX_CHARACTERS:,} characters. "
                "Use . to stand for many columns."
            )
        self.text = text
        self.token = _Token("start", "", 0)
        self.position = 0
        self.advance()

    def advance(self) -> _Token:
        """Move on by one token, and return the one left behind."""
        passed = self.token
        found = _TOKEN.match(self.text, self.position)
        assert found is not None  # the pattern matches anything
        kind = str(found.lastgroup)
        self.token = _Token(kind, "^" if found[kind] == "**" else found[kind], found.start(kind))
        self.position = found.end()
        return passed

    def accept(self, symbol: str) -> bool:
        found = self.token.text == symbol
        if found:
            self.advance()
        return found

    def fail(self, problem: str, token: _Token) -> NoReturn:
        begin = max(0, token.start - 60)
        shown = "".join(c if c.isprintable() else " " for c in self.text[begin : token.start + 40])
        carets = " " * (token.start - begin) + "^" * min(40, max(1, len(token.text)))
        raise EnsembleFormulaError(f"Syntax error: {problem}\n    {shown}\n    {carets}")

    def unexpected(self, wanted: str) -> NoReturn:
        token = self.token
        if token.kind == "end":
            self.fail(f"the text ends where {wanted} should follow.", token)
        hint = _HINTS.get(token.text, "" if token.kind == "symbol" else _TICKS)
        if token.kind == "symbol" and token.text.startswith("%"):
            hint = f"The operators with % are %%, %/% and %in%. {_TICKS}"
        self.fail(f"expected {wanted}, not {token.text[:40]!r}. {hint}".rstrip(), token)

    def expression(self, lowest: int = 0, depth: int = 0) -> Node:
        if depth > MAX_DEPTH:
            raise _too_deep()
        left = self.operand(depth + 1)
        while (level := PRECEDENCE.get(self.token.text, -1)) >= lowest:
            rest: list[tuple[str, Node]] = []
            while PRECEDENCE.get(self.token.text) == level:
                if rest and level == _COMPARISON:
                    self.fail("comparisons do not chain. Write a < x & x < b.", self.token)
                operator = self.advance().text
                binds = level if level == _POWER else level + 1  # ^ groups from the right
                rest.append((operator, self.expression(binds, depth + 1)))
            left = Chain(left, tuple(rest))
        return left

    def operand(self, depth: int) -> Node:
        token = self.token
        if token.text in ("-", "+", "!"):
            self.advance()
            return Unary(token.text, self.expression(_NOT if token.text == "!" else _SIGN, depth))
        if self.accept("("):
            inner = self.expression(0, depth)
            if not self.accept(")"):
                self.unexpected("an operator or ')'")
            return Group(inner)
        if token.kind not in ("number", "string", "name", "quoted"):
            self.unexpected("a name or a number")
        self.advance()
        if token.kind == "number":
            return _number(token.text)
        if token.kind == "string":
            return Constant(self.unescape(token))
        if token.text in _LITERALS:
            return Constant(_LITERALS[token.text], token.text)
        if token.text in RESERVED:
            self.fail(f"{token.text} is a reserved word. As a column, write `{token.text}`.", token)
        name = token.text if token.kind == "name" else self.unescape(token)
        if "::" in name and self.token.text == "(":
            self.fail("this is not the name of a function.", token)
        if token.kind == "name" and self.accept("::"):
            if self.token.kind != "name":
                self.unexpected("the name of a function")
            name += "::" + self.advance().text
            if self.token.text != "(":
                self.unexpected("'('")
        return self.call(name, token, depth) if self.accept("(") else Name(name)

    def call(self, function: str, token: _Token, depth: int) -> Node:
        arguments: list[tuple[str | None, Node]] = []
        while not self.accept(")"):
            if arguments and not self.accept(","):
                self.unexpected("an operator, ',' or ')'")
            arguments.append(self.argument(depth))
        if function != "Q":
            return Call(function, tuple(arguments))
        match arguments:  # patsy's way to quote a name
            case [(None, Constant(str(name)))]:
                return Name(name)
        return self.fail('Q takes one column name in quotes: Q("body mass").', token)

    def argument(self, depth: int) -> tuple[str | None, Node]:
        node = self.expression(0, depth)
        match node:
            case Name(name) | Constant(str(name)) if self.accept("="):
                value = self.expression(0, depth)
                if name in _SWITCHES and isinstance(value, Name) and value.name in ("T", "F"):
                    value = Constant(value.name == "T", value.name)
                return name, value
        return None, node

    def unescape(self, token: _Token) -> str:
        def character(found: re.Match[str]) -> str:
            if found[1]:
                return chr(int(found[1], 16))
            if found[2] not in ESCAPES and found[2] not in "`'\" ":
                self.fail("unknown escape. Write \\\\ for a backslash.", token)
            return ESCAPES.get(found[2], found[2])

        text = _ESCAPE.sub(character, token.text[1:-1])
        if _SURROGATE.search(text):
            self.fail("the quoted text is not valid Unicode.", token)
        return text

    def finish(self, *nodes: Node) -> None:
        if self.token.kind != "end":
            self.unexpected("an operator")
        check_depth(*nodes)


def _number(text: str) -> Constant:
    digits = text.removesuffix("L")
    value = float(int(digits, 16)) if digits[:2] in ("0x", "0X") else float(digits)
    if digits != text and value.is_integer() and value < 2**31:
        return Constant(value, f"{value:.0f}L")
    if digits.isdigit() and 2**53 <= value < 2**128:  # an id, whose every digit counts
        return Constant(value, str(int(digits)))
    return Constant(value, number_text(value) if math.isinf(value) else None)


def _too_deep() -> EnsembleFormulaError:
    return EnsembleFormulaError(
        f"The formula is nested more than {MAX_DEPTH} levels deep. "
        "Compute the inner parts as columns of the table."
    )


def check_depth(*nodes: Node) -> None:
    """Refuse a tree too deep for the recursive code that walks it."""
    level = list(nodes)
    for _ in range(MAX_DEPTH + 1):
        level = [child for node in level for child in children(node)]
        if not level:
            return
    raise _too_deep()


@lru_cache(maxsize=512)
def parse_expression(text: str) -> Node:
    """Parse an expression that has no `~`."""
    parser = _Parser(text)
    node = parser.expression()
    parser.finish(node)
    return node


@lru_cache(maxsize=64)
def parse_formula(text: str) -> tuple[Node | None, Node]:
    """Parse a formula into its left side, if it has one, and its right side."""
    parser = _Parser(text)
    left = None if parser.token.text == "~" else parser.expression()
    if not parser.accept("~"):
        parser.unexpected("an operator or the ~ of a formula such as y ~ x")
    right = parser.expression()
    parser.finish(*([] if left is None else [left]), right)
    return left, right
