"""Writes the files beside it. Run it with the package of format version 1, commit cfa7457.

That release wrapped the default `lm` member in a `Filled` when the table had gaps.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import ensemble_formula as ef

FOLDER = Path(__file__).parent
NEW = {"x": [0.5, None, 1.0, 0.0], "g": ["a", "b", None, "c"], "z": [1.0, 0.0, -1.0, None]}


def results(fit):
    member = fit.members["lm"]
    tables = {
        "intervals": fit.predict(NEW, interval="prediction", level=0.8),
        "tidy": fit.tidy(),
        "glance": fit.glance(),
        "importance": fit.importance(),
        "member's predictions": member.predict(NEW),
        "member's tidy": member.tidy(),
    }
    return {name: pd.DataFrame(each).to_dict("split") for name, each in tables.items()}


if __name__ == "__main__":
    from ensemble_formula.ensembles.filled import Filled

    draw = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": draw.normal(size=60), "g": list("aabc") * 15, "z": draw.normal(size=60)}
    )
    table["y"] = table.x + (table.g == "b") + table.z**2 + draw.normal(size=60)
    table.loc[::7, "x"], table.loc[::11, "g"] = np.nan, None
    members = {"lm": Filled(learner=ef.Lm()), "curve": ef.Lm("y ~ I(z^2)")}
    fit = ef.ensemble("y ~ .", table, members, seed=1)
    ef.save(fit, FOLDER / "gaps.model")
    ef.save(fit, FOLDER / "gaps_with_rows.model", keep_data=True)
    (FOLDER / "expected.json").write_text(json.dumps(results(fit)) + "\n")
