"""scikit-learn's estimators, through skops.

skops builds only the classes that it is told to trust, but does not look at what they hold. So
this module does: for training rows on saving, and for unsound indices on loading.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from typing import Any
from zipfile import ZIP_STORED, ZipFile

import numpy as np
import skops.io
from numpy.typing import NDArray
from scipy import sparse
from sklearn.neighbors import BallTree, KDTree

from ..errors import EnsembleFormulaError
from .archive import Damage

# Attributes that hold training rows, without which the estimator cannot predict.
_NEEDED_ROWS = (
    "_fit_X", "support_vectors_", "X_fit_", "X_train_", "X_", "X_thresholds_",
    "component_indices_", "quantiles_",
)  # fmt: skip
# Attributes with a value for each training row, which prediction never reads.
_SPARE_ROWS = (
    "_sample_weight", "oob_prediction_", "oob_decision_function_", "outliers_", "inlier_mask_",
    "labels_", "x_scores_", "y_scores_", "_x_scores", "_y_scores", "transduction_",
    "labeled_iter_",
)  # fmt: skip
_KERNELS = (
    "ConstantKernel DotProduct ExpSineSquared Exponentiation Matern Product RBF RationalQuadratic "
    "Sum WhiteKernel"
)
_SPLITTERS = (
    "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut PredefinedSplit RepeatedKFold "
    "RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold StratifiedKFold "
    "StratifiedShuffleSplit TimeSeriesSplit"
)
# Beyond skops' own list: what `_check` vouches for, and plain Python that only computes.
_TRUSTED = (
    "functools.partial",
    "numpy.dtype",
    "numpy.mean",
    "sklearn._loss.loss.HalfTweedieLoss",
    "sklearn._loss.loss.HalfTweedieLossIdentity",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.feature_selection._univariate_selection.f_regression",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.metrics._classification.accuracy_score",
    "sklearn.metrics._classification.log_loss",
    "sklearn.metrics._regression.mean_absolute_error",
    "sklearn.metrics._regression.mean_squared_error",
    "sklearn.metrics._regression.r2_score",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
    *(f"sklearn.gaussian_process.kernels.{name}" for name in _KERNELS.split()),
    *(f"sklearn.model_selection._split.{name}" for name in _SPLITTERS.split()),
)


def estimator_bytes(estimator: Any, keep_data: bool) -> tuple[bytes, list[str]]:
    """The estimator in skops' format, and the names in it that loading must be told to trust."""
    kind = type(estimator).__name__
    estimator = copy.deepcopy(estimator)
    for part in parts(estimator):
        _strip(part, keep_data)
    try:
        content = skops.io.dumps(estimator)
        foreign = sorted(set(skops.io.get_untrusted_types(data=content)) - set(_TRUSTED))
        read_estimator(content, foreign)
    except Exception as error:
        raise EnsembleFormulaError(
            f"skops cannot store this {kind} so that it loads again ({error}). A lambda inside it "
            "is the usual cause: put the transform in the formula, or pickle the model."
        ) from error
    return content, foreign


def check_uncompressed(content: bytes) -> None:
    with ZipFile(BytesIO(content)) as inner:
        if any(entry.compress_type != ZIP_STORED for entry in inner.infolist()):
            raise Damage("an estimator is compressed twice")


def read_estimator(
    content: bytes, trusted: Collection[str], adapt: Callable[[Any], None] | None = None
) -> Any:
    """`adapt` is given each part of the estimator before the part is checked."""
    estimator = skops.io.loads(content, trusted=[*_TRUSTED, *trusted])
    if adapt is not None:
        for part in list(parts(estimator)):
            adapt(part)
    for part in parts(estimator):
        _check(part)
    for part in list(parts(estimator)):
        _rebuild_search_tree(part)
    return estimator


def parts(root: Any) -> Iterator[Any]:
    """Every object within an estimator, once each."""
    waiting, seen = [root], {}
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type | str | int | float):
            continue
        seen[id(part)] = part
        yield part
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, np.ndarray):
            waiting += part.ravel().tolist() if part.dtype == object else []
        elif isinstance(part, list | tuple | set):
            waiting += part
        else:
            waiting += _state(part).values()


def _state(part: Any) -> dict[str, Any]:
    return getattr(part, "__dict__", {})


def _is_a(part: Any, *names: str) -> bool:
    """Like isinstance, without importing every module of scikit-learn."""
    return any(base.__name__ in names for base in type(part).__mro__)


def _strip(part: Any, keep_data: bool) -> None:
    state = _state(part)
    if isinstance(state.get("_tree"), KDTree | BallTree):
        state["_tree"] = None
    if keep_data:
        return
    if any(name in state for name in _NEEDED_ROWS):
        raise EnsembleFormulaError(
            f"{type(part).__name__} works from its training rows, so the file would hold them. "
            "If that is acceptable, save with keep_data=True."
        )
    if _is_a(part, "FeatureAgglomeration"):
        return  # Its labels_ are of columns.
    for name in state.keys() & _SPARE_ROWS:
        state[name] = None
    if state.get("store_cv_results"):
        state.pop("cv_results_", None)


def _rebuild_search_tree(part: Any) -> None:
    """A neighbour search tree is all indices, and quicker to build again than to check."""
    method = _state(part).get("_fit_method")
    if method in ("kd_tree", "ball_tree"):
        part._tree = (KDTree if method == "kd_tree" else BallTree)(
            part._fit_X, part.leaf_size, part.effective_metric_, **part.effective_metric_params_
        )


def _check(part: Any) -> None:
    state, sound = _state(part), True
    if sparse.issparse(part) and hasattr(part, "check_format"):
        part.check_format(full_check=True)
    elif "tree_" in state:
        sound = _is_sound_tree(part.tree_, part.n_features_in_)
    elif _is_a(part, "BaseForest", "BaseGradientBoosting") and "estimators_" in state:
        sound = _is_sound_forest(part)
    elif "_predictors" in state:
        sound = _is_sound_histogram_boosting(part)
    elif "support_vectors_" in state:
        sound = _is_sound_support(part)
    if not sound:
        raise Damage(f"the indices in a {type(part).__name__} are not sound")


def _splits_are_sound(
    is_leaf: NDArray[np.bool_], children: list[NDArray[Any]], features: NDArray[Any], width: int
) -> bool:
    """Whether every walk goes on to later nodes, ends, and reads columns that exist."""
    splits = np.flatnonzero(~is_leaf)
    reached = np.concatenate([side[splits] for side in children])
    return bool(
        len(is_leaf)
        and ((reached > np.tile(splits, 2)) & (reached < len(is_leaf))).all()
        and ((features[splits] >= 0) & (features[splits] < width)).all()
    )


def _is_sound_tree(tree: Any, width: int) -> bool:
    children = [tree.children_left, tree.children_right]
    return (
        0 < tree.node_count <= tree.capacity
        and tree.n_features == width
        and tree.n_outputs == 1 <= tree.max_n_classes
        and _splits_are_sound(children[0] == -1, children, tree.feature, width)
    )


def _is_sound_forest(forest: Any) -> bool:
    """These check the data's width once, and then hand it to their trees unchecked."""
    trees = np.ravel(np.array(forest.estimators_, dtype=object))
    if not all(_is_sound_tree(each.tree_, forest.n_features_in_) for each in trees):
        return False
    if _is_a(forest, "BaseForest"):
        return True
    scores = forest._raw_predict_init(np.zeros((1, forest.n_features_in_)))
    return bool(scores.shape == (1, forest.estimators_.shape[1]))


def _is_sound_histogram_boosting(model: Any) -> bool:
    known = model._bin_mapper.is_categorical_.astype(bool)
    for tree in (tree for trees in model._predictors for tree in trees):
        nodes, bitsets = tree.nodes, tree.raw_left_cat_bitsets
        is_leaf, children = nodes["is_leaf"] != 0, [nodes["left"], nodes["right"]]
        if not _splits_are_sound(is_leaf, children, nodes["feature_idx"], model.n_features_in_):
            return False
        by_level = nodes[~is_leaf & (nodes["is_categorical"] != 0)]
        if not (
            bitsets.shape[1:] == (8,)
            and (by_level["bitset_idx"] < len(bitsets)).all()
            and known[by_level["feature_idx"]].all()
        ):
            return False
    return bool(len(known) == model.n_features_in_)


def _is_sound_support(machine: Any) -> bool:
    count, by_class = len(machine.support_), machine._n_support
    pairs = len(by_class) * (len(by_class) - 1) // 2
    return bool(
        machine.kernel != "precomputed"
        and machine.support_vectors_.shape == (count, machine.n_features_in_)
        and machine._dual_coef_.shape == (len(by_class) - 1, count)
        and machine._intercept_.shape == (pairs,)
        and machine._probA.shape == machine._probB.shape in ((0,), (pairs,))
        and (by_class >= 0).all()
        and machine.n_support_.sum() == count
    )
