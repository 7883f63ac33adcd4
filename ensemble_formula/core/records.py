"""How specs and fits are declared."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, dataclass_transform

from ..checks import known_arguments
from ..errors import EnsembleFormulaError

T = TypeVar("T")


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """Make a Spec or Fit a frozen dataclass whose public methods refuse unknown arguments."""
    cls = dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            checked = known_arguments(member)
            setattr(cls, name, _on_instances(checked, cls) if name == "fit" else checked)
    return cls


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


def only_if(applies: Callable[[Any], bool]) -> Callable[[T], T]:
    """Make a method absent from the fits for which it means nothing."""

    def decorate(method: Any) -> Any:
        checked = known_arguments(method)

        def bind(fit: object) -> Any:
            if not applies(fit):
                raise AttributeError(f"This model has no {method.__name__}().")
            return checked.__get__(fit)

        return property(bind, doc=method.__doc__)

    return decorate
