"""The cycles that a date offers the default members."""

import numpy as np
import pandas as pd
import pytest

import ensemble_formula as ef
from ensemble_formula.ensembles.calendar import calendar_terms


def terms_for(times):
    table = pd.DataFrame({"my day": times, "y": 1.0})
    return calendar_terms(ef.Lm("y ~ .").prepare(table))


@pytest.mark.parametrize(
    ("step", "rows", "expected"),
    [
        ("D", 10, {}),
        ("D", 400, {"weekdays": 1}),
        ("B", 800, {"weekdays": 1, "yday": 5}),
        ("W", 200, {"yday": 5}),
        ("ME", 60, {"yday": 5}),
        ("QS", 60, {"yday": 3}),
        ("YE", 60, {}),
        ("h", 30, {}),
        ("h", 100, {"hour": 5}),
        ("12h", 100, {"weekdays": 1, "hour": 1}),
        ("15min", 2000, {"weekdays": 1, "hour": 5, "minute": 5}),
    ],
)
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_only_cycles_that_the_dates_can_show(step, rows, expected, zone):
    terms = terms_for(pd.date_range("1990-01-01", periods=rows, freq=step, tz=zone))
    names = "weekdays", "yday", "hour", "minute"
    counts = {name: sum(f"{name}(" in term for term in terms) for name in names}
    assert {name: count for name, count in counts.items() if count} == expected


def test_the_terms_carry_a_pattern_forward_even_to_a_weekday_that_training_lacked():
    days = pd.date_range("2020-01-01", periods=1100)
    y = (
        3 * (days.day_of_week == 4)
        + np.sin(2 * np.pi * days.day_of_year / 365.25)
        + np.arange(1100) / 99
    )
    table = pd.DataFrame({"my day": days.strftime("%Y-%m-%d"), "y": y})
    past, future = table[:1000][days[:1000].day_of_week < 6], table[1000:]
    formula = " + ".join(["y ~ `my day`", *terms_for(past["my day"])])
    with pytest.warns(ef.EnsembleFormulaWarning, match="Sunday"):
        errors = ef.ensemble(formula, past, [ef.Lm()], folds=3).predict(future) - future.y
    sunday = days[1000:].day_of_week == 6
    assert errors[~sunday].abs().max() < 1e-4
    assert errors[sunday].to_numpy() == pytest.approx(0.5, abs=0.01)
