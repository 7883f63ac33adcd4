"""Given the same predictions, the estimates are those of R's tmle and of DoubleML."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from ensemble_formula.core.folds import Folds
from ensemble_formula.explain.debiased import cross_fitting
from ensemble_formula.explain.debiased.arms import Arms
from ensemble_formula.explain.debiased.effects import partial_out
from ensemble_formula.explain.debiased.targeting import Predictions
from tests.tables import load_answers


def give(monkeypatch, outcomes, chances):
    given = Predictions(np.array(outcomes), np.array([1 - np.array(chances), chances]))
    monkeypatch.setattr(Arms, "predictions", lambda *_: [given])


@pytest.mark.parametrize("name", ["numbers", "binary", "weighted", "clustered"])
def test_tmle_equals_r(name, monkeypatch):
    answers = load_answers("tmle")
    case = answers["cases"][name]
    give(monkeypatch, case["outcomes"], answers["propensity"])
    rows = {"y": case["y"], "t": answers["treatment"], "row": np.sqrt(np.arange(189))}
    result = ef.treatment_effect("y ~ row", rows, "t", weights=case["weights"], groups=case["id"])
    estimates, variances = result.coef().to_numpy(), np.diag(result.vcov())
    ours = [estimates[0], variances[0]]
    theirs = [*case["difference"].values()]
    for k, key in enumerate(["ratio", "odds"] if case["ratio"] else [], start=1):
        ours += [estimates[k], variances[k] / estimates[k] ** 2]
        theirs += case[key].values()
    assert len(theirs) == 2 * len(estimates)
    assert_allclose(ours, theirs, rtol=1e-8)
    assert result.n_bounded > 0


@pytest.mark.parametrize(("estimand", "score"), [("ate", "ATE"), ("att", "ATTE")])
def test_aipw_equals_double_ml(estimand, score, monkeypatch):
    answers = load_answers("double_ml")
    case = answers[score]
    give(monkeypatch, [case["ml_g0"], case["ml_g1"]], case["ml_m"])
    row = ef.treatment_effect("y ~ a + b", answers["rows"], "t", estimand, "aipw").tidy().iloc[0]
    # DoubleML divides by n, where tmle and we divide by n - 1.
    expected = [case["estimate"], case["std_error"] * np.sqrt(200 / 199)]
    assert_allclose([row["estimate"], row["std_error"]], expected, rtol=1e-10)


def test_partialling_out_equals_double_ml():
    answers = load_answers("double_ml")
    rows, case = pd.DataFrame(answers["rows"]), answers["slope"]
    y, x = ((rows[a] - case[b]).to_numpy()[None] for a, b in [("y", "ml_l"), ("x", "ml_m")])
    slope = partial_out(y, x, np.ones(200))
    ours = [slope.values[0], np.linalg.norm(slope.influence)]
    assert_allclose(ours, [case["estimate"], case["std_error"]], rtol=1e-10)


def test_effects_equals_double_ml_on_the_same_folds(monkeypatch):
    answers = load_answers("double_ml")
    rows, case = pd.DataFrame(answers["rows"]), answers["slope"]
    monkeypatch.setattr(cross_fitting, "random_folds", lambda *_: Folds(np.arange(200) % 5 + 1, ""))
    row = ef.effects("y ~ x + a + b", rows, "x", learner=ef.Lm()).tidy().iloc[0]
    assert row["estimate"] == pytest.approx(case["estimate"], rel=1e-10)
    # Our standard error is HC3, and DoubleML's is HC0.
    residuals = {"y": rows["y"] - case["ml_l"], "x": rows["x"] - case["ml_m"]}
    errors = [ef.lm("y ~ x - 1", residuals).vcov(kind).iloc[0, 0] ** 0.5 for kind in ("HC0", "HC3")]
    assert_allclose([case["std_error"], row["std_error"]], errors, rtol=1e-6)
