"""Checks on the arguments that users pass."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable
from functools import cache, wraps
from numbers import Real
from typing import ParamSpec, TypeVar

from .errors import EnsembleFormulaError, did_you_mean, shown

P = ParamSpec("P")
R = TypeVar("R")


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        hint = did_you_mean(value, choices) if isinstance(value, str) else ""
        raise EnsembleFormulaError(f"{name} must be one of {listed}, not {shown(value)}.{hint}")
    return value


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    """A whole number within bounds. As in R, 500.0 counts as whole."""
    number = _as_number(value)
    if not (number.is_integer() and least <= number <= most):
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise EnsembleFormulaError(f"{name} must be a whole number {bounds}, not {shown(value)}.")
    return int(number)


def check_share(name: str, value: object, *, allow_one: bool = False) -> float:
    number = _as_number(value)
    if not (0 < number < 1 or (allow_one and number == 1)):
        upper = "at most 1" if allow_one else "below 1"
        raise EnsembleFormulaError(
            f"{name} must be a number above 0 and {upper}, not {shown(value)}."
        )
    return number


def check_flag(name: str, value: object) -> bool:
    # Text such as "FALSE" would otherwise count as true.
    if not (getattr(value, "ndim", 0) == 0 and value in (True, False)):
        raise EnsembleFormulaError(f"{name} must be True or False, not {shown(value)}.")
    return bool(value)


def print_settings(digits: int | None, scipen: int, usual_digits: int = 4) -> tuple[int, int]:
    """A summary's checked `digits` and `scipen`."""
    checked = usual_digits if digits is None else check_count("digits", digits, most=22)
    return checked, check_count("scipen", scipen, least=-9, most=9999)


def check_arguments(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f" It takes: {', '.join(known) or 'none'}."
            raise EnsembleFormulaError(f"{owner} has no argument {name!r}.{hint}")


def known_arguments(function: Callable[P, R]) -> Callable[P, R]:
    """Make a misspelt keyword our error, with a suggestion, rather than a TypeError."""

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs and (known := _keywords(function)) is not None:
            owner = function.__qualname__.removesuffix(".__init__")
            check_arguments(owner, kwargs, known)
        return function(*args, **kwargs)

    return checked


@cache
def _keywords(function: Callable[..., object]) -> tuple[str, ...] | None:
    """The keywords that a function takes, or None if it takes any."""
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return None
    return tuple(
        each.name
        for each in parameters
        if each.name != "self" and each.kind is not each.VAR_POSITIONAL
    )


def _as_number(value: object) -> float:
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
