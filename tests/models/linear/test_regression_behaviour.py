"""What lm and glm do where R gives no answer to compare: pitfalls, warnings and refusals."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy.optimize import linprog

import ensemble_formula as ef
from tests.tables import load_table

pytestmark = pytest.mark.filterwarnings("error")

CARS, AIR, PIMA = load_table("mtcars"), load_table("airquality"), load_table("Pima.tr")


def test_the_second_of_two_identical_predictors_is_aliased():
    fit = ef.lm("mpg ~ wt + twin", CARS.assign(twin=CARS.wt))
    assert_allclose(fit.coef(), [*ef.lm("mpg ~ wt", CARS).coef(), np.nan])


@pytest.mark.parametrize("unit", [1e14, 1e-14])
def test_extreme_units_lose_no_rank(unit):
    fit, plain = ef.lm("mpg ~ x", CARS.assign(x=CARS.wt * unit)), ef.lm("mpg ~ wt", CARS)
    assert_allclose(fit.coef() * [1, unit], plain.coef(), rtol=1e-13)
    assert_allclose(fit.tidy()["statistic"], plain.tidy()["statistic"], rtol=1e-13)
    assert fit.r_squared == pytest.approx(plain.r_squared, rel=1e-13)


@pytest.mark.parametrize("family", [None, "gaussian", "Gamma", "poisson"])
def test_rows_of_zero_weight_count_nowhere(family):
    spec = ef.Lm("hp ~ wt") if family is None else ef.Glm("hp ~ wt", family=family)
    weighted = spec.replace(weights="carb - 1").fit(CARS)
    without = weighted.update(data=CARS[CARS.carb > 1])
    assert_frame_equal(weighted.glance(), without.glance())
    assert_frame_equal(weighted.tidy(vcov="~ gear"), without.tidy(vcov="~ gear"))
    assert_frame_equal(ef.drop1(weighted), ef.drop1(without))
    assert_series_equal(weighted.rstandard().dropna(), without.rstandard())


@pytest.mark.parametrize("family", [None, "poisson"])
def test_a_wild_row_of_zero_weight_changes_nothing(family):
    spec = ef.Lm("hp ~ wt") if family is None else ef.Glm("hp ~ wt", family=family)
    wild = CARS.assign(wt=[1e9, *CARS.wt[1:]])
    fit = spec.replace(weights=[0] + [1] * 31).fit(wild)
    assert_frame_equal(fit.tidy(), spec.fit(CARS[1:]).tidy())
    assert_frame_equal(fit.glance(), spec.fit(CARS[1:]).glance())
    assert_frame_equal(fit.augment()[1:], spec.fit(CARS[1:]).augment())
    assert_frame_equal(fit.vcov("HC3"), spec.fit(CARS[1:]).vcov("HC3"))


@pytest.mark.parametrize("spec", [ef.Lm(), ef.Glm(family="poisson")], ids=repr)
@pytest.mark.parametrize("absent", [3, 5])
def test_a_resample_may_lack_a_level(spec, absent):
    spec = spec.replace(formula="hp ~ wt + factor(gear)")
    fit = spec.fit_training(spec.prepare(CARS).take(np.flatnonzero(CARS.gear != absent)))
    assert fit.coef().isna().tolist() == [False, False, False, True]
    estimates, seen = fit.estimate(spec.prepare(CARS).frame), CARS[CARS.gear != absent]
    assert np.isfinite(estimates).all()
    assert_allclose(estimates[seen.index], spec.fit(seen).estimates(seen))


def test_a_prediction_for_an_empty_cell_is_flagged():
    fit = ef.lm("mpg ~ factor(cyl) * factor(gear)", CARS)
    assert_allclose(fit.predict(CARS), CARS.groupby(["cyl", "gear"]).mpg.transform("mean"))
    with pytest.warns(ef.EnsembleFormulaWarning, match="determine 1 of these.*row 1"):
        fit.predict({"cyl": [4, 8], "gear": [4, 4]})


def test_intervals_keep_one_row_per_input_row():
    new = pd.DataFrame({"wt": [2, None, 3], "qsec": [17, 18, None]}, index=[7, 7, 1])
    for fit in ef.lm("mpg ~ wt + offset(qsec)", CARS), ef.glm("mpg ~ wt + offset(qsec)", CARS):
        with pytest.warns(ef.EnsembleFormulaWarning, match="missing"):
            limits = fit.predict(new, interval="confidence")
        assert limits.index.tolist() == [7, 7, 1]
        assert limits.isna().all(axis=1).tolist() == [False, True, True]
        assert limits["fit"].iloc[0] == pytest.approx(fit.coef() @ [1, 2] + 17)
        assert fit.predict(new[:0], interval="confidence").shape == (0, 3)


def test_weights_set_the_width_of_prediction_intervals():
    fit = ef.lm("mpg ~ wt", CARS, weights="1 / disp")
    own = fit.predict(interval="prediction", se_fit=True)
    assert_allclose(fit.predict(CARS, interval="prediction", weights="1 / disp"), own.iloc[:, :3])
    spread = np.sqrt(own.se_fit**2 + fit.sigma**2 * CARS.disp)
    assert_allclose(own.upr - own.fit, 2.0422724563 * spread)
    with pytest.warns(ef.EnsembleFormulaWarning, match="weight 1"):
        unweighted = fit.predict(CARS, interval="prediction")
    assert_frame_equal(unweighted, fit.predict(CARS, interval="prediction", weights=1))


def test_glm_intervals_stay_in_the_range_of_the_response():
    fit = ef.glm("am ~ wt", CARS, "binomial")
    link = fit.predict(CARS, interval="confidence")
    assert_allclose(
        fit.predict(CARS, type="response", interval="confidence"), 1 / (1 + np.exp(-link))
    )
    gamma = ef.glm("mpg ~ wt", CARS, "Gamma")
    near_the_pole = (0.001 - gamma.coef().iloc[0]) / gamma.coef().iloc[1]
    far = gamma.predict({"wt": [3, near_the_pole]}, type="response", interval="confidence")
    assert ((far.lwr > 0) & (far.lwr < far.fit) & (far.fit < far.upr)).all()
    assert np.isinf(far.upr).tolist() == [False, True]


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (CARS.am, (0, 1)),
        (CARS.am == 1, (False, True)),
        (CARS.am.map({0: "auto", 1: "manual"}), ("auto", "manual")),
        (pd.Categorical.from_codes(CARS.am, ["z", "a"]), ("z", "a")),
    ],
)
def test_the_second_class_is_the_event(values, classes):
    data = CARS.assign(y=values)
    fit = ef.glm("y ~ wt", data, "binomial")
    assert fit.classes == classes
    assert_allclose(fit.coef(), [12.04037, -4.02397], rtol=1e-6)
    assert_allclose(fit.predict(data, type="prob").iloc[:, 1], fit.predict(data, type="response"))
    assert fit.predict({"wt": [5, 1]}, type="class").tolist() == list(classes)
    assert fit.observed(data).tolist() == CARS.am.tolist()


def test_a_boolean_response_gives_a_linear_probability_model():
    fit = ef.lm("am == 1 ~ wt", CARS)
    assert_frame_equal(fit.augment(CARS), ef.lm("am ~ wt", CARS).augment(CARS))


def test_excluded_rows_keep_their_place():
    fit = ef.lm("Ozone ~ Wind", AIR, na_action="exclude")
    for values in fit.residuals(), fit.fitted(), fit.hatvalues(), fit.augment()[".cooksd"]:
        assert values.isna().equals(AIR.Ozone.isna())


def test_odds_ratios():
    fit = ef.glm("type ~ glu + bmi", PIMA, "binomial")
    plain, ratios = fit.tidy(conf_int=True), fit.tidy(conf_int=True, exponentiate=True)
    scaled = ["estimate", "conf_low", "conf_high"]
    assert_frame_equal(ratios, plain.assign(**np.exp(plain[scaled])))
    assert_allclose(plain[scaled[1:]], fit.confint())
    wald = fit.confint("bmi", level=0.9, vcov="classical")
    assert (wald.index.tolist(), list(wald)) == (["bmi"], ["5 %", "95 %"])
    assert_allclose(
        wald.iloc[0], plain.estimate[2] + plain.std_error[2] * 1.644853627 * np.r_[-1, 1]
    )


def test_every_way_to_give_a_covariance():
    fit = ef.lm("Ozone ~ Wind + I(2 * Wind) + Temp", AIR)
    matrix = fit.vcov("~ Month")
    expected = fit.tidy(conf_int=True, vcov="~Month")
    assert_allclose(expected["std_error"], np.sqrt(np.diag(matrix)))
    assert_allclose(fit.confint(vcov="~Month"), expected[["conf_low", "conf_high"]])
    labels = AIR.Month.astype(str)
    for vcov in labels[::-1], labels.tolist(), matrix, matrix.to_numpy(), matrix.iloc[::-1]:
        assert_frame_equal(fit.tidy(conf_int=True, vcov=vcov), expected)
    assert_frame_equal(fit.vcov("~ Month:Day"), fit.vcov("HC1"))


def test_a_robust_summary_says_so_and_tests_all_slopes_robustly():
    fit = ef.lm("mpg ~ wt + hp", CARS)
    text = str(fit.summary(vcov="HC3"))
    statistic = fit.to_statsmodels().get_robustcov_results("HC3").fvalue
    assert "Standard errors: HC3" in text
    assert f"F-statistic: {statistic:.4g} on 2 and 29 DF" in text
    assert f" {fit.tidy(vcov='HC3').std_error[1]:.6f} " in text
    assert "F-statistic:   NaN" in str(fit.summary(vcov="~ am"))  # two clusters, two slopes


def test_a_perfect_fit_is_flagged():
    with pytest.warns(ef.EnsembleFormulaWarning, match="perfect"):
        ef.lm("I(2 * wt + 1) ~ wt", CARS).summary()


def separable(x, y):
    """Whether some direction moves every row toward its own class, by linear programming."""
    signed = x * (2 * y - 1)[:, None]
    return -linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun > 1e-7


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_is_reported_exactly_when_it_exists(link):
    random, spec, found = (
        np.random.default_rng(3),
        ef.Glm("y ~ .", family="binomial", link=link),
        [],
    )
    for size in [15, 30, 60, 400] * 10:
        data = pd.DataFrame({"x": random.normal(size=size), "g": np.arange(size) // 5 == 0})
        data["y"] = (data.x + random.logistic(size=size) / 2 + 2 * data.g > 0).astype(int)
        fit = spec.fit_training(spec.prepare(data))
        found.append(any(note.startswith("Separation") for note in fit.notes))
        assert found[-1] == separable(fit.training.frame.matrix(), data.y.to_numpy())
    assert 5 < sum(found) < 35


def test_a_level_of_zero_counts_is_named():
    data = {"y": [3, 5, 2, 0, 0, 0, 7, 4, 6], "g": list("aaabbbccc")}
    with pytest.warns(ef.EnsembleFormulaWarning, match="exists for gb, and"):
        ef.glm("y ~ g", data, "poisson")


def test_other_troubles_are_reported():
    with pytest.warns(ef.EnsembleFormulaWarning, match="not converge in 2 iterations. Raise"):
        assert not ef.glm("am ~ wt", CARS, "binomial", maxit=2).converged
    with pytest.warns(ef.EnsembleFormulaWarning, match="quasipoisson"):
        assert ef.glm("mpg ~ wt", CARS, "poisson").aic() == math.inf


def test_starting_values_make_a_log_binomial_model_possible():
    spec = ef.Glm("type ~ glu", family="binomial(link = 'log')")
    with pytest.raises(ef.EnsembleFormulaError, match="start="):
        spec.fit(PIMA)
    with pytest.warns(ef.EnsembleFormulaWarning):
        fit = spec.replace(start=[-1, 0]).fit(PIMA)
    assert fit.fitted().max() < 1
    assert fit.deviance < fit.null_deviance - 30


def test_update_to_another_family_takes_its_link():
    fit = ef.glm("am ~ wt", CARS, "binomial(probit)").update(family="poisson")
    assert (fit.family.name, fit.family.link) == ("poisson", "log")


def test_an_anova_table_is_an_ordinary_data_frame_that_prints_like_r():
    table = ef.anova(ef.lm("mpg ~ `<b>`", CARS.rename(columns={"wt": "<b>"})))
    assert type(table.round(2)) is pd.DataFrame
    assert str(pickle.loads(pickle.dumps(table))) == str(table)
    assert "&lt;b&gt;" in table._repr_html_()
    table["note"] = "mine"
    assert "mine" in str(table)


def test_scopes():
    fit = ef.lm("mpg ~ wt * hp + (qsec > 18)", CARS)
    assert ef.drop1(fit, "~ .").index.tolist() == ["<none>", "wt", "hp", "qsec > 18", "wt:hp"]
    assert ef.drop1(fit, ["hp:wt", "qsec > 18"]).index.tolist() == ["<none>", "wt:hp", "qsec > 18"]
    assert ef.step(fit, k=5).spec.formula == "mpg ~ wt + hp + wt:hp"
    assert ef.step(fit, {"lower": "~ ."}, k=50) is fit


@pytest.mark.parametrize(
    "spec",
    [ef.Lm("hp ~ wt + qsec", weights="gear"), ef.Glm("hp ~ wt + qsec", family="Gamma")],
    ids=repr,
)
def test_a_saved_model_takes_its_rows_from_data(spec, tmp_path):
    fit = spec.fit(CARS)
    ef.save(fit, tmp_path / "model")
    loaded = ef.load(tmp_path / "model")
    assert str(loaded.summary()) == str(fit.summary())
    with pytest.raises(ef.EnsembleFormulaError, match="data="):
        loaded.residuals()
    assert_series_equal(loaded.cooks_distance(data=CARS), fit.cooks_distance())
    assert_frame_equal(loaded.confint(vcov="~ cyl", data=CARS), fit.confint(vcov="~ cyl"))
    assert_frame_equal(ef.anova(loaded, type=2, data=CARS), ef.anova(fit, type=2))
    assert_series_equal(ef.step(loaded, k=30, data=CARS).coef(), ef.step(fit, k=30).coef())
    assert len(loaded.plot(CARS).axes) == 4


def test_diagnostic_panels_show_the_fit():
    cars = CARS.set_axis([f"car ${i}$" for i in range(32)])
    fit = ef.lm("mpg ~ wt + hp", cars)
    first, quantiles, _, leverage = fit.plot().axes
    assert_allclose(first.lines[0].get_xydata().T, [fit.fitted(), fit.residuals()])
    assert_allclose(leverage.lines[0].get_xydata().T, [fit.hatvalues(), fit.rstandard()])
    assert_allclose(quantiles.lines[0].get_xdata().max(), 2.153874694)
    assert {text.get_text() for text in leverage.texts} == set(
        fit.cooks_distance().nlargest(3).index
    )


@pytest.mark.parametrize(
    "spec",
    [
        ef.Lm("mpg ~ 1"),
        ef.Lm("mpg ~ 0"),
        ef.Lm("mpg ~ factor(carb)", weights="am"),
        ef.Lm("mpg ~ wt", subset="disp < 76"),
        ef.Glm("am ~ wt", family="binomial"),
    ],
    ids=repr,
)
def test_awkward_fits_can_be_plotted(spec):
    fit = spec.fit(CARS)
    assert fit.plot()._repr_png_().startswith(b"\x89PNG")
    assert not fit.rank or fit.plot_coefficients()._repr_png_().startswith(b"\x89PNG")


def test_the_coefficient_plot_shows_the_intervals():
    fit = ef.glm("type ~ glu + bmi", PIMA, "binomial")
    (axes,) = fit.plot_coefficients(0.9, exponentiate=True).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["glu", "bmi"]
    ends = [segment[:, 0] for segment in axes.collections[0].get_segments()]
    assert_allclose(ends, np.exp(fit.confint(level=0.9))[1:])


def line(formula="mpg ~ wt", data=CARS, **options):
    return ef.lm(formula, data, **options)


REFUSALS = {
    "numeric response.*binomial": lambda: line("type ~ glu", PIMA),
    "one response": lambda: line("cbind(mpg, hp) ~ wt"),
    "no argument 'weight'": lambda: line(weight="hp"),
    "wt is infinite": lambda: line().predict({"wt": [math.inf]}),
    "only with interval": lambda: line().predict(CARS, weights=2),
    "digits must be": lambda: line().summary(digits=0),
    "no coefficient 'wtt'.*'wt'": lambda: line().confint("wtt"),
    "the level is level=": lambda: line().confint(0.9),
    "level must be": lambda: line().confint(level=95),
    "vcov must be.*~ column": lambda: line().vcov("cyl"),
    "row 29 has leverage 1": lambda: line("mpg ~ factor(carb)").vcov("HC3"),
    "Solar.R is missing in 5": lambda: line("Ozone ~ Wind", AIR).vcov("~ Solar.R"),
    "one value only": lambda: line(subset="am == 1").vcov("~ am"),
    "cluster columns after": lambda: line().vcov("am ~ cyl"),
    r"shape \(3, 3\)": lambda: line().tidy(vcov=np.eye(3)),
    "Did you mean 'binomial'": lambda: ef.Glm(family="binomal"),
    "link of poisson": lambda: ef.Glm(family="poisson", link="logit"),
    "two links": lambda: ef.Glm(family="binomial(probit)", link="logit"),
    "variance= is for": lambda: ef.Glm(variance="mu"),
    "start must be": lambda: ef.Glm(start="zero"),
    "start has 1 values": lambda: ef.glm("am ~ wt", CARS, "binomial", start=[0]),
    "from 0 to 1.*row 0 has 21": lambda: ef.glm("mpg ~ wt", CARS, "binomial"),
    "two classes.*has 3": lambda: ef.glm("factor(cyl) ~ wt", CARS, "binomial"),
    "holds classes": lambda: ef.glm("type ~ glu", PIMA),
    "0 or more": lambda: ef.glm("-hp ~ wt", CARS, "poisson"),
    "above 0": lambda: ef.glm("am ~ wt", CARS, "Gamma"),
    "not negative": lambda: ef.glm("cbind(am, -vs) ~ wt", CARS, "binomial"),
    "Only the binomial": lambda: ef.glm("cbind(am, vs) ~ wt", CARS, "poisson"),
    "valid means": lambda: ef.glm("am ~ wt", CARS, "gaussian(log)"),
    r"different rows \(116 and 111\)": lambda: ef.anova(
        line("Ozone ~ Wind", AIR), line("Ozone ~ .", AIR)
    ),
    r"different rows \(31 and 31\)": lambda: ef.anova(line(data=CARS[1:]), line(data=CARS[:-1])),
    "different responses": lambda: ef.anova(line(), line("log(mpg) ~ wt")),
    "different weights": lambda: ef.anova(line(), line(weights="hp")),
    "different kinds": lambda: ef.anova(line(), ef.glm("mpg ~ wt", CARS, "Gamma")),
    "Pass one fit": lambda: ef.anova(line(), line(), type=2),
    "type must be": lambda: ef.anova(line(), type=4),
    "takes fits from lm or glm": lambda: ef.anova(ef.Lm("mpg ~ wt")),
    "scope names hp": lambda: ef.drop1(line(), "~ hp"),
    "k must be": lambda: ef.step(line(), k=-1),
    "finite AIC": lambda: ef.step(ef.glm("hp ~ wt", CARS, "quasipoisson")),
    "missing values in Solar.R": lambda: ef.step(line("Ozone ~ Wind", AIR), "~ . + Solar.R + Day"),
    "scope has no argument 'uper'": lambda: ef.step(line(), {"uper": "~ ."}),
    "needs a scope": lambda: ef.step(line(), direction="forward"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_mistakes_are_named(message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        REFUSALS[message]()
