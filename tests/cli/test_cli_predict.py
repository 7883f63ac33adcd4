"""predict: the library's numbers, one row for each input row, whatever the file's size."""

import csv
import datetime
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
from ensemble_formula.io import read_table as tables
from ensemble_formula.io.formats import delimited
from ensemble_formula.io.write_table import write_stream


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
    assert result.err.count("No prediction") == 1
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


def test_new_levels_and_gaps_in_a_file_of_many_blocks(command, small_blocks):
    small_blocks()
    rows = pd.DataFrame({"store": ["a", "b", "b", "b"] * 10, "x": np.arange(40.0)})
    rows["y"] = 4.0 * (rows["store"] == "b")
    ef.save(ef.tree("y ~ store + x", rows), "tree.model")
    ef.save(ef.lm("y ~ store + x", rows), "line.model")
    new = pd.DataFrame({"store": "a", "x": 1.0, "y": 0}, index=range(10_000))
    new.loc[[5, 9000], "store"] = ["c", "d"]
    new.loc[[6, 9001], "x"] = np.nan
    new.to_csv("new.csv", index=False)

    def predicted(line):
        result = command(f"predict {line}")
        assert len(result.table) == 10_000
        return result.table["prediction"][[5, 9000, 6, 9001]].round(9).fillna(-1).tolist(), result

    found, result = predicted("tree.model new.csv")
    assert found == [3, 3, -1, -1]
    levels, gaps = result.err.splitlines()
    assert "store ('c', 'd')" in levels
    assert "--new-levels na" in levels
    assert "--na-action impute" in gaps
    found, result = predicted("tree.model new.csv --new-levels na --na-action impute")
    assert (found, result.err) == ([-1, -1, 0, 0], "")
    assert "--new-levels" in command("predict line.model new.csv", status=2).err
    assert predicted("line.model new.csv --new-levels average")[0] == [3, 3, -1, -1]
    for flags, count in (("", 9998), ("--new-levels na", 9996), ("--na-action impute", 10_000)):
        ranking = json.loads(command(f"compare line.model tree.model new.csv --json {flags}").out)
        assert ranking[0]["nobs"] == count


@pytest.mark.parametrize("first", [2**60, 2**63, 10**24])
@pytest.mark.parametrize("output", ["p.csv", "p.json", "p.parquet"])
def test_long_ids_stay_apart_in_every_block(first, output, command, small_blocks):
    small_blocks()
    ids = [first + number % 12 for number in range(400)]
    Path("ids.csv").write_text("id,y\n" + "".join(f"{n},{n - first}\n" for n in ids) + ",0\n")
    command("fit ids.csv 'y ~ factor(id)' --model lm -o m.model")
    command(f"predict m.model ids.csv --keep id -o {output}")
    if output == "p.json":
        found = pd.DataFrame(json.loads(Path(output).read_text()))
    else:
        found = ef.read_table(output, col_classes={"id": "character"})
    assert found["id"][:400].tolist() == list(map(str, ids))
    assert found["prediction"][:400].round(6).tolist() == [each - first for each in ids]


def test_kept_ids_and_times_are_written_in_full(command, line):
    kept = {"id": [1234567890123.0, 0.5], "at": [datetime.time(8, 30), None]}
    pd.DataFrame({"wt": None, **kept}).to_parquet("new.parquet")
    written = command("predict line.model new.parquet --keep id,at").out.splitlines()
    assert written[1:] == ["1234567890123,08:30:00.000000,NA", "0.5,NA,NA"]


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
