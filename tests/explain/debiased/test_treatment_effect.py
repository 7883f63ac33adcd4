import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import ensemble_formula as ef
from benchmarks.coverage import simulate


def study(n=600, seed=0):
    """The effect is 1 where g is p, and 3 where it is q, which is treated more often."""
    random = np.random.default_rng(seed)
    a, b, e = random.normal(size=(3, n))
    q = random.random(n) < 0.5
    t = 1 * (random.random(n) < 0.15 + 0.4 * q + 0.3 * (np.abs(a) > 0.7))
    y = t * (1 + 2 * q) + 2 * np.abs(a) + b + e
    return pd.DataFrame({"y": y, "t": t, "a": a, "b": b, "g": np.where(q, "q", "p")})


def assert_near(result, truths):
    table = result.tidy()
    assert (abs(table["estimate"] - truths) < 3 * table["std_error"]).all()
    assert (table["std_error"] < 0.25).all()


def test_intervals_cover():
    ours = simulate("treatment_effect", "curved", 300, 50)
    assert ours["covered"] >= 0.88
    assert abs(ours["bias"]) < 0.6 * ours["sd"]


@pytest.mark.parametrize("method", ["tmle", "aipw"])
def test_among_all_among_the_treated_and_by_subgroup(method):
    rows = study(1500)
    result = ef.treatment_effect("y ~ a + b", rows, "t", method=method, by="g")
    assert result.coefficient_names == ["t", "t | g: p", "t | g: q"]
    assert_near(result, [2, 1, 3])
    assert "same in all subgroups: p = " in result.notes[0]
    assert float(result.notes[0].split("= ")[1][:-1]) < 1e-10
    assert result.means["estimate"].diff().iloc[1] == pytest.approx(result.coef()["t"])
    treated = ef.treatment_effect("y ~ .", rows, "t", "att", method)
    assert_near(treated, 1 + 2 * (rows["g"][rows["t"] == 1] == "q").mean())
    assert treated.means["estimate"][1] == pytest.approx(rows["y"][rows["t"] == 1].mean())
    assert_near(ef.treatment_effect("y ~ .", rows, "t", weights=1 + 2 * (rows["g"] == "p")), 1.5)


def test_several_levels_are_each_compared_with_the_first():
    rows = study(1200)
    high = (rows["t"] == 1) & (rows.index % 2 == 0)
    levels = pd.Categorical.from_codes(rows["t"] + high, ["none", "low", "high"])
    result = ef.treatment_effect("y ~ .", rows.assign(t=levels, y=rows["y"] + high), "t")
    assert result.coefficient_names == ["tlow", "thigh"]
    assert_near(result, [2, 3])
    assert_allclose(result.propensities.sum(axis=1), 1)
    assert len(result.plot("overlap").axes) == 3


def test_a_binary_outcome_has_ratios_with_limits_on_the_log_scale():
    rows = study()
    result = ef.treatment_effect("y ~ .", rows.assign(y=np.where(rows["y"] > 3, "yes", "no")), "t")
    table, (p0, p1) = result.tidy(True), result.means["estimate"]
    assert table["term"].tolist() == ["t", "t (risk ratio)", "t (odds ratio)"]
    assert_allclose(table["estimate"], [p1 - p0, p1 / p0, p1 / (1 - p1) / (p0 / (1 - p0))])
    ratios = table[1:]
    assert_allclose(ratios["conf_low"] * ratios["conf_high"], ratios["estimate"] ** 2)
    edge = result.confint("t (risk ratio)", 1 - max(table["p_value"][1], 1e-9)).iloc[0, 0]
    assert edge >= 1 - 1e-6


def test_an_arm_without_events_has_a_difference_and_no_ratios():
    rows = study()
    result = ef.treatment_effect("y ~ .", rows.assign(y=(rows["y"] > 4) & (rows["t"] == 1)), "t")
    assert result.tidy()["std_error"].notna().tolist() == [True, False, False]


def test_without_covariates_it_is_the_difference_of_means():
    rows = study()
    result = ef.treatment_effect("y ~ 1", rows, "t", propensity=rows["t"].mean())
    expected = ef.lm("y ~ t", rows).tidy(vcov="HC3").iloc[1, 1:3].to_numpy(float)
    assert_allclose(result.tidy().iloc[0, 1:3].to_numpy(float), expected, rtol=0.005)


def test_specs_and_known_propensities():
    rows = study()
    rows["chance"] = 0.15 + 0.4 * (rows["g"] == "q") + 0.3 * (rows["a"].abs() > 0.7)
    known = ef.treatment_effect("y ~ .", rows, "t", propensity="chance")
    assert_allclose(known.propensities["1"], rows["chance"])
    assert "chance" not in known.balance["term"].tolist()
    options = {"learner": ef.Lm("y ~ t * g + abs(a) + b"), "propensity": ef.Glm(), "seed": 1}
    specs = ef.treatment_effect("y ~ a + b + g", rows, "t", **options)
    assert_near(specs, 2)
    logistic = ef.glm("t ~ a + b + g", rows, family="binomial").predict(type="response")
    assert_allclose(specs.propensities["1"], logistic, atol=0.06)


def test_clusters_widen_the_interval():
    rows, random = study(), np.random.default_rng(1)
    school = np.arange(600) // 15
    t = random.permutation(40)[school] % 2
    rows = rows.assign(t=t, y=t + rows["b"] + random.normal(size=40)[school] + rows["a"])
    plain, clustered = (
        ef.treatment_effect("y ~ b", rows, "t", groups=each).tidy()["std_error"][0]
        for each in (None, school)
    )
    assert clustered > 2 * plain


def test_poor_overlap_warns_and_is_counted():
    rows = study()
    rows["t"] = np.random.default_rng(1).random(600) < expit(4 * rows["b"])
    with pytest.warns(ef.EnsembleFormulaWarning, match="Poor overlap"):
        result = ef.treatment_effect("y ~ .", rows, "t")
    bound = 5 / np.sqrt(600) / np.log(600)
    assert result.n_bounded == (result.propensities.min(axis=1) < bound).sum() > 100


def test_weighting_improves_balance():
    result = ef.treatment_effect("y ~ .", study(), "t")
    balance = result.balance.set_index("term").abs()
    assert balance.loc["gq", "before"] > 0.7 > 0.1 > balance.loc["gq", "after"]
    assert result.plot("balance").axes[0].get_yticklabels()[0].get_text() == "gq"
    assert "Causal only if" in str(result)


def test_rows_without_a_treatment_are_dropped_and_small_subgroups_left_empty():
    rows = study()
    rows["t"] = rows["t"].where(rows.index >= 20)
    result = ef.treatment_effect("y ~ .", rows, "t", by="b > 2.6", na_action="learn")
    assert (result.nobs, result.n_dropped) == (580, 20)
    assert result.coef().isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ .", {"treatment": "tt"}, "must name a column"),
        ("y ~ .", {"treatment": "y"}, "is in the outcome"),
        ("y ~ .", {"treatment": "a"}, "use effects"),
        ("y ~ .", {"estimand": "ATC"}, "estimand must be"),
        ("y ~ .", {"by": "a"}, "Give a condition"),
        ("y ~ .", {"by": "y > 0"}, "known before"),
        ("y ~ .", {"propensity": "a"}, "above 0 and below 1"),
        ("y ~ .", {"weights": "t"}, "nothing to compare"),
        ("cut(y, 3) ~ .", {}, "3 classes"),
    ],
)
def test_mistakes_are_named(formula, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.treatment_effect(formula, study(), **{"treatment": "t"} | options)
