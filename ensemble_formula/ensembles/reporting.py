"""An ensemble's summary and its main plot."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING

from ..checks import print_settings
from ..render.number_format import format_number, format_numbers, format_p_values
from ..render.printed_tables import frame_block, matrix_block
from ..render.summary import Summary, Table
from .assessment import Assessment
from .combining import information
from .combining.stacker import Stacker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .combined import EnsembleFit

_NOISE_LEVEL = 0.05
_WIDTH = 80
_HEADINGS = {
    "weight": "Weight",
    "conf_low": "2.5 %",
    "conf_high": "97.5 %",
    "rmse": "RMSE",
    "log_loss": "Log loss",
    "rmse_se": "Std. Error",
    "log_loss_se": "Std. Error",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
}
_IN_A_SENTENCE = {"rmse": "RMSE", "log_loss": "log loss"}


def summary(fit: EnsembleFit, digits: int | None, scipen: int) -> Summary:
    digits, scipen = print_settings(digits, scipen)
    found, table = fit.assessment, fit.member_table()
    shares = table.columns.intersection(["weight", "conf_low", "conf_high"])
    table[shares] = table[shares].round(digits)
    table.insert(0, "Model", [member.spec.name for member in fit.members.values()])
    blocks: list[str | Table] = [
        f"\nCall:\n{fit.spec.call()}\n",
        _rows_line(fit, found),
        *(fill(note, _WIDTH) for note in fit.notes),
        "\nMembers:",
        frame_block(table.rename(columns=_HEADINGS), digits, scipen),
    ]
    if note := getattr(fit.combiner, "note", None):
        blocks.append(note)
    if isinstance(fit.combiner, Stacker):
        blocks += ["\nStacker:", *fit.combiner.summary(digits, scipen).blocks]
        if fit.own_members is not None:
            blocks.append(
                "Held-out predictions can flatter the stacker's fit: trust the error below."
            )
    if fit.spec.method in information.CRITERIA and information.shares_a_scale(fit.members):
        for kind in ("full", "conditional"):
            blocks += [
                f"\nModel-averaged coefficients ({kind}):",
                _averaged(fit, kind, digits, scipen),
            ]
    if found is not None:
        blocks.append(_verdict(fit, found, digits, scipen))
    return Summary(*blocks, "")


def member_plot(fit: EnsembleFit) -> Figure:
    from ..render.ensemble_plots import members_plot

    found = fit.assessment
    if found is None:
        return members_plot(fit.member_table(), None, "", None)
    label = f"Held-out {_IN_A_SENTENCE[found.metric]} ± standard error"
    return members_plot(fit.member_table(), found.metric, label, found.errors[-1, 0])


def _rows_line(fit: EnsembleFit, found: Assessment | None) -> str:
    if found is None:
        return "No held-out rows, so no errors are shown."
    text = f"Held-out rows: {found.rows}"
    if found.units < found.rows:
        text += f" in {found.units} groups"
    if left_out := fit.nobs + fit.sample.n_dropped - found.rows:
        text += f" ({left_out} more could not be scored)"
    return f"{text}\nFrom {fit.scheme}" if fit.scheme else text


def _averaged(fit: EnsembleFit, kind: str, digits: int, scipen: int) -> Table:
    table = fit.averaged_coef(kind)
    numbers = {
        "Estimate": "estimate",
        "Std. Error": "std_error",
        "Adjusted SE": "adjusted_se",
        "z value": "statistic",
    }
    columns = [(name, format_numbers(table[key], digits, scipen)) for name, key in numbers.items()]
    p_values = format_p_values(table["p_value"], max(1, digits - 1), scipen)
    return matrix_block(table["term"].tolist(), [*columns, ("Pr(>|z|)", p_values)])


def _verdict(fit: EnsembleFit, found: Assessment, digits: int, scipen: int) -> str:
    gap, best = found.gap_to_best, list(fit.members)[found.best_member]
    error, spread, size, noise = (
        format_number(each, digits, scipen)
        for each in (*found.errors[-1], abs(gap.difference), gap.std_error)
    )
    how = "cross-validated" if fit.spec.learns else "held-out"
    first = f"\nEnsemble: {how} {_IN_A_SENTENCE[found.metric]} {error} (std. error {spread})"
    if not gap.difference:
        return f"{first}\nIt is level with the best member, {best}."
    side = "beats" if gap.difference < 0 else "trails"
    clear = "more than noise" if gap.p_value < _NOISE_LEVEL else "within noise"
    p_value = format_p_values([gap.p_value], max(1, digits - 2), scipen)[0]
    return (
        f"{first}\nIt {side} the best member, {best}, by {size} (std. error {noise}):\n"
        f"{clear}, p-value {p_value}."
    )
