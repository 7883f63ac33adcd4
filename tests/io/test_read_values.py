"""Ids, units, short years, times and invisible characters, and advice that works."""

import ast
import io
import re
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ensemble_formula as ef
from ensemble_formula.io.cells.text import tidy_text, tidy_words

pytestmark = pytest.mark.filterwarnings("error::ensemble_formula.EnsembleFormulaWarning")


def read(text, **options):
    return ef.read_table(io.StringIO(text), **options)


def column(*cells, **options):
    rows = [f'{number},"{cell}"\n' for number, cell in enumerate(cells)]
    return read("i,x\n" + "".join(rows), **options)["x"]


def quietly():
    return warnings.catch_warnings(action="ignore", category=ef.EnsembleFormulaWarning)


@settings(max_examples=30)
@given(st.integers(2**53, 10**30), st.sampled_from(["", "NA", "n/a", "NaN", "7"]))
def test_neighbouring_ids_stay_apart(first, other):
    with quietly():
        found = column(first, first + 1, other, first + 2)
    assert [int(found[at]) for at in (0, 1, 3)] == [first, first + 1, first + 2]
    assert pd.isna(found[2]) == (other != "7")


@pytest.mark.parametrize("first", [1234567890123456700, 2**63 + 5, 10**24])
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_long_ids_give_the_clusters_of_short_ones(first, format, tmp_path):
    random = np.random.default_rng(1)
    short = pd.DataFrame({"x": random.normal(size=48), "y": random.normal(size=48)})
    short["id"] = [None, *(np.arange(47) % 12).tolist()]
    ids = [None if pd.isna(each) else Decimal(first + int(each)) for each in short["id"]]
    path = tmp_path / f"ids.{format}"
    getattr(short.assign(id=ids), f"to_{format}")(path)
    with quietly():
        table = ef.read_table(path)
    assert table["id"].nunique() == 12
    fit = ef.lm("y ~ x + factor(id)", table)
    expected = ef.lm("y ~ x + factor(id)", short)
    np.testing.assert_allclose(fit.coef(), expected.coef())
    with quietly():
        again = fit.predict(ef.read_table(path, like=fit))
        np.testing.assert_allclose(again, expected.predict(short))


def test_ids_that_excel_has_rounded_are_not_silent():
    with pytest.warns(ef.EnsembleFormulaWarning, match="some may have merged"):
        column("1.23457E+18", "1.23457E+18")


def test_ids_with_a_gap_in_parquet(tmp_path):
    pyarrow.parquet.write_table(pa.table({"id": [2**60, None, 2**60 + 1]}), tmp_path / "t.parquet")
    assert ef.read_table(tmp_path / "t.parquet")["id"].tolist() == [2**60, pd.NA, 2**60 + 1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("52.88%", "0", "-1 %", "NA"), [0.5288, 0, -0.01, np.nan]),
        (("$1,200", "($5)", "-$3", "7"), [1200, -5, -3, 7]),
        (("12.5 €", "3\u00a0€"), [12.5, 3]),
        (("602214076000000000000000", "1"), [6.02214076e23, 1]),
    ],
)
def test_units(cells, expected):
    np.testing.assert_array_equal(column(*cells), expected)


def test_percentages_show_the_decimal_mark():
    for mark in ".,":
        assert read(f"i;x\n1;52{mark}88%\n")["x"][0] == 0.5288


def test_a_model_remembers_percentages(tmp_path):
    table = read("y,x\n1,10%\n2,20%\n3,30%\n9,90%\n")
    ef.save(ef.lm("y ~ x", table[:3]), tmp_path / "model")
    fit = ef.load(tmp_path / "model")
    assert fit.predict(read("x\n50%\n0\n", like=fit)).tolist() == pytest.approx([5, 0])
    with pytest.raises(ef.EnsembleFormulaError, match="'50', but the model was fitted on percent"):
        read("x\n50\n", like=fit)
    shares = read("x\n0.5\n", like=fit, col_classes={"x": "numeric"})
    assert fit.predict(shares)[0] == pytest.approx(5)
    rescaled = ef.lm("y ~ x", table.assign(x=100 * table.x))
    assert rescaled.predict(read("x\n50\n", like=rescaled))[0] == pytest.approx(5)


@pytest.mark.parametrize("dtype", [object, float, "str"])
def test_a_column_without_values_in_training_takes_any_type(dtype):
    table = pd.DataFrame(
        {"y": range(20), "x": range(20), "note": pd.Series([None] * 20, dtype=dtype)}
    )
    fit = ef.tree("y ~ x + note", table, na_action="learn")
    expected = fit.predict({"x": [15], "note": [None]})[0]
    with quietly():
        for value in ("O1", True, pd.Timestamp("2024-01-31"), 3.5):
            assert fit.predict({"x": [15], "note": [value]})[0] == expected
        assert fit.predict(read("x,note\n15,O1\n", like=fit))[0] == expected


def test_percentages_in_new_data():
    fit = ef.lm("y ~ x", read("y,x\n1,0.1\n2,0.2\n3,0.3\n"))
    with pytest.warns(ef.EnsembleFormulaWarning, match="5% is read as 0.05"):
        assert fit.predict(read("x\n50%\n", like=fit))[0] == pytest.approx(5)
    with pytest.raises(ef.EnsembleFormulaError, match="'50%', which is not a number"):
        read("x\n50%\n", like=ef.lm("y ~ x", read("y,x\n1,10\n2,20\n3,30\n")))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("10/22/12", "1/2/77"), ["2012-10-22", "1977-01-02"]),
        (("22.10.12", "01.02.77"), ["2012-10-22", "1977-02-01"]),
        (("2-May-12", "31-Jan-99"), ["2012-05-02", "1999-01-31"]),
        (("02JAN12", "31MAR99"), ["2012-01-02", "1999-03-31"]),
        (("10/22/12 8:30", "2/29/00 17:00"), ["2012-10-22 08:30", "2000-02-29 17:00"]),
    ],
)
def test_years_of_two_digits(cells, expected):
    with pytest.warns(ef.EnsembleFormulaWarning, match="1969 to 1999.* 2012"):
        assert column(*cells).tolist() == list(map(pd.Timestamp, expected))


def test_times_of_day_and_what_only_looks_like_them():
    found = column("8:30", "12:05 AM", "1:00:30 pm", "36:00:00.5", "-0:01:00", "")
    expected = [30600, 300, 46830, 129600.5, -60, np.nan]
    np.testing.assert_array_equal(found.dt.total_seconds(), expected)
    for cells in (
        ["1:10", "1:20"],
        ["12:30", "13:10", "45:10"],
        ["2:1", "3:10"],
        ["23:10", "1:02:03"],
    ):
        assert column(*cells).tolist() == cells


def test_a_word_among_times_is_named():
    with pytest.warns(ef.EnsembleFormulaWarning, match="largely times.*'NA', 'late'"):
        assert column("8:30", "9:00", "late")[0] == "8:30"
    assert column("8:30", "9:00", "late", na_strings="late")[1] == pd.Timedelta(hours=9)


def test_repeated_names():
    with pytest.warns(ef.EnsembleFormulaWarning, match="'Polls.1', 'Polls.3'"):
        table = read("Polls,Polls,Polls.2,Polls\n1,2,3,4\n")
    assert table.iloc[0].to_dict() == {"Polls": 1, "Polls.1": 2, "Polls.2": 3, "Polls.3": 4}


@pytest.mark.parametrize(
    "odd",
    ["São\u00a0Paulo", "Sa\u0303o\u202fPaulo", "\ufeffSão Pau\u00adlo\u200b ", "São\u200d Paulo"],
)
def test_invisible_differences(odd):
    table = read(f"y,{odd}\n1\u200b,{odd}\n2,São Paulo\n")
    assert table.to_dict("list") == {"y": [1, 2], "São Paulo": ["São Paulo"] * 2}
    fit = ef.lm("y ~ .", {"y": [1, 1, 3, 3], odd: [odd, odd, "b", "b"]})
    assert fit.predict(read("i,São Paulo\n1,São Paulo\n", like=fit))[0] == pytest.approx(1)


@given(st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from(" \u00a0\u200de\u0301"))))
def test_words_are_tidied_as_they_are_one_by_one(words):
    words = ["é", *words]
    assert tidy_words(pa.array(words)).to_pylist() == list(map(tidy_text, words))


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (("1/21/77", "2/3/78"), {"date_format": "%d/%m/%y"}),
        (("21/1/77", "2/3/78"), {"date_format": "%d/%m/%Y"}),
        (("21/1/1977", "2/3/1978"), {"date_format": "%m/%d/%y"}),
        (("1/2/77", "2/3/78"), {}),
        (("1977-01-21", "1978-02-03"), {"date_format": "%d/%m/%Y"}),
        (("1977-01-21", "1978-02-03"), {"date_format": "excel"}),
        (("1977-01-21", "1978-02-03", "soon"), {}),
        (("1977-01-21", "1978-02-03", "1978-02-30"), {}),
        (("1977-01-21", "1978-02-03", "0000-00-00"), {}),
        (("45322", "45323"), {"col_classes": {"x": "date"}}),
        (("20240131", "20240201"), {"col_classes": {"x": "date"}}),
        (("5%", "6%", "pending"), {}),
        (("5%", "6%", "7"), {}),
        (("1", "2", "(3)"), {}),
        (("1", "2", "<3"), {}),
        (("1", "2", "3,456"), {}),
        (("1", "2", "a very long remark, which goes on for more than forty characters"), {}),
        (("a", "b", "#DIV/0!"), {}),
        (("TRUE", "FALSE", "maybe"), {"col_classes": {"x": "logical"}}),
    ],
)
def test_each_option_that_a_message_suggests_works(cells, options):
    cells = (*cells[:2] * 3, *cells[2:])
    with pytest.raises(ef.EnsembleFormulaError) as raised:
        column(*cells, **options)
    advice = re.findall(r"(\w+)=('[^']*'|\[.*?\]|\{.*?\}|\d+)", str(raised.value))
    assert advice
    for name, value in advice:
        with quietly():
            assert column(*cells, **options | {name: ast.literal_eval(value)}).count() >= 6
