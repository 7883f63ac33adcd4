"""Inputs on which a regression could be wrong in silence, each with its right value."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ensemble_formula as ef
from tests.tables import load_table

pytestmark = pytest.mark.filterwarnings("error")

CARS = load_table("mtcars")
LINE, LOGIT = ef.lm("mpg ~ wt", CARS), ef.glm("am ~ wt", CARS, "binomial")


def clustered_table():
    random = np.random.default_rng(1)
    table = pd.DataFrame({"small": np.arange(120) % 12, "x": random.normal(size=120)})
    table["y"] = table.x + random.normal(size=12)[table.small] + random.normal(size=120)
    ids = [1234567890123456000 + 100 * each for each in table.small.tolist()]
    table.loc[0, "y"], ids[0] = np.nan, None
    return table, ids


@pytest.mark.parametrize("way", ["file", "Int64", "object", "list", "factor", "crossed"])
def test_long_ids_stay_separate_clusters(way, tmp_path):
    table, ids = clustered_table()
    table["id"] = pd.Series(ids, dtype=object if way == "object" else "Int64")
    if way == "file":
        table.to_csv(tmp_path / "ids.csv", index=False)
        table = ef.read_table(tmp_path / "ids.csv")
    fit = ef.lm("y ~ x", table.assign(odd=table.small % 2))
    vcov = {"list": ids, "factor": "~ factor(id)", "crossed": "~ id:odd"}.get(way, "~ id")
    assert_frame_equal(fit.vcov(vcov), fit.vcov("~ small"))


def test_ids_that_have_already_merged_are_refused():
    table, ids = clustered_table()
    with pytest.raises(ef.EnsembleFormulaError, match="may have merged"):
        ef.lm("y ~ x", table.assign(id=np.array(ids, dtype=float))).vcov("~ id")


def slopes(table):
    return [cell.rstrip("*") for cell in table.coefficients.loc["wt"]]


def test_only_log_and_logit_models_are_exponentiated():
    models = {
        "Line": LINE,
        "Logit": LOGIT,
        "Probit": LOGIT.update(family="binomial(probit)"),
        "Counts": ef.glm("carb ~ wt", CARS, "poisson"),
        "Inverse": ef.glm("mpg ~ wt", CARS, "Gamma"),
    }
    table = ef.regression_table(models, exponentiate=True)
    rate = f"{np.exp(models['Counts'].coef()['wt']):.3f}"
    plain = slopes(ef.regression_table(models))
    assert slopes(table) == ["-5.344", "0.018", plain[2], rate, plain[4]]
    assert table.notes[0].endswith(": Logit (odds ratio), Counts (rate ratio).")
    assert "none is exponentiated" in str(ef.regression_table(LINE, exponentiate=True))


def test_a_list_chooses_the_columns_to_exponentiate():
    logged = ef.lm("log(mpg) ~ wt", CARS)
    table = ef.regression_table([logged, LOGIT], exponentiate=[True, False])
    assert slopes(table) == ["0.762", "-4.024"]
    assert table.notes[0].endswith(": (1).")
    with pytest.raises(ef.EnsembleFormulaError, match="1 flags for 2 models"):
        ef.regression_table([logged, LOGIT], exponentiate=[True])


def test_tidy_says_when_exponentiating_gives_no_ratio():
    ratios = ef.lm("log(mpg) ~ wt", CARS).tidy(exponentiate=True)
    assert ratios.estimate[1] == pytest.approx(0.762, abs=1e-3)
    with pytest.warns(ef.EnsembleFormulaWarning, match="no log or logit link"):
        LINE.tidy(exponentiate=True)


@pytest.mark.parametrize("rows", [6, 32])
@pytest.mark.parametrize(
    "spec",
    [
        ef.Lm("mpg ~ wt"),
        ef.Lm("mpg ~ poly(wt, 2)"),
        ef.Lm("mpg ~ ns(wt, 2) + scale(hp)"),
        ef.Glm("carb ~ wt", family="poisson"),
        ef.Glm("mpg ~ wt", family="Gamma"),
        ef.Glm("cbind(gear, carb) ~ wt", family="binomial"),
    ],
    ids=repr,
)
def test_rows_of_weight_zero_reach_no_figure(spec, rows):
    table = CARS[:rows].assign(w=1.0)
    idle = CARS.assign(w=0.0, wt=-9999.0, mpg=-9.5, carb=-0.5, cyl=np.nan).set_axis(range(50, 82))
    spec = spec.replace(weights="w")
    fit, expected = spec.fit(pd.concat([table, idle])), spec.fit(table)
    # As in R, the residuals that open the summary of an lm include those rows, as zeros.
    ours, theirs = (str(each.summary()).split("Coefficients")[1] for each in (fit, expected))
    assert ours == theirs
    assert str(ef.regression_table(fit)) == str(ef.regression_table(expected))
    assert_frame_equal(fit.tidy(True), expected.tidy(True))
    assert_frame_equal(fit.vcov("~ cyl"), expected.vcov("~ cyl"))
    assert_frame_equal(fit.augment()[:rows], expected.augment(), check_dtype=False)
    assert_frame_equal(ef.anova(fit, type=2, test="F"), ef.anova(expected, type=2, test="F"))


@pytest.mark.parametrize("unit", [1e-12, 1e3, 1e7])
@pytest.mark.parametrize("link", ["logit", "probit", "cauchit"])
def test_the_unit_of_the_weights_leaves_a_binomial_fit_alone(link, unit):
    spec = ef.Glm("vs ~ wt", family="quasibinomial", link=link)
    fit, expected = (spec.replace(weights=CARS.gear * each).fit(CARS) for each in (unit, 1))
    assert_allclose(fit.coef(), expected.coef(), rtol=1e-3)
    assert_allclose(ef.drop1(fit).Deviance / unit, ef.drop1(expected).Deviance, rtol=1e-7)


@pytest.mark.parametrize(
    ("family", "unit"), [("gaussian(log)", 1e-9), ("inverse.gaussian(log)", 1e12)]
)
def test_a_tiny_deviance_does_not_stop_the_fit_early(family, unit):
    fit, expected = (ef.glm("y ~ wt", CARS.assign(y=CARS.hp * each), family) for each in (unit, 1))
    assert fit.coef()["wt"] == pytest.approx(expected.coef()["wt"], rel=1e-3)


@pytest.mark.parametrize(
    ("family", "remedy"),
    [
        ("negative.binomial", "quasipoisson"),
        ("MASS::negative.binomial(theta = 2)", "quasipoisson"),
        ("NegativeBinomial", "quasipoisson"),
        ("nbinom2", "quasipoisson"),
        ("tweedie(var.power = 1.5)", "quasipoisson"),
        ("betar", "quasibinomial"),
        ("logistic", '"binomial"'),
        ("multinomial", "ranger"),
    ],
)
def test_an_absent_family_names_one_that_serves(family, remedy):
    with pytest.raises(ef.EnsembleFormulaError, match=f"^glm has no .* family.*{remedy}"):
        ef.glm("carb ~ wt", CARS, family)


@pytest.mark.parametrize(
    ("family", "link", "variance"),
    [
        ('quasi(link = "log", variance = "mu^2")', "log", "mu^2"),
        ('quasi(variance = "mu(1-mu)", link = logit)', "logit", "mu(1-mu)"),
        ('quasi(log, "mu")', "log", "mu"),
        ("quasi(variance = mu)", None, "mu"),
    ],
)
def test_rs_spellings_of_a_quasi_family(family, link, variance):
    spec = ef.Glm(family=family)
    assert (spec.family, spec.link, spec.variance) == ("quasi", link, variance)


def test_rs_order_of_arguments_is_named():
    with pytest.raises(ef.EnsembleFormulaError, match="the data comes second"):
        ef.glm("am ~ wt", "binomial", CARS)


@pytest.mark.parametrize("spec", [ef.Lm(weights="gear"), ef.Glm(family="poisson")], ids=repr)
def test_an_unseen_level_is_an_error_or_the_mean_over_the_known_ones(spec):
    fit = spec.replace(formula="carb ~ wt + factor(cyl)").fit(CARS)
    new = pd.DataFrame({"wt": [3.0, 3.0], "cyl": [5, 4], "gear": 4})
    with pytest.raises(ef.EnsembleFormulaError, match="new_levels"):
        fit.predict(new)
    known, weights = CARS.assign(wt=3.0), fit.training.weights
    options = {"type": "response", "new_levels": "average"}
    mean = np.average(fit.predict(known, type="response"), weights=weights)
    for interval in ("confidence", "prediction")[: 1 + (spec.name == "lm")]:
        options |= {"weights": "gear"} if interval == "prediction" else {}
        limits = fit.predict(new, interval=interval, se_fit=True, **options)
        assert limits.fit[0] == pytest.approx(mean)
        assert limits.lwr[0] < mean < limits.upr[0]
        assert limits.se_fit[0] > fit.predict(known, type="response", se_fit=True).se_fit.min()
        assert_frame_equal(
            limits[1:], fit.predict(new[1:], interval=interval, se_fit=True, **options)
        )
    linear = fit.augment(new, new_levels="average")[".fitted"][0]
    assert linear == pytest.approx(np.average(fit.predict(known), weights=weights))


def test_classes_with_an_unseen_level_and_a_gap():
    fit = ef.glm("am ~ hp + factor(cyl)", CARS, "binomial")
    new, options = {"hp": [None], "cyl": [5]}, {"new_levels": "average", "na_action": "impute"}
    risk = fit.predict(CARS.assign(hp=CARS.hp.median()), type="response").mean()
    assert_allclose(fit.predict(new, type="prob", **options), [[1 - risk, risk]])
    assert fit.predict(new, type="class", **options)[0] == (risk > 0.5)
    limits = fit.predict(new, type="response", interval="confidence", **options).iloc[0]
    assert 0 < limits.lwr < risk < limits.upr < 1


@pytest.mark.parametrize("response", ["am", "I(am == 1)"])
def test_impossible_risks_from_an_unnamed_family_are_flagged_once(response):
    with pytest.warns(ef.EnsembleFormulaWarning, match='family="binomial"') as caught:
        fit = ef.glm(f"{response} ~ wt", CARS)
    assert len(caught) == 1
    assert str(fit.summary()) == str(ef.glm(f"{response} ~ wt", CARS, "gaussian").summary())


@pytest.mark.parametrize("formula", ["am ~ factor(gear)", "gear ~ wt"])
def test_possible_fitted_values_are_not_flagged(formula):
    assert ef.glm(formula, CARS).spec == ef.Glm(formula)


@pytest.mark.parametrize("fit", [LINE, LOGIT], ids=["lm", "glm"])
def test_plots_of_one_panel_draw_on_given_axes(fit):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert fit.plot_coefficients(ax=left) is fit.plot(CARS, ax=right) is figure
    assert [label.get_text() for label in left.get_yticklabels()] == ["wt"]
    assert right.has_data()
    with pytest.raises(ef.EnsembleFormulaError, match="panels"):
        fit.plot(ax=left)


@pytest.mark.parametrize("fit", [LINE, LOGIT], ids=["lm", "glm"])
def test_a_table_can_show_every_column_of_glance(fit):
    glance = fit.glance().iloc[0]
    shown = ef.regression_table(fit, statistics={key: key for key in glance.index}, digits=12)
    assert_allclose(shown.statistics["(1)"].astype(float), glance, atol=1e-11)
