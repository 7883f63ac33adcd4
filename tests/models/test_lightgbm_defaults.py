"""Where LightGBM's own defaults give a wrong model: offsets, scales, small tables, positions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from benchmarks import lightgbm_parameters

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(600, 4)), columns=["x", "z", "w", "noise"])
TABLE["g"] = RANDOM.choice(list("abcde"), 600)
TABLE["y"] = np.exp(1.5 + (TABLE.x + (TABLE.g == "a") + TABLE.noise / 3) / 3)
TABLE["share"], TABLE["two"] = TABLE.y / (TABLE.y + 20), TABLE.y > 7
AMOUNTS = ["regression", "l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie"]
RESPONSES = dict.fromkeys(AMOUNTS, "y") | {"binary": "two", "xentropy": "share"}


def predicted(formula, table, nrounds=10, **options):
    return ef.lightgbm(formula, table, nrounds, **options).predict(table).to_numpy()


def test_rare_claims_are_predicted_in_their_number():
    random = np.random.default_rng(1)
    table = pd.DataFrame({"x": random.normal(size=4000), "days": random.uniform(1, 365, 4000)})
    table["claims"] = random.poisson(4e-4 * table.days)
    total = predicted("claims ~ x + offset(log(days))", table, 100, objective="poisson").sum()
    assert total == pytest.approx(table.claims.sum(), rel=0.03)


@pytest.mark.parametrize("objective", [*RESPONSES, "xentlambda"])
@pytest.mark.parametrize("options", [{}, {"reg_sqrt": True}, {"weights": "exp(z)"}])
def test_a_constant_in_the_offset_changes_nothing(objective, options):
    formula = f"{RESPONSES.get(objective, 'share')} ~ x + offset(o)"
    near, far = (
        predicted(formula, TABLE.assign(o=TABLE.w / 9 + shift), 3, objective=objective, **options)
        for shift in (0, 16)
    )
    assert_allclose(far, near, rtol=1e-5)


@pytest.mark.parametrize("objective", [each for each in RESPONSES if each != "mape"])
@pytest.mark.parametrize("root", [False, True])
def test_a_constant_offset_is_no_offset(objective, root):
    formula, options = f"{RESPONSES[objective]} ~ x", {"objective": objective, "reg_sqrt": root}
    moved = predicted(f"{formula} + offset(o)", TABLE.assign(o=-8), 2, **options)
    assert_allclose(moved, predicted(formula, TABLE, 2, **options), atol=1e-5)


def test_mape_starts_from_the_constant_with_the_least_loss():
    start = predicted("y ~ one + offset(z)", TABLE.assign(one=1), objective="mape") - TABLE.z
    losses = [(abs(TABLE.y - TABLE.z - start - step) / TABLE.y).sum() for step in (0, -0.02, 0.02)]
    assert np.argmin(losses) == 0


@pytest.mark.parametrize(
    ("objective", "family"),
    [("poisson", "quasipoisson"), ("gamma", "Gamma(link = log)"), ("xentropy", "quasibinomial")],
)
def test_the_start_is_a_glms_intercept(objective, family):
    table, y = TABLE.assign(one=1), RESPONSES[objective]
    glm = ef.glm(f"{y} ~ offset(z)", table, family=family, weights="exp(w)")
    found = predicted(f"{y} ~ one + offset(z)", table, objective=objective, weights="exp(w)")
    assert_allclose(found, glm.predict(table, type="response"), rtol=1e-4)


@pytest.mark.parametrize("weight", [1e-300, 1e-6, 1 / 600, 1e9, 1e300])
@pytest.mark.parametrize("formula", ["y ~ x + g", "two ~ x + g"])
def test_equal_weights_far_from_1_give_the_unweighted_fit(formula, weight):
    found = predicted(formula, TABLE, weights=np.full(600, weight))
    assert_allclose(found, predicted(formula, TABLE), rtol=1e-12)


@pytest.mark.parametrize("objective", AMOUNTS)
@pytest.mark.parametrize("unit", [1e-60, 1e-9, 1e25, 1e60])
def test_the_response_may_have_any_unit(objective, unit):
    usual = predicted("y ~ x + g", TABLE, 30, objective=objective)
    found = predicted("y ~ x + g", TABLE.assign(y=TABLE.y * unit), 30, objective=objective) / unit
    assert np.abs(found - usual).mean() < 0.15 * usual.std()


@pytest.mark.parametrize(
    "options", [{}, {"reg_sqrt": True}, {"boosting": "rf", "feature_fraction": 0.5}]
)
def test_a_rescaled_model_reports_in_the_responses_unit(options):
    tiny = TABLE.assign(y=TABLE.y * 2.0**-80)
    usual, scaled = (ef.lightgbm("y ~ x + g", t, 5, valids=t, **options) for t in (TABLE, tiny))
    assert_allclose(scaled.predict(TABLE) * 2.0**80, usual.predict(TABLE))
    assert_allclose(scaled.evaluations() * 2.0**160, usual.evaluations())
    parts = scaled.predict(TABLE, type="contrib")
    assert_allclose(parts.sum(axis=1), scaled.predict(TABLE, type="raw"))


def test_a_rescaled_poisson_metric_is_in_the_responses_unit():
    tiny = TABLE.assign(y=TABLE.y / 1e5)
    fit = ef.lightgbm("y ~ x", tiny, 5, objective="poisson", valids=tiny)
    mean = fit.predict(tiny)
    assert_allclose(fit.glance().valid_poisson, (mean - tiny.y * np.log(mean)).mean(), rtol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + g + offset(z)"])
def test_a_response_far_from_zero_keeps_its_differences(formula):
    found = predicted(formula, TABLE.assign(y=TABLE.y + 1e10))
    assert_allclose(found - 1e10, predicted(formula, TABLE), atol=1e-3)


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize(("unit", "origin"), [(1e-50, 0), (1e305, 0), (1e12, 0), (1, 1e9)])
def test_a_predictor_may_have_any_unit(unit, origin, linear, tmp_path):
    table = TABLE.assign(x=TABLE.x * unit + origin)
    fit = ef.lightgbm("y ~ x", table, 10, linear_tree=linear)
    usual = predicted("y ~ x", TABLE, linear_tree=linear)
    assert np.abs(fit.predict(table) - usual).mean() < 0.03
    ef.save(fit, tmp_path / "model")
    assert ef.load(tmp_path / "model").predict(table).equals(fit.predict(table))


def test_rows_of_weight_zero_are_absent():
    both = pd.concat([TABLE[:200].assign(x=-9999, y=1e9, k=0), TABLE.assign(k=1)])
    with_idle, without = (
        ef.lightgbm("y ~ x + g", each, 10, weights="k", valids=each) for each in (both, both[200:])
    )
    assert with_idle.predict(TABLE).equals(without.predict(TABLE))
    assert with_idle.tidy().equals(without.tidy())
    assert with_idle.evaluations().equals(without.evaluations())


@pytest.mark.parametrize(
    ("count", "levels"), [(45, 3), (60, 6), (150, 4), (150, 30), (199, 4), (210, 5), (1000, 200)]
)
def test_a_small_table_keeps_its_factor(count, levels):
    random = np.random.default_rng(count)
    level = np.arange(2 * count).reshape(2, -1) % levels
    train, test = (
        pd.DataFrame({"g": each.astype(str), "x": random.normal(size=count)}).assign(
            y=40 * each / levels + random.normal(size=count)
        )
        for each in level
    )
    fit = ef.lightgbm("y ~ g + x", train)
    assert np.sqrt(np.mean((fit.predict(test) - test.y) ** 2)) < (1.3 if levels < 5 else 2)
    assert "min_data_per_group" in str(fit.summary())


@pytest.mark.parametrize("sizes", [(135, 15), (120, 15, 15), (360, 45, 45, 45)])
def test_rare_levels_are_told_apart(sizes):
    level = np.arange(len(sizes)).repeat(sizes)
    table = TABLE[: len(level)].assign(g=level.astype(str), y=lambda t: 10 * level + t.noise)
    assert np.abs(predicted("y ~ g + x", table, 100) - 10 * level).mean() < 0.5


def test_constraints_by_name_are_those_by_position(tmp_path):
    named = ef.lightgbm("y ~ g + x", TABLE, 5, mc={"x": -1})
    assert (named.predict(TABLE) == predicted("y ~ g + x", TABLE, 5, mc=[0, -1])).all()
    assert ef.partial_dependence(named, "x").yhat.is_monotonic_decreasing
    ef.save(named, tmp_path / "model")
    assert ef.load(tmp_path / "model").spec.params == {"monotone_constraints": {"x": -1}}


@pytest.mark.parametrize("sets", [[[1], [2, 3]], [[2, 3]], [["z"], ["w"]]])
def test_interaction_constraints_drop_no_variable(sets):
    fit = ef.lightgbm("y ~ x + z + w", TABLE, 5, interaction_constraints=sets)
    assert fit.importance()["x"] > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone_constraints": [1, 1]}, "direction to g"),
        ({"monotonic_cst": {"g": -1}}, "direction to g"),
        ({"monotone_constraint": "1,0,0"}, "3 values, but the formula has 2 variables: x, g"),
        ({"mc": {"xx": 1}}, "'xx', which is not among"),
        ({"mc": [2, 0]}, "from -1 to 1"),
        ({"feature_penalty": [1]}, "feature_contri has 1 values"),
        ({"interaction_constraints": [[0, 1]]}, "from 1 to 2, not 0"),
        ({"interaction_constraints": [1, 2]}, "list of lists"),
        ({"forced_splits": "absent.json"}, "FileNotFoundError"),
        ({"metric": "rmes"}, "Did you mean 'rmse'"),
    ],
)
def test_parameters_are_checked_against_the_formula(options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.lightgbm("y ~ x + g", TABLE, **options)


def test_forced_splits_need_room_and_a_variable_that_varies(tmp_path):
    path = tmp_path / "splits.json"
    path.write_text('{"feature": 1, "threshold": 0, "left": {"feature": 0, "threshold": 0}}')
    assert ef.lightgbm("y ~ x + z", TABLE, 2, fs=path).importance("frequency")["z"] > 0
    with pytest.raises(ef.EnsembleFormulaError, match="Raise num_leaves or max_depth"):
        ef.lightgbm("y ~ x + z", TABLE, fs=path, max_depth=1)
    with pytest.raises(ef.EnsembleFormulaError, match="feature 1"):
        ef.lightgbm("y ~ x + z", TABLE.assign(z=1), fs=path)


def test_mistaken_parameters_give_a_fit_or_our_error(tmp_path):
    names = ["forcedsplits_filename", "monotone_constraints_method"]
    found = lightgbm_parameters.outcomes(lightgbm_parameters.cases(tmp_path, names))
    assert {outcome for _, outcome in found} == {"fit", "error"}
