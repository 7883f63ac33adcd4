"""Holds our model matrices against those that formulas.R wrote.

`python -m tests.oracle.formulas SEED COUNT` has R make a fresh batch, and counts the agreements.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from ensemble_formula import EnsembleFormulaError, EnsembleFormulaWarning
from ensemble_formula.formula import Formula, learn


def table_of(columns):
    return pd.DataFrame(columns).assign(
        h=lambda table: pd.Categorical(table.h, ["lo", "hi"]),
        o=lambda table: pd.Categorical(table.o, ["S", "M", "L"], ordered=True),
        u=lambda table: pd.Categorical(table.u, ["none", "r", "p", "q"]),
        day=lambda table: pd.to_datetime(table.day),
    )


def assert_close(ours, theirs):
    """Equal to 1e-10 of each value, or for values that cancel to nothing, 1e-12 of the largest."""
    theirs = np.array(theirs, float).reshape(np.shape(ours))
    # R's polynomial contrasts hold rounding errors of 1e-16 where the value is exactly 0.
    noise = np.finfo(float).eps * np.abs(np.nan_to_num(theirs)).max(initial=0)
    theirs[(ours == 0) & (np.abs(theirs) < noise)] = 0
    largest = np.abs(np.nan_to_num(theirs)).max(axis=-1, keepdims=True, initial=1)
    np.testing.assert_allclose(ours / largest, theirs / largest, rtol=1e-10, atol=1e-12)


def check(case, train, new):
    """Compare every name and value of one formula, and return the model frame."""
    with warnings.catch_warnings(action="ignore", category=EnsembleFormulaWarning):
        frame = learn(case["text"], train, contrasts=case["contrasts"])
        design = frame.design
        replayed = design.evaluate(new) if "new" in case else None
    assert str(Formula.parse(case["text"])) == " ".join(case["deparsed"].split())
    # R keeps the label of a response that it drops from the right side.
    labels = [label for label in case["terms"] if label != design.formula.response_label]
    assert [term.label for term in design.terms] == labels
    assert list(design.column_names) == case["names"]
    assert (design.assign + 1).tolist() == case["assign"] or labels != case["terms"]
    assert (frame.rows + 1).tolist() == case["rows"]
    assert_close(frame.matrix().T, case["columns"])
    assert (frame.response is None) == (case["response"] is None)
    if frame.response is not None:
        assert_close(frame.response.T, case["response"])
    assert design.has_offset == (case["offset"] is not None)
    if design.has_offset:
        assert_close(frame.offset, case["offset"])
    if replayed is not None:
        expected = np.array(case["new"]["columns"], float).reshape(-1, len(new))
        complete = ~replayed.missing().any(axis=1)
        assert complete.tolist() == (~np.isnan(expected).any(axis=0)).tolist()
        assert_close(replayed.take(complete).matrix().T, expected[:, complete])
        if design.has_offset:
            assert_close(replayed.offset, case["new"]["offset"])
    return frame


def try_fresh_batch(seed, count):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "answers.json")
        subprocess.run(["Rscript", "tests/oracle/formulas.R", seed, count, path], check=True)
        answers = json.loads(path.read_text(encoding="utf-8"))
    train, new = table_of(answers["train"]), table_of(answers["new"])
    agreed = 0
    for case in answers["random"]:
        try:
            check(case, train, new)
            agreed += 1
        except (AssertionError, EnsembleFormulaError) as error:
            print(case["text"], case["contrasts"] or "", repr(error)[:300], sep="\n    ")
    print(f"{agreed} of {count} formulas agree with R.")
    return agreed == int(count)


if __name__ == "__main__":
    sys.exit(not try_fresh_batch(*sys.argv[1:]))
