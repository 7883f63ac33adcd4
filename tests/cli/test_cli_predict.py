"""predict: the library's numbers, one row for each input row, whatever the file's size."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pyarrow import table as arrow_table

import ensemble_formula as ef
from ensemble_formula.files import tables
from ensemble_formula.files.formats import delimited
from ensemble_formula.files.writing import write_stream


@pytest.fixture
def line(command):
    command("fit cars.csv 'mpg ~ wt' --model lm -o line.model")
    return ef.load("line.model")


@pytest.fixture
def small_blocks(monkeypatch):
    def shrink():
        monkeypatch.setattr(tables, "rows_per_block", lambda width: 70)
        monkeypatch.setattr(delimited, "_BYTES_PER_PIECE", 2**12)

    return shrink


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p.csv.gz", "p.parquet", "p.json"])
def test_every_format_holds_the_exact_numbers(name, command, line):
    assert (
        command(f"predict line.model cars.csv --interval prediction --level .9 -o {name}").out == ""
    )
    found = (
        pd.DataFrame(json.loads(Path(name).read_text())) if "json" in name else ef.read_table(name)
    )
    expected = line.predict(ef.read_table("cars.csv"), interval="prediction", level=0.9)
    assert_frame_equal(found, expected.rename(columns={"fit": "prediction"}), check_exact=True)


def test_a_row_with_a_gap_keeps_its_place_and_kept_cells_are_verbatim(command, line):
    Path("new.csv").write_text(',id,"a,b",wt\nx,007,1.50,NA\ny,8,,0\n')
    result = command("predict line.model new.csv --keep id,wt --keep a,b --row-names")
    intercept = float(line.coef().iloc[0])
    assert result.out == f'row,id,wt,"a,b",prediction\nx,007,NA,1.50,NA\ny,8,0,NA,{intercept!r}\n'
    assert "No prediction for 1 row " in result.err
    found = json.loads(command("predict line.model new.csv --json").out)
    assert found == [{"prediction": None}, {"prediction": intercept}]


def test_no_rows_give_only_the_names(command, line):
    Path("new.csv").write_text("wt\n")
    assert command("predict line.model new.csv").out == "prediction\n"
    assert json.loads(command("predict line.model new.csv --json").out) == []


def test_a_model_without_predictors_counts_the_rows(command):
    command("fit cars.csv 'mpg ~ 1' --model lm -o flat.model")
    assert command("predict flat.model iris.csv").table["prediction"].tolist() == pytest.approx(
        [20.090625] * 150
    )


@pytest.mark.parametrize(
    "flags", ["--model ranger --set probability=TRUE", "--model lightgbm", "--model adaboost"]
)
def test_classes_with_their_probabilities(flags, command):
    command(f"fit iris.csv 'Species ~ .' {flags} -o m.model")
    fit, iris = ef.load("m.model"), ef.read_table("iris.csv")
    found = command("predict m.model iris.csv --prob").table
    assert found.pop("prediction").tolist() == fit.predict(iris, type="class").tolist()
    assert_frame_equal(found, fit.predict(iris, type="prob").add_prefix("prob_"))


def test_a_glm_gives_classes_and_responses_unless_asked_for_the_link(command):
    command("fit cars.csv 'am ~ wt' --model glm --family binomial -o m.model")
    fit, cars = ef.load("m.model"), ef.read_table("cars.csv")
    for flags, kind in (
        ("", "class"),
        ("--type link", "link"),
        ("--interval confidence", "response"),
    ):
        found = command(f"predict m.model cars.csv {flags}").table["prediction"]
        assert found.tolist() == pytest.approx(fit.predict(cars, type=kind).tolist())


def test_further_arguments_reach_predict(command):
    command("fit cars.csv 'mpg ~ wt' --model lm --weights gear -o m.model")
    found = command("predict m.model cars.csv --interval prediction --set weights=gear").table
    expected = ef.load("m.model").predict(
        ef.read_table("cars.csv"), interval="prediction", weights="gear"
    )
    np.testing.assert_allclose(found, expected)


def test_levels_that_look_like_numbers_stay_levels_in_an_ensemble(command):
    rows = pd.DataFrame({"y": [1.0, 5, 9] * 8, "g": ["01", "1", "NA"] * 8, "x": range(24)})
    ef.save(ef.ensemble("y ~ x", rows, {"by_x": ef.Lm(), "by_g": ef.Lm("y ~ g")}), "m.model")
    Path("new.csv").write_text("x,g\n0,01\n0,NA\n0,1\n")
    assert command("predict m.model new.csv").table["prediction"].tolist() == pytest.approx(
        [1, 9, 5]
    )


@pytest.mark.parametrize("model", ["lm", "ranger --set num_trees=10", "lightgbm"])
@pytest.mark.parametrize("name", ["big.csv", "big.parquet", "untidy.csv"])
def test_blocks_do_not_change_the_result(model, name, command, small_blocks):
    random = np.random.default_rng(1)
    rows = pd.DataFrame({"id": range(1000), "y": random.random(1000), "x": random.random(1000)})
    rows["g"] = np.repeat(["01", "02", "c", "d"], 250)
    rows.loc[300:500, "x"] = np.nan
    # Only the first days show that the day comes first.
    rows["day"] = ["31/01/2024"] * 10 + ["01/02/2024", "02/03/2024"] * 495
    rows.to_csv("big.csv", index=False)
    rows.to_parquet("big.parquet")
    Path("untidy.csv").write_text(Path("big.csv").read_text().replace("\n800,", "\n  \n\n800,"))
    command(
        f"fit big.csv 'y ~ poly(id, 2) + I(x - mean(x, na.rm = TRUE)) + g + day' --model {model} "
        "--col-classes g=factor -o m.model"
    )
    whole = command("predict m.model big.csv --keep id")
    small_blocks()
    assert whole.table["id"].tolist() == list(range(1000))
    assert command(f"predict m.model {name} --keep id").out == whole.out


def test_a_late_fault_leaves_the_earlier_output_whole(command, line, small_blocks):
    small_blocks()
    Path("new.csv").write_text("id,wt\n" + "1,2.5\n" * 5000 + "2,heavy\n")
    Path("p.csv").write_text("earlier")
    before = set(Path().iterdir())
    message = command("predict line.model new.csv -o p.csv", status=2).err
    assert "row 5002: column 'wt' has 'heavy'" in message
    assert Path("p.csv").read_text() == "earlier"
    assert set(Path().iterdir()) == before


def test_text_does_not_run_in_a_spreadsheet(command):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-1.5", "-", "a;=1"]
    rows = pd.DataFrame({"y": labels * 2, "x": [*range(7)] * 2, "=id": labels * 2})
    ef.save(ef.tree("y ~ x", rows), "m.model")
    rows.head(7).to_parquet("new.parquet")
    written = command("predict m.model new.parquet --keep =id").out
    safe = ["'=1+1", "'@SUM(A1)", "'-2+3", "'+cmd", "-1.5", "-", '"a;=1"']
    assert written.splitlines() == ["'=id,prediction", *(f"{each},{each}" for each in safe)]


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.text('a ,"\n\r\té')), min_size=1))
def test_written_csv_reads_back(rows):
    rows = [(number, f"<{text}") for number, text in rows]
    stream = io.BytesIO()
    write_stream([arrow_table(list(zip(*rows, strict=True)), ["x", "text"])], stream, "csv")
    _, *found = csv.reader(io.StringIO(stream.getvalue().decode(), newline=""))
    assert [(float(number), text) for number, text in found] == rows
