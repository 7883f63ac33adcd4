"""Workbooks, Parquet and Feather."""

import datetime as dt
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from pandas.testing import assert_frame_equal

import ensemble_formula as ef

pytestmark = pytest.mark.filterwarnings("error::ensemble_formula.EnsembleFormulaWarning")

ROWS = [
    ["y", "n", "town", "ok", "day"],
    [1 / 3, 1, "Bonn", True, dt.date(2024, 1, 31)],
    [1.234, 2, "Oslo", False, dt.datetime(2024, 2, 1, 12, 30)],
    [None, 3, "Oslo", True, dt.date(2024, 2, 2)],
]
TABLE = pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype({"day": "datetime64[us]"})


@pytest.fixture
def workbook(tmp_path):
    def save(merged=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if merged:
            sheet.merge_cells(merged)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def changed(row, column, value):
    rows = [list(each) for each in ROWS]
    rows[row][column] = value
    return rows


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Survey"], [], *ROWS],
        [[], *([None, *row] for row in ROWS)],
        [*ROWS[:2], [], *ROWS[2:]],
        [[None, *ROWS[0]], *([number, *row] for number, row in enumerate(ROWS[1:], 1))],
        changed(1, 1, " 1 "),
        changed(1, 4, "2024-01-31"),
        changed(3, 0, "#N/A"),
        changed(3, 0, "NA"),
    ],
)
def test_ordinary_workbooks_give_the_same_table(rows, workbook):
    assert_frame_equal(ef.read_table(workbook(data=rows, spare=[])), TABLE, check_exact=True)


def test_a_merged_label_holds_for_each_row(workbook):
    assert_frame_equal(ef.read_table(workbook(data=changed(3, 2, None), merged="C3:C4")), TABLE)


def test_a_decimal_comma_in_text_leaves_true_numbers_alone(workbook):
    table = ef.read_table(workbook(data=changed(3, 0, "1.234,5")), dec=",")
    assert table["y"].tolist() == [1 / 3, 1.234, 1234.5]


@pytest.mark.parametrize("value", ["#DIV/0!", "n.d.", dt.date(2024, 1, 2)])
def test_a_stray_cell_is_named_by_its_row_in_the_sheet(value, workbook):
    with pytest.raises(ef.EnsembleFormulaError, match=f"row 6: column 'y' has '{value}'"):
        ef.read_table(workbook(data=[[], [], *changed(3, 0, value)]))


def test_choosing_a_sheet(workbook):
    path = workbook(notes=[["Read me"], ["Or not"]], data=ROWS, more=[["a", "b"], [1, 2]])
    with pytest.warns(ef.EnsembleFormulaWarning, match="'data' is read, and not 'notes', 'more'"):
        assert_frame_equal(ef.read_table(path), TABLE)
    for sheet in ("more", 3, "3"):
        assert ef.read_table(path, sheet=sheet).to_dict("list") == {"a": [1], "b": [2]}
    for sheet, message in (("Data", "Did you mean 'data'"), (0, "from 1 to 3")):
        with pytest.raises(ef.EnsembleFormulaError, match=message):
            ef.read_table(path, sheet=sheet)


def test_skip_counts_the_rows_of_the_sheet(workbook):
    path = workbook(data=[[], ["a", "b", "c", "d", "e"], *ROWS])
    assert_frame_equal(ef.read_table(path, skip=2), TABLE)


@pytest.mark.parametrize("format", ["parquet", "feather"])
def test_arrow_files_keep_types_levels_and_row_names(format, tmp_path):
    table = TABLE.assign(
        code=["01", "NA", " 2"],
        dose=pd.Categorical(["low", "high", None], ["none", "low", "high"], ordered=True),
        sure=pd.array([True, None, False]),
    ).set_axis(["a", "b", "c"])
    path = tmp_path / f"table.{format}"
    getattr(table, f"to_{format}")(path)
    assert_frame_equal(ef.read_table(path), table, check_exact=True)
    assert_frame_equal(ef.read_table(path, columns=["n"], nrows=2), table[["n"]].head(2))


def test_times_and_durations_are_one_slope(workbook):
    rows = [[hour / 2, dt.time(hour, 30), dt.timedelta(hours=9 * hour)] for hour in range(1, 7)]
    path = workbook(data=[["y", "at", "took"], *rows])
    table = ef.read_table(path)
    for name, slope in (("at", 1 / 7200), ("took", 1 / 64800)):
        fit = ef.lm(f"y ~ {name}", table)
        assert fit.coef().iloc[1:].to_dict() == pytest.approx({name: slope})
        np.testing.assert_allclose(fit.predict(ef.read_table(path, like=fit)), table["y"])


def test_an_error_cell_is_no_level(workbook):
    assert ef.read_table(workbook(data=changed(3, 2, "#N/A")))["town"].count() == 2
    with pytest.raises(ef.EnsembleFormulaError, match="row 4: column 'town' has '#VALUE!'"):
        ef.read_table(workbook(data=changed(3, 2, "#VALUE!")))


def test_ids_that_a_workbook_has_rounded_are_not_silent(workbook):
    with pytest.warns(ef.EnsembleFormulaWarning, match="'id' has numbers of more than the 15"):
        ef.read_table(workbook(data=[["id", "y"], [2**60 + 1, 1], [2**60 + 2, 2]]))


@pytest.mark.parametrize("format", ["parquet", "feather"])
@pytest.mark.parametrize("index", [["id"], ["id", "wave"]])
def test_what_pandas_wrote_comes_back(format, index, tmp_path):
    table = pd.DataFrame(
        {
            "id": ["a", "b", "c"],
            "wave": [1, 1, 2],
            "cyl": pd.Categorical([8, 4, 6]),
            "grade": pd.Categorical([2.5, None, 1], ordered=True),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "took": pd.to_timedelta([1, 2, None], unit="h"),
            "at": pd.date_range("2024-01-01", periods=3, tz="Europe/Paris"),
        }
    ).set_index(index)
    path = tmp_path / f"table.{format}"
    getattr(table, f"to_{format}")(path)
    assert_frame_equal(ef.read_table(path), table)
    assert ef.read_table(path, columns=["id"])["id"].tolist() == ["a", "b", "c"]


def test_a_polars_table_has_one_answer(tmp_path):
    table = pl.DataFrame(
        {
            "y": pl.Series(["yes", "no", "no", "yes", "no"] * 6, dtype=pl.Categorical),
            "g": pl.Series(["b", "é;", "a"] * 9 + ["b"] * 3, dtype=pl.Enum(["é;", "z", "b", "a"])),
            "at": [dt.time(number * 7 % 24) for number in range(30)],
        }
    )
    table.write_parquet(tmp_path / "t.parquet")
    table.write_ipc(tmp_path / "t.feather")
    expected = ef.glm("y ~ .", table, family="binomial").coef()
    assert list(expected.index) == ["(Intercept)", "gb", "ga", "at"]
    for each in (table.to_arrow(), *map(ef.read_table, tmp_path.iterdir())):
        found = ef.glm("y ~ .", each, family="binomial").coef()
        assert found.to_dict() == pytest.approx(expected.to_dict())


def test_lookalikes_and_repeated_names_in_parquet(tmp_path):
    towns = pa.array(["New York", "New\u00a0York", "Bonn ", "Bonn", " Oslo"])
    table = pa.table([towns, towns.dictionary_encode()], ["town", "town\u200b"])
    for names in (table.column_names, ["town", "town"]):
        pyarrow.parquet.write_table(table.rename_columns(names), tmp_path / "t.parquet")
        with pytest.warns(ef.EnsembleFormulaWarning, match="'town.1'"):
            found = ef.read_table(tmp_path / "t.parquet").to_dict("list")
        expected = ["New York", "New York", "Bonn", "Bonn", " Oslo"]
        assert found == {"town": expected, "town.1": expected}


def test_parquet_columns_take_the_class_that_is_asked_for(tmp_path):
    path = tmp_path / "table.parquet"
    columns = {
        "price": [Decimal("0.30"), Decimal("1.15")],
        "day": [dt.date(2024, 1, 31), None],
        "code": [1, 2],
        "size": ["1.5", "NA"],
    }
    pyarrow.parquet.write_table(pa.table(columns), path)
    table = ef.read_table(path, col_classes={"code": "factor", "size": "numeric"})
    assert table["price"].tolist() == [0.3, 1.15]
    assert table["day"].tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]
    assert list(table["code"].cat.categories) == ["1", "2"]
    np.testing.assert_array_equal(table["size"], [1.5, np.nan])
