"""`ensemble`: its folds, its members, and the ways in which stacking can cheat."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

import ensemble_formula as ef
from tests.ensembles.helpers import Watched, classed, curved, rows_of, watched_folds

TABLE = curved()
Error = ef.EnsembleFormulaError


def noise(n, seed=0):
    draw = np.random.default_rng(seed)
    table = pd.DataFrame(draw.normal(size=(n, 4)), columns=["y", "x", "z", "u"])
    return table.assign(g=[f"g{i}" for i in draw.permutation(n) % (n // 8)])


def test_held_out_predictions_come_from_refits_on_the_folds():
    table = TABLE.assign(fold=np.arange(len(TABLE)) % 4)
    neighbours = ef.Sklearn(KNeighborsRegressor(), "y ~ x + z")
    members = {"all": ef.Lm(), "own": ef.lm("y ~ x", TABLE), "near": neighbours}
    fit = ef.ensemble("y ~ .", table, members, folds="fold")
    assert "fold" not in fit.design.columns
    for name, spec in {
        "all": ef.Lm("y ~ x + z + junk"),
        "own": ef.Lm("y ~ x"),
        "near": neighbours,
    }.items():
        parts = [spec.fit(table[table.fold != k]).predict(table[table.fold == k]) for k in range(4)]
        assert_allclose(fit.held_out[name], pd.concat(parts).sort_index())
        assert_allclose(fit.members[name].predict(TABLE), spec.fit(table).predict(TABLE))


def test_another_method_reuses_the_held_out_table():
    fits = []
    members = {"a": Watched(on_fit=fits.append), "b": ef.Lm("y ~ I(z^2)")}
    fit = ef.ensemble("y ~ .", TABLE, members)
    assert len(fits) == 11
    for method in "equal", "greedy", "y ~ a*b":
        other = fit.update(method=method)
        other.summary()
        assert other.held_out.equals(fit.held_out)
    assert len(fits) == 11
    assert fit.update(method="equal").coef().tolist() == [0.5, 0.5]


def test_folds_are_stratified_for_classes():
    table = TABLE.assign(y=np.arange(len(TABLE)) % 10 == 0)
    fit = ef.ensemble("y ~ x", table, [ef.Glm(family="binomial")])
    assert pd.crosstab(fit.folds.numbers, table.y).to_numpy().tolist() == [[18, 2]] * 10


@pytest.mark.parametrize("folds", [5, GroupKFold(5)])
def test_no_group_is_on_both_sides(folds):
    table = TABLE.assign(who=np.arange(len(TABLE)) ** 2 // 2000)
    fit, seen = watched_folds(table, "y ~ .", groups="who", folds=folds)
    assert len(seen) == 5
    assert all(set(old.who).isdisjoint(new.who) for old, new in seen)
    assert "who" not in fit.design.columns


@pytest.mark.parametrize(
    "as_given", [lambda d: d, lambda d: d.astype(str), lambda d: d.day_of_year]
)
def test_no_future_is_in_training(as_given):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200) * 37 % 50, "D")
    fit, seen = watched_folds(TABLE.assign(day=as_given(days)), time="day", folds=4)
    assert len(seen) == 4
    assert all(old.day.max() < new.day.min() for old, new in seen)
    assert len(fit.held_out) == 160
    assert "4 folds forward in time" in str(fit.summary())
    assert fit.update(method="y ~ .")._assessed.counts["rows"] == 120


def test_the_combiner_is_scored_without_the_future_too():
    table = TABLE.assign(t=np.arange(len(TABLE)))
    members = {"a": ef.Lm("y ~ x"), "b": ef.Lm("y ~ I(z^2)")}
    changed = table.assign(y=table.y.where(table.t < 160, 0))
    one, other = (ef.ensemble("y ~ x", t, members, time="t", folds=4) for t in (table, changed))
    assert_array_equal(one._cross_validated[1], other._cross_validated[1])


def test_time_and_groups_together():
    table = TABLE.assign(t=np.arange(200), who=(np.arange(200) + 3) // 7)
    for old, new in watched_folds(table, time="t", groups="who")[1]:
        assert old.t.max() < new.t.min()
        assert set(old.who).isdisjoint(new.who)


def test_a_splitters_folds_are_used_as_given():
    splitter = TimeSeriesSplit(3, gap=5)
    seen = sorted(watched_folds(TABLE, folds=splitter)[1], key=lambda pair: len(pair[0]))
    for (old, new), (rest, test) in zip(seen, splitter.split(TABLE), strict=True):
        assert (old.index.tolist(), new.index.tolist()) == (rest.tolist(), test.tolist())
    one, other = (watched_folds(TABLE, folds=KFold(shuffle=True), seed=1)[0] for _ in range(2))
    assert one.held_out.equals(other.held_out)


def test_out_of_bag_predictions_stand_in_for_independent_rows_only():
    table = noise(160).assign(t=np.arange(160))

    def from_bags(forest=None, **options):
        fit = ef.ensemble("y ~ x + g", table, {"f": forest or ef.Ranger(num_trees=60)}, **options)
        return fit.held_out["f"].equals(fit.members["f"].predict())

    assert from_bags()
    assert not from_bags(groups="g")
    assert not from_bags(time="t")
    assert not from_bags(folds="t %% 3")
    assert not from_bags(ef.Ranger(num_trees=5))
    assert not from_bags(ef.Ranger(num_trees=60, replace=False, sample_fraction=1))
    assert not from_bags(ef.Ranger(num_trees=60, respect_unordered_factors="order"))


def test_levels_ordered_by_the_response_show_no_skill_on_noise():
    table, forest = noise(400), ef.Ranger(num_trees=60, respect_unordered_factors="order")
    fit = ef.ensemble("y ~ g + x", table, {"f": forest, "mean": ef.Lm("y ~ 1")}, "simplex")
    assert fit.members["f"].predict().corr(table.y) > fit.held_out["f"].corr(table.y) + 0.05
    assert fit.glance()["rsq_trad"].item() < 0.01


def test_on_noise_the_deep_forest_does_not_win():
    members = {"mean": ef.Lm("y ~ 1"), "deep": ef.Ranger(min_node_size=1, num_trees=100)}
    for method in "auto", "simplex", "nnls":
        fit = ef.ensemble("y ~ x + z + u", noise(400).eval("y = y + 5"), members, method)
        assert fit.coef()["deep"] < 0.5
        assert fit.glance()["rsq_trad"].item() < 0.02


@pytest.mark.parametrize("folds", [10, 160])
@pytest.mark.parametrize(
    ("member", "method"),
    [
        (ef.Lm("y ~ 1"), "y ~ a"),
        (ef.Lm("y ~ 1"), "auto"),
        (ef.Lm("y ~ g"), "y ~ a + g"),
        (ef.Lm("y ~ g"), "auto"),
        (ef.Ranger("y ~ g", num_trees=200), "y ~ a + g"),
    ],
)
def test_no_skill_appears_on_noise(member, method, folds):
    fit = ef.ensemble("y ~ .", noise(160), {"a": member}, method, folds)
    assert fit.glance()["rsq_trad"].item() < 0.03


def test_guarding_against_that_leak_keeps_real_skill():
    table = noise(160).eval("y = y + 3 * x")
    fit = ef.ensemble("y ~ .", table, {"a": ef.Lm("y ~ x")}, "y ~ a + g")
    assert fit.combiner.could_leak(fit._evidence)
    assert fit.glance()["rsq_trad"].item() > 0.8


def test_a_failing_member_is_named_with_its_fold():
    def fail(training):
        if 7 not in training.frame.rows:
            raise ZeroDivisionError("out of luck")

    with pytest.raises(Error, match="member frail failed in fold 3: out of luck"):
        ef.ensemble("y ~ x", TABLE, {"frail": Watched(on_fit=fail)}, folds=np.arange(200) % 5)


def test_members_that_drop_different_rows_are_weighed_on_the_same():
    table = TABLE.assign(x=TABLE.x.mask(TABLE.junk > 1), z=TABLE.z.mask(TABLE.junk < -1))
    members = [ef.Lm(each, na_action="exclude") for each in ("y ~ x", "y ~ z")]
    fit = ef.ensemble("y ~ .", table, members)
    assert fit.held_out.index.equals(table.dropna().index)
    assert [each.nobs for each in fit.members.values()] == [table.x.count(), table.z.count()]


def test_row_weights_reach_members_combiner_and_metrics_and_stay_aligned():
    table = TABLE.assign(w=np.arange(200) % 4, y=TABLE.y.mask(TABLE.junk > 1.5))
    table = table.assign(x=table.x.mask(table.junk < -1.5)).sample(frac=1, random_state=0)
    aligned = []
    watched = Watched(on_fit=lambda t: aligned.append((rows_of(t.frame).w == t.weights).all()))
    members = {"a": watched, "b": ef.Lm("y ~ I(z^2)", weights="w")}
    fit = ef.ensemble("y ~ .", table, members, "rmse", weights="w")
    assert aligned == [True] * 11
    assert_allclose(fit.members["b"].coef(), members["b"].fit(table).coef())
    rows = table.loc[fit.held_out.index]
    errors = np.sqrt(np.average(fit.held_out.sub(rows.y, axis=0) ** 2, axis=0, weights=rows.w))
    assert_allclose(fit.tidy()["rmse"], errors)
    assert_allclose(fit.coef(), 1 / errors / (1 / errors).sum())


def test_a_members_own_dot_leaves_out_the_grouping_column():
    table = TABLE.assign(who=np.arange(200) // 5)
    for formula in "y ~ .", "y ~ x":
        fit = ef.ensemble(formula, table, [ef.Lm("y ~ .")], groups="who")
        assert list(fit.members["lm"].design.columns) == ["x", "z", "junk"]


def test_a_subset_can_remove_a_class():
    table = classed(classes=("low", "mid", "high"))
    fit = ef.ensemble("y ~ .", table, [ef.Glm(family="binomial")], subset="y != 'mid'")
    assert fit.classes == ("low", "high")


def test_ensembles_nest_and_copies_of_a_row_stay_together():
    seen = []
    member = Watched(on_estimate=lambda old, new: seen.append(np.isin(new.rows, old.rows).any()))
    spec = ef.Ensemble("y ~ .", members=[member], folds=3)
    spec.fit_training(spec.prepare(TABLE).take(np.arange(300) % 200))
    assert seen == [False] * 3
    inner = ef.Ensemble(members=[ef.Lm("y ~ x"), ef.Lm("y ~ x + I(z^2)")], folds=3)
    outer = ef.ensemble("y ~ .", TABLE, {"inner": inner, "flat": ef.Lm("y ~ 1")}, folds=3)
    assert outer.coef()["inner"] > 0.85


def test_the_same_seed_gives_the_same_ensemble_on_any_number_of_threads():
    fits = [ef.ensemble("y ~ .", TABLE, folds=3, seed=5, num_threads=n) for n in (1, 4)]
    assert fits[0].held_out.equals(fits[1].held_out)
    assert fits[0].predict(TABLE).equals(fits[1].predict(TABLE))
    drawn = ef.ensemble("y ~ .", TABLE, folds=3)
    assert not drawn.held_out.equals(fits[0].held_out)
    assert drawn.update(seed=drawn.seed).held_out.equals(drawn.held_out)


def test_the_default_beats_lm_ranger_and_lightgbm():
    models = {"ensemble": ef.ensemble("y ~ .", TABLE)}
    assert {"lm", "ranger", "boosting"} < set(models["ensemble"].members)
    models |= {each.__name__: each("y ~ .", TABLE) for each in (ef.lm, ef.ranger, ef.lightgbm)}
    errors = ef.compare(models, curved(2000, seed=1))["rmse"]
    assert errors["ensemble"] < 0.93 * errors.drop("ensemble").min()


@pytest.mark.parametrize("classes", [("no", "yes"), ("low", "mid", "high")])
def test_the_default_for_classes(classes):
    table = classed(classes=classes)
    fit = ef.ensemble("y ~ .", table, folds=3)
    assert {"logistic" if len(classes) == 2 else "multinomial", "ranger", "boosting"} < set(
        fit.members
    )
    models = {"ensemble": fit, "forest": ef.ranger("y ~ .", table, probability=True)}
    assert ef.compare(models, classed(2000, 1, classes)).index[0] == "ensemble"


def test_binomial_makes_classes_of_zero_and_one():
    table = TABLE.assign(y=(TABLE.y > 11).astype(int))
    for members in (
        None,
        [ef.Glm(family="binomial"), ef.Ranger(num_trees=50), ef.LightGBM(nrounds=9)],
    ):
        fit = ef.ensemble("y ~ .", table, members, folds=3, family="binomial")
        assert fit.predict(table, type="prob").columns.tolist() == [0, 1]
        assert (fit.predict(table) == table.y).mean() > 0.75


SMALL = curved(20)
AWKWARD = {
    "twenty rows": SMALL,
    "five rows": SMALL.head(5),
    "a level of one row": SMALL.assign(g=["rare"] + ["a", "b"] * 9 + ["a"]),
    "a level for each two rows": SMALL.assign(g=[f"id{i // 2}" for i in range(20)]),
    "constant columns": SMALL.assign(one=1, word="same"),
    "only a constant column": SMALL[["y"]].assign(one=1),
    "no predictors": SMALL[["y"]],
    "gaps": SMALL.assign(x=SMALL.x.mask(SMALL.z > 0), g=["a", "b", None, "b"] * 5),
    "a column of one value and gaps": SMALL.assign(u=[1.0] + [np.nan] * 19),
    "an empty column": SMALL.assign(u=np.nan),
    "more columns than rows": SMALL.join(pd.DataFrame(np.random.default_rng(0).random((20, 600)))),
    "a constant response": SMALL.assign(y=3.0),
    "a response of mostly zeros": SMALL.assign(y=[0.0] * 19 + [4]),
    "a huge response": SMALL.assign(y=SMALL.y * 1e12, x=SMALL.x * 1e14),
    "dates and flags": SMALL.assign(day=pd.date_range("2020", periods=20), flag=SMALL.z > 0),
    "a class of one row": SMALL.assign(y=["a", "b"] * 9 + ["a", "c"]),
    "an event of one row": SMALL.assign(y=["a"] * 19 + ["b"]),
    "separated classes": SMALL.assign(y=SMALL.x > 0),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("table", AWKWARD.values(), ids=AWKWARD)
def test_the_default_copes(table):
    fit = ef.ensemble("y ~ .", table, folds=4)
    assert len(fit.held_out) == len(table)
    values = fit.predict(table, type="prob" if fit.classes else None)
    assert np.isfinite(values).all(axis=None)
    if not fit.classes:
        assert (values - table.y).std() <= 1.1 * table.y.std() + 1e-9
    assert "Ensemble: cross-validated" in str(fit.summary())


def test_gaps_are_filled_within_each_fold():
    table = TABLE.assign(x=TABLE.x.mask(TABLE.junk > 0.5), fold=np.arange(200) % 2)
    fit = ef.ensemble("y ~ x", table, folds="fold")
    rest, test = table[table.fold == 0], table[table.fold == 1]
    filling = {"x": rest.x.median()}
    expected = ef.lm("y ~ x", rest.fillna(filling)).predict(test.fillna(filling))
    assert_allclose(fit.held_out["lm"][test.index], expected)


def test_no_default_member_sees_the_responses_that_it_predicts():
    table = TABLE.assign(fold=np.arange(200) % 2)
    changed = table.assign(y=table.y.where(table.fold == 0, table.y**2))
    one, other = (ef.ensemble("y ~ .", each, folds="fold", seed=1) for each in (table, changed))
    # These two stop on the folds' error. test_self_validating.py shows that noise gains nothing.
    one, other = (fit.held_out.drop(columns=["deep", "boosting"]) for fit in (one, other))
    assert one[table.fold == 1].equals(other[table.fold == 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"members": [ef.Lm("log(y) ~ x")]}, "different responses"),
        ({"members": [KNeighborsRegressor()]}, "Wrap it"),
        ({"members": [ef.Lm("y ~ w")]}, "member lm failed"),
        ({"folds": 1}, "at least 2"),
        ({"folds": np.ones(200)}, "one fold"),
        ({"folds": ShuffleSplit(9)}, "more than once"),
        ({"folds": np.arange(200) % 3, "groups": "x > 0"}, "both sides"),
        ({"folds": KFold(), "time": "x"}, "makes its own folds"),
        ({"groups": np.ones(200)}, "two groups"),
        ({"groups": TABLE.x.mask(TABLE.x > 2)}, "groups is missing"),
        ({"time": ["May", "June"] * 100}, "order is unknown"),
        ({"time": np.arange(200), "groups": np.arange(200) % 4}, "goes on into a later"),
        ({"family": "binomial"}, "exactly two"),
        ({"family": "poisson"}, "family must be"),
        ({"method": "log_loss"}, "is for classes"),
        ({"method": "aic"}, "no likelihood"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(Error, match=message):
        ef.ensemble("y ~ .", TABLE, **options)
