"""Opens an estimator under another version of scikit-learn than the one that saved it.

scikit-learn promises nothing here. So what a newer version expects and the file lacks is filled
in, and the estimator must then repeat the answers that it gave to a few made-up rows when saved.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Collection, Mapping
from functools import cache
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

from ...errors import EnsembleFormulaError
from .archive import Damage
from .estimators import check_uncompressed, read_estimator

# Since 1.10, trees and their ensembles note which columns are categories. Earlier, none were.
_NO_CATEGORIES = {"is_categorical_": None, "_preprocessor": None}


def description(estimator: Any) -> dict[str, Any]:
    """What the estimator's record holds beside it."""
    try:
        answers = _answers(estimator)
    except Exception:
        answers = None  # It refuses made-up rows, as an encoder of known categories does.
    return {"scikit-learn": sklearn.__version__, "answers": answers}


def read_saved_estimator(
    content: bytes, trusted: Collection[str], record: Mapping[str, Any]
) -> Any:
    check_uncompressed(content)
    version, expected = record["scikit-learn"], record.get("answers")
    if version == sklearn.__version__:
        return read_estimator(content, trusted)
    try:
        estimator = read_estimator(_portable(content, expected is not None), trusted, _adapt)
        if expected is not None:
            np.testing.assert_allclose(_answers(estimator), expected, rtol=1e-6, atol=1e-12)
        elif "answers" not in record:
            _try_predicting(estimator)
    except (Damage, MemoryError, Warning):
        raise
    except Exception as error:
        reason = "it predicts otherwise" if isinstance(error, AssertionError) else repr(error)
        raise EnsembleFormulaError(
            f"It holds an estimator from scikit-learn {version} that does not work the same under "
            f"{sklearn.__version__} ({reason}). Run `pip install scikit-learn=={version}`, or fit "
            "the model again."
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


def _try_predicting(estimator: Any) -> None:
    """Version 1 files hold no answers, but what is lacking can still show now and not later."""
    try:
        _answers(estimator)
    except ValueError:
        return  # It refuses made-up rows.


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
    state = vars(part)
    for name, default in _option_defaults(type(part)).items():
        if not hasattr(type(part), name):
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
