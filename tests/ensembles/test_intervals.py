"""Intervals and quantiles that follow the noise. benchmarks/intervals.py has the full study."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal as normal

import ensemble_formula as ef
from benchmarks.intervals import NOISES, demand, forecast_runs, noise_runs, simulated
from ensemble_formula.cli import main
from ensemble_formula.ensembles import spread
from ensemble_formula.ensembles.conformal import HORIZON

TRUE_FORM = "y ~ sin(pi * a * b) + poly(c, 2) + a + z"
LINE = {"members": [ef.Lm()], "folds": 5, "seed": 1}
NINETY = {"interval": "prediction", "level": 0.9}


def noisy(rows=3000, seed=0):
    """The noise grows with z, and is three times as large in the group c."""
    draw = np.random.default_rng(seed)
    table = pd.DataFrame(draw.uniform(size=(rows, 3)), columns=["x", "z", "junk"])
    table["g"] = draw.choice([*"abc"], rows)
    sizes = (0.2 + table.z) * np.where(table.g == "c", 3, 1)
    return table.assign(y=4 * table.x + (table.g == "b") + sizes * draw.normal(size=rows))


TRAIN, NEW = noisy(), noisy(6000, 1)


def coverage(fit, table, by=None):
    bounds = fit.predict(table, **NINETY)
    covered = table.y.between(bounds.lwr, bounds.upr)
    return covered.mean() if by is None else covered.groupby(by).mean()


@pytest.mark.parametrize("noise", NOISES)
def test_each_tail_and_each_fifth_is_covered(noise):
    member = ef.Glm(TRUE_FORM, family="Gamma(log)") if noise == "skewed" else ef.Lm(TRUE_FORM)
    found = noise_runs(noise, 1500, 3, peers=False, members=[member], folds=5).iloc[0]
    assert 0.88 < found["covered"] < 0.92
    assert found[["below", "above"]].between(0.03, 0.07).all()
    assert found[[1, 2, 3, 4, 5]].between(0.85, 0.95).all()


def test_forecasts_of_growing_demand_are_covered():
    found = forecast_runs("growing", 8, members=[ef.Lm()])
    assert 0.86 < found["covered"] < 0.95
    assert found[[1, 2, 3]].min() > 0.85


def test_a_forecast_widens_with_its_horizon_even_past_the_longest_that_was_tried():
    draw = np.random.default_rng(0)
    table = pd.DataFrame({"t": np.arange(1200.0), "y": np.arange(1200) + draw.normal(size=1200)})
    fit = ef.ensemble("y ~ t", table, [ef.Tree(max_depth=8)], "equal", time="t", seed=1)
    future = pd.DataFrame({"t": [1205.0, 1250, 1300, 1450]}).eval("y = t")
    assert HORIZON in fit._calibration.curves
    assert fit.predict(future, **NINETY).eval("upr - lwr").diff()[1:].min() > 0
    assert (fit.predict(future, **NINETY).upr > future.y * 0.97).all()


def test_a_time_that_is_no_predictor_is_not_needed_to_predict():
    table = NEW.assign(t=np.arange(6000))
    table["y"] = table.x + np.exp(table.t / 2000) * np.random.default_rng(0).normal(size=6000)
    fit = ef.ensemble("y ~ x", table[:5500], [ef.Lm()], time="t")
    assert 0.85 < coverage(fit, table[5500:].drop(columns="t")) < 0.95


@pytest.mark.parametrize("kind", ["ensemble", "average", "stack"])
def test_the_spread_follows_numbers_and_factors_and_survives_saving(kind, tmp_path):
    members = {"one": ef.lm("y ~ x + g", noisy(seed=2)), "two": ef.lm("y ~ .", noisy(seed=3))}
    fit = {
        "ensemble": lambda: ef.ensemble("y ~ .", TRAIN, **LINE),
        "average": lambda: ef.average(members, TRAIN),
        "stack": lambda: ef.stack("y ~ one + two", members, TRAIN),
    }[kind]()
    assert set(fit._calibration.curves) == {"z", "g"}
    for by in NEW.g, pd.qcut(NEW.z, 5, labels=False):
        assert coverage(fit, NEW, by).between(0.85, 0.95).all()
    for keep_data in False, True:
        ef.save(fit, tmp_path / "fit.model", keep_data=keep_data)
        loaded = ef.load(tmp_path / "fit.model")
        for options in NINETY, {"type": "quantiles"}:
            assert loaded.predict(NEW, **options).equals(fit.predict(NEW, **options))
    assert_allclose(fit.predict(NEW[7:8], **NINETY), fit.predict(NEW, **NINETY)[7:8])


def test_even_noise_gives_a_constant_spread():
    def is_constant(seed):
        table = simulated("normal", 300, np.random.default_rng(seed))
        return not ef.ensemble(
            "y ~ .", table, [ef.Lm(TRUE_FORM + " + u + v + w")], folds=3
        )._calibration.curves

    assert sum(map(is_constant, range(20))) >= 17


def test_with_a_constant_spread_the_limits_are_order_statistics():
    held_out = noisy(39, 4)
    member = ef.lm("y ~ x", TRAIN)
    errors = np.sort(held_out.y - member.predict(held_out))
    bounds = ef.average(member, held_out).predict(NEW[:1], **NINETY).iloc[0]
    assert_allclose(bounds[["lwr", "upr"]] - bounds["fit"], errors[[1, -2]], rtol=0.005)


def test_a_curve_is_the_gaussian_posterior_mean():
    draw = np.random.default_rng(0)
    x, weights = draw.normal(size=80), draw.uniform(0.5, 1.5, 80)
    residuals, binned = np.sin(x) + draw.normal(size=80) / 2, spread.Binned.of(x)
    smoother = spread._Smoother(binned, np.arange(80), weights)
    evidence, logs = smoother.fitted(weights * residuals, 0.25)

    centring, noise = np.eye(80) - weights / weights.sum(), np.diag(0.25 / weights)
    priors = [centring @ k[np.ix_(binned.bins, binned.bins)] @ centring.T for k in binned.priors]
    tried = [scale * prior for prior in priors for scale in spread._PRIOR_SCALES]
    fits = [normal.logpdf(residuals, cov=each + noise) for each in tried]
    best = tried[np.argmax(fits)]
    assert evidence == pytest.approx(max(fits) - normal.logpdf(residuals, cov=noise))
    assert_allclose(logs[binned.bins], best @ np.linalg.solve(best + noise, residuals), atol=1e-9)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    def limits(unit):
        table, new = (
            each.assign(z=(each.z + 3) * unit, y=each.y / unit, w=(1 + each.junk) * unit)
            for each in (TRAIN, NEW[:50])
        )
        return ef.ensemble("y ~ .", table, weights="w", **LINE).predict(new, **NINETY) * unit

    assert_allclose(limits(unit), limits(1), rtol=1e-6)


def test_weights_say_which_rows_new_ones_are_like():
    table = TRAIN.assign(y=TRAIN.y + 30 * (TRAIN.junk > 0.5), w=np.where(TRAIN.junk > 0.5, 1e-6, 1))
    assert 0.87 < coverage(ef.ensemble("y ~ x + z + g", table, weights="w", **LINE), NEW) < 0.93


def test_gaps_and_infinite_values_have_a_spread():
    def gappy(table):
        return table.assign(
            z=table.z.mask(table.z > 0.8), junk=table.junk.mask(table.x < 0.01, np.inf)
        )

    fit = ef.ensemble("y ~ .", gappy(TRAIN), ["lm"], folds=3, seed=1)
    with pytest.warns(ef.EnsembleFormulaWarning, match="far outside"):
        assert coverage(fit, gappy(NEW), NEW.z > 0.8).between(0.85, 0.95).all()


@pytest.mark.parametrize(
    ("change", "least", "most"),
    [
        (lambda y: np.exp(y / 2), 0, np.inf),
        (lambda y: y.clip(lower=0), 0, np.inf),
        (lambda y: (20 * y).clip(10, 100), 10, 100),
        (lambda y: -np.exp(y / 2), -np.inf, 0),
        (lambda y: 1 / (1 + np.exp(2 - y)), 0, 1),
    ],
)
def test_limits_stay_in_the_range_of_the_response_and_still_cover(change, least, most):
    train, new = (each.assign(y=change(each.y)) for each in (TRAIN, NEW))
    fit = ef.ensemble("y ~ .", train, **LINE)
    assert coverage(fit, new) > 0.88
    for rows in new, new.assign(g="unseen"):
        limits = fit.predict(
            rows, type="quantiles", quantiles=[0, 0.01, 0.99, 1], new_levels="average"
        )
        assert (limits.min(axis=None), limits.max(axis=None)) == (least, most)


def test_a_trend_may_leave_the_range_that_was_seen():
    table = pd.DataFrame({"t": np.arange(200.0)})
    table["y"] = 150 - table.t + np.random.default_rng(0).normal(size=200)
    fit = ef.ensemble("y ~ t", table[:140], [ef.Lm()], time="t")
    assert coverage(fit, table[155:]) > 0.8


@pytest.mark.parametrize("rows", [3, 20, 800])
def test_quantiles_have_the_forests_layout_and_never_cross(rows):
    fit = ef.average(ef.lm("y ~ .", noisy(seed=2)), TRAIN[:rows])
    new = NEW[:60].assign(g=[*"abc", "unseen"] * 15).set_axis(range(100, 160))
    new.loc[100, "x"] = np.nan
    with fit.predicting("average", "pass"):
        table = fit.predict(new, type="quantiles", quantiles=np.linspace(0, 1, 201))
        pair = fit.predict(new, type="quantiles", quantiles=[0.95, 0.05])
        assert_allclose(pair, fit.predict(new, **NINETY)[["upr", "lwr"]])
    values = table.to_numpy()
    assert np.isnan(values[0]).all()
    assert (values[1:, 1:] >= values[1:, :-1]).all()
    forest = ef.ranger("y ~ x", TRAIN[:30], num_trees=2, quantreg=True)
    ours, theirs = (each.predict(NEW[5:9], type="quantiles") for each in (fit, forest))
    assert list(ours) == list(theirs)
    assert ours.index.equals(theirs.index)


def test_each_quantile_has_its_share_below_it():
    shares = np.array([0.02, 0.25, 0.5, 0.6, 0.9])
    table = ef.ensemble("y ~ .", noisy(4000), **LINE).predict(
        NEW, type="quantiles", quantiles=shares
    )
    assert_allclose(table.gt(NEW.y, axis=0).mean(), shares, atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantiles": [0.5]}, 'needs type="quantiles"'),
        ({"type": "quantiles", "quantiles": [5, 95]}, "from 0 to 1"),
        ({"type": "quantiles", "interval": "prediction"}, "not both"),
    ],
)
def test_mistaken_requests(options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.ensemble("y ~ x", TRAIN[:30], **LINE).predict(NEW, **options)


def test_the_command_line_gives_the_same_forecast(tmp_path):
    table = demand("growing", np.random.default_rng(1))
    fit = ef.ensemble("y ~ .", table[:730], [ef.Lm()], time="date")
    model, data, output = (str(tmp_path / name) for name in ("fit.model", "new.csv", "out.csv"))
    ef.save(fit, model)
    table[730:].to_csv(data, index=False)
    main(
        [
            "predict",
            model,
            data,
            "-o",
            output,
            "--type",
            "quantiles",
            "--set",
            "quantiles=[0.05,0.95]",
        ]
    )
    assert_allclose(pd.read_csv(output), fit.predict(table[730:], **NINETY)[["lwr", "upr"]])
