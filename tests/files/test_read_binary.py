"""Workbooks, Parquet and Feather."""

import datetime as dt
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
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
