"""The parts of an ensemble's summary, from its plain findings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..core.fit import Fit
from ..render.number_format import format_number, format_numbers, format_p_values
from ..render.printed_tables import frame_block, matrix_block
from ..render.summary import PrintedTable

WIDTH = 80
_NOISE_LEVEL = 0.05
# The usual metrics, as a sentence names them.
LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "rsq_trad": "R²",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "auc": "AUC",
}
HEADLINE = {"members": "Members"} | {key: x[0].upper() + x[1:] for key, x in LABELS.items()}
_SHARES = {"weight": "Weight", "conf_low": "2.5 %", "conf_high": "97.5 %"}
_CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}
_HEADINGS = HEADLINE | _SHARES | _CRITERIA | {f"{key}_se": "Std. Error" for key in LABELS}


def rows_line(counts: Mapping[str, int] | None, offered: int, scheme: str) -> str:
    if counts is None:
        return "No held-out rows, so no errors are shown."
    text = f"Held-out rows: {counts['rows']}"
    if counts["units"] < counts["rows"]:
        text += f" in {counts['units']} groups"
    if left_out := offered - counts["rows"]:
        text += f" ({left_out} more could not be scored)"
    return f"{text}\nFrom {scheme}" if scheme else text


def notes_on_gaps(members: Mapping[str, Fit]) -> tuple[str, ...]:
    names = ", ".join(name for name, fit in members.items() if fit.sample.fillings)
    return (
        (f"For {names}, gaps are imputed by the median or the commonest level.",) if names else ()
    )


def member_block(
    table: pd.DataFrame, models: list[str], baseline: Floats | None, digits: int, scipen: int
) -> PrintedTable:
    """The table of members, whose last two columns are an error and its standard error."""
    table = table.round(dict.fromkeys(_SHARES, digits))
    table.insert(0, "Model", models)
    if baseline is not None:
        table.loc["(baseline)"] = ["constant", *[np.nan] * (table.shape[1] - 3), *baseline]
    return frame_block(table.rename(columns=_HEADINGS), digits, scipen)


def averaged_block(table: pd.DataFrame, digits: int, scipen: int) -> PrintedTable:
    numbers = {
        "Estimate": "estimate",
        "Std. Error": "std_error",
        "Adjusted SE": "adjusted_se",
        "z value": "statistic",
    }
    columns = [(name, format_numbers(table[key], digits, scipen)) for name, key in numbers.items()]
    p_values = format_p_values(table["p_value"], max(1, digits - 1), scipen)
    return matrix_block(table["term"].tolist(), [*columns, ("Pr(>|z|)", p_values)])


def verdict(scores: Mapping[str, Any], metric: str, how: str, digits: int, scipen: int) -> str:
    """The ensemble's error, and how it compares with the best member's."""
    difference, best = scores["difference"], scores["best_member"]
    error, spread, size, noise = (
        format_number(abs(scores[key]), digits, scipen)
        for key in (metric, f"{metric}_se", "difference", "difference_se")
    )
    first = f"\nEnsemble: {how} {LABELS[metric]} {error} (std. error {spread})"
    if not difference:
        return f"{first}\nIt is level with the best member, {best}."
    side = "beats" if difference < 0 else "trails"
    clear = "more than noise" if scores["p_value"] < _NOISE_LEVEL else "within noise"
    p_value = format_p_values([scores["p_value"]], max(1, digits - 2), scipen)[0]
    return (
        f"{first}\nIt {side} the best member, {best}, by {size} (std. error {noise}):\n"
        f"{clear}, p-value {p_value}."
    )
