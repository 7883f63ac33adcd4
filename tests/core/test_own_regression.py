"""Models from outside the package get every table from the shared bases."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import chi2, norm
from statsmodels.discrete.discrete_model import MNLogit

import ensemble_formula as ef
from ensemble_formula.core.declaring.records import record
from ensemble_formula.core.inference.coefficients import CoefficientTable, Statistic
from ensemble_formula.core.inference.regression import RegressionFit, RegressionSpec, Submodel


def probabilities(x, slopes):
    return softmax(np.column_stack([np.zeros(len(x)), x @ slopes.T]), axis=1)


def newton(x, y):
    """A multinomial logit: (classes - 1, columns) slopes, their covariance and the deviance."""
    others = y.max()
    slopes = np.zeros((others, x.shape[1]))
    for _ in range(12):
        p = probabilities(x, slopes)[:, 1:]
        spread = p[:, :, None] * (np.eye(others) - p[:, None, :])
        information = np.einsum("nab,ni,nj->aibj", spread, x, x).reshape(slopes.size, -1)
        covariance = np.linalg.inv(information)
        score = (np.eye(others + 1)[y, 1:] - p).T @ x
        slopes = slopes + (covariance @ score.ravel()).reshape(slopes.shape)
    return slopes, covariance, -2 * np.log(probabilities(x, slopes)[np.arange(len(y)), y]).sum()


@record
class Classes(RegressionSpec):
    name = "classes"

    def fit_training(self, training):
        slopes, covariance, deviance = newton(training.frame.matrix(), training.response)
        return ClassesFit(
            spec=self,
            sample=training.sample(),
            training=training,
            deviance=deviance,
            df_residual=len(training) * len(slopes) - slopes.size,
            maximum_log_likelihood=-deviance / 2,
            slopes=slopes,
            covariance=covariance,
        )

    def submodels(self, training):
        def refit(columns):
            slopes, _, deviance = newton(training.frame.matrix()[:, columns], training.response)
            return Submodel(deviance, slopes.size)

        return refit


@record
class ClassesFit(RegressionFit):
    link = "multinomial logit"
    ratio_label = "Relative risk ratio"

    slopes: np.ndarray
    covariance: np.ndarray

    @property
    def coefficient_names(self):
        return [
            f"{level}:{name}" for level in self.classes[1:] for name in self.design.column_names
        ]

    @property
    def _estimates(self):
        return self.slopes.ravel()

    def _covariance(self):
        return self.covariance

    def _goodness_of_fit(self):
        return {"classes": Statistic("Classes", len(self.classes))}

    def estimate(self, frame):
        return probabilities(frame.matrix(), self.slopes)

    def summary(self, digits=None, scipen=0):
        return self.tidy()


class Effects(CoefficientTable):
    coefficient_names = ("x", "z")
    _estimates = np.array([2.0, -1.0])

    def _covariance(self):
        return np.diag([0.25, 4.0])

    def footer(self):
        return {"folds": Statistic("Folds", 5)}


RANDOM = np.random.default_rng(1)
TABLE = pd.DataFrame(RANDOM.normal(size=(150, 2)), columns=["x", "z"])
TABLE["y"] = pd.cut(2 * TABLE.x + RANDOM.logistic(size=150), [-99, -1, 1, 99], labels=list("abc"))
FIT = Classes("y ~ x + z").fit(TABLE)


def peer(*columns):
    return MNLogit(TABLE.y.cat.codes, TABLE.assign(one=1.0)[["one", *columns]]).fit(disp=False)


def test_the_coefficient_table_has_more_rows_than_the_model_has_columns():
    expected, table = peer("x", "z"), FIT.tidy(conf_int=True)
    assert table.term.tolist() == [f"{c}:{t}" for c in "bc" for t in ("(Intercept)", "x", "z")]
    assert_allclose(table.estimate, expected.params.T.to_numpy().ravel())
    assert_allclose(table.p_value, expected.pvalues.T.to_numpy().ravel(), rtol=1e-6)
    assert_allclose(FIT.vcov(), expected.cov_params(), rtol=1e-6)
    assert_allclose(FIT.confint(), expected.conf_int(), rtol=1e-6)
    assert_allclose([FIT.aic(), FIT.bic()], [expected.aic, expected.bic])
    assert len(FIT.plot_coefficients(exponentiate=True).axes) == 1


def test_its_terms_are_tested_by_likelihood_ratios():
    null, x, z, full = (-2 * peer(*columns).llf for columns in ("", "x", "z", "xz"))
    in_turn = ef.anova(FIT)
    assert_allclose(in_turn["Resid. Dev"], [null, x, full])
    assert_allclose(in_turn["Pr(>Chi)"][1:], chi2.sf([null - x, x - full], 2))
    for kind in (2, 3):
        assert_allclose(ef.anova(FIT, type=kind)["LR Chisq"], [z - full, x - full])
    assert_allclose(ef.anova(FIT.update(". ~ x"), FIT).iloc[1], in_turn.iloc[2, [2, 3, 0, 1, 4]])
    dropped = ef.drop1(FIT, test="LRT")
    assert_allclose(dropped["AIC"], [full + 12, z + 8, x + 8])
    assert_allclose(dropped[["Df", "LRT"]][1:], [[2, z - full], [2, x - full]])
    assert ef.step(Classes("y ~ z").fit(TABLE), "~ x * z", k=math.log(150)).spec.formula == "y ~ x"


def test_what_it_does_not_declare_is_refused():
    with pytest.raises(ef.EnsembleFormulaError, match="test must be one of 'Chisq'"):
        ef.anova(FIT, test="F")
    with pytest.raises(ef.EnsembleFormulaError, match="no robust"):
        FIT.vcov("HC3")


def test_estimates_and_a_covariance_are_enough():
    assert_allclose(Effects().tidy().p_value, 2 * norm.sf([4, 0.5]))
    assert_allclose(Effects().confint("x").iloc[0], norm.interval(0.95, 2, 0.5))


def test_each_brings_its_own_footer_and_ratios_to_the_regression_table():
    models = {"Classes": FIT, "OLS": ef.lm("z ~ x", TABLE), "Effects": Effects()}
    table = ef.regression_table(models, exponentiate=True)
    assert table.coefficients.loc["c:z", "Classes"] == f"{math.exp(FIT.slopes[1, 2]):.3f}"
    assert table.coefficients.loc["x", "Effects"] == "2.000***"
    assert table.statistics.index.tolist() == [
        *("Observations", "Classes", "R²", "Adjusted R²", "Residual std. error"),
        *("Log-likelihood", "AIC", "Folds"),
    ]
    assert table.statistics.loc["Folds"].tolist() == ["", "", "5"]
    assert table.notes[0].endswith(": Classes (relative risk ratio).")
