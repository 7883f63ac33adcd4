"""The one error and the one warning that users meet."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import SequenceMatcher, get_close_matches

_SILENT = ContextVar("silent", default=False)


class EnsembleFormulaError(ValueError):
    """A mistake in a formula, an argument or a table. The message names the cause and the remedy.

    Examples
    --------
    >>> try:
    ...     ef.lm("y ~ weigth", {"y": [1, 2], "weight": [3, 5]})
    ... except ef.EnsembleFormulaError as error:
    ...     print("weight" in str(error))
    True
    """


class EnsembleFormulaWarning(UserWarning):
    """A result that needs a second look, such as a fit that did not converge.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=ef.EnsembleFormulaWarning):
    ...     fit = ef.lm("y ~ x", {"y": [1, 3, 2], "x": [1, 2, 3]})
    """


@contextmanager
def silently() -> Iterator[None]:
    """For trials that the user did not ask for. Python's own filters are shared by all threads."""
    token = _SILENT.set(True)
    try:
        yield
    finally:
        _SILENT.reset(token)


def warn(message: str) -> None:
    """Give our warning at the user's own line, however deep in the package it arose."""
    if _SILENT.get():
        return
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
    folded = name.casefold()
    for near in get_close_matches(folded, by_folded, n=5, cutoff=0.5):
        if _is_slip(folded, near):
            return f" Did you mean {by_folded[near]!r}?"
    return ""


def _is_slip(name: str, option: str) -> bool:
    """Whether a name is a typing slip or a short form, and not another word that looks alike."""
    if len(name) < 3 or sorted(name) == sorted(option):
        return set(name) == set(option)
    same_start, letters = name[0] == option[0], iter(option)
    if same_start and all(letter in letters for letter in name):
        return True
    likeness = SequenceMatcher(None, name, option).ratio()
    return likeness >= 0.75 and (same_start or abs(len(name) - len(option)) <= 1)


def shown(value: object) -> str:
    """A wrong argument, briefly, for a message."""
    if isinstance(value, type):
        return f"the class {value.__name__} (add brackets: {value.__name__}())"
    is_table = isinstance(value, Mapping) and value and all(map(_is_column, value.values()))
    if is_table or hasattr(value, "columns"):
        return "a table (the data comes second, after the formula; give other arguments by name)"
    text = repr(value)
    if len(text) <= 60 and "\n" not in text:
        return text
    return f"{text[:60]}..." if isinstance(value, str) else f"a {type(value).__name__}"


def _is_column(value: object) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str)
