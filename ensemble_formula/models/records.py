"""How specs and fits are declared."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

from ..checks import known_arguments

if TYPE_CHECKING:
    pass

T = TypeVar("T")


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """Make a Spec or Fit a frozen dataclass whose public methods refuse unknown arguments."""
    cls = dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, known_arguments(member))
    return cls


def per_row() -> Any:
    """Declare a field that holds something for each training row, which saving leaves out."""
    return field(default=None, metadata={"per_row": True})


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
