"""Marginal effects and adjusted means: against naive versions, by simulation, and on bad input."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import ensemble_formula as ef
from ensemble_formula.core.declaring.records import record
from ensemble_formula.core.inference.delta_method import DeltaMethod, Linearised
from ensemble_formula.errors import EnsembleFormulaError, EnsembleFormulaWarning
from ensemble_formula.explain.marginal.over_grid import reference_grid
from ensemble_formula.explain.marginal.over_grid.multiplicity import Multiplicity, range_tail
from ensemble_formula.explain.marginal.over_rows import averaging
from ensemble_formula.models.linear.glm import GlmFit
from tests.tables import load_table

CARS = load_table("mtcars")
BREAKS = load_table("warpbreaks")


def invented(seed, rows=120):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": random.uniform(1, 5, rows),
            "z": random.normal(size=rows),
            "g": random.choice(["b", "A", "c"], rows),
            "flag": random.random(rows) < 0.4,
            "w": random.integers(1, 4, rows),
        }
    )
    return table.assign(y=random.poisson(np.exp(0.3 * table.x + 0.2 * table.z * table.flag)))


@pytest.fixture(scope="module")
def cars():
    return ef.lm("mpg ~ log(wt) * am + factor(cyl)", CARS)


@pytest.mark.parametrize("seed", range(4))
def test_comparisons_equal_changing_the_table_and_differencing_the_coefficients(seed):
    table = invented(seed)
    fit = ef.glm("y ~ poly(x, 2) * g + z * flag + offset(log(w))", table, "poisson")
    level = ["b", "c"][seed % 2]
    matrices = [fit.design.evaluate(table.assign(g=each)).matrix() for each in (level, "A")]

    def ratio(coefficients):
        high, low = (
            np.average(table.w * np.exp(x @ coefficients), weights=table.x) for x in matrices
        )
        return high / low

    at = fit.coef().to_numpy()
    gradient = np.array([ratio(at + h) - ratio(at - h) for h in 1e-5 * np.eye(len(at))]) / 2e-5
    found = ef.avg_comparisons(fit, {"g": ["A", level]}, vcov="HC1", wts="x", comparison="ratio")
    assert found.estimate[0] == pytest.approx(ratio(at), rel=1e-10)
    error = math.sqrt(gradient @ fit.vcov("HC1") @ gradient)
    assert found.std_error[0] == pytest.approx(error, rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_results_ignore_coding_row_order_and_blocks(seed, monkeypatch):
    table = invented(seed)

    def results(formula, table, **options):
        fit = ef.glm(formula, table, "poisson", epsilon=1e-12, **options)
        return ef.avg_slopes(fit, by="w"), ef.emmeans(fit, "g", by="flag").pairs()

    plain = results("y ~ (x + I(x^2)) * g + flag + z", table)
    for module in (averaging, reference_grid):
        monkeypatch.setattr(module, "BLOCK_CELLS", 50)
    shuffled = table.sample(frac=1, random_state=seed)
    recoded = results("y ~ poly(x, 2) * g + flag + I(z - mean(z))", shuffled, contrasts="contr.sum")
    for first, second in zip(plain, recoded, strict=True):
        pd.testing.assert_frame_equal(first.tidy(), second.tidy(), rtol=1e-5)


def test_whole_weights_equal_repeated_rows():
    table = invented(1)
    fit = ef.glm("y ~ x * g", table, "poisson")
    repeated = ef.avg_slopes(fit, by="flag", data=table.loc[table.index.repeat(table.w)])
    pd.testing.assert_frame_equal(ef.avg_slopes(fit, by="flag", wts="w").tidy(), repeated.tidy())


@pytest.mark.parametrize(
    ("term", "derivative"),
    [
        ("log(x)", lambda x: 1 / x),
        ("sqrt(x)", lambda x: 0.5 / np.sqrt(x)),
        ("log1p(x)", lambda x: 1 / (1 + x)),
        ("I(1/x)", lambda x: -1 / x**2),
    ],
)
@pytest.mark.filterwarnings("error")
def test_slopes_of_a_very_skewed_column_are_its_derivatives(term, derivative):
    x = np.geomspace(0.5, 1e6, 200)
    fit = ef.lm(f"y ~ {term}", {"x": x, "y": np.log(x) + np.sin(x)})
    exact = fit.coef().iloc[1] * derivative(x).mean()
    assert ef.avg_slopes(fit).estimate[0] == pytest.approx(exact, rel=2e-4)


@pytest.mark.parametrize("step", ["I(hp > 110)", "floor(hp / 55)", "cut(hp, c(0, 110, 400))"])
def test_rows_on_a_jump_add_nothing_to_a_slope(step):
    fit = ef.lm(f"mpg ~ hp + {step}", CARS)
    assert ef.avg_slopes(fit).estimate[0] == pytest.approx(fit.coef()["hp"], rel=1e-6)


def test_a_spline_keeps_its_knots():
    fit = ef.glm("type ~ glu * bmi + ns(age, 3)", load_table("Pima.tr"), "binomial", link="probit")
    # The difference of R's predict at age + 0.25 and age - 0.25, over 0.5.
    assert ef.avg_slopes(fit, "age", eps=0.5).estimate[0] == pytest.approx(0.0077669606)


def test_a_column_that_enters_only_in_steps_points_to_comparisons():
    with pytest.warns(EnsembleFormulaWarning, match="avg_comparisons"):
        ef.avg_slopes(ef.lm("mpg ~ I(hp > 120)", CARS))


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_what_aliasing_leaves_undetermined_is_nan_in_any_unit(unit):
    table = CARS.assign(a=CARS.wt * unit, b=CARS.wt * unit * 3)
    with pytest.warns(EnsembleFormulaWarning, match="do not determine 2"):
        found = ef.avg_slopes(ef.lm("mpg ~ a + b + hp", table))
    assert found.estimate.isna().tolist() == [True, True, False]
    twice = ef.avg_slopes(ef.lm("mpg ~ a + I(3 * a)", table))
    assert twice.estimate[0] == pytest.approx(ef.lm("mpg ~ a", table).coef()["a"])


def test_a_contrast_can_be_estimable_where_its_means_are_not():
    fit = ef.lm("mpg ~ factor(cyl) * factor(gear) + am", CARS)
    means = ef.emmeans(fit, "am")
    assert means.estimate.isna().all()
    assert means.pairs().estimate[0] == pytest.approx(-fit.coef()["am"])


def test_errors_keep_their_digits_in_a_raw_polynomial_of_years():
    table = invented(0).assign(year=lambda t: 2000 + 5 * t.x)
    raw, stable = (ef.lm(f"z ~ {x}", table) for x in ("year + I(year^2)", "poly(year, 2)"))
    errors = [ef.avg_predictions(fit, by="g").std_error for fit in (raw, stable)]
    np.testing.assert_allclose(*errors, rtol=1e-8)


def test_intervals_cover_the_true_average_slope():
    random, covered = np.random.default_rng(3), []
    x = random.normal(size=300)
    risk = 1 / (1 + np.exp(-x))
    for _ in range(200):
        fit = ef.glm("y ~ x", {"x": x, "y": random.random(300) < risk}, "binomial")
        row = ef.avg_slopes(fit).iloc[0]
        covered.append(row.conf_low < np.mean(risk * (1 - risk)) < row.conf_high)
    assert 0.91 < np.mean(covered) < 0.99


@pytest.mark.parametrize("method", ["tukey", "dunnettx", "mvt"])
def test_adjustments_hold_the_error_rate_of_a_family(method):
    random, identity = np.random.default_rng(1), np.eye(5)
    first, second = np.triu_indices(5, 1)
    weights = (identity[first] - identity[second])[: None if method == "tukey" else 4]
    family = Multiplicity(method, 8, weights, DeltaMethod(np.ones(5, bool), 1.0))
    largest = np.abs(random.normal(size=(100_000, 5)) @ weights.T).max(axis=1)
    largest /= np.sqrt(2 * random.chisquare(8, 100_000) / 8)
    assert np.mean(largest > family.critical_value(0.95)) == pytest.approx(0.05, abs=0.004)


@pytest.mark.parametrize(
    ("means", "df"), [(2, 1), (3, 2), (4, 12), (20, 3), (100, 500), (7, np.inf)]
)
def test_the_studentized_range_equals_scipy(means, df):
    from scipy.stats import studentized_range

    q = np.array([0.3, 2, 4.5, 7])
    np.testing.assert_allclose(range_tail(q, means, df), studentized_range.sf(q, means, df), 1e-5)


def test_a_loaded_model_gives_the_same_with_its_table(tmp_path):
    table = load_table("airquality")
    fit = ef.lm("Ozone ~ log(Wind) * Temp + factor(Month)", table, subset="Day > 3")
    ef.save(fit, tmp_path / "fit.ef")
    loaded, few = ef.load(tmp_path / "fit.ef"), table.iloc[:2]
    for call in (
        lambda fit, **data: ef.avg_slopes(fit, vcov="HC3", **data),
        lambda fit, **data: ef.avg_comparisons(fit, newdata=few, vcov="~ Day", **data),
        lambda fit, **data: ef.avg_predictions(fit, by="Month", **data),
        lambda fit, **data: ef.emmeans(fit, "Month", vcov="HC1", **data),
        lambda fit, **data: ef.linear_hypothesis(fit, "Temp", vcov="HC1", **data),
        lambda fit, **data: ef.anova(fit, vcov="HC1", **data),
        lambda fit, **data: fit.predict(few, se_fit=True, vcov="HC1", **data),
    ):
        pd.testing.assert_frame_equal(call(loaded, data=table), call(fit))
        with pytest.raises(EnsembleFormulaError, match="data="):
            call(loaded)
    # Two rows show one month, and the model remembers the others.
    pd.testing.assert_frame_equal(ef.avg_slopes(loaded, data=few), ef.avg_slopes(fit, data=few))


def test_other_models_describe_the_fit_without_errors():
    table = invented(2, 600).assign(y=lambda t: 2 * t.x + 3 * (t.g == "c"))
    table.loc[:20, "z"] = np.nan
    found = ef.avg_slopes(ef.ranger("y ~ x + g + z", table, num_trees=30, mtry=3, seed=1))
    assert found.estimate.to_numpy() == pytest.approx([0, 3, 2, 0], abs=0.15)
    assert found.loc[:, "std_error":].isna().all(axis=None)
    assert "effects(fit)" in repr(found)
    assert "effects(fit)" in found._repr_html_()


def test_several_classes_get_a_row_each():
    iris = load_table("iris")
    fit = ef.tree("Species ~ .", iris)
    found = ef.avg_comparisons(fit, ["Petal.Width", "Petal.Length"])
    assert list(found)[:3] == ["term", "group", "contrast"]
    assert found.groupby("term").estimate.sum().to_numpy() == pytest.approx([0, 0], abs=1e-12)
    shares = ef.avg_predictions(fit).estimate.to_numpy()
    assert shares == pytest.approx(fit.predict(iris, type="prob").mean().to_numpy())


def test_a_model_with_a_value_for_each_class_needs_only_linearised():
    @record
    class Thirds(GlmFit):
        def linearised(self, frame, scale="response"):
            p, slopes = super().linearised(frame, scale)
            values = np.column_stack([1 - p, p / 4, 3 * p / 4])
            return Linearised(values, slopes[:, None] * np.array([-1, 0.25, 0.75])[:, None])

        kind = ef.tree("Species ~ .", load_table("iris")).kind

    fit = ef.glm("am ~ wt", CARS, "binomial")
    split = Thirds(
        **{name: getattr(fit, name) for name in fit.__dataclass_fields__ if name in vars(fit)}
    )
    error = ef.avg_slopes(fit).std_error[0]
    assert ef.avg_slopes(split).std_error.to_numpy() == pytest.approx(
        error * np.array([1, 0.25, 0.75])
    )


def test_results_stand_in_a_regression_table():
    fit = ef.glm("low ~ smoke + factor(race)", load_table("birthwt"), "binomial")
    ratios = ef.avg_comparisons(fit, comparison="ratio", vcov="HC1").as_coefficients()
    against_one = ef.avg_comparisons(fit, comparison="ratio", vcov="HC1", hypothesis=1)
    assert ratios.tidy().p_value.tolist() == against_one.p_value.tolist()
    np.testing.assert_allclose(np.diag(ratios.vcov()), against_one.std_error**2)
    pairs = ef.emmeans(fit, "race").pairs()
    assert pairs.as_coefficients().tidy(True).conf_low.tolist() == pairs.conf_low.tolist()
    text = str(ef.regression_table({"Slopes": ef.avg_slopes(fit), "Pairs": pairs}))
    assert ef.avg_slopes(fit).as_coefficients().coefficient_names == [
        "factor(race)2",
        "factor(race)3",
        "smoke",
    ]
    assert "factor(race)2" in text
    assert "race1 - race3" in text


def test_results_are_tables_that_survive_changes_and_pickling(cars):
    means = ef.emmeans(cars, "cyl")
    assert repr(pickle.loads(pickle.dumps(means)).pairs()) == repr(means.pairs())
    assert type(means.round(1)) is pd.DataFrame
    means["estimate"] = 123.0
    assert "123" in repr(means)


def test_levels_stay_text_in_a_notebook():
    fit = ef.lm("breaks ~ wool * tension", BREAKS.assign(wool=["<b>", "$x"] * 27))
    for means in (ef.emmeans(fit, "wool"), ef.emmeans(fit, "tension", by="wool")):
        assert "<b>" not in means._repr_html_() + means.pairs()._repr_html_()


def test_the_interaction_plot_draws_each_mean_on_the_given_axes():
    means = ef.emmeans(ef.lm("breaks ~ wool * tension", BREAKS), "tension", "wool")
    axes = Figure().subplots()
    assert means.plot(ax=axes) is axes.figure
    assert np.concatenate([line.get_ydata() for line in axes.lines]).tolist() == [*means.estimate]
    assert [each.get_text() for each in axes.get_xticklabels()] == ["L", "M", "H"]


def test_a_matrix_of_hypotheses_equals_their_text(cars):
    text = ef.linear_hypothesis(cars, "am / 2 + 3 == log(wt) : am*2")
    matrix = ef.linear_hypothesis(cars, [0, 0, 0.5, 0, 0, -2], rhs=-3)
    pd.testing.assert_frame_equal(text, matrix)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: ef.avg_slopes(fit.spec), "needs a fitted model"),
        (lambda fit: ef.avg_slopes(fit, "log(wt)"), "not its transform"),
        (lambda fit: ef.avg_slopes(fit, by="gaer"), "gear"),
        (lambda fit: ef.avg_slopes(fit, weights="wt"), "no argument"),
        (lambda fit: ef.avg_slopes(fit, wts=True), "no weights"),
        (lambda fit: ef.avg_slopes(fit, wts="0 * wt"), "above 0"),
        (lambda fit: ef.avg_slopes(fit, data=CARS[:0]), "no complete row"),
        (lambda fit: ef.avg_slopes(fit, hypothesis="a = b"), "must be a number"),
        (lambda fit: ef.avg_slopes(fit, transform=math.exp), "np.exp"),
        (lambda fit: ef.avg_slopes(ef.tree("mpg ~ wt", CARS), vcov="HC1"), "effects"),
        (lambda fit: ef.avg_slopes(ef.lm("mpg ~ sqrt(carb - 1)", CARS)), "no slope"),
        (lambda fit: ef.avg_comparisons(fit, {"cyl": [4, 5]}), "no level 5"),
        (lambda fit: ef.avg_comparisons(fit, {"cyl": 2}), "takes no step"),
        (lambda fit: ef.avg_comparisons(fit, {"wt": [1, 2, 3]}), "two values"),
        (lambda fit: ef.avg_comparisons(fit, {"wt": -3}), "no value at"),
        (lambda fit: ef.avg_comparisons(fit, comparison="lnor"), "probabilities"),
        (lambda fit: ef.avg_predictions(fit, variables={"wt": range(10**12)}), "limit"),
        (
            lambda fit: ef.avg_predictions(fit, variables={"wt": range(1, 9999), "cyl": None}),
            "limit",
        ),
        (lambda fit: ef.emmeans(fit, "cyl", at={"wt": range(1, 999), "am": range(999)}), "limit"),
        (lambda fit: ef.emmeans(fit, "wt", at={"wt": range(1, 999)}).pairs(), "limit"),
        (lambda fit: ef.emmeans(fit, "cyl", at={"wt": "heavy"}), "finite numbers"),
        (lambda fit: ef.emmeans(fit, "pairwise ~ cyl"), r"\.pairs\(\)"),
        (lambda fit: ef.emmeans(fit, "wt").pairs(), "at="),
        (lambda fit: ef.emmeans(fit, "cyl").pairs("tuky"), "tukey"),
        (lambda fit: ef.emmeans(fit, "cyl").contrast({"a": [1, -1]}), "3 numbers"),
        (lambda fit: ef.emmeans(fit.update("scale(mpg) ~ ."), "cyl", type="response"), "undo"),
        (lambda fit: ef.emmeans(ef.tree("mpg ~ am", CARS), "am"), "avg_predictions"),
        (lambda fit: ef.linear_hypothesis(fit, "wt = 0"), "Cannot read"),
        (lambda fit: ef.linear_hypothesis(fit, "am * am = 0"), "Cannot read"),
        (lambda fit: ef.linear_hypothesis(fit, "am = 1 = 2"), "Cannot read"),
        (lambda fit: ef.linear_hypothesis(fit, ["am", "2 am = 1"]), "contradicts"),
        (lambda fit: ef.linear_hypothesis(fit.update(". ~ wt + I(2 * wt)"), "wt"), "aliased"),
        (lambda fit: ef.vif(fit.update(". ~ wt")), "two terms"),
        (lambda fit: ef.vif(fit.update(". ~ wt + I(2 * wt)")), "infinite"),
        (lambda fit: ef.anova(fit, type=1, vcov="HC1"), "type=2"),
        (lambda fit: ef.anova(fit, fit.update(". ~ hp"), vcov="HC1"), "all the other's"),
        (lambda fit: fit.predict(vcov="HC1"), "se_fit"),
        (lambda fit: fit.predict(data=CARS), "newdata"),
    ],
)
@pytest.mark.filterwarnings("ignore:log.. is undefined")
def test_bad_input_is_named(cars, call, message):
    with pytest.raises(EnsembleFormulaError, match=message):
        call(cars)
