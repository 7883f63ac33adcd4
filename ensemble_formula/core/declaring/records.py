"""How specs and fits are declared."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields, is_dataclass
from functools import cache, partial, wraps
from typing import Any, TypeVar, cast, dataclass_transform

from ...checks import check_arguments, check_choice, check_count, check_flag, known_arguments
from ...errors import EnsembleFormulaError
from .docstrings import with_parameters

T = TypeVar("T")


def option(
    *,
    default: T,
    alias: str | None = None,
    check: Callable[[str, Any], object] | None = None,
    kw_only: bool = True,
) -> T:
    """Declare an option with more than a default.

    Users call it `alias`, if that is a name that its field cannot have. `check(name, value)`
    refuses a wrong value or gives the one to keep: see `checked_options`.
    """
    return field(default=default, kw_only=kw_only, metadata={"alias": alias, "check": check})


def whole_number(default: T, least: int = 1, most: float = math.inf) -> T:
    """Declare an option that `check_count` checks."""
    return option(default=default, check=partial(check_count, least=least, most=most))


def one_of(*choices: str, default: T) -> T:
    """Declare an option that `check_choice` checks."""
    return option(default=default, check=partial(check_choice, choices=choices))


@cache
def aliases(cls: Any) -> dict[str, str]:
    """By field, the name that users know it by, where that differs."""
    return {each.name: alias for each in fields(cls) if (alias := each.metadata.get("alias"))}


def checked_options(spec: Any) -> dict[str, Any]:
    """The options that declare a check, and the flags. None passes where it is the default."""
    cls: type = type(spec)
    return {
        name: (each.metadata.get("check") or check_flag)(each.metadata.get("alias") or name, value)
        for name, each in _fields_to_check(cls).items()
        if (value := getattr(spec, name)) is not None or each.default is not None
    }


@cache
def _fields_to_check(cls: Any) -> dict[str, Field[Any]]:
    # From every base, so that a subclass which only changes a default keeps the check.
    declared = (each for base in cls.__mro__[::-1] if is_dataclass(base) for each in fields(base))
    return {f.name: f for f in declared if f.metadata.get("check") or isinstance(f.default, bool)}


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field, option))
def record(cls: type[T]) -> type[T]:
    """Declare a Spec or a Fit: a frozen dataclass whose methods refuse unknown arguments.

    Parameters
    ----------
    cls : type
        The class. Its annotated attributes become keyword arguments.

    Returns
    -------
    type
        The same class.

    Examples
    --------
    >>> @ef.extend.record
    ... class Shallow(ef.Tree):
    ...     max_depth: int = 2
    >>> Shallow("y ~ x").max_depth
    2
    """
    made: Any = dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
    for name, member in list(vars(made).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            checked = known_arguments(member)
            setattr(made, name, _on_instances(checked, cls) if name == "fit" else checked)
    if hasattr(made, "_check_given"):
        made.__init__ = _taking_options(made)
        made.__doc__ = with_parameters(made.__doc__, inspect.signature(made), made.__mro__[1:])
    return made


def _taking_options(cls: Any) -> Callable[..., None]:
    """A spec's constructor under the names that users know, after its own look at them."""
    construct, signature = cls.__init__, inspect.signature(cls.__init__)
    renamed = {name: alias for name, alias in aliases(cls).items() if name in signature.parameters}
    parameters = [
        p.replace(name=renamed.get(p.name, p.name)) for p in signature.parameters.values()
    ]
    known = [p.name for p in parameters[1:]]
    takes_any = parameters[-1].kind is inspect.Parameter.VAR_KEYWORD
    owner = cls.__name__

    @wraps(construct)
    def checked(self: Any, /, *args: Any, **given: Any) -> None:
        if given:
            self._check_given(given)
            if not takes_any:
                check_arguments(owner, (name for name in given if name not in renamed), known)
        for name, alias in renamed.items():
            if alias in given:
                given[name] = given.pop(alias)
        construct(self, *args, **given)

    checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return checked


def _on_instances(method: Callable[..., T], cls: type) -> Callable[..., T]:
    @wraps(method)
    def checked(self: object = None, /, *args: Any, **kwargs: Any) -> T:
        if not isinstance(self, cls):
            raise EnsembleFormulaError(
                'A spec needs its brackets and formula before fit, as in Lm("y ~ x").fit(data).'
            )
        return method(self, *args, **kwargs)

    return checked


def per_row() -> Any:
    """Declare a field that holds something for each training row, which saving leaves out."""
    return field(default=None, metadata={"per_row": True})


def finding() -> Any:
    """Declare a field of plain tables that prediction never reads, so that a file may lack it."""
    return field(default=None, metadata={"finding": True})


class Conditional:
    """A method that some fits of a class lack."""

    def __init__(self, applies: Callable[[Any], bool], method: Any) -> None:
        self.applies, self.method = applies, known_arguments(method)

    def __get__(self, fit: object, cls: type) -> Any:
        if fit is not None and not self.applies(fit):
            raise AttributeError(f"This model has no {self.method.__name__}().")
        return self.method.__get__(fit, cls)


def only_if(applies: Callable[[Any], bool]) -> Callable[[T], T]:
    """Make a method absent from the fits for which it means nothing."""
    return cast("Callable[[T], T]", partial(Conditional, applies))
