"""Metrics, standard errors, bootstrap limits, intervals, importance and plots."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import ensemble_formula as ef
from tests.ensembles.helpers import Watched, classed, curved, lines
from tests.tables import load_table

TRAIN, VALID = curved(), curved(seed=1)
MEMBERS = lines(TRAIN)


@pytest.mark.parametrize("weights", [None, np.arange(200) % 3 + 0.5])
def test_compare_for_numbers(weights):
    table = ef.compare(MEMBERS, VALID, weights=weights)
    assert table["rmse"].is_monotonic_increasing
    for name, fit in MEMBERS.items():
        pair, options = (VALID.y, fit.predict(VALID)), {"sample_weight": weights}
        covariance = np.cov(pair, aweights=weights)
        expected = {
            "rmse": metrics.root_mean_squared_error(*pair, **options),
            "mae": metrics.mean_absolute_error(*pair, **options),
            "rsq": covariance[0, 1] ** 2 / covariance.diagonal().prod(),
            "rsq_trad": metrics.r2_score(*pair, **options),
        }
        assert_allclose(table.loc[name, list(expected)], list(expected.values()))
    assert_allclose(table["difference"], table["rmse"] - table["rmse"].min())


@pytest.mark.parametrize("classes", [("no", "yes"), ("a", "b", "c")])
def test_compare_for_classes(classes):
    fit, test = ef.lightgbm("y ~ x", classed(classes=classes), 5), classed(seed=1, classes=classes)
    shares, two = fit.predict(test, type="prob"), len(classes) == 2
    scores = shares.iloc[:, 1] if two else shares
    expected = {
        "log_loss": metrics.log_loss(test.y, shares),
        "accuracy": (shares.idxmax(axis=1) == test.y).mean(),
        "brier": ((shares - pd.get_dummies(test.y)) ** 2).sum(axis=1).mean() / 2,
        "auc": metrics.roc_auc_score(test.y, scores, multi_class="ovo"),
    }
    assert_allclose(ef.compare(fit, test).iloc[0][list(expected)], list(expected.values()))


def test_compare_scores_every_model_on_the_same_rows():
    gappy = VALID.assign(z=VALID.z.mask(VALID.x > 1), y=VALID.y.mask(VALID.x < -1))
    pd.testing.assert_frame_equal(ef.compare(MEMBERS, gappy), ef.compare(MEMBERS, gappy.dropna()))


def test_standard_errors_match_the_spread_between_samples():
    pair = {"a": MEMBERS["a"], "b": MEMBERS["b"]}
    rows = pd.DataFrame([ef.compare(pair, curved(400, seed)).loc["b"] for seed in range(1, 201)])
    assert rows["std_error"].mean() == pytest.approx(rows["rmse"].std(), rel=0.15)
    assert rows["difference_se"].mean() == pytest.approx(rows["difference"].std(), rel=0.15)


def test_with_groups_copies_of_a_row_add_no_certainty():
    copies = VALID.loc[VALID.index.repeat(6)].rename_axis("who").reset_index()
    columns = ["rmse", "std_error", "difference_se"]
    assert_allclose(
        ef.compare(MEMBERS, copies, groups="who")[columns], ef.compare(MEMBERS, VALID)[columns]
    )
    grouped, single = (
        ef.average(MEMBERS, copies, "simplex", groups="who"),
        ef.average(MEMBERS, VALID, "simplex"),
    )
    assert_allclose(grouped.member_table(), single.member_table(), atol=1e-9)
    assert_allclose(grouped.glance()["difference_se"], single.glance()["difference_se"])
    one, other = (fit.predict(TRAIN, interval="prediction", level=0.9) for fit in (grouped, single))
    assert_allclose(one, other, atol=0.1)
    clustered = ef.stack("y ~ a + b", MEMBERS, copies, groups="who").tidy()["std_error"]
    assert_allclose(
        clustered,
        ef.stack("y ~ a + b", MEMBERS, VALID).stacker.tidy(vcov="HC1")["std_error"],
        rtol=0.02,
    )


def test_bootstrap_limits_match_the_spread_between_samples():
    pair = {"a": MEMBERS["a"], "b": MEMBERS["b"]}
    weights = [ef.average(pair, curved(400, s), "simplex").coef()["a"] for s in range(1, 101)]
    limits = ef.average(pair, curved(400, 1), "simplex").tidy().iloc[0]
    assert limits["conf_low"] < limits["estimate"] < limits["conf_high"]
    assert limits["conf_high"] - limits["conf_low"] == pytest.approx(
        3.92 * np.std(weights), rel=0.3
    )


def test_the_combiner_is_not_scored_on_rows_that_it_saw():
    draw = np.random.default_rng(0)
    train, valid = (
        pd.DataFrame(draw.normal(size=(40, 16))).add_prefix("x").rename(columns={"x0": "y"})
        for _ in range(2)
    )
    members = [ef.lm(f"y ~ x{i}", train) for i in range(1, 16)]
    for method in "y ~ .", "min_variance":
        fit = ef.average(members, valid, method)
        with pytest.warns(ef.EnsembleFormulaWarning, match="training rows"):
            assert ef.compare(fit, valid)["rsq_trad"].item() > 0.1
        assert fit.glance()["rsq_trad"].item() < 0


def test_the_summary_says_whether_the_gain_is_more_than_noise():
    halves = ef.stack("y ~ a + b", {"a": MEMBERS["a"], "b": MEMBERS["b"]}, VALID)
    assert "It beats the best member, a" in str(halves.summary())
    assert "more than noise" in str(halves.summary())
    twins = {"a": MEMBERS["a"], "b": ef.lm("y ~ x + junk", TRAIN)}
    assert "within noise" in str(ef.average(twins, VALID).summary())
    assert "level with the best" in str(ef.average(MEMBERS["a"], VALID).summary())


NOISE = {
    "normal": lambda draw, x: draw.normal(size=len(x)),
    "skewed": lambda draw, x: draw.lognormal(size=len(x)),
    "unequal": lambda draw, x: x * draw.normal(size=len(x)),
    "heavy": lambda draw, x: draw.standard_t(2, len(x)),
}
LINES = {"a": ef.Lm("y ~ x"), "b": ef.Lm("y ~ sqrt(x)")}


def simulated(n, noise, draw):
    x = draw.uniform(0.1, 4, n)
    return pd.DataFrame({"x": x, "y": 3 * x + noise(draw, x)})


def covered(fit, test):
    bounds = fit.predict(test, interval="prediction", level=0.9)
    return test.y.between(bounds["lwr"], bounds["upr"])


@pytest.mark.parametrize(("n", "runs"), [(40, 60), (600, 10)])
@pytest.mark.parametrize("noise", NOISE.values(), ids=NOISE)
def test_intervals_cover(noise, n, runs):
    draw = np.random.default_rng(0)
    fits = [ef.ensemble("y ~ x", simulated(n, noise, draw), LINES) for _ in range(runs)]
    assert 0.88 < np.mean([covered(fit, simulated(2000, noise, draw)) for fit in fits]) < 0.92


def test_intervals_widen_where_the_noise_is_larger():
    draw = np.random.default_rng(0)
    train, test = (simulated(n, NOISE["unequal"], draw) for n in (4000, 20_000))
    by_quarter = covered(ef.ensemble("y ~ x", train, LINES), test).groupby(test.x // 1).mean()
    assert by_quarter.between(0.86, 0.94).all()


def test_intervals_cover_new_groups():
    draw = np.random.default_rng(0)

    def grouped(groups):
        who = np.repeat(np.arange(groups), 8)
        table = simulated(len(who), NOISE["normal"], draw)
        return table.assign(who=who, y=table.y + 2 * draw.normal(size=groups)[who])

    fits = [ef.ensemble("y ~ x", grouped(40), LINES, groups="who") for _ in range(40)]
    assert 0.88 < np.mean([covered(fit, grouped(300)) for fit in fits]) < 0.92


def test_intervals_cover_real_rows():
    table = load_table("quakes").rename(columns={"stations": "y"})
    members, folds = [ef.Lm(), ef.Ranger(num_trees=60)], np.arange(len(table)) % 5
    hits = [
        covered(ef.ensemble("y ~ .", table[folds != k], members), table[folds == k])
        for k in range(5)
    ]
    assert 0.88 < pd.concat(hits).mean() < 0.92


def test_a_level_that_the_rows_cannot_support_is_unbounded():
    fit = ef.average(MEMBERS, VALID.head(19))
    assert np.isfinite(fit.predict(TRAIN, interval="prediction")).all(axis=None)
    assert np.isinf(fit.predict(TRAIN, interval="prediction", level=0.96)["upr"]).all()


@pytest.mark.parametrize("method", ["auto", "y ~ lm + z"])
def test_a_saved_ensemble_reports_the_same_without_its_rows(method, tmp_path):
    table = TRAIN.assign(junk=TRAIN.junk.mask(TRAIN.junk > 1))
    fit = ef.ensemble("y ~ .", table, method=method, folds=3, groups=np.arange(200) // 2)
    ef.save(fit, tmp_path / "fit.model")
    loaded = ef.load(tmp_path / "fit.model")
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.importance().equals(fit.importance())
    assert loaded.predict(VALID, interval="prediction").equals(
        fit.predict(VALID, interval="prediction")
    )
    with pytest.raises(ef.EnsembleFormulaError, match="keep_data=True"):
        loaded.held_out  # noqa: B018


def test_calibration_keeps_a_bounded_number_of_quantiles():
    calibration = ef.average(MEMBERS, curved(20_000, 1))._calibration
    assert calibration.scores.shape[1] <= 700
    assert calibration.levels[-1] == pytest.approx(20_000 / 20_001)


def test_importance_is_the_variance_that_each_column_accounts_for():
    table = curved(2000)
    members = [ef.Lm("y ~ x + I(z^2) + junk"), ef.Ranger(num_trees=50, min_node_size=1)]
    importance = ef.ensemble("y ~ .", table, members, "equal").importance()
    assert importance.index.tolist() == ["x", "z", "junk"]
    assert_allclose(importance, [4, 2, 0], rtol=0.3, atol=0.1)


def test_cross_validate_is_the_loop_that_one_would_write():
    table = TRAIN.assign(fold=np.arange(200) % 4)
    spec = ef.Lm("y ~ x + z + junk")
    parts = [spec.fit(table[table.fold != k]).predict(table[table.fold == k]) for k in range(4)]
    squares = (pd.concat(parts) - table.y) ** 2
    result = ef.cross_validate(ef.Lm("y ~ ."), table, "fold").iloc[0]
    assert result["rmse"] == pytest.approx(np.sqrt(squares.mean()))
    assert result["std_error"] == pytest.approx(squares.sem() / 2 / result["rmse"])
    assert (result["nobs"], result["folds"]) == (200, 4)


def test_cross_validate_refits_a_whole_ensemble_with_groups_kept_apart():
    table, shared = TRAIN.assign(who=np.arange(200) // 10), []

    def check(old, new):
        shared.append(
            np.isin(table.who[new.rows], table.who[old.rows]).any()
            if len(new.table) == 200
            else False
        )

    spec = ef.Ensemble("y ~ .", members=[Watched(on_estimate=check)], folds=3)
    assert ef.cross_validate(spec, table, 4, groups="who")["rmse"].item() < 0.8 * table.y.std()
    assert shared == [False] * 4 * (3 + 1)


def test_plots():
    fit = ef.average(MEMBERS, VALID, "simplex")
    weights, errors = fit.plot().axes
    assert_allclose([bar.get_width() for bar in weights.patches], fit.coef())
    assert_allclose(errors.lines[0].get_xdata(orig=False), fit.tidy()["rmse"])
    assert_allclose(fit.plot_correlation().axes[0].images[0].get_array().diagonal(), 1)
    assert not hasattr(fit, "plot_calibration")
    panels = ef.plot_predictions(MEMBERS, VALID, smooth=True).axes
    assert [axes.get_title() for axes in panels] == list(MEMBERS)
    assert_allclose(panels[1].lines[0].get_xdata(), MEMBERS["b"].predict(VALID))
    logistic = ef.ensemble("y ~ x + I(z^2)", classed(3000), [ef.Glm(family="binomial")])
    curve = logistic.plot_calibration().axes[0].lines[-1]
    assert_allclose(curve.get_xdata(), curve.get_ydata(), atol=0.12)
