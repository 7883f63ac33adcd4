"""Save a fitted model to a file, and load it again."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path
from platform import python_version
from typing import Any, BinaryIO
from weakref import WeakKeyDictionary
from zipfile import ZipFile

from ..checks import check_flag, known_arguments
from ..core.fit import Fit
from ..errors import EnsembleFormulaError
from ..runtime.atomic import replacing
from .archive import ArchiveReader, ArchiveWriter, Damage
from .classes import FORMAT_VERSION, saved_name
from .decoding import Decoder
from .encoding import Encoder

_LIBRARIES = ("ensemble_formula", "numpy", "pandas", "scipy", "numba", "lightgbm", "scikit-learn")
_versions_in_files: WeakKeyDictionary[Fit, dict[str, str]] = WeakKeyDictionary()


@known_arguments
def save(fit: Fit, path: str | os.PathLike[str], keep_data: bool = False) -> None:
    """Write a fitted model to one file, which this and every later release can `load`.

    Parameters
    ----------
    fit : Fit
        Any fitted model.
    path : str or path
        The file to write. If writing fails, an earlier file of that name stays whole.
    keep_data : bool, default False
        Whether the file holds the training rows, which residuals, diagnostic plots and `update`
        need. It never holds a column that the model does not use.

    Returns
    -------
    None

    Examples
    --------
    >>> ef.save(ef.lm("y ~ x", {"y": [2, 4, 6.3], "x": [1, 2, 3]}), "line.ef")
    >>> ef.load("line.ef").predict({"x": [4]}).round(2).tolist()
    [8.4]
    """
    check_fit_and_path("save", fit, path)
    keep_data = check_flag("keep_data", keep_data)
    with replacing(path) as temporary, ZipFile(temporary, "w") as file:
        archive = ArchiveWriter(file)
        try:
            model = Encoder(fit, archive, keep_data).describe()
            archive.finish({"versions": versions(fit)} | model, FORMAT_VERSION)
        except (EnsembleFormulaError, Damage) as error:
            raise EnsembleFormulaError(f"Cannot save this model. {error}") from error


@known_arguments
def load(
    path: str | os.PathLike[str],
    *,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    trusted: Collection[str | type] = (),
) -> Fit:
    """Read a model that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The model's file.
    functions : mapping of str to callable, optional
        Your own functions that the model calls, since files hold none.
    trusted : collection of str or class, default ()
        The classes that loading may use besides this package's and scikit-learn's, such as a
        model of your own. Each is the class itself, or its name as "module.Class".

    Returns
    -------
    Fit
        The model, which predicts as it did when saved.

    Examples
    --------
    >>> own = {"double": lambda x: 2 * x}
    >>> ef.save(ef.lm("y ~ double(x)", {"y": [2, 4, 6], "x": [1, 2, 3]}, functions=own), "own.ef")
    >>> ef.load("own.ef", functions=own).coef().round(2)["double(x)"].item()
    1.0
    """
    functions = {} if functions is None else functions
    if not (isinstance(functions, Mapping) and all(map(callable, functions.values()))):
        raise EnsembleFormulaError('functions must map names to functions, as in {"f": f}.')
    if not isinstance(path, str | os.PathLike):
        raise EnsembleFormulaError(f"load takes the name of a file, not a {type(path).__name__}.")
    try:
        with Path(path).expanduser().open("rb") as file:
            return _read(file, functions, _by_name(trusted))
    except OSError as error:
        raise EnsembleFormulaError(f"Cannot load {path}: {error.strerror}.") from error
    except EnsembleFormulaError as error:
        raise EnsembleFormulaError(f"Cannot load {path}. {error}") from error


def versions(fit: Fit) -> dict[str, str]:
    """Of Python and the libraries: those in use, or for a loaded model those that saved it."""
    return _versions_in_files.get(fit) or _versions_in_use()


def check_fit_and_path(function: str, fit: object, path: object) -> None:
    if not (isinstance(fit, Fit) and isinstance(path, str | os.PathLike)):
        raise EnsembleFormulaError(
            f"{function} takes a fitted model and then the name of a file, not a "
            f"{type(fit).__name__} and a {type(path).__name__}."
        )


def _by_name(trusted: object) -> dict[str, type | None]:
    listed = [trusted] if isinstance(trusted, str | type) else trusted
    if not (isinstance(listed, Collection) and all(isinstance(x, str | type) for x in listed)):
        raise EnsembleFormulaError('trusted must list classes or names, as in ["module.Class"].')
    names: dict[str, type | None] = {each: None for each in listed if isinstance(each, str)}
    return names | {saved_name(each): each for each in listed if isinstance(each, type)}


def _read(
    file: BinaryIO, functions: Mapping[str, Callable[..., Any]], trusted: Mapping[str, type | None]
) -> Fit:
    if file.read(2) != b"PK":
        raise EnsembleFormulaError(
            "It is not a model that save() wrote. Pickles and R's .rds files cannot be loaded."
        )
    try:
        with ZipFile(file) as zipped:
            archive = ArchiveReader(zipped, os.fstat(file.fileno()).st_size, FORMAT_VERSION)
            model = archive.model
            _check_needs(model, functions, trusted)
            fit = Decoder(archive, functions, trusted).build(model["records"])
            _versions_in_files[fit] = {name: str(each) for name, each in model["versions"].items()}
            return fit
    except EnsembleFormulaError:
        raise
    except MemoryError as error:
        raise EnsembleFormulaError("It needs more memory than is free.") from error
    except ImportError as error:
        raise EnsembleFormulaError(f"It needs a library that is missing: {error}.") from error
    except Exception as error:
        # zipfile, json, Arrow, NumPy and skops each have their own errors for damaged input.
        reason = error if isinstance(error, Damage) else f"{type(error).__name__}: {error}"
        raise EnsembleFormulaError(
            f"It is damaged, cut short or not a saved model ({reason}). Copy it again from its "
            "source, or save the model again."
        ) from error


def _check_needs(
    model: dict[str, Any], functions: Collection[str], trusted: Collection[str]
) -> None:
    if lacking := [name for name in model["functions"] if name not in functions]:
        example = ", ".join(f"{name!r}: ..." for name in lacking)
        raise EnsembleFormulaError(
            "The model uses functions of your own, and files hold no code. Pass them again, as in "
            f"load(path, functions={{{example}}})."
        )
    if foreign := [name for name in model["needs_trust"] if name not in trusted]:
        raise EnsembleFormulaError(
            "The model holds code by name, which loading would import and prediction would run. "
            f"If you trust the file and these names, use load(path, trusted={foreign})."
        )


@cache
def _versions_in_use() -> dict[str, str]:
    from importlib.metadata import version

    return {name: version(name) for name in _LIBRARIES} | {"Python": python_version()}
