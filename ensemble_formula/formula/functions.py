"""The fixed table of functions that a formula may call, and R's way of matching arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from ..errors import EnsembleFormulaError, did_you_mean
from . import bases, elementwise, factors, summaries
from .vectors import Memory, Vector

BUILTINS: dict[str, Callable[..., Vector]] = {
    **elementwise.FUNCTIONS,
    **summaries.FUNCTIONS,
    **factors.FUNCTIONS,
    **bases.FUNCTIONS,
}
_NUMPY_NAMES = {
    **{name: name for name in elementwise.MATHEMATICS},
    **{"arc" + name: "a" + name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "ceil": "ceiling",
    "absolute": "abs",
    "round": "round",
    "where": "ifelse",
    "minimum": "pmin",
    "maximum": "pmax",
    "isnan": "is.na",
}
_PACKAGES = ("base", "stats", "splines")


def builtin_name(written: str) -> str:
    """Our name for a function written as `splines::ns` or `np.log`."""
    package, _, name = written.rpartition("::")
    if package in _PACKAGES:
        return name
    module, _, name = written.partition(".")
    return _NUMPY_NAMES.get(name, written) if module in ("np", "numpy") else written


@dataclass(frozen=True)
class Signature:
    """A function's parameters. A parameter named `memory` receives what the call has learned."""

    positional: tuple[str, ...]
    keywords: tuple[str, ...]
    required: tuple[str, ...]
    variadic: bool
    learns: bool


@cache
def signature(name: str) -> Signature:
    parameters = inspect.signature(BUILTINS[name]).parameters
    own = [parameter for parameter in parameters.values() if parameter.name != "memory"]
    positional = [p for p in own if p.kind is p.POSITIONAL_OR_KEYWORD]
    return Signature(
        positional=tuple(p.name for p in positional),
        keywords=tuple(p.name for p in own if p.kind is p.KEYWORD_ONLY),
        required=tuple(p.name for p in positional if p.default is p.empty),
        variadic=any(p.kind is p.VAR_POSITIONAL for p in own),
        learns="memory" in parameters,
    )


def call_builtin(
    name: str, arguments: Sequence[tuple[str | None, Vector | None]], memory: Memory
) -> Vector:
    """Match arguments by name or its beginning, then by position. `None` is R's `NULL`."""
    known = signature(name)
    given: dict[str, Vector | None] = {}
    for keyword, value in arguments:
        if keyword is not None:
            parameter = _parameter(keyword, known)
            if parameter in given:
                raise EnsembleFormulaError(f"'{keyword}' is given twice.")
            given[parameter] = value
    unnamed = [value for keyword, value in arguments if keyword is None]
    free = [parameter for parameter in known.positional if parameter not in given]
    given.update(zip(free, unnamed, strict=False))
    extra = [value for value in unnamed[len(free) :] if value is not None]
    if extra and not known.variadic:
        raise EnsembleFormulaError(f"There are too many arguments for {name}().")
    for parameter in known.required:
        if given.get(parameter) is None:
            raise EnsembleFormulaError(f"{name}() needs its argument '{parameter}'.")
    leading = [given.pop(parameter, None) for parameter in known.positional]
    learned = {"memory": memory} if known.learns else {}
    return BUILTINS[name](*leading, *extra, **given, **learned)


def _parameter(keyword: str, known: Signature) -> str:
    plain = keyword.replace(".", "_").lower()
    names = known.positional + known.keywords
    matches = [plain] if plain in names else [name for name in names if name.startswith(plain)]
    if len(matches) != 1:
        options = [name.replace("_", ".") for name in names]
        raise EnsembleFormulaError(
            f"Unknown argument '{keyword}'.{did_you_mean(keyword, options)} "
            f"The arguments are {', '.join(options)}."
        )
    return matches[0]
