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
    ["trial.rds", "trial.RData", "write_csv.csv.gz", "write_csv.csv.bz2", "write_csv.csv.xz"],
)
def test_a_file_cut_short_is_refused(name, tmp_path):
    whole = (SAMPLES / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(ef.EnsembleFormulaError, match="cannot be read as"):
        ef.read_table(tmp_path / name)
