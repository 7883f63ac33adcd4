"""The one error and the one warning that users meet."""

import os
import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class EnsembleFormulaError(ValueError):
    """A mistake in a formula, an argument or a table. The message names the cause and the remedy.

    >>> try:
    ...     ef.lm("y ~ weigth", {"y": [1, 2], "weight": [3, 5]})
    ... except ef.EnsembleFormulaError as error:
    ...     print("weight" in str(error))
    True
    """


class EnsembleFormulaWarning(UserWarning):
    """A result that needs a second look, such as a fit that did not converge.

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=ef.EnsembleFormulaWarning):
    ...     fit = ef.lm("y ~ x", {"y": [1, 3, 2], "x": [1, 2, 3]})
    """


def warn(message: str) -> None:
    """Give our warning at the user's own line, however deep in the package it arose."""
    ours, depth = os.path.dirname(__file__) + os.sep, 1
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_code.co_filename.startswith(ours) or frame.f_globals.get("__name__") == "contextlib"
    ):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, EnsembleFormulaWarning, stacklevel=depth)


def did_you_mean(name: str, options: Iterable[str]) -> str:
    """A sentence to append to a message, naming the nearest option; empty if none is near."""
    by_folded = {option.casefold(): option for option in options}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
