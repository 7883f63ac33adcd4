"""The fast paths against naive versions, and lm against statsmodels."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import ensemble_formula as ef
from ensemble_formula.engines.linear.least_squares import least_squares
from ensemble_formula.formula import learn
from ensemble_formula.models.linear import predictor
from ensemble_formula.models.linear.predictor import LinearPredictor
from ensemble_formula.runtime import blas
from tests.tables import load_table

CARS = load_table("mtcars")


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 9, 40, 4500]), st.booleans(), st.booleans())
def test_aliased_columns_and_coefficients_match_a_naive_search(seed, n_rows, intercept, weighted):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n_rows, 8))
    x[:, 0] = 1 if intercept else x[:, 0]
    for column in np.sort(random.integers(1, 8, size=3)):
        x[:, column] = x[:, :column] @ random.integers(-1, 2, size=column)
    y, units = random.normal(size=n_rows), np.append(1, 10.0 ** random.integers(-40, 40, size=7))
    weights = random.integers(0, 4, size=n_rows).astype(float) if weighted else None
    roots = np.sqrt(weights) if weighted else np.ones(n_rows)
    scaled = x * roots[:, None]
    ranks = [np.linalg.matrix_rank(scaled[:, : end + 1], tol=1e-9) for end in range(8)]
    kept = np.diff(ranks, prepend=0) > 0
    expected = np.linalg.lstsq(scaled[:, kept], y * roots, rcond=None)[0]

    solution = least_squares(x * units, y, weights)

    assert solution.kept.tolist() == kept.tolist()
    assert_allclose((solution.coefficients * units)[kept], expected, rtol=1e-7, atol=1e-10)
    residuals = y * roots - scaled[:, kept] @ expected
    assert_allclose(solution.residual_sum, residuals @ residuals, atol=1e-12)
    assert solution.estimable((x * units)[roots > 0]).all()
    assert not solution.estimable(random.normal(size=(3, 8)) * units).any()


VARIABLES = ["x", "z", "g", "h", "ordered(h)", "poly(x, 2)", "ns(z, 3)", "I(z > 0)"]


@given(
    st.lists(st.lists(st.sampled_from(VARIABLES), min_size=1, max_size=4), max_size=4),
    st.sampled_from(["0", "1", "1 + offset(z)"]),
    st.sampled_from([None, "contr.sum", "contr.helmert"]),
)
def test_the_predictor_equals_the_matrix_times_the_coefficients(terms, start, contrasts):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(30, 2)), columns=["x", "z"])
    table = table.assign(g=list("abc") * 10, h=random.choice(list("pqrs"), 30))
    frame = learn("~" + "+".join([start, *map(":".join, terms)]), table, contrasts=contrasts)
    x = frame.matrix()
    coefficients = random.normal(size=x.shape[1])
    expected = x @ coefficients + (0 if frame.offset is None else frame.offset)
    assert_allclose(LinearPredictor(frame.design, coefficients)(frame), expected, atol=1e-11)


def test_standard_errors_are_the_same_in_blocks(monkeypatch):
    fit = ef.lm("mpg ~ wt * factor(cyl)", CARS)
    whole = fit.predict(CARS, interval="prediction")
    monkeypatch.setattr(predictor, "_BLOCK_CELLS", 30)
    pd.testing.assert_frame_equal(fit.predict(CARS, interval="prediction"), whole)


def test_the_thread_limit_is_lifted_by_the_last_to_leave():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = blas.one_thread(), blas.one_thread()
    with threadpool_limits(2, "blas"):
        before = counts()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == before


def test_fits_from_several_threads_agree():
    quakes = load_table("quakes")
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: ef.glm("stations ~ .", quakes, "poisson"), range(8)))
    assert len({tuple(fit.coef()) for fit in fits}) == 1


@pytest.mark.parametrize("weights", [None, "carb"])
def test_lm_agrees_with_statsmodels(weights):
    formula = "mpg ~ wt * hp + factor(cyl)"
    fit, x = ef.lm(formula, CARS, weights=weights), ef.model_matrix(formula, CARS)
    theirs = (sm.WLS(CARS.mpg, x, CARS.carb) if weights else sm.OLS(CARS.mpg, x)).fit()
    assert_allclose(fit.coef(), theirs.params, rtol=1e-9)
    assert_allclose(fit.vcov(), theirs.cov_params(), rtol=1e-8)
    assert_allclose(fit.vcov("HC3"), theirs.cov_HC3, rtol=1e-8)
    assert_allclose(fit.confint(), theirs.conf_int(), rtol=1e-9)
    assert_allclose([fit.r_squared, fit.log_likelihood()], [theirs.rsquared, theirs.llf])

    ours = fit.to_statsmodels()
    assert type(ours) is type(theirs)
    assert ours.params.index.tolist() == list(x)
    for name in ("params", "bse", "pvalues", "rsquared_adj", "fvalue", "llf", "HC1_se", "resid"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, err_msg=name)
    assert "factor(cyl)6" in str(ours.summary())


def test_statsmodels_results_survive_aliasing_zero_weights_and_wild_scales():
    formula = "mpg ~ I(wt * 1e14) + wt + I(hp / 1e9) + offset(qsec)"
    fit = ef.lm(formula, CARS, weights="carb - 1")
    results, tidy = fit.to_statsmodels(), fit.tidy().dropna()
    assert results.params.index.tolist() == tidy["term"].tolist()
    assert_allclose(results.params, tidy["estimate"], rtol=1e-9)
    assert_allclose(results.bse, tidy["std_error"], rtol=1e-9)
    assert results.df_resid == fit.df_residual
    assert_allclose(results.rsquared, fit.r_squared)


@pytest.mark.parametrize(
    ("table", "formula", "family"),
    [
        ("Pima.tr", "type ~ .", "binomial(probit)"),
        ("esoph", "cbind(ncases, ncontrols) ~ agegp", "binomial"),
        ("Insurance", "Claims ~ District + offset(log(Holders))", "poisson"),
        ("trees", "Volume ~ Girth", "Gamma(log)"),
    ],
)
def test_glm_agrees_with_statsmodels_own_iterations(table, formula, family):
    fit = ef.glm(formula, load_table(table), family, epsilon=1e-14, maxit=50)
    ours = fit.to_statsmodels()
    assert ours.params.index.tolist() == fit.coef().index.tolist()
    assert_allclose(ours.pvalues, fit.tidy()["p_value"])
    assert_allclose(ours.deviance, fit.deviance)
    assert fit.estimates_dispersion or ours.llf == pytest.approx(fit.log_likelihood())
    assert "(Intercept)" in str(ours.summary())
    theirs = ours.model.fit(tol=1e-13)
    assert_allclose(fit.coef(), theirs.params, rtol=1e-6)
    assert_allclose(fit.tidy()["std_error"], theirs.bse, rtol=1e-6)


def test_more_columns_than_rows_need_no_square_matrix():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3000))).add_prefix("x")
    spec = ef.Lm("x0 ~ .")
    training = spec.prepare(table)
    spec.fit_training(training)  # so that imports are not counted
    tracemalloc.start()
    fit = spec.fit_training(training)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 / 4
    assert fit.coef().notna().tolist() == [True] * 20 + [False] * 2980
    assert_allclose(fit.fitted(), table.x0)
