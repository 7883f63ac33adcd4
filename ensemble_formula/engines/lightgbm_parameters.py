"""LightGBM's parameters and objectives, under their main names."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from ..checks import check_choice
from ..errors import EnsembleFormulaError, did_you_mean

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
    checked: dict[str, Any] = {}
    for name, value in under_main_names(given).items():
        if callable(value) or isinstance(value, Mapping):
            raise EnsembleFormulaError(f"{name} must be a number, a name or a list of those.")
        if value is not None:
            checked[name] = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if "objective" in checked:
        name = check_choice("objective", checked.pop("objective"), ("auto", *_OBJECTIVES))
        checked |= {} if name == "auto" else {"objective": _OBJECTIVES[name]}
    for name in _ROW_FRACTIONS:
        if checked.get(name, 1) != 1 and not checked.get("bagging_freq"):
            raise EnsembleFormulaError(
                f"{name} has no effect without bagging_freq. Add bagging_freq=1 to draw new rows "
                "in every round."
            )
    return checked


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
