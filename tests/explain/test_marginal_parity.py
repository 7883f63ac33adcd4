"""Marginal effects, adjusted means and Wald tests against R's stored answers."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import ensemble_formula as ef
from tests.tables import load_answers, load_table

ANSWERS = load_answers("marginal")
EMMEANS_COLUMNS = {
    "estimate": ("emmean", "response", "prob", "rate", "ratio", "odds.ratio", "estimate"),
    "std_error": ("SE",),
    "df": ("df",),
    "statistic": ("t.ratio", "z.ratio"),
    "p_value": ("p.value",),
    "conf_low": ("lower.CL", "asymp.LCL"),
    "conf_high": ("upper.CL", "asymp.UCL"),
}


def cases(*calls):
    chosen = [(i, c) for i, c in enumerate(ANSWERS["cases"]) if c["call"] in calls]
    ids = [f"{i}-{case['call']}-{case['model']}" for i, case in chosen]
    return pytest.mark.parametrize("case", [case for _, case in chosen], ids=ids)


@cache
def fitted(name):
    about = ANSWERS["models"][name]
    options = about["options"] or {}
    function = ef.glm if "family" in options else ef.lm
    return function(about["formula"], load_table(about["table"]), **options)


def called(case):
    result = getattr(ef, case["call"])(fitted(case["model"]), **case["arguments"] or {})
    for step in case["then"] or ():
        result = getattr(result, step["call"])(**step["arguments"] or {})
    return result


def numbers(values):
    values = np.array(values, dtype=float)
    return np.where(values == 1e308, np.inf, values)


def assert_labels(ours, theirs):
    if isinstance(theirs[0], str):
        assert [str(v).upper() if isinstance(v, bool) else str(v) for v in ours] == theirs
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def assert_close(ours, theirs, rtol, atol=0.0):
    ours, theirs = np.asarray(ours, dtype=float), numbers(theirs)
    assert np.isnan(ours).tolist() == np.isnan(theirs).tolist()
    allowed = np.nan_to_num(atol + rtol * np.abs(theirs))
    with np.errstate(invalid="ignore"):
        assert not (np.abs(ours - theirs) > allowed).any(), (ours, theirs)


def lines(text):
    return [line.rstrip() for line in "\n".join(text).strip("\n").splitlines()]


@cases("avg_slopes", "avg_comparisons", "avg_predictions")
def test_averages_equal_marginaleffects(case):
    ours = called(case)
    theirs = {
        name if name in ours else name.replace(".", "_"): values
        for name, values in case["table"].items()
    }
    assert list(ours) == list(theirs)
    for name in ours.columns[: ours.columns.get_loc("estimate")]:
        assert_labels(ours[name], theirs[name])
    assert_close(ours["estimate"], theirs["estimate"], 1e-6)
    for name in {"std_error", "statistic", "df"} & set(theirs):
        assert_close(ours[name], theirs[name], 1e-4)
    # The logarithm of a p-value goes as the square of the statistic.
    assert_close(ours["s_value"], theirs["s_value"], 2e-4)
    assert_close(ours["p_value"], theirs["p_value"], 2e-4 * ours["s_value"].clip(upper=1e3))
    for name in ("conf_low", "conf_high"):
        assert_close(ours[name], theirs[name], 0, 1e-4 * (ours.conf_high - ours.conf_low))


@cases("emmeans")
def test_adjusted_means_equal_emmeans(case):
    ours, theirs = called(case), dict(case["table"])
    theirs.pop("null", None)
    wanted = {
        name: theirs.pop(next(each for each in names if each in theirs))
        for name, names in EMMEANS_COLUMNS.items()
    }
    assert list(ours) == [*theirs, *wanted]
    for name, labels in theirs.items():
        assert_labels(ours[name], labels)
    for name in ("estimate", "std_error", "df", "statistic"):
        assert_close(ours[name], wanted[name], 1e-6, 1e-12)
    # R integrates "mvt" by simulation, to 0.001, and finds Tukey's quantile to 0.0001.
    simulated = any("mvt" in line for line in case["text"])
    assert_close(ours["p_value"], wanted["p_value"], 1e-5, 2e-3 if simulated else 1e-8)
    width = (ours["conf_high"] - ours["conf_low"]).to_numpy()
    for name in ("conf_low", "conf_high"):
        assert_close(ours[name], wanted[name], 0, (3e-3 if simulated else 1e-4) * width)
    printed, text = lines([repr(ours)]), lines(case["text"])
    # R's note ends with a function that we do not have.
    text = [line for line in text if "regrid()" not in line]
    printed = [line for line in printed if "avg_comparisons()" not in line]
    cut = -6 if simulated else None
    assert [line[:cut] for line in printed] == [line[:cut] for line in text]


@cases("linear_hypothesis", "vif", "anova", "waldtest", "predict")
def test_wald_tests_and_inflation_equal_car(case):
    fit, arguments = fitted(case["model"]), case["arguments"]
    if case["call"] == "waldtest":
        ours = ef.anova(fit.update(arguments["smaller"]), fit, vcov=arguments["vcov"])
    elif case["call"] == "predict":
        ours = fit.predict(type="response", se_fit=True, **arguments)
        ours.index += 1
    else:
        ours = called(case)
    table = pd.DataFrame(ours)
    assert (list(table), [str(row) for row in table.index]) == (list(case["table"]), case["rows"])
    for name, values in case["table"].items():
        assert_close(table[name], values, 1e-6)
    if case["call"] in ("linear_hypothesis", "anova", "waldtest"):
        printed = [line for line in lines([repr(ours)]) if not line.startswith("Standard errors")]
        assert [line.split() for line in printed] == [line.split() for line in lines(case["text"])]
