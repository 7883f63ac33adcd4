import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ensemble_formula as ef
from benchmarks.coverage import simulate
from tests.every_model import example_table, fit_model


def study(n=400, seed=0):
    random = np.random.default_rng(seed)
    a, b, u, e = random.normal(size=(4, n))
    x, g = a**2 + u, random.choice(["p", "q", "r"], n)
    return pd.DataFrame(
        {"y": x / 2 + 2 * a**2 + b + (g == "q") + e, "x": x, "a": a, "b": b, "g": g}
    )


def slope(*arguments, **options):
    row = ef.effects(*arguments, variables="x", **options).tidy().iloc[0]
    return np.array([row["estimate"], row["std_error"]])


def assert_near(found, truth):
    assert abs(found[0] - truth) < 3 * found[1] < 0.4


def test_intervals_cover_where_those_of_lm_do_not():
    ours = simulate("effects", "interacting", 300, 60)
    assert ours["covered"] >= 0.88
    assert abs(ours["bias"]) < 0.6 * ours["sd"]
    assert simulate("lm", "interacting", 300, 20)["covered"] < 0.2


def test_intervals_are_about_as_short_as_those_of_a_right_lm():
    ours, theirs = (simulate(method, "linear", 500, 10)["width"] for method in ("effects", "lm"))
    assert 0.95 < ours / theirs < 1.15


def test_terms_have_the_names_of_lm():
    rows = study().assign(
        o=pd.Categorical(np.arange(400) % 3, ordered=True),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(400) * 7 % 365, "D"),
        **{"is it": np.arange(400) % 7 > 2},
    )
    formula = "y ~ x + poly(a, 2) + exp(b) + g + o + day + `is it`"
    result, fit = ef.effects(formula, rows), ef.lm(formula, rows)
    assert result.coefficient_names == fit.coefficient_names[1:]
    assert (abs(result.coef() - fit.coef()[1:]) < 3 * np.sqrt(np.diag(result.vcov()))).all()
    assert "Estimate Std. Error t value Pr(>|t|)" in " ".join(str(result).split())
    assert "gq" in str(ef.regression_table({"OLS": fit, "Flexible": result}, vcov="HC1"))
    assert len(result.plot().axes[0].get_yticks()) == len(result.coef())


def test_with_nothing_to_adjust_for_it_is_lm_with_hc3():
    rows = study().assign(w=np.arange(400) % 4 + 1)
    fit = ef.lm("y ~ x + I(x^2)", rows, weights="w")
    ours, theirs = ef.effects(fit).tidy(), fit.tidy(vcov="HC3")[1:]
    assert_allclose(ours["estimate"], theirs["estimate"], rtol=1e-6)
    assert_allclose(ours["std_error"], theirs["std_error"], rtol=0.01)


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([1e-6, -3.0, 1e9]))
def test_units_and_the_order_of_rows_do_not_matter(seed, unit):
    rows = study(200, seed)
    changed = rows.assign(x=(rows["x"] + 50) * unit, a=rows["a"] * abs(unit), y=rows["y"] + 1e4)
    found = slope("y ~ .", changed.sample(frac=1, random_state=seed))
    assert_allclose(found * [unit, abs(unit)], slope("y ~ .", rows), rtol=1e-4)


@pytest.mark.parametrize("name", ["lm", "ranger", "average", "stack"])
def test_a_fit_gives_its_rows_and_variables(name):
    fit = fit_model(name, example_table())
    table = fit.rows().frame.table
    assert_allclose(slope(fit), slope(f"{fit.response.label} ~ x + z + g", table))


def test_a_fit_gives_its_weights_and_groups_also_when_saved(tmp_path):
    rows = study().assign(w=np.arange(400) % 3, firm=np.arange(400) // 8)
    fit = ef.ensemble("y ~ .", rows, members=[ef.Lm()], weights="w", groups="firm", seed=1)
    result = ef.effects(fit, variables="x")
    assert (result.n_groups, result.test_df, result.nobs) == (50, 49, 266)
    expected = slope("y ~ .", rows, weights="w", groups="firm")
    assert_allclose(slope(fit), expected)
    ef.save(fit, tmp_path / "fit.model")
    loaded = ef.load(tmp_path / "fit.model")
    assert_allclose(slope(loaded, rows), expected)
    with pytest.raises(ef.EnsembleFormulaError, match="Pass data="):
        ef.effects(loaded)


def test_weights_choose_the_population():
    rows = study(1000)
    rows["y"] += 2 * rows["x"] * (rows["g"] == "p")
    assert_near(slope("y ~ .", rows, weights=np.where(rows["g"] == "p", 1e-4, 1)), 0.5)


def test_copies_add_no_precision():
    rows = study()
    assert_allclose(slope("y ~ .", pd.concat([rows] * 3)), slope("y ~ .", rows), rtol=0.1)


@pytest.mark.parametrize("learner", [None, ef.Lm("y ~ I(a^2) + b + firm")])
def test_a_factor_of_the_groups_is_still_held_fixed(learner):
    rows, firm = study(600), np.arange(600) // 24
    shift = 2 * np.sin(firm**2)
    rows = rows.assign(x=rows["x"] + shift, y=rows["y"] + 3 * shift, firm=firm.astype(str))
    assert_near(slope("y ~ . + firm", rows, groups="firm", learner=learner, seed=1), 0.5)


def test_a_large_factor_is_held_fixed_and_an_identifier_left_out():
    rows, level = study(1500), np.arange(1500) // 3
    shift = 2 * np.sin(level**2)
    rows = rows.assign(x=rows["x"] + shift, y=rows["y"] + 3 * shift, town=level.astype(str))
    result = ef.effects("y ~ x + a + b + town + id", rows.assign(id="n" + rows.index.astype(str)))
    assert result.coefficient_names == ["x", "a", "b"]
    assert_near(result.tidy().iloc[0, 1:3].to_numpy(), 0.5)
    assert "own value: id" in result.notes[0]
    assert "too many levels to list: town" in result.notes[1]


def test_a_gap_in_a_confounder_does_not_bias_the_slope():
    rows = study(800)
    rows.loc[::3, "a"] = np.nan
    assert_near(slope("y ~ .", rows), 0.5)
    assert ef.effects("y ~ .", rows, "x").n_dropped == 267
    assert ef.effects("y ~ .", rows, "x", na_action="learn").nobs == 800


@pytest.mark.parametrize("learner", [None, ef.Lm()])
def test_where_most_rows_have_gaps_they_are_kept(learner):
    rows = study()
    rows.loc[rows.index % 4 > 0, "b"] = np.nan
    rows.loc[:9, "g"] = None
    with pytest.warns(ef.EnsembleFormulaWarning, match="not held fixed"):
        result = ef.effects("y ~ .", rows, learner=learner, seed=1)
    assert result.nobs == 400
    assert result.coef().notna().all()
    assert abs(result.coef()["b"] - 1) < 3 * result.vcov().loc["b", "b"] ** 0.5


def test_a_variable_that_others_determine_has_no_estimate():
    rows = study()
    rows = rows.assign(bend=np.exp(rows["b"]), is_p=rows["g"] == "p", same=1)
    with pytest.warns(ef.EnsembleFormulaWarning, match="all but determine b, .*bend, is_p"):
        result = ef.effects("y ~ .", rows)
    assert result.coef().dropna().index.tolist() == ["x", "a", "gq"]
    assert "the same in every row: same" in result.notes[0]


def test_a_level_lost_with_its_rows_is_not_the_reference():
    rows = study()
    rows.loc[rows["g"] == "p", "b"] = np.nan
    assert ef.effects("y ~ .", rows, "g").coef().dropna().index.tolist() == ["gr"]


def test_a_level_of_one_row_is_not_given_a_tiny_error():
    rows = study()
    rows.loc[0, "g"] = "z"
    assert ef.effects("y ~ .", rows, "g").tidy()["std_error"].iloc[-1] > 0.8


def test_classes_give_differences_in_probability():
    rows = study()
    event = rows["y"] > 2
    two = slope("y ~ .", rows.assign(y=np.where(event, "yes", "no")))
    assert_allclose(two, slope("y ~ .", rows.assign(y=1.0 * event)))
    three = ef.effects("y ~ .", rows.assign(y=pd.qcut(rows["y"], 3, ["lo", "mid", "hi"])), "b")
    assert three.coefficient_names == ["lo:b", "mid:b", "hi:b"]
    assert three.coef().sum() == pytest.approx(0, abs=1e-8)
    assert three.coef()["hi:b"] > 0.05


def test_the_seed_fixes_a_learner_and_moves_it_little():
    rows, learner = study(), ef.Ranger(num_trees=30)
    found = np.array([slope("y ~ .", rows, learner=learner, seed=seed) for seed in (1, 1, 2, 3, 4)])
    assert found[0, 0] == found[1, 0] != found[2, 0]
    assert found[1:, 0].std(ddof=1) < found[:, 1].mean() / 2


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ .", {"variables": "xx"}, "no variable 'xx'"),
        ("y ~ .", {"learner": "ranger"}, "must be a spec"),
        ("y ~ .", {"groups": "a > 0"}, "at least 3 groups"),
        ("y ~ .", {"weights": [1] * 10 + [0] * 390}, "Only 10 rows"),
        ("y ~ .", {"na_action": "drop"}, "na_action must be"),
        ("y ~ 1", {}, "no variable whose effect"),
        ("y ~ x + offset(a)", {}, "cannot use offset"),
        ("y ~ x + I(a / 0)", {}, "infinite"),
        ("cbind(y, a) ~ x", {}, "several columns"),
        ("I(0 * y) ~ x", {}, "same in every row"),
        (ef.Lm("y ~ x"), {}, "Give a fitted model"),
    ],
)
def test_mistakes_are_named(formula, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.effects(formula, study(), **options)
