"""Delimited text as people save it: the same table as a clean file, or a message."""

import csv
import io
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import ensemble_formula as ef

pytestmark = pytest.mark.filterwarnings("error::ensemble_formula.EnsembleFormulaWarning")

# With nrows, the csv module reads the file in place of Arrow.
BOTH_READERS = [{}, {"nrows": 10**6}]
CLEAN = 'y,n,town\n1234.5,12000,Zürich\n-0.25,7,"Oslo, N"\n3,NA,Bonn\n'
TABLE = pd.DataFrame(
    {"y": [1234.5, -0.25, 3], "n": [12000, 7, np.nan], "town": ["Zürich", "Oslo, N", "Bonn"]}
)
SAME = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n"),
    "blank windows lines above": "\r\n\r\n" + CLEAN,
    "line of spaces": CLEAN.replace("\n3", "\n   \n3"),
    "rows of separators": CLEAN.replace("\n3", "\n,,\n3") + ",,\n , ,\n",
    "title": "Survey of towns\n\n" + CLEAN,
    "title in a padded row": "Survey,,\n,,\n" + CLEAN,
    "title on two lines": '"Survey\nof towns",,\n' + CLEAN,
    "comments": "# Exported 2024-01-31, noon\n# Source: registry\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the names": CLEAN.replace("\n", ",\n").replace("town,", "town"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "spaces": 'y , n, town\n 1234.5, 12000, Zürich \n-0.25, 7, "Oslo, N"\n3, NA, Bonn\n',
    "aligned": '     y     n town\n1234.5 12000 Zürich\n -0.25     7 "Oslo, N"\n 3 NA Bonn\n',
    "all quoted": '"y","n","town"\n"1234.5","12000","Zürich"\n"-0.25","7","Oslo, N"\n"3","","Bonn"',
    "bars": "y|n|town\n1234.5|12000|Zürich\n-0.25|7|Oslo, N\n3||Bonn\n",
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "padded with NUL": CLEAN.replace("Bonn", "Bonn\0\0"),
    "other gaps": CLEAN.replace("NA", "#N/A"),
    "exponent and signs": CLEAN.replace("1234.5", "+1.2345E3").replace("-", "\u2212"),
    "thousands commas": CLEAN.replace("1234.5,12000", '"1,234.5","12,000"'),
    "thousands points": "y;n;town\n1.234,5;12.000;Zürich\n-0,25;7;Oslo, N\n3;;Bonn\n",
    "thousands spaces": "y;n;town\n1\u00a0234,5;12 000;Zürich\n-0,25;7;Oslo, N\n3;;Bonn\n",
    "semicolons and points": "y;n;town\n1234.5;12000;Zürich\n-0.25;7;Oslo, N\n3;;Bonn\n",
    "pandas index": TABLE.to_csv(),
}


def read(text, **options):
    return ef.read_table(io.StringIO(text, newline=""), **options)


def column(*cells, **options):
    rows = [f'{number},"{cell}"\n' for number, cell in enumerate(cells)]
    return read("id,x\n" + "".join(rows), **options)["x"]


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize("options", BOTH_READERS)
def test_ordinary_variants_give_the_same_table(name, options):
    assert_frame_equal(read(SAME[name], **options), TABLE, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_encodings(encoding):
    file = io.BytesIO(f"Über\n{CLEAN}".encode(encoding))
    assert_frame_equal(ef.read_table(file, encoding=encoding), TABLE)


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("i,x\n1,2\n2,ten\n3,4", "row 3: column 'x' has 'ten'", {"na_strings": "ten"}, [2, -1, 4]),
        ("i,x\n1,2\n2,3+", "col_classes", {"col_classes": {"x": "character"}}, ["2", "3+"]),
        ("i,x\n1,.\n2,.\n3,.\n4,7", "has '.'", {"na_strings": ["."]}, [-1, -1, -1, 7]),
        ("i,x\n1,$5\n2,(£6)", "another unit", {"col_classes": {"x": "numeric"}}, [5, -6]),
        ("i,x\n1,7%\n2,5-", "'numeric'", {"col_classes": {"x": "numeric"}}, [0.07, -5]),
        ('i,x\n1,"1,234"\n2,5', "thousands or decimals.*dec='.'", {"dec": "."}, [1234, 5]),
        ("i;x\n1;1.234\n2;5", "thousands or decimals.*dec='.'", {"dec": "."}, [1.234, 5]),
        ("x;z\n1,5;1.5\n2;2.5", "row 2.*dec=','", {"dec": ",", "columns": ["x"]}, [1.5, 2]),
        ("i,x\n1,2\n2,3\nTotal,5", "row 4.*nrows=2", {"nrows": 2}, [2, 3]),
        ("i,x,z\n1,2,3\n\nSource: us", "row 4: it has 1 field.*nrows", {"nrows": 1}, [2]),
        ("By,me\ni,x\n1,2\n2,3", "row 2: column 'By' has 'i'.*skip=1", {"skip": 1}, [2, 3]),
        ("x,2020\na,1.5\nb,2", "look like data.*header=True", {"header": True}, ["a", "b"]),
        ("i,x,\n1,2,\n2,3,check", "column 3 has 'check', but no name", {"columns": "x"}, [2, 3]),
        ("i,x\n1,2,5\n2,3,6", "one field more.*header=True", {"header": True}, [5, 6]),
        ("i,x\n1,7%\n2,5", "row 3.*unit", {"col_classes": {"x": "numeric"}}, [0.07, 5]),
        ('i,x\n1,"1,234%"', "thousands or decimals", {"dec": ","}, [0.01234]),
        ("i,x\n1,a\n2,#REF!", "formula failed", {"na_strings": "#REF!"}, ["a", "gap"]),
    ],
)
def test_a_doubt_is_a_message_and_its_option_settles_it(text, message, options, expected):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        read(text)
    found = read(text, **options)["x"]
    assert found.fillna("gap" if found.dtype == "str" else -1).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("y,x\n1,2\n3", "row 3: it has 1 field"),
        ("y,x\n1,2\n3,4,5\n6,7", "row 3: it has 3 fields"),
        ("y,x\n1.5,2,5\n3.5,4,5", "one field more than there are names"),
        ('y,x\n1,a\n2,"b\n3,c\n4,d\n', "row 3: a quote opens here"),
        ("y,x\nkg,cm\n1,2\n3,4", "row 2: column 'y' has 'kg'"),
        ("y,x\n1,2\n3,4\ny,x\n5,6", "row 4: column 'y' has 'y'"),
        ("y,x\n1,<0.1\n2,<0.2\n3,<0.5\n4,7", "has '<0.1'"),
        ("y,x\n1,\uff11\uff12\n2,3", "row 2: column 'x'"),
        ("y,x\n1,2024-01-31\n2,2024-02-30\n3,2024-03-01", "row 3.*'2024-02-30'.*not a date"),
        ("y,x\n1,2024-01-31\n2,soon\n3,2024-03-01", "row 3.*'soon'.*not a date"),
        ("y,x\n1,31/01/2024\n2,01/31/2024", "not a date"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        read(text)


def test_a_stray_word_is_found_far_down_a_file():
    rows = ["1.5,2"] * 200_000
    rows[150_000] = "1.5,oops"
    with pytest.raises(ef.EnsembleFormulaError, match="row 150002: column 'x' has 'oops'"):
        read("y,x\n" + "\n".join(rows))


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-01-31", "2024-05-02"),
        ("2024/01/31", "2024/05/02"),
        ("31/01/2024", "02/05/2024"),
        ("1/31/2024", "5/2/2024"),
        ("31.01.2024", "02.05.2024"),
        ("02 May 2024", "31 Jan 2024"),
        ("May 2, 2024", "January 31, 2024"),
        ("2024-01-31T01:00:00+01:00", "2024-05-02 00:00:00Z"),
    ],
)
def test_spellings_of_dates(cells):
    assert sorted(column(*cells)) == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-05-02")]


@pytest.mark.parametrize(
    ("cell", "message", "format"),
    [
        ("01/02/2024", "'%d/%m/%Y' or date_format='%m/%d/%Y'", "%d/%m/%Y"),
        ("01/02/24", "date_format", "%d/%m/%y"),
    ],
)
def test_a_doubtful_date_needs_its_format(cell, message, format):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        column(cell)
    assert column(cell, date_format=format)[0] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("TRUE", "false"), [True, False]),
        (("T", "F"), [True, False]),
        (("F", "F"), ["F", "F"]),
        (("None", "null", "n/a", "some"), ["None", "null", "n/a", "some"]),
        (("1.2.3a", "a", "b", "7"), ["1.2.3a", "a", "b", "7"]),
        (("<25", "25-35", ">35"), ["<25", "25-35", ">35"]),
        (("18-64", "65+", "65+"), ["18-64", "65+", "65+"]),
        (("007", "12", "3"), [7, 12, 3]),
        (("Inf", "-Inf", " 1"), [np.inf, -np.inf, 1]),
        (("9007199254740993", "1"), [9007199254740993, 1]),
    ],
)
def test_types(cells, expected):
    values = column(*cells).tolist()
    assert values == expected
    assert type(values[0]) is type(expected[0])


def test_guesses_are_not_silent():
    with pytest.warns(ef.EnsembleFormulaWarning, match="leading zeros"):
        assert column("01", "10").tolist() == ["01", "10"]
    assert column("01", "10", col_classes={"x": "numeric"}).tolist() == [1, 10]
    with pytest.warns(ef.EnsembleFormulaWarning, match="decimal marks"):
        assert column("1,5", "2").tolist() == [1.5, 2]
    with pytest.warns(ef.EnsembleFormulaWarning, match="values like 'PC 0'"):
        assert column(*range(100), *(f"PC {n}" for n in range(30)))[5] == "5"


def test_a_list_of_answers_does_not_turn_decimals_into_thousands():
    with (
        pytest.warns(ef.EnsembleFormulaWarning, match="decimal marks"),
        pytest.raises(ef.EnsembleFormulaError, match="thousands or decimals"),
    ):
        read('x,answers\n1.234,"1,2"\n2.345,3\n')


def test_excels_count_of_days():
    text = "date,n\n45322,45322\n45323.5,45323\n"
    with pytest.warns(ef.EnsembleFormulaWarning, match="'date' is read as numbers.*'excel'"):
        assert read(text)["date"][0] == 45322
    with pytest.warns(ef.EnsembleFormulaWarning, match="'x' is read as numbers.*'excel'"):
        column(45322, 45323, 45401, 45500)
    assert column(45000, 38500, 41000, 47250)[0] == 45000
    with pytest.raises(ef.EnsembleFormulaError, match="date_format='excel'"):
        read(text, col_classes={"date": "date"})
    assert read(text, col_classes={"date": "date"}, date_format="excel").to_dict("list") == {
        "date": [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01 12:00")],
        "n": [45322, 45323],
    }


def test_case_is_overlooked_only_where_every_name_differs():
    with pytest.warns(ef.EnsembleFormulaWarning, match="'X' is 'x'"):
        assert read("Y,X\n1,2\n", columns=["x", "y"]).to_dict("list") == {"x": [2], "y": [1]}
    with pytest.raises(ef.EnsembleFormulaError, match="Did you mean 'X'"):
        read("y,X\n1,2\n", columns=["x", "y"])


def test_a_factor_has_rs_order_of_levels():
    assert list(column("b", "C", "a", col_classes={"x": "factor"}).cat.categories) == list("abC")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,5\n", [1.5, 2.5]),
        ("x\nNew York\nLos Angeles\n", ["New York", "Los Angeles"]),
        ('x\n1\n""\n\n2\n\n', [1, -1, 2]),
        ('"x"\n"1" 5\n"2" 6\n', [5, 6]),
        ('"","x"\n"a","u"\n"b","v"\n', ["u", "v"]),
    ],
)
def test_a_single_column(text, expected):
    assert read(text).fillna(-1).to_dict("list") == {"x": expected}


def test_a_single_name_may_have_spaces():
    assert read("Sepal Length\n5.1\n4.9\n").to_dict("list") == {"Sepal Length": [5.1, 4.9]}


def test_no_header_and_no_rows():
    assert read("1,a\n2,b\n", header=False).to_dict("list") == {"V1": [1, 2], "V2": ["a", "b"]}
    assert read("y,x\n").to_dict("list") == {"y": [], "x": []}


def test_a_row_of_na_is_a_row():
    assert len(read("y,x\n1,2\nNA,NA\n3,4\n")) == 3


def test_columns_are_read_as_a_model_knows_them():
    levels = ["01", "NA", "TRUE", " wide", "e\u0301", ""]
    fit = ef.lm("y ~ g", {"y": range(12), "g": levels * 2})
    for level in levels:
        assert read(f'id,g\n1,"{level}"\n', like=fit)["g"].tolist() == [level]
    assert read("id,g\n1,wide\n2,é\n", like=fit)["g"].tolist() == [" wide", "e\u0301"]
    with pytest.raises(ef.EnsembleFormulaError, match="not a number, as it was when the model"):
        read("y,g\nhigh,01\n", like=fit)


def test_the_table_can_be_changed():
    table = read("a,b,c,d\n1,1.5,TRUE,2024-01-01\n2,2.5,FALSE,2024-01-02\n")
    for position in range(4):
        table.iloc[0, position] = table.iloc[1, position]
    assert table.iloc[0].tolist() == table.iloc[1].tolist()


def test_a_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "towns.zip", "w") as archive:
        archive.writestr("towns.csv", CLEAN)
        archive.writestr("__MACOSX/._towns.csv", "")
    assert_frame_equal(ef.read_table(tmp_path / "towns.zip"), TABLE)


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("town.csv", {}, "No such file.*Did you mean 'towns.csv'"),
        (".", {}, "Is a directory"),
        ("towns.pkl", {}, "Save it as CSV"),
        (TABLE, {}, "not a DataFrame"),
        ("towns.csv", {"seperator": ";"}, "no argument 'seperator'"),
        ("towns.csv", {"sep": "::"}, "one ASCII character"),
        ("towns.csv", {"encoding": "klingon"}, "not an encoding"),
        ("towns.csv", {"columns": ["Town"]}, "Did you mean 'town'"),
        ("towns.csv", {"col_classes": {"twon": "factor"}}, "no column 'twon'"),
        ("towns.csv", {"col_classes": {"town": "facter"}}, "Did you mean 'factor'"),
        ("towns.csv", {"date_format": "%Q"}, "not a date format"),
        ("towns.csv", {"format": "xlsx"}, "cannot be read as a workbook"),
        ("towns.csv", {"format": "parquet"}, "cannot be read as Parquet"),
        ("towns.csv", {"format": "rds"}, "cannot be read as R data"),
    ],
)
def test_wrong_arguments(path, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "towns.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.read_table(path, **options)


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from(".,"))
def test_every_double_is_read_exactly(numbers, mark):
    lines = (f"a;{number!r}".replace(".", mark) for number in numbers)
    assert read("g;x\n" + "\n".join(lines), dec=mark)["x"].tolist() == numbers


@given(
    st.lists(st.tuples(st.integers(-9, 9), st.text('ab ,;"\t\n', max_size=6)), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(BOTH_READERS),
)
def test_both_readers_return_what_the_csv_module_wrote(rows, sep, options):
    rows = [(number, f"<{text}>") for number, text in rows]
    file = io.StringIO(newline="")
    csv.writer(file, delimiter=sep).writerows([("n", "text"), *rows])
    table = read(file.getvalue(), **options)
    assert list(table.itertuples(index=False, name=None)) == rows


@given(
    st.lists(
        st.sampled_from([*',;\t "\n\n\r\\01.-a\0', "NA", "2024-01-02", "sep=", "%", "1:30"])
    ).map("".join)
)
def test_any_text_gives_a_table_or_our_error(text):
    try:
        with warnings.catch_warnings(action="ignore", category=ef.EnsembleFormulaWarning):
            table = read(text)
    except ef.EnsembleFormulaError:
        return
    assert table.columns.is_unique
    assert len(table) <= len(text.splitlines())
