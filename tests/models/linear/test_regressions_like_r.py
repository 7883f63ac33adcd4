"""lm and glm against R's stored answers: every name, number and printed line."""

import math
import re
from functools import cache

import numpy as np
import pytest

import ensemble_formula as ef
from tests.tables import load_answers, load_table

pytestmark = pytest.mark.filterwarnings("error")

ANSWERS = load_answers("regression")
CASES = ANSWERS["lm"] + ANSWERS["glm"]
RELATIVE = 1e-8
# These are exactly 7.4225, -2.84625, 820.425 and 343.295: rounding error picks the last digit.
TIES = {"7.423": "7.422", "-2.8463": "-2.8462", "820.42": "820.43", "343.30": "343.29"}
RESIDUAL_TYPES = ("response", "pearson", "deviance", "working")


@cache
def table(name):
    """Numbered from 1, like R's rows, which a summary of few rows prints."""
    data = load_table(name)
    return data.set_axis(range(1, len(data) + 1))


def fit_case(case, formula=None):
    options = dict(case["options"])
    fitter = ef.glm if "family" in options else ef.lm
    return fitter(formula or case["formula"], table(case["table"]), **options)


def title(case):
    return " ".join([case.get("formula", ""), *map(str, dict(case["options"]).values())])[:40]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=title)


def assert_close(ours, theirs, what="", scale=0.0):
    """Equal to eight digits. Where zero is possible, `scale` is the size of a typical value."""
    theirs = np.array(theirs, dtype=float)
    np.testing.assert_allclose(
        np.asarray(ours, dtype=float), theirs, rtol=RELATIVE, atol=1e-11 * scale, err_msg=what
    )


def largest(values):
    return np.nanmax(np.abs(np.array(values, dtype=float)), initial=0.0)


def python_name(name):
    return re.sub(r"(?<=\w)\.", "_", name).replace("logLik", "log_lik").lower()


def assert_same_table(ours, theirs, text=True):
    assert list(map(str, ours.index)) == theirs["rows"]
    assert list(ours.columns) == list(theirs["columns"])
    for name, values in theirs["columns"].items():
        assert_close(ours[name], values, name, 0.0 if name.startswith("Pr") else largest(values))
    if text:
        assert lines_of(ours) == unwrapped(theirs["text"])


def lines_of(printed):
    """The lines of a text, or of R's list of lines, with each tie rounded the same way."""
    text = "\n".join(printed) if isinstance(printed, list) else str(printed)
    return re.sub(r"\S+", lambda word: TIES.get(word[0], word[0]), text).split("\n")


def unwrapped(lines):
    """R breaks a long formula over indented lines, where we keep it on one."""
    return re.sub(r"(?<=[+*,~] )\n {4}(?=\S)(?!Null dev)", "", "\n".join(lines_of(lines))).split(
        "\n"
    )


def after_call(text):
    lines = lines_of(text)
    return lines[lines.index("", 1) :]


@each(CASES)
def test_coefficients_and_fit_statistics(case):
    fit = fit_case(case)
    assert fit.coef().index.tolist() == case["names"]
    assert_close(fit.coef(), case["coefficients"])
    tidy, expected = fit.tidy(), dict(case["tidy"]["columns"])
    assert list(tidy) == [python_name(name) for name in expected]
    assert tidy["term"].tolist() == expected.pop("term")
    for name, values in expected.items():
        assert_close(tidy[python_name(name)], values, name)
    glance = fit.glance()
    assert list(glance) == [python_name(name) for name in case["glance"]]
    assert_close(glance.iloc[0], list(case["glance"].values()))
    assert_close(
        [fit.log_likelihood(), fit.aic(), fit.bic()],
        [case["log_likelihood"], case["aic"], case["bic"]],
    )
    assert getattr(fit, "iterations", None) == case["iterations"]


@each(CASES)
def test_printed_text(case):
    fit = fit_case(case)
    assert after_call(fit.summary()) == after_call(case["summary"])
    assert after_call(fit.summary(digits=6, scipen=3)) == after_call(case["summary_6_digits"])
    assert after_call(fit) == after_call(case["print"])


@each(CASES)
def test_covariances(case):
    fit = fit_case(case)
    kept = fit.coef().notna().to_numpy()
    assert fit.vcov().isna().to_numpy().tolist() == (~np.outer(kept, kept)).tolist()
    classical = np.array(case["vcov"], dtype=float)[np.ix_(kept, kept)]
    for kind, expected in ({"classical": classical} | dict(case["robust"])).items():
        scales = np.sqrt(np.outer(np.diag(classical), np.diag(classical)))
        ours = fit.vcov(kind).to_numpy()[np.ix_(kept, kept)]
        assert_close(ours / scales, expected / scales, kind, scale=100)


@each([case for case in CASES if case["confint"]])
def test_confidence_limits(case):
    limits = fit_case(case).confint()
    assert limits.columns.tolist() == ["2.5 %", "97.5 %"]
    assert_close(limits, case["confint"])


@each(CASES)
def test_values_for_each_row(case):
    fit, rows = fit_case(case), np.array(case["rows"]) + 1
    assert len(fit.residuals()) == case["reported_rows"]
    for name, values in case["per_row"].items():
        ours = fit.residuals(name) if name in RESIDUAL_TYPES else getattr(fit, name)()
        assert_close(ours[rows], values, name, largest(values))
    added = fit.augment().loc[rows].filter(regex=r"^\.")
    if case["augment"]["columns"]:
        assert list(added) == [python_name(name) for name in case["augment"]["columns"]]
        for name, values in case["augment"]["columns"].items():
            assert_close(added[python_name(name)], values, name, largest(values))


@each(CASES)
def test_predictions(case):
    fit, new = fit_case(case), table(case["table"]).iloc[case["rows"]]
    for kind in ("response", "link") if "family" in case["options"] else ("response",):
        ours = fit.predict(new, type=kind, se_fit=True)
        assert list(ours) == list(case[kind])
        for name, values in case[kind].items():
            assert_close(ours[name], values, name, largest(values))
        assert_close(fit.predict(new, type=kind), ours["fit"])
    if case["intervals"]:
        for kind, options in {"confidence": {}, "prediction": {"level": 0.9, "weights": 1}}.items():
            ours = fit.predict(new, interval=kind, **options)
            assert_same_table(ours, case["intervals"][kind], text=False)


@each(CASES)
def test_tests_of_terms(case):
    fit = fit_case(case)
    assert_same_table(ef.anova(fit), case["anova"])
    for kind in (2, 3):
        if case[f"anova_{kind}"]:
            assert_same_table(ef.anova(fit, type=kind), case[f"anova_{kind}"])
    if fit.coef().isna().any():
        with pytest.raises(ef.EnsembleFormulaError, match="aliased"):
            ef.anova(fit, type=3)
    if case["anova_2_f"]:
        assert_same_table(ef.anova(fit, type=2, test="F"), case["anova_2_f"], text=False)
    for test, expected in case["drop1"].items():
        assert_same_table(ef.drop1(fit, test=test), expected)


@each(ANSWERS["comparisons"])
def test_comparisons_of_models(case):
    fits = [fit_case(case, formula) for formula in case["formulas"]]
    assert_same_table(ef.anova(*fits, test=case["test"]), case["anova"])


@each(ANSWERS["selections"])
def test_stepwise_selection(case, capsys):
    chosen = ef.step(fit_case(case), trace=True, **dict(case["arguments"]))
    assert chosen.coef().index.tolist() == case["names"]
    assert_close(chosen.coef(), case["coefficients"])
    assert lines_of(capsys.readouterr().out)[:-1] == unwrapped(case["trace"])


@each(ANSWERS["degenerate"])
def test_summaries_without_coefficients_or_residual_freedom(case):
    assert after_call(fit_case(case).summary()) == after_call(case["summary"])


@each(ANSWERS["separated"])
def test_separated_data_take_rs_steps_and_are_reported(case):
    with pytest.warns(ef.EnsembleFormulaWarning) as caught:
        fit = fit_case(case)
    assert str(caught[0].message).startswith("Separation")
    assert len(caught) == (1 if case["converged"] else 2)
    assert (fit.iterations, fit.converged) == (case["iterations"], case["converged"])
    # The last steps rest on probabilities within 1e-10 of 1, which hold six digits.
    np.testing.assert_allclose(fit.coef(), case["coefficients"], rtol=1e-5)
    assert "Note: Separation" in str(fit.summary())


# From NIST's Statistical Reference Datasets.
LONGLEY = {
    "estimate": [
        *(-3482258.63459582, 15.0618722713733, -0.358191792925910e-01, -2.02022980381683),
        *(-1.03322686717359, -0.511041056535807e-01, 1829.15146461355),
    ],
    "std_error": [
        *(890420.383607373, 84.9149257747669, 0.334910077722432e-01, 0.488399681651699),
        *(0.214274163161675, 0.226073200069370, 455.478499142212),
    ],
    "sigma": 304.854073561965,
    "r_squared": 0.995479004577296,
}


@pytest.mark.parametrize("quantity", LONGLEY)
def test_longley_is_at_least_as_accurate_as_in_r(quantity):
    def correct_digits(values):
        error = np.max(np.abs(np.asarray(values) / LONGLEY[quantity] - 1))
        return -math.log10(max(error, 5e-15))  # the certified values are rounded to 15 digits

    fit = ef.lm("y ~ .", ANSWERS["longley"]["table"])
    ours = fit.tidy()[quantity] if quantity in fit.tidy() else getattr(fit, quantity)
    assert correct_digits(ours) >= correct_digits(ANSWERS["longley"][quantity])
