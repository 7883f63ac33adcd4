"""LightGBM's parameters and objectives, under their main names."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_choice, check_count, check_flag
from ...errors import EnsembleFormulaError, did_you_mean
from ...runtime.memory import check_length

_OBJECTIVE_ALIASES = {
    "regression": "regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse",
    "regression_l1": "l1 mean_absolute_error mae",
    "huber": "",
    "fair": "",
    "poisson": "",
    "quantile": "",
    "mape": "mean_absolute_percentage_error",
    "gamma": "",
    "tweedie": "",
    "binary": "",
    "multiclass": "softmax",
    "multiclassova": "multiclass_ova ova ovr",
    "cross_entropy": "xentropy",
    "cross_entropy_lambda": "xentlambda",
    "lambdarank": "",
    "rank_xendcg": "xendcg xe_ndcg xe_ndcg_mart xendcg_mart",
}
_OBJECTIVES = {
    name: main for main, others in _OBJECTIVE_ALIASES.items() for name in (main, *others.split())
}
MULTICLASS_OBJECTIVES = ("multiclass", "multiclassova")
CLASS_OBJECTIVES = ("binary", *MULTICLASS_OBJECTIVES)
RANKING_OBJECTIVES = ("lambdarank", "rank_xendcg")
LOG_OBJECTIVES = ("poisson", "gamma", "tweedie")
ADDITIVE_OBJECTIVES = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")

# LightGBM passes over a metric that it does not know.
_METRICS = (
    *_OBJECTIVES,
    *"gamma_deviance ndcg map mean_average_precision auc average_precision r2 binary_logloss "  # noqa: SIM905
    "binary_error auc_mu multi_logloss multi_error kullback_leibler kldiv none null custom "
    "na".split(),
)
# Parameters with a value for each feature, and that of a feature which a dict leaves out.
BY_FEATURE = {
    "monotone_constraints": 0,
    "feature_contri": 1,
    "max_bin_by_feature": 255,
    "cegb_penalty_feature_lazy": 0,
    "cegb_penalty_feature_coupled": 0,
}
_LISTS = ("metric", "label_gain", "eval_at", "auc_mu_weights", "gpu_device_id_list")
_FLAGS = frozenset(
    "deterministic force_col_wise force_row_wise bagging_by_query extra_trees first_metric_only "  # noqa: SIM905
    "xgboost_dart_mode uniform_drop use_quantized_grad quant_train_renew_leaf stochastic_rounding "
    "linear_tree is_enable_sparse enable_bundle use_missing zero_as_missing feature_pre_filter "
    "pre_partition is_unbalance boost_from_average reg_sqrt lambdarank_norm gpu_use_dp".split()
)
_CHOICES = {
    "objective": ("auto", *_OBJECTIVES),
    "boosting": ("gbdt", "gbrt", "dart", "goss", "rf", "random_forest"),
    "data_sample_strategy": ("bagging", "goss"),
    "monotone_constraints_method": ("basic", "intermediate", "advanced"),
}
_WORDS = ("tree_learner", "device_type", "forcedsplits_filename", "forcedbins_filename")
_LARGEST = 2**31 - 1
# Whole numbers, with bounds where LightGBM sets none and then fails, or learns nothing.
_WHOLE = dict.fromkeys(
    "num_iterations early_stopping_round num_leaves num_threads max_depth min_data_in_leaf "  # noqa: SIM905
    "bagging_freq max_drop min_data_per_group max_cat_to_onehot top_k verbosity max_bin "
    "min_data_in_bin lambdarank_truncation_level multi_error_top_k gpu_platform_id gpu_device_id "
    "num_gpu gpu_device_id_list".split(),
    (-_LARGEST, _LARGEST),
) | {
    "monotone_constraints": (-1, 1),
    "max_bin_by_feature": (2, _LARGEST),
    "max_cat_threshold": (1, 1_000_000),
    "bin_construct_sample_cnt": (1, _LARGEST),
    "num_grad_quant_bins": (2, 127),
    "saved_feature_importance_type": (0, 1),
    "eval_at": (1, _LARGEST),
}

# LightGBM knows these, but would ignore them here or take them against the formula.
_REFUSED_BECAUSE = {
    "categorical_feature": "Write factor(x) in the formula",
    "label_column ignore_column": "The formula chooses the columns",
    "weight_column": "Pass weights=",
    "group_column": "Pass groups=",
    "valid": "Pass valids=",
    "num_class": "The classes are counted from the response",
    "predict_raw_score predict_leaf_index predict_contrib": "Pass type= to predict",
    "start_iteration_predict num_iteration_predict": "Pass num_iteration= to predict",
    "predict_disable_shape_check pred_early_stop pred_early_stop_freq pred_early_stop_margin "
    "config task data input_model output_model output_result snapshot_freq header two_round "
    "save_binary parser_config_file convert_model convert_model_language precise_float_parser "
    "is_provide_training_metric metric_freq num_machines machines machine_list_filename "
    "local_listen_port time_out": "It belongs to LightGBM's own command line; leave it out",
}
_REFUSED = {name: why for names, why in _REFUSED_BECAUSE.items() for name in names.split()}
_ROW_FRACTIONS = ("bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction")


def under_main_names(given: Mapping[str, Any]) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for name, value in given.items():
        main = _main_name(name)
        if main in renamed:
            raise EnsembleFormulaError(f"{name} repeats the parameter {main}. Give it once.")
        renamed[main] = value
    return renamed


def checked_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters as plain values under their main names. Any without effect is an error."""
    named = under_main_names(given).items()
    checked = {name: _checked(name, value) for name, value in named if value is not None}
    checked = {name: value for name, value in checked.items() if value not in ([], {}, "")}
    if (name := checked.pop("objective", "auto")) != "auto":
        checked["objective"] = _OBJECTIVES[name]
    for name in _ROW_FRACTIONS:
        if checked.get(name, 1) != 1 and not checked.get("bagging_freq"):
            raise EnsembleFormulaError(
                f"{name} has no effect without bagging_freq. Add bagging_freq=1 to draw new rows "
                "in every round."
            )
    return checked


def _checked(name: str, value: Any) -> Any:
    check_length(name, value)
    if (
        name in BY_FEATURE
        and isinstance(value, pd.Series)
        and value.index.inferred_type == "string"
    ):
        value = value.to_dict()
    if name in BY_FEATURE and isinstance(value, Mapping):
        return {str(key): _single(name, each) for key, each in value.items()}
    if name == "interaction_constraints":
        if not _is_list(value) or (len(value) and not any(map(_is_list, value))):
            raise EnsembleFormulaError(
                f"{name} must be a list of lists of names, or of positions from 1, as in "
                '[["x"], ["z", "w"]].'
            )
        for each in value:
            check_length(name, each)
        return [list(map(_plain, each if _is_list(each) else [each])) for each in value]
    if name in BY_FEATURE or name in _LISTS:
        if isinstance(value, str):
            value = value.replace(",", " ").split()
        return [_single(name, each) for each in (value if _is_list(value) else [value])]
    return _single(name, value[0] if isinstance(value, list | tuple) and len(value) == 1 else value)


def _single(name: str, given: Any) -> Any:
    """A flag, a word or a finite number. As in LightGBM, each may be written as text."""
    value = _plain(given)
    word = value.lower() if isinstance(value, str) else value
    if name in _FLAGS:
        spelled = {"true": True, "+": True, "false": False, "-": False}
        return check_flag(name, spelled.get(word, value) if isinstance(word, str) else value)
    if name in _CHOICES or name == "metric":
        return check_choice(name, word, _CHOICES.get(name, _METRICS))
    if name in _WORDS:
        # LightGBM splits its parameters at these signs.
        if not isinstance(value, str) or any(each.isspace() or each in "=\0" for each in value):
            raise EnsembleFormulaError(f"{name} must be text without spaces or =, not {given!r}.")
        return value
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    if not isinstance(value, int | float) or isinstance(value, bool) or not -1e300 < value < 1e300:
        raise EnsembleFormulaError(f"{name} must be a finite number, not {given!r}.")
    if name.endswith("seed"):
        return check_count(name, value, -(2**63), 2**64)
    return check_count(name, value, *_WHOLE[name]) if name in _WHOLE else value


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _is_list(value: object) -> bool:
    kinds = list | tuple | set | range | np.ndarray | pd.Series | pd.Index
    return isinstance(value, kinds) and getattr(value, "ndim", 1) > 0


def _main_name(name: str) -> str:
    known = _main_names()
    if name not in known:
        ours = ["nrounds", "weights", "subset", "na_action", "valids", "groups", "functions"]
        raise EnsembleFormulaError(
            f"lightgbm has no argument or parameter {name!r}.{did_you_mean(name, [*known, *ours])}"
        )
    if known[name] in _REFUSED:
        raise EnsembleFormulaError(f"lightgbm does not take {name}. {_REFUSED[known[name]]}.")
    return known[name]


@cache
def _main_names() -> dict[str, str]:
    # The only way in Python to the list compiled into the installed engine.
    from lightgbm.basic import _ConfigAliases

    aliases = _ConfigAliases._get_all_param_aliases()
    return {name: main for main, names in aliases.items() for name in names}
