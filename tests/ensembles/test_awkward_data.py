"""Row order, wild values, idle rows, gaps, ids and new levels: the ensemble stays right."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import ensemble_formula as ef
from ensemble_formula.ensembles import importance
from ensemble_formula.models.smooth.additive import Additive
from tests.ensembles.helpers import curved, lines, watched_folds

Error, Warned = ef.EnsembleFormulaError, ef.EnsembleFormulaWarning
pytestmark = pytest.mark.filterwarnings("error")


def sloped(n=200, seed=0):
    draw = np.random.default_rng(seed)
    table = pd.DataFrame({"x": draw.normal(size=n), "z": draw.random(n)})
    return table.assign(y=3 * table.x + table.z + draw.normal(0, 0.5, n))


def with_value(table, column, value):
    return table.assign(**{column: table[column].mask(table.index == 7, value)})


def rmse(fit, table):
    return np.sqrt(((fit.predict(table) - table.y) ** 2).mean())


TABLE, NEW = sloped(), sloped(1000, seed=1)


def test_rows_in_a_regular_order_lose_no_predictor():
    table = sloped(24_000).assign(arm=["pre", "post"] * 12_000).eval("y = y + 5 * (arm == 'post')")
    fit = Additive("y ~ .").fit(table)
    post, pre = fit.predict({"x": [0, 0], "z": [0.5, 0.5], "arm": ["post", "pre"]})
    assert post - pre == pytest.approx(5, abs=0.05)


DAYS = pd.Series(pd.date_range("2023-01-01", periods=20, freq="MS").repeat(10))


@pytest.mark.parametrize("kind", ["str", "object", "category"])
@pytest.mark.parametrize("layout", ["%m/%d/%Y", "%B", "week %j"])
def test_time_without_a_true_order_is_refused(layout, kind):
    table = TABLE.assign(t=DAYS.dt.strftime(layout).astype(kind))
    for time in "t", "factor(t)", table.t:
        with pytest.raises(Error, match="order is unknown"):
            ef.ensemble("y ~ x", table, [ef.Lm()], time=time)


MONTHS = DAYS.dt.strftime("%b %Y")
TIMES = {
    "ISO text": DAYS.astype(str),
    "ISO categories, backwards": pd.Categorical(DAYS.astype(str), DAYS.astype(str).unique()[::-1]),
    "ordered categories": pd.Categorical(MONTHS, MONTHS.unique(), ordered=True),
    "date objects": DAYS.dt.date,
    "periods": DAYS.dt.to_period("M"),
    "long numbers": 2**62 + np.arange(200) // 10,
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_time_with_a_true_order_runs_forward(times):
    seen = watched_folds(TABLE.assign(t=times).sample(frac=1), time="t", folds=4)[1]
    assert len(seen) == 4
    assert all(old.index.max() < new.index.min() for old, new in seen)


def test_long_ids_stay_apart_as_groups_and_folds():
    table = TABLE.assign(id=2**62 + np.arange(200) % 12)
    assert ef.ensemble("y ~ .", table, [ef.Lm()], groups="id")._assessed.counts["units"] == 12
    assert ef.ensemble("y ~ .", table, [ef.Lm()], folds="id").folds.count == 12
    assert [part.id.nunique() for part in ef.split(table, [0.5, 0.5], 1, groups="id")] == [6, 6]


@pytest.mark.parametrize(
    "members", [None, [ef.Lm()], [ef.Sklearn(LinearRegression()), ef.Lm("y ~ x * poly(z, 2)")]]
)
def test_one_wild_value_does_not_decide_the_stated_error(members):
    fit = ef.ensemble("y ~ .", with_value(TABLE, "z", 99999), members, folds=5, seed=1)
    assert fit.glance()["rmse"].item() == pytest.approx(rmse(fit, NEW), rel=0.15)
    assert fit.held_out.abs().max(axis=None) < 12


def test_a_true_far_out_value_is_followed():
    table = with_value(TABLE, "x", 500).eval("y = 3 * x + z") + TABLE.assign(x=0, z=0) / 100
    fit = ef.ensemble("y ~ .", table, [ef.Lm()], seed=1)
    assert fit.held_out["lm"][7] == pytest.approx(table.y[7], rel=0.02)


@pytest.fixture(scope="module")
def default():
    return ef.ensemble("y ~ .", TABLE, folds=3, seed=1)


def test_a_far_out_row_is_named_and_does_not_run_away(default):
    with pytest.warns(Warned, match="z reaches 999, and its training range") as caught:
        far = default.predict({"x": 0, "z": 999}, interval="prediction")
    assert len(caught) == 1
    assert abs(far["fit"].item()) < 5


def test_a_far_out_row_gets_the_widest_interval():
    table = sloped(600).eval("y = 3 * x + (y - 3 * x - z) * exp(x)")
    fit = ef.ensemble("y ~ .", table, [ef.Lm()], seed=1)
    with pytest.warns(Warned, match="far outside"):
        far = fit.predict({"x": -2, "z": 9}, interval="prediction").eval("upr - lwr").item()
    assert far >= fit.predict(table, interval="prediction").eval("upr - lwr").max() - 1e-9


def test_a_trend_a_little_past_its_range_still_extrapolates(default):
    edge = TABLE.x.max()
    inside, past = default.predict({"x": [edge, edge + 1], "z": [0.5, 0.5]})
    assert past - inside > 2 * default.coef()["lm"] > 0


@pytest.mark.parametrize("members", [None, [ef.Lm("y ~ ns(x, 3) + ."), ef.Ranger(num_trees=50)]])
def test_rows_of_weight_zero_and_the_unit_of_weight_change_nothing(members):
    table = sloped(80).assign(w=np.arange(80) % 3 + 1.0, g=["a", "b"] * 40)
    idle = sloped(30, seed=2).assign(x=-9999.0, z=np.nan, w=0.0, g="c")
    padded = pd.concat([idle, table], ignore_index=True).eval("w = w / 7000")
    one, other = (
        ef.ensemble("y ~ .", each, members, folds=2, weights="w", seed=1)
        for each in (table, padded)
    )
    assert_allclose(other.predict(table), one.predict(table), rtol=1e-6)
    assert_allclose(other.importance(), one.importance(), rtol=1e-5)
    pd.testing.assert_frame_equal(other.glance(), one.glance())


def test_rows_of_weight_zero_count_in_no_other_function():
    table = curved(100, seed=1).assign(w=1)
    padded = pd.concat([table.head(20).assign(x=-9999, w=0), table], ignore_index=True)
    members, spline = lines(curved()), ef.Lm("y ~ ns(x, 3)", weights="w")
    for figures in (
        lambda rows: ef.average(members, rows, "simplex", weights="w").importance(),
        lambda rows: ef.stack("y ~ .", members, rows, weights="w").glance()[["rmse", "nobs"]],
        lambda rows: ef.cross_validate(spline, rows, seed=1),
    ):
        assert_allclose(figures(padded), figures(table))


@pytest.mark.parametrize("weights", ["w", "1 / w"])
def test_a_members_weights_are_no_predictor(weights):
    table = TABLE.assign(w=np.arange(200) % 4 + 1)
    fit = ef.ensemble("y ~ .", table, {"lm": ef.Lm(weights=weights)})
    assert fit.members["lm"].coef().equals(ef.lm("y ~ .", table, weights=weights).coef())
    assert fit.predict(NEW).notna().all()


EVENTS = TABLE.assign(y=(TABLE.y + 3 * NEW.x.head(200) > 2).astype(int))


def test_a_glm_inherits_the_family():
    members = {"glm": ef.Glm(), "bagged": ef.Bagging(learner=ef.Glm(), nbagg=2)}
    fit = ef.ensemble("y ~ .", EVENTS, members, folds=2, family="binomial")
    assert_allclose(fit.members["glm"].coef(), ef.glm("y ~ .", EVENTS, "binomial").coef())
    assert fit.update(method="y ~ .", learner=ef.Glm()).stacker.spec.family == "binomial"


@pytest.mark.parametrize("member", [ef.Lm(), ef.Glm(), ef.Sklearn(LinearRegression())], ids=str)
def test_gaps_are_imputed_for_a_member_that_needs_it(member, tmp_path):
    table = TABLE.assign(x=TABLE.x.mask(TABLE.z > 0.8), fold=np.arange(200) % 2)
    fit = ef.ensemble("y ~ .", table, {"a": member}, "equal", folds="fold")
    whole = ef.lm("y ~ x + z", table.fillna(table.x.median()))
    assert_allclose(fit.members["a"].coef(), whole.coef())
    ef.save(fit, tmp_path / "fit.model")
    for model in fit, fit.members["a"], ef.load(tmp_path / "fit.model"):
        assert_allclose(model.predict(table), whole.predict())
    rest, test = table[table.fold == 0], table[table.fold == 1]
    half = ef.lm("y ~ x + z", rest.fillna(rest.x.median()))
    assert_allclose(fit.held_out["a"][test.index], half.predict(test.fillna(rest.x.median())))


@pytest.mark.parametrize("members", [None, [ef.Lm()]])
def test_an_infinite_predictor_stands_at_the_end_of_the_range(members):
    table = with_value(TABLE, "z", np.inf)
    fit = ef.ensemble("y ~ .", table, members, folds=3, seed=1)
    assert len(fit.held_out) == 200
    assert rmse(fit, NEW) < 0.6
    with pytest.warns(Warned, match="far outside"):
        assert rmse(fit, table) < 0.6


@pytest.mark.parametrize(
    ("formula", "own"), [("y ~ .", None), ("y ~ .", "y ~ ."), ("y ~ x", "y ~ .")]
)
def test_a_column_that_names_rows_is_left_out(formula, own):
    table = TABLE.assign(name=[f"n{i}" for i in range(200)])
    with pytest.warns(Warned, match="Left out of `.`: name") as caught:
        fit = ef.ensemble(formula, table, [ef.Lm(own)], "equal")
    assert len(caught) == 1
    assert "Left out of `.`: name" in str(fit.summary())
    assert_allclose(fit.predict(NEW), ef.lm("y ~ .", TABLE).predict(NEW))


def test_new_levels_reach_every_member_with_one_warning():
    table = TABLE.assign(g=["a", "b", "b", "c"] * 50)
    valid = NEW.head(200).assign(g=table.g)
    members = {"lm": ef.lm("y ~ .", table), "tree": ef.tree("y ~ x + g", table)}
    models = {
        "ensemble": ef.ensemble("y ~ x", table, [ef.Lm("y ~ x + g"), ef.Lm("y ~ . * g")], "equal"),
        "average": ef.average(members),
        "stack": ef.stack("y ~ lm + tree + g", members, valid),
    }
    new = NEW.tail(20).assign(g=["a", "unseen"] * 10)
    for model in models.values():
        with pytest.warns(Warned, match="never saw") as caught:
            assert model.predict(new).notna().all()
        assert len(caught) == 1
        assert model.predict(new, new_levels="na").isna().tolist() == [False, True] * 10
        with pytest.raises(Error, match="unseen"):
            model.predict(new, new_levels="error")
    with pytest.warns(Warned, match="never saw") as caught:
        assert (ef.compare(models | members, new)["nobs"] == 20).all()
    assert len(caught) == 1


def test_a_level_that_a_fold_lacks_still_gets_a_held_out_prediction():
    table = TABLE.assign(g=["lone"] + ["a", "b"] * 99 + ["z"])
    members = [ef.Lm(), ef.Glm(), ef.Tree(), ef.Sklearn(LinearRegression())]
    held_out = ef.ensemble("y ~ .", table, members, folds=3).held_out
    assert len(held_out) == 200
    assert held_out.sub(table.y, axis=0).loc[[0, 199]].abs().max(axis=None) < 3


def test_compare_warns_of_training_rows_even_among_others():
    members = lines(curved())
    for rows in curved(), pd.concat([curved(300, seed=1), curved().head(30)], ignore_index=True):
        with pytest.warns(Warned, match="training rows of a, b, c"):
            ef.compare(members, rows)


def test_a_wide_ensemble_keeps_its_importance_when_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(importance, "_CELLS_IN_ALL", 0)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 501))).add_prefix("v")
    fit = ef.ensemble("y ~ .", table.eval("y = v7"), [ef.Lm("y ~ v7 + v8")], folds=2)
    ef.save(fit, tmp_path / "wide.model")
    kept = ef.load(tmp_path / "wide.model").importance()
    assert (len(kept), kept.index[0]) == (501, "v7")


def test_a_response_of_zeros_and_ones_gives_risks():
    fit = ef.ensemble("y ~ .", EVENTS, [ef.Lm()])
    assert fit.members["lm"].predict(NEW).min() < 0
    for values in fit.predict(NEW), fit.predict(), fit.predict(NEW, interval="prediction"):
        assert values.min(axis=None) == 0
        assert values.max(axis=None) <= 1


def test_mistakes_get_the_real_remedy():
    for members in ef.Lm, [ef.Lm], {"a": ef.Lm}:
        with pytest.raises(Error, match=r"add brackets: Lm\(\)"):
            ef.ensemble("y ~ .", TABLE, members)
    counts = TABLE.assign(claims=np.arange(200) % 3, years=TABLE.z + 1)[["claims", "years", "x"]]
    with pytest.raises(Error, match=r'I\(claims / years\) ~ .", data, weights="years"'):
        ef.ensemble("claims ~ x + offset(log(years))", counts)
    rate = ef.ensemble("I(claims / years) ~ .", counts, [ef.Lm()], weights="years")
    assert rate.predict(counts) @ counts.years == pytest.approx(counts.claims.sum(), rel=0.02)
