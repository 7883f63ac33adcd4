"""The date functions, against the stored answers of R and lubridate (tests/oracle/dates.R)."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from ensemble_formula.formula import evaluate
from tests.tables import load_answers

R = load_answers("dates")
INSTANTS = pd.Series(pd.to_datetime([*R["seconds"], None], unit="s", utc=True))
NEW_YORK = INSTANTS.dt.tz_convert("America/New_York")
DAYS = INSTANTS.dt.tz_localize(None).dt.floor("D")
TABLES = {
    "dates": ("date", {"x": DAYS}),
    "date objects": ("date", {"x": DAYS.dt.date}),
    "Arrow dates": ("date", pa.table({"x": pa.array(DAYS).cast(pa.date32())})),
    "ISO dates": ("date", {"x": DAYS.dt.strftime("%Y-%m-%d")}),
    "no zone": ("UTC", {"x": INSTANTS.dt.tz_localize(None)}),
    "ISO times": ("UTC", {"x": INSTANTS.dt.strftime("%Y-%m-%d %H:%M:%S")}),
    "ISO offsets": ("UTC", {"x": NEW_YORK.dt.strftime("%Y-%m-%dT%H:%M:%S%z")}),
    "a zone": ("America/New_York", {"x": NEW_YORK}),
    "objects with a zone": ("America/New_York", {"x": NEW_YORK.astype(object)}),
    "Polars": ("America/New_York", pl.DataFrame({"x": NEW_YORK})),
    "Arrow": ("America/New_York", pa.table({"x": pa.array(NEW_YORK)})),
    "half hours": ("Asia/Kolkata", {"x": INSTANTS.dt.tz_convert("Asia/Kolkata")}),
}


@pytest.mark.parametrize(("zone", "table"), TABLES.values(), ids=TABLES)
def test_values_and_columns_are_those_of_r(zone, table):
    for call, expected in R["answers"][zone].items():
        matrix = ef.model_matrix(f"~ {call}", table)
        assert list(matrix) == expected["names"], call
        assert_allclose(matrix.sum(), expected["sums"], atol=1e-9, err_msg=call)
        if "+" not in call:
            *values, gap = evaluate(call, table)
            assert [each if isinstance(each, str) else f"{each:g}" for each in values] == (
                expected["values"]
            ), call
            assert pd.isna(gap)


def test_one_instant_has_one_prediction_and_a_clock_time_is_read_as_written(tmp_path):
    fit = ef.lm("y ~ hour(x)", {"x": NEW_YORK, "y": NEW_YORK.dt.hour})
    ef.save(fit, tmp_path / "fit.model")
    nine = pd.Timestamp("2025-07-01 09:00", tz="America/New_York")
    ways = nine, nine.tz_convert("Asia/Tokyo"), "2025-07-01T13:00Z", "2025-07-01 09:00"
    for model in fit, ef.load(tmp_path / "fit.model"):
        assert_allclose([model.predict({"x": [each]}).item() for each in ways], 9)
        assert model.predict({"x": ["2025-07-01T00:00Z"]}).item() == pytest.approx(20)


@pytest.mark.parametrize(("x", "remedy"), [(np.arange(3), "pd.to_datetime"), (["3/4/24"], "2024")])
def test_what_is_no_date_is_refused(x, remedy):
    with pytest.raises(ef.EnsembleFormulaError, match=remedy):
        ef.model_matrix("~ wday(x)", {"x": x})
