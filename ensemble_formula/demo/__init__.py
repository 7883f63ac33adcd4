"""Runs the flights analysis, and sets its figures beside the published ones."""

import runpy
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

import pandas as pd

TOLERANCE = 1e-5

# As the post prints them.
PUBLISHED = {
    "Forest, out of bag": {"RMSE": "11.08573", "R squared": "0.9276561"},
    "Validation RMSE": {"lightgbm": "10.40880", "ranger": "10.96209", "lm": "14.73962"},
    "Validation R squared": {"lightgbm": "0.9347398", "ranger": "0.9302306", "lm": "0.8684178"},
    "Fit-based weights": {"lightgbm": "0.3765479", "ranger": "0.3575422", "lm": "0.2659099"},
    "Test RMSE": {
        "model_based": "9.492409",
        "lightgbm": "10.290113",
        "ranger": "10.968544",
        "fit_based": "11.057728",
        "equal_weight": "11.311836",
        "lm": "14.621943",
    },
}


def run(folder: Path) -> bool:
    """Print the analysis and write its plots. True if every figure is within the tolerance."""
    agrees = report_agreement(analyse(folder))
    print(f"Plots: {', '.join(str(path) for path in sorted(folder.glob('flights_*.png')))}")
    return agrees


def analyse(folder: Path) -> dict[str, Any]:
    """Run flights.py in a folder, and return its variables."""
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        return runpy.run_module(f"{__name__}.flights")


def report_agreement(analysis: Mapping[str, Any]) -> bool:
    forest = analysis["forest"]
    computed = {
        "Forest, out of bag": {"RMSE": forest.prediction_error**0.5, "R squared": forest.r_squared},
        "Validation RMSE": analysis["on_validation"]["rmse"],
        "Validation R squared": analysis["on_validation"]["rsq"],
        "Fit-based weights": analysis["fit_based"].coef(),
        "Test RMSE": analysis["on_test"]["rmse"],
    }
    rows = {}
    for title, figures in PUBLISHED.items():
        for name, printed in figures.items():
            value, decimals = computed[title][name], len(printed.partition(".")[2])
            verdict = "ok" if abs(value - float(printed)) <= TOLERANCE else "DIFFERS"
            rows[title, name] = f"{value:.{decimals}f}", printed, verdict
    table = pd.DataFrame(list(rows.values()), pd.Index(rows), ["here", "the post", ""])
    differing = int((table[""] != "ok").sum())
    print(f"\nBeside the post's figures\n{table.to_string()}\n")
    print(f"{len(table) - differing} of {len(table)} figures are within {TOLERANCE:g} of the post.")
    return differing == 0
