"""Fits on which R warns: the same summary, and a note for each of R's warnings."""

import numpy as np
import pytest

import ensemble_formula as ef
from tests.tables import load_answers

CASES = load_answers("glm_warnings")
NOTES = {
    "did not converge": "did not converge",
    "fitted probabilities|fitted rates": "Separation|Fitted|boundary",
    "non-integer": "fractions",
    "stopped at boundary|step size truncated": "boundary",
}


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["kind"])


def fit_case(case):
    with pytest.warns(ef.EnsembleFormulaWarning):
        return ef.glm(case["formula"], case["table"], **case["options"])


def after_call(lines):
    return [line for line in lines[lines.index("", 1) :] if line and not line.startswith("Note:")]


@each([case for case in CASES if case["stable"]])
def test_the_summary_is_rs_wherever_rs_survives_reordering_the_rows(case):
    fit = fit_case(case)
    assert after_call(str(fit.summary()).split("\n")) == after_call(case["summary"])
    np.testing.assert_allclose(fit.coef(), np.array(case["coefficients"], float), rtol=1e-5)


@each(CASES)
def test_each_of_rs_warnings_has_a_note(case):
    notes, warned = " ".join(fit_case(case).notes), " ".join(case["warnings"])
    if case["boundary"] and not case["stable"]:  # rounding error decides when these stop
        warned = warned.replace("did not converge", "")
    expected = [
        ours for theirs, ours in NOTES.items() if any(part in warned for part in theirs.split("|"))
    ]
    assert expected
    for ours in expected:
        assert any(part in notes for part in ours.split("|")), warned
