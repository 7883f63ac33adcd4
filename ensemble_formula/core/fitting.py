"""Gives a fitting function the options of its spec, which declares and describes them."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from .declaring.docstrings import with_parameters
from .spec import Spec

F = TypeVar("F", bound=Callable[..., Any])


def fitting(spec: type[Spec]) -> Callable[[F], F]:
    """Spell out a fitting function's `**options` in its signature and its docstring.

    Parameters
    ----------
    spec : subclass of Spec
        The spec that the function passes its options to.

    Returns
    -------
    decorator
        It gives back the same function.

    Examples
    --------
    >>> @ef.extend.fitting(ef.Lm)
    ... def ols(formula: str, data, **options):
    ...     return ef.Lm(formula, **options).fit(data)
    >>> "weights : " in ols.__doc__
    True
    """

    def decorate(function: Any) -> Any:
        own = inspect.signature(function)
        named = {name: p for name, p in own.parameters.items() if p.kind is not p.VAR_KEYWORD}
        options = [
            p if p.kind is p.VAR_KEYWORD else p.replace(kind=p.KEYWORD_ONLY)
            for name, p in inspect.signature(spec).parameters.items()
            if name not in named
        ]
        function.spec = spec
        function.__signature__ = own.replace(parameters=[*named.values(), *options])
        function.__doc__ = with_parameters(function.__doc__, function.__signature__, [spec])
        return function

    return decorate
