"""Files that R wrote give R's table and R's fit. tests/oracle/sample_files.R made them."""

import math
from pathlib import Path

import pandas as pd
import pytest

import ensemble_formula as ef
from tests.tables import load_answers

SAMPLES = Path(__file__).parent / "samples"
TEXT_FILES = {
    "write_csv.csv": {},
    "write_csv_bare.csv": {},
    "write_csv2.csv": {},
    "write_table.txt": {},
    "write_table_bare.txt": {},
    "write_table_comma.csv": {},
    "write_table_tabs.tsv": {},
    "write_table_tabs_dec.tsv": {"dec": ","},
    "write_csv.csv.gz": {},
    "write_csv.csv.bz2": {},
    "write_csv.csv.xz": {},
    "latin1.csv": {"encoding": "latin1"},
}
R_FILES = {
    "trial.rds": {},
    "trial_version2.rds": {},
    "tibble.rds": {},
    "data_table.rds": {},
    "trial.RData": {},
    "with_model.RData": {},
    "two_tables.RData": {"sheet": "trial"},
}
pytestmark = pytest.mark.filterwarnings("error::ensemble_formula.EnsembleFormulaWarning")


@pytest.mark.parametrize(("name", "options"), (TEXT_FILES | R_FILES).items())
def test_values_and_fit_are_rs(name, options):
    answers = load_answers("sample_files")
    table = ef.read_table(SAMPLES / name, **options)

    shown = table.assign(sown=table["sown"].dt.strftime("%Y-%m-%d")).astype(object)
    assert shown.where(table.notna(), None).to_dict("list") == answers["columns"]
    assert table.index.equals(pd.RangeIndex(24))
    expected = answers["factors_kept" if name in R_FILES else "factors_as_text"]
    coefficients = ef.lm("yield ~ .", table).coef()
    assert list(coefficients.index) == list(expected)
    assert coefficients.to_dict() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("name", "sheet"), [("row_names.csv", None), ("two_tables.RData", "cars")])
def test_row_names_are_the_index(name, sheet):
    table = ef.read_table(SAMPLES / name, sheet=sheet)
    assert table.columns[0] == "mpg"
    assert table.loc["Datsun 710", "mpg"] == 22.8


def test_rs_types_survive():
    names = ["grade", "code", "moment", "exact", "scaled", "latin", "counter"]
    table = ef.read_table(SAMPLES / "types.rds", columns=names)

    assert list(table.index) == [3, 1, 2]
    table = table.sort_index()
    assert table["grade"].dtype == pd.CategoricalDtype(["c", "b", "a"], ordered=True)
    assert table["grade"].cat.codes.tolist() == [1, -1, 2]
    assert table["code"].tolist() == ["01", "NA", "10"]
    assert table["moment"][1] == pd.Timestamp("2024-07-01 12:30:15", tz="Europe/Paris")
    assert table["moment"][2] is pd.NaT
    assert table["exact"].tolist() == [math.pi, 1 / 3, 1e-300]
    assert table["scaled"].tolist() == [-1, 0, 1]
    assert table["latin"].fillna("gap").tolist() == ["é", "a", "gap"]
    assert table["counter"].tolist() == [1, 2, 3]


def listed(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


def test_rs_attributes_are_heeded():
    assert listed(ef.read_table(SAMPLES / "attributes.rds")) == {
        "falling": [5, 4, 3, 2, 1],
        "zip": ["10", "10", None, "1e+05", "0.333333333333333"],
        "count": ["100000", None, "1", "2", "3"],
        "id": [1234567890123456789, 1234567890123456788, None, 1, 2],
        "age": [30, None, 41, None, None],
        "region": ["n", "s", None, "n", "s"],
        "wait": [1, 2, None, 4, 5],
        "clock": [0, 60, None, 3600, 86399],
        "day": [pd.Timestamp("2024-01-31"), None, None, None, None],
        "town": ["New York", "New York", "Bonn", "Bonn", "Bonn"],
    }


def test_contrasts_give_rs_coefficients(tmp_path):
    expected = load_answers("sample_files")["contrasts"]
    table = ef.read_table(SAMPLES / "contrasts.rds")
    table.to_parquet(tmp_path / "again.parquet")
    for each in (table, table.iloc[::-1], ef.read_table(tmp_path / "again.parquet")):
        assert ef.lm("y ~ .", each).coef().to_dict() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("extension", ["sav", "zsav", "dta", "sas7bdat", "xpt"])
def test_files_of_other_programs(extension):
    table = ef.read_table(SAMPLES / f"survey.{extension}", columns=["y", "town", "day"])
    assert listed(table) == {
        "y": [1.5, 2, 4, 3, 7, 5],
        "town": ["Bonn", None, "Köln", "Bonn", "a", "a"],
        "day": [*pd.date_range("2024-01-31", periods=5), None],
    }


@pytest.mark.parametrize("extension", ["sav", "sas7bdat", "xpt"])
def test_a_time_may_exceed_a_day(extension):
    took = ef.read_table(SAMPLES / f"survey.{extension}", columns=["took"])["took"]
    assert (took / pd.Timedelta(hours=1)).tolist() == [1, 30, 2, 3, 4, 5]


@pytest.mark.parametrize("extension", ["sav", "dta", "rds"])
def test_value_labels(extension):
    path = SAMPLES / f"survey.{extension}"
    # R's own models take the codes of a labelled vector as numbers.
    classes = {"dose": "factor"} if extension == "rds" else {}
    with pytest.warns(ef.EnsembleFormulaWarning, match="'age' is read as numbers.*'Unknown'"):
        assert ef.read_table(path, col_classes=classes)["age"][2] == 98
    table = ef.read_table(path, na_strings=["NA", "Unknown"], col_classes=classes)
    assert list(table["dose"].cat.categories) == ["none", "low", "high"]
    assert listed(table[["dose", "age"]]) == {
        "dose": ["high", "none", "low", None, "none", "high"],
        "age": [30, 41, None, 52, 63, 20],
    }
    codes = ef.read_table(path, columns=["y", "dose"], col_classes={"dose": "numeric"})
    assert listed(codes)["dose"] == [2, 0, 1, None, 0, 2]
    for training in (table, codes):
        new = ef.read_table(path, columns=["dose"], like=ef.lm("y ~ dose", training))
        assert listed(new)["dose"] == listed(training)["dose"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("types.rds", {}, "column 'nested' is not a plain vector"),
        ("vector.rds", {}, "holds no data frame"),
        ("two_tables.RData", {}, "'trial', 'cars'.*sheet='trial'"),
        ("two_tables.RData", {"sheet": "car"}, "Did you mean 'cars'"),
        ("latin1.csv", {}, "not utf-8 text.*encoding='cp1252'"),
        ("trial.rds", {"sep": ";"}, "sep=';' does not apply"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.read_table(SAMPLES / name, **options)


@pytest.mark.parametrize(
    "name",
    [
        "trial.rds",
        "trial.RData",
        "survey.sav",
        "survey.dta",
        "write_csv.csv.gz",
        "write_csv.csv.bz2",
        "write_csv.csv.xz",
    ],
)
def test_a_file_cut_short_is_refused(name, tmp_path):
    whole = (SAMPLES / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(ef.EnsembleFormulaError, match="cannot be read as"):
        ef.read_table(tmp_path / name)


def test_codes_declared_missing_in_a_parquet_file_from_r():
    table = ef.read_table(SAMPLES / "declared_gaps.parquet")
    assert table["x"].tolist() == pytest.approx([1, 2, math.nan, math.nan], nan_ok=True)
