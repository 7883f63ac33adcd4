"""The fixed table of functions that a formula may call, and R's way of matching arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache

from ...errors import EnsembleFormulaError, did_you_mean
from ..values.vectors import Memory, Vector
from . import aggregates as summaries
from . import bases, dates, elementwise, factors

BUILTINS: dict[str, Callable[..., Vector]] = {
    **elementwise.FUNCTIONS,
    **summaries.FUNCTIONS,
    **factors.FUNCTIONS,
    **bases.FUNCTIONS,
    **dates.FUNCTIONS,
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
_PACKAGES = ("base", "stats", "splines", "lubridate")
# What to do instead of R's functions that are not here.
_REMEDIES = {
    "s lo rcs pspline cs pb fp": (
        "For a smooth curve write a spline, as in ns(x, df = 4), or use ensemble(), which finds "
        "curves by itself."
    ),
    "te ti t2": "For a smooth surface cross two splines, as in ns(x, df = 3) * ns(z, df = 3).",
    "pol polym": "For a polynomial write poly(x, 2).",
    "Surv tt": (
        "Survival models are not supported. For a constant hazard, use glm with "
        'family="poisson" and the formula event ~ x + offset(log(time)).'
    ),
    "strata Error frailty re": "Enter the group as a factor instead, as in factor(g).",
    "cluster": 'For clustered standard errors, leave it out and call summary(vcov="~ id").',
    "lag lead diff L d": "Make it a column first, with the table's shift() or diff().",
    "paste paste0": "To cross factors write interaction(a, b).",
    "weights": "Pass weights= beside the formula.",
    "ln": "The natural logarithm is log().",
    "logit": "The log odds are qlogis().",
    "if_else fifelse": "Write ifelse().",
}


def missing_function(written: str, own: Collection[str]) -> EnsembleFormulaError:
    name = written.rpartition("::")[2]
    remedy = next((f" {text}" for names, text in _REMEDIES.items() if name in names.split()), "")
    hint = remedy or did_you_mean(builtin_name(written), [*BUILTINS, "cbind", *own])
    return EnsembleFormulaError(
        f"Unknown function {written!r}.{hint} "
        f"To use one of your own, pass functions={{{written!r}: ...}}."
    )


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
