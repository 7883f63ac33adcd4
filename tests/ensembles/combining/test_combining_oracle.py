"""Weights and averaged coefficients against SuperLearner, quadprog, MuMIn and pROC."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from ensemble_formula.core.metrics import auc
from tests.tables import load_answers, load_table

ANSWERS = load_answers("combining")
MUMIN_COLUMNS = {
    "estimate": "Estimate",
    "std_error": "Std. Error",
    "adjusted_se": "Adjusted SE",
    "statistic": "z value",
    "p_value": "Pr(>|z|)",
}


@pytest.mark.parametrize("case", ANSWERS["super_learner"], ids=lambda case: case["table"])
def test_the_whole_ensemble_is_superlearners(case):
    table = load_table(case["table"])
    turn = np.arange(len(table))
    members = {
        name: ef.Glm(f"{case['response']} ~ {terms}", family=case["family"])
        for name, terms in case["formulas"].items()
    }
    weights = turn % 3 + 1 if case["weighted"] else None
    fit = ef.ensemble(f"{case['response']} ~ .", table, members, "nnls", turn % 5, weights=weights)
    assert_allclose(fit.held_out, case["held_out"], rtol=1e-9)
    assert_allclose(fit.coef(), case["nnls"], atol=1e-9)
    predictions = fit.predict(table, type="prob")["Yes"] if fit.classes else fit.predict(table)
    assert_allclose(predictions, case["predictions"], rtol=1e-9)
    assert_allclose(fit.update(method="min_variance").coef(), case["min_variance"], atol=1e-9)
    if not fit.classes:
        assert_allclose(fit.update(method="simplex").coef(), case["simplex"], atol=1e-9)


@pytest.mark.parametrize(
    "case", ANSWERS["model_average"], ids=lambda c: c["table"] + c["criterion"]
)
def test_model_averages_are_mumins(case):
    table, family = load_table(case["table"]), case["family"]
    members = [
        ef.lm(each, table) if family == "gaussian" else ef.glm(each, table, family)
        for each in case["formulas"]
    ]
    fit = ef.average(members, method=case["criterion"])
    assert_allclose(fit.coef(), case["weights"], rtol=1e-8)
    assert_allclose(fit.member_table()[case["criterion"]], case["values"], rtol=1e-10)
    for kind in "full", "conditional":
        ours, theirs = fit.averaged_coef(kind), case[kind]
        # MuMIn sorts the variables of an interaction; we keep the first member's order.
        ours.index = [":".join(sorted(term.split(":"))) for term in ours["term"]]
        assert sorted(ours.index) == sorted(theirs["term"])
        for name, heading in MUMIN_COLUMNS.items():
            assert_allclose(ours.loc[theirs["term"], name], theirs[heading], rtol=1e-7, atol=1e-15)
    assert "Model-averaged coefficients (conditional)" in str(fit.summary())


def test_the_area_under_the_curve_is_hand_and_tills():
    codes = load_table("fgl")["type"].cat.codes.to_numpy()
    area = auc(codes, np.array(ANSWERS["auc"]["scores"]), np.ones(len(codes)))
    assert area == pytest.approx(ANSWERS["auc"]["value"], rel=1e-12)
