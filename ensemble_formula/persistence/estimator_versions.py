"""Opens an estimator under another version of scikit-learn than the one that saved it.

scikit-learn promises nothing here. So what a newer version expects and the file lacks is filled
in, and the estimator must then repeat the answers that it gave to a few made-up rows when saved.
"""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np
import scipy
import sklearn
from sklearn.base import BaseEstimator

from ..errors import EnsembleFormulaError
from .archive import Damage
from .skops_estimators import check_uncompressed, parts, read_estimator

_INSTALLED = {"scikit-learn": sklearn.__version__, "scipy": scipy.__version__}
# Since 1.10, trees and their ensembles note which columns are categories. Earlier, none were.
_NO_CATEGORIES = {"is_categorical_": None, "_preprocessor": None}


def description(estimator: Any) -> dict[str, Any]:
    """What the estimator's record holds beside it."""
    try:
        answers = _answers(estimator)
    except Exception:
        answers = None  # It refuses made-up rows, as an encoder of known categories does.
    return {"versions": _INSTALLED, "answers": answers}


def read_saved_estimator(
    content: bytes, trusted: Collection[str], record: Mapping[str, Any]
) -> Any:
    check_uncompressed(content)
    saved, expected = record["versions"], record.get("answers")
    others = [f"{name}=={saved[name]}" for name in _INSTALLED if saved[name] != _INSTALLED[name]]
    if not others:
        return read_estimator(content, trusted)
    try:
        estimator = read_estimator(_portable(content, expected is not None), trusted, _adapt)
        if expected is None:
            _check_without_answers(estimator, saved["scikit-learn"])
        elif not np.allclose(_answers(estimator), expected, rtol=1e-6, atol=1e-12):
            raise ValueError("it predicts otherwise")
    except (Damage, MemoryError, Warning):
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and "." not in str(error.name):
            raise  # A whole package is missing.
        raise EnsembleFormulaError(
            "It holds an estimator that does not work the same with the installed libraries "
            f"({error}). Run `pip install {' '.join(others)}`, or fit the model again."
        ) from error
    return estimator


def _answers(estimator: Any) -> list[float]:
    """For rows of zeros and ones, which are valid as numbers, as dummies and as level codes."""
    if not (width := getattr(estimator, "n_features_in_", 0)):
        return []
    rows = (np.arange(1, width + 1) % np.array([[1], [2], [3], [5], [width + 1]]) > 0).astype(float)
    with np.errstate(all="ignore"):
        answers = getattr(estimator, "predict_proba", estimator.predict)(rows)
    return np.nan_to_num(np.ravel(answers).astype(float)).tolist()


def _check_without_answers(estimator: Any, saved: str) -> None:
    """What is lacking should show now and not later. One change is known to show in no error."""
    with suppress(ValueError):  # It refuses made-up rows.
        _answers(estimator)
    if _calibrates_logits(saved) != _calibrates_logits(sklearn.__version__):
        for part in parts(estimator):
            affected = type(part).__name__ == "_CalibratedClassifier" and part.method != "isotonic"
            if affected and not hasattr(part.estimator, "decision_function"):
                raise ValueError("scikit-learn 1.10 changed how probabilities are calibrated")


def _calibrates_logits(version: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", version)[:2])) >= (1, 10)


def _portable(content: bytes, has_answers: bool) -> bytes:
    """skops' archive with each compiled tree as a plain pair, its arguments and its state."""

    def rewrite(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("__loader__") == "TreeNode":
            pair = [node["__reduce__"]["args"], node["content"]]
            kind = {"__class__": "tuple", "__module__": "builtins", "__loader__": "TupleNode"}
            return kind | {"content": pair, "__id__": node["__id__"]}
        if has_answers and "_sklearn_version" in node:
            # scikit-learn would warn of what the answers are about to settle.
            current = {"content": json.dumps(sklearn.__version__), "__id__": None}
            return node | {"_sklearn_version": node["_sklearn_version"] | current}
        return node

    rewritten = BytesIO()
    with ZipFile(BytesIO(content)) as source, ZipFile(rewritten, "w") as target:
        for name in source.namelist():
            entry = source.read(name)
            if name == "schema.json":
                entry = json.dumps(json.loads(entry, object_hook=rewrite)).encode()
            target.writestr(name, entry)
    return rewritten.getvalue()


def _adapt(part: Any) -> None:
    if not isinstance(part, BaseEstimator):
        return
    cls: type = type(part)
    state = vars(part)
    for name, default in _option_defaults(cls).items():
        if not hasattr(cls, name):
            state.setdefault(name, default)
    if "tree_" in state:
        part.tree_ = _compiled_tree(*part.tree_)
    if "categorical_features" in state and state.keys() & {"tree_", "estimators_"}:
        state.update(_NO_CATEGORIES | state)


@cache
def _option_defaults(cls: type) -> dict[str, Any]:
    options = inspect.signature(cls).parameters.values()
    return {each.name: each.default for each in options if each.default is not each.empty}


def _compiled_tree(arguments: tuple[Any, ...], state: dict[str, Any]) -> Any:
    """What the saved tree lacks is copied from a tree of one split on a number."""
    build, usual_arguments, usual_state = _stump(arguments[0]).__reduce__()
    saved, (split, leaf, _) = state["nodes"], usual_state["nodes"]
    nodes = np.empty(len(saved), split.dtype)
    nodes[:] = split
    nodes[saved["left_child"] == -1] = leaf
    for name in saved.dtype.names:
        nodes[name] = saved[name]
    tree = build(*arguments, *usual_arguments[len(arguments) :])
    tree.__setstate__(state | {"nodes": nodes})
    return tree


@cache
def _stump(width: int) -> Any:
    from sklearn.tree import DecisionTreeRegressor

    rows = np.repeat([[0.0], [1.0]], width, axis=1)
    return DecisionTreeRegressor(random_state=0).fit(rows, [0.0, 1.0]).tree_
