"""`average`, `stack` and their refusal of the members' own rows."""

import io

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, median_absolute_error

import ensemble_formula as ef
from tests.ensembles.helpers import Watched, classed, curved, lines

TRAIN, VALID, TEST = curved(seed=0), curved(seed=1), curved(50, seed=2)
MEMBERS = lines(TRAIN)
LEARNING = ["rmse", "mse", "mae", "simplex", "nnls", "greedy", "min_variance", "auto", "y ~ ."]
Error = ef.EnsembleFormulaError


def predictions(table, members=MEMBERS):
    return pd.DataFrame({name: fit.predict(table) for name, fit in members.items()})


def test_equal_and_median():
    assert_allclose(ef.average(MEMBERS).predict(TEST), predictions(TEST).mean(axis=1))
    median = ef.average(MEMBERS, method="median")
    assert_allclose(median.predict(TEST), predictions(TEST).median(axis=1))


@pytest.mark.parametrize(
    ("method", "error"),
    [
        ("rmse", lambda e: np.sqrt((e**2).mean())),
        ("mse", lambda e: (e**2).mean()),
        ("mae", lambda e: e.abs().mean()),
        (median_absolute_error, lambda e: e.abs().median()),
    ],
)
def test_weights_are_inverse_errors(method, error):
    inverses = 1 / error(predictions(VALID).sub(VALID.y, axis=0))
    fit = ef.average(MEMBERS, VALID, method)
    assert_allclose(fit.coef(), inverses / inverses.sum())
    assert_allclose(fit.predict(TEST), predictions(TEST) @ fit.coef())
    pd.testing.assert_frame_equal(fit.held_out, predictions(VALID))


def test_the_stacker_is_least_squares_on_patsys_columns():
    fit = ef.stack("y ~ a*b*c", MEMBERS, VALID)
    y, x = patsy.dmatrices(
        "y ~ a*b*c", predictions(VALID).assign(y=VALID.y), return_type="dataframe"
    )
    expected = pd.Series(np.linalg.lstsq(x, y)[0][:, 0], x.columns).rename(
        {"Intercept": "(Intercept)"}
    )
    assert sorted(fit.coef().index) == sorted(expected.index)
    assert_allclose(fit.coef()[expected.index], expected, rtol=1e-6)
    assert "a:b:c" in str(fit.summary())


def test_in_a_stacker_members_win_over_columns_and_dot_means_members():
    valid = VALID.assign(a=0.0)
    assert ef.stack("y ~ .", MEMBERS, valid).coef().index.tolist() == ["(Intercept)", "a", "b", "c"]
    fit = ef.stack("y ~ a + z", MEMBERS, valid)
    expected = ef.lm("y ~ a + z", VALID.assign(a=predictions(VALID).a))
    assert_allclose(
        fit.predict(TEST[["x", "z"]]), expected.predict(TEST.assign(a=predictions(TEST).a))
    )
    assert fit.update(". ~ . - z").coef().index.tolist() == ["(Intercept)", "a"]
    assert_allclose(ef.stack("y ~ 1", MEMBERS, valid).predict(TEST), VALID.y.mean())


def test_any_spec_can_be_the_learner():
    fit = ef.stack("y ~ a + b", MEMBERS, VALID, ef.Ranger(num_trees=30, seed=1))
    alone = ef.ranger("y ~ a + b", predictions(VALID).assign(y=VALID.y), num_trees=30, seed=1)
    assert_allclose(fit.predict(TEST), alone.predict(predictions(TEST)))
    assert not hasattr(fit, "coef")
    assert "Ensemble: cross-validated RMSE" in str(fit.summary())


def test_a_stacker_keeps_the_members_scale_of_the_response():
    members = {"a": ef.lm("scale(y) ~ x", TRAIN)}
    valid = VALID.assign(y=VALID.y + 5)
    fit = ef.stack("scale(y) ~ a", members, valid)
    assert fit.predict(valid).mean() == pytest.approx(
        (valid.y.mean() - TRAIN.y.mean()) / TRAIN.y.std()
    )


@pytest.mark.parametrize("classes", [("no", "yes"), ("low", "mid", "high")])
@pytest.mark.parametrize(
    "method", ["equal", "median", "log_loss", "brier", log_loss, *LEARNING[3:], "y ~ a + b"]
)
def test_classes_are_combined_as_probabilities(classes, method):
    train, valid = classed(classes=classes), classed(seed=1, classes=classes)
    members = {
        "a": ef.ranger("y ~ x + z", train, probability=True, num_trees=50),
        "b": ef.lightgbm("y ~ x", train, nrounds=10),
    }
    fit, test = ef.average(members, valid, method), classed(seed=2, classes=classes)
    shares = fit.predict(test, type="prob")
    assert shares.columns.tolist() == list(classes)
    assert_allclose(shares.sum(axis=1), 1)
    assert shares.min(axis=None) >= 0
    assert ef.compare({"fit": fit, "b": members["b"]}, test).index[0] == "fit"
    assert fit.held_out.shape[1] == (2 if len(classes) == 2 else 6)


def test_a_stacker_of_classes_ignores_the_order_of_the_held_out_levels():
    train, valid = classed(), classed(seed=1)
    members = {"a": ef.glm("y ~ x", train, "binomial")}
    flipped = valid.assign(y=valid.y.cat.reorder_categories(["yes", "no"]))
    assert_allclose(
        ef.stack("y ~ a", members, flipped).coef(), ef.stack("y ~ a", members, valid).coef()
    )


def through_csv(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False, float_format="%.13g")))


COPIES = {
    "itself": lambda t: t,
    "shuffled": lambda t: t.sample(frac=1, random_state=1).reset_index(drop=True),
    "a few rows": lambda t: t.sample(8, random_state=1).reset_index(drop=True),
    "mixed in": lambda t: pd.concat([VALID, t.head(20)], ignore_index=True),
    "columns changed": lambda t: t.iloc[::-1, ::-1].assign(extra=1).reset_index(drop=True),
    "through a file": through_csv,
    "resampled": lambda t: t.sample(frac=1, replace=True, random_state=1).reset_index(drop=True),
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_the_members_own_rows_are_refused(copy):
    with pytest.raises(Error, match=r"training rows of the member a.*ensemble\(\)"):
        ef.average(MEMBERS, copy(TRAIN), "rmse")
    with pytest.raises(Error, match="training rows"):
        ef.stack("y ~ .", MEMBERS, copy(TRAIN))


def discrete(n, levels, seed):
    draw = np.random.default_rng(seed)
    g, h = draw.integers(levels, size=(2, n))
    return pd.DataFrame({"g": g, "h": h, "y": g % 2 + draw.integers(2, size=n)})


@pytest.mark.parametrize(("n", "levels"), [(20, 2), (30, 4), (300, 2), (300, 12), (3000, 60)])
def test_honest_rows_that_repeat_values_are_accepted_and_copies_are_not(n, levels):
    for seed in range(15):
        train = discrete(n, levels, seed)
        members = {"a": ef.lm("y ~ g + h", train)}
        assert ef.average(members, discrete(n, levels, seed + 100), "rmse").nobs == n
        for copy in train.sample(frac=1).reset_index(drop=True), train.sample(frac=0.8):
            with pytest.raises(Error, match="training rows"):
                ef.average(members, copy, "rmse")


def test_a_second_run_of_a_designed_experiment_is_accepted():
    grid = pd.DataFrame([(g, h) for g in range(8) for h in range(8)], columns=["g", "h"])
    runs = [grid.assign(y=1.0 * (np.random.default_rng(s).random(64) < 0.2)) for s in (0, 1)]
    assert ef.average([ef.lm("y ~ g + h", runs[0])], runs[1], "rmse").nobs == 64


def test_rows_outside_a_members_subset_are_held_out():
    members = {"a": ef.lm("y ~ x", TRAIN, subset="junk > 0")}
    assert ef.average(members, TRAIN.query("junk <= 0"), "rmse").coef().tolist() == [1]


def test_the_rows_of_nested_and_saved_members_are_refused(tmp_path):
    stacked = {"stacked": ef.stack("y ~ .", MEMBERS, VALID)}
    for rows in TRAIN, VALID:
        with pytest.raises(Error, match="member stacked"):
            ef.average(stacked, rows, "simplex")
    assert ef.average({"plain": ef.average(MEMBERS, VALID)}, VALID, "simplex").nobs == len(VALID)
    ef.save(MEMBERS["a"], tmp_path / "a.model")
    loaded = {"a": ef.load(tmp_path / "a.model")}
    for rows in TRAIN, TRAIN.iloc[1:], pd.concat([VALID, TRAIN.sample(frac=1)]):
        with pytest.raises(Error, match="training rows"):
            ef.average(loaded, rows, "rmse")
    assert ef.average(loaded, VALID, "rmse").nobs == len(VALID)


def test_training_rows_never_pass_for_held_out_errors():
    fit = ef.average(MEMBERS, TRAIN)
    assert "rmse" not in fit.glance()
    with pytest.raises(Error, match="needs held-out rows"):
        fit.predict(TEST, interval="prediction")
    with pytest.raises(Error, match="training rows"):
        ef.cross_validate(fit, TRAIN)


@pytest.mark.parametrize("method", ["equal", "median", "aic", *LEARNING])
def test_one_member_and_the_same_member_twice(method):
    one = ef.average([MEMBERS["c"]], VALID, method)
    twice = ef.average([MEMBERS["c"], MEMBERS["c"]], VALID, method)
    assert_allclose(twice.predict(TEST), one.predict(TEST), rtol=1e-9)
    assert str(twice.summary())


def test_when_no_member_helps_the_result_is_a_mean_and_not_zero():
    fit = ef.average(MEMBERS, VALID.assign(y=-VALID.y), "nnls")
    assert fit.coef().sum() == pytest.approx(1)
    assert fit.predict(TEST).mean() == pytest.approx(TRAIN.y.mean(), abs=1)


def test_members_are_weighed_on_the_same_rows():
    gappy = VALID.assign(x=VALID.x.mask(VALID.junk > 1), z=VALID.z.mask(VALID.junk < -1))
    fit = ef.average(MEMBERS, gappy, "rmse")
    assert_allclose(fit.coef(), ef.average(MEMBERS, gappy.dropna(), "rmse").coef())
    assert fit.held_out.index.equals(gappy.dropna().index)


@pytest.mark.parametrize("method", ["rmse", "simplex", "y ~ a + b", median_absolute_error])
def test_row_weights_reach_the_combiner(method):
    valid = VALID.assign(w=np.arange(len(VALID)) % 3)
    repeated = valid.loc[valid.index.repeat(valid.w)]
    fit = ef.average(MEMBERS, valid, method, weights="w")
    assert_allclose(fit.coef(), ef.average(MEMBERS, repeated, method).coef(), atol=1e-9)


def test_ensembles_nest_and_shared_members_are_predicted_once():
    calls = []
    members = MEMBERS | {"w": Watched("y ~ z", on_estimate=lambda *_: calls.append(1)).fit(TRAIN)}
    inner = {"mean": ef.average(members), "stack": ef.stack("y ~ .", members, VALID)}
    outer = ef.average(inner)
    assert_allclose(outer.predict(TEST), predictions(TEST, inner).mean(axis=1))
    calls.clear()
    ef.compare(members | inner | {"outer": outer}, TEST)
    assert len(calls) == 1


def test_a_member_without_weight_is_listed_but_never_asked():
    calls = []
    useless = Watched("y ~ 0 + junk", on_estimate=lambda *_: calls.append(1))
    shifted = TRAIN.assign(junk=TRAIN.junk - TRAIN.x, y=TRAIN.y)
    members = {"good": ef.lm("y ~ x + I(z^2)", TRAIN), "bad": useless.fit(shifted)}
    fit = ef.average(members, VALID.assign(y=VALID.y + 1), "simplex")
    assert fit.coef().to_dict() == {"good": 1, "bad": 0}
    calls.clear()
    assert fit.predict(TEST.drop(columns="junk")).notna().all()
    assert not calls


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ef.average([MEMBERS["a"], ef.lm("log(y) ~ x", TRAIN)]), "different responses"),
        (lambda: ef.stack("log(y) ~ a", MEMBERS, VALID), "different responses"),
        (
            lambda: ef.average([MEMBERS["a"], ef.glm("y ~ x", classed(), "binomial")]),
            "sees numbers",
        ),
        (lambda: ef.average([MEMBERS["a"], ef.lm("y ~ x", TEST)], method="aic"), "different rows"),
        (lambda: ef.average([MEMBERS["a"], ef.lm("y ~ x", VALID)], method="bic"), "different rows"),
        (lambda: ef.average([ef.lightgbm("y ~ x", TRAIN, 2)], method="aic"), "no likelihood"),
        (lambda: ef.average(MEMBERS, method="rmse"), "Pass them as data"),
        (lambda: ef.average(MEMBERS, weights="x"), "need data"),
        (lambda: ef.average(MEMBERS, VALID, "simplx"), "Did you mean 'simplex'"),
        (lambda: ef.average(MEMBERS, VALID, [0.5, 0.3, 0.2]), "method must be"),
        (lambda: ef.average(MEMBERS, VALID, "brier"), "is for classes"),
        (lambda: ef.average(MEMBERS, VALID, lambda a, b: -1.0), "0 or more"),
        (lambda: ef.average(MEMBERS, VALID.drop(columns="y"), "rmse"), "no column.*y"),
        (lambda: ef.average(MEMBERS, VALID.assign(x=np.nan), "rmse"), "Only 0 held-out rows"),
        (lambda: ef.average(MEMBERS, VALID, learner=ef.Lm()), "learner fits a stacker"),
        (lambda: ef.average({}), "one or more"),
        (lambda: ef.average(VALID, MEMBERS), "one or more"),
        (lambda: ef.average({"a": ef.Lm("y ~ x")}), "not fitted"),
        (lambda: ef.stack("y ~ a + d", MEMBERS, VALID), "neither a member"),
        (lambda: ef.stack("y ~ .", {"y": MEMBERS["a"]}, VALID), "response's name"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(Error, match=message):
        attempt()


def test_coefficients_on_different_scales_are_not_averaged():
    table = classed()
    members = [ef.glm("y ~ x", table, f"binomial({link})") for link in ("logit", "probit")]
    fit = ef.average(members, method="aic")
    assert "Model-averaged" not in str(fit.summary())
    with pytest.raises(Error, match="differ in their link"):
        fit.averaged_coef()
