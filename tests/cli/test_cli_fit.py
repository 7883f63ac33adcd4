"""fit, summary and compare give what the library gives."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ensemble_formula as ef


@pytest.fixture
def cars(command):
    table = ef.read_table("cars.csv")
    return table.set_axis(table.index + 1)


@pytest.mark.parametrize(
    ("flags", "spec"),
    [
        ("", lambda: ef.Ensemble()),
        ("--model lm --weights gear", lambda: ef.Lm(weights="gear")),
        ("--model lm --subset 'cyl > 4'", lambda: ef.Lm(subset="cyl > 4")),
        ("--model glm --family Gamma", lambda: ef.Glm(family="Gamma")),
        (
            "--model ranger --set num.trees=20 --set replace=FALSE",
            lambda: ef.Ranger(num_trees=20, replace=False),
        ),
        ("--model lightgbm --set learning_rate=.3", lambda: ef.LightGBM(learning_rate=0.3)),
        ("--model tree --set max-depth=2", lambda: ef.Tree(max_depth=2)),
        (
            "--model bagging --set nbagg=3 --set learner=tree --set tree:max_depth=2",
            lambda: ef.Bagging(nbagg=3, learner=ef.Tree(max_depth=2)),
        ),
        (
            "--members lm,ranger --set ranger:num_trees=20 --groups carb --folds 3 --method equal",
            lambda: ef.Ensemble(
                members={"lm": ef.Lm(), "ranger": ef.Ranger(num_trees=20)},
                groups="carb",
                folds=3,
                method="equal",
            ),
        ),
        (
            "--members lm --time qsec --folds 3",
            lambda: ef.Ensemble(members={"lm": ef.Lm()}, time="qsec", folds=3),
        ),
        (
            "--members lm,additive --folds 3",
            lambda: ef.Ensemble(members=[ef.Lm(), "additive"], folds=3),
        ),
        ("--members lm --folds gear", lambda: ef.Ensemble(members={"lm": ef.Lm()}, folds="gear")),
    ],
)
def test_fit_and_summary_print_the_librarys_summary(flags, spec, command, cars):
    printed = command(f"fit cars.csv 'mpg ~ wt + log(hp)' --seed 7 -o m.model {flags}").out
    ef.set_seed(7)
    fit = spec().replace(formula="mpg ~ wt + log(hp)").fit(cars)
    assert printed == f"{fit.summary()}\n"
    assert command("summary m.model").out == printed
    np.testing.assert_array_equal(ef.load("m.model").predict(cars), fit.predict(cars))


def test_the_seed_that_is_announced_repeats_the_fit(command):
    line = "fit cars.csv 'mpg ~ .' --model ranger --set num_trees=10"
    first = command(line)
    seed = re.search(r"--seed \d+", first.err)[0]
    assert command(f"{line} {seed}").out == first.out != command(f"{line} --seed 1").out


def test_json_has_every_digit_and_no_nan(command, cars):
    line = "fit cars.csv 'mpg ~ wt + I(2 * wt)' --model lm --json -o m.model"
    printed = command(line).out
    found = json.loads(printed, parse_constant=pytest.fail)
    fit = ef.lm("mpg ~ wt + I(2 * wt)", cars)
    assert [row["estimate"] for row in found["tidy"]] == [*fit.coef()[:2], None]
    assert found["glance"]["r_squared"] == fit.glance()["r_squared"].item()
    assert (found["model"], found["rows_used"], found["rows_dropped"]) == ("lm", 32, 0)
    assert command("summary m.model --json").out == printed


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ . - note"])
def test_a_fault_in_an_unused_column_does_not_matter(formula, command):
    Path("notes.csv").write_text("y,x,note\n1,1,5\n2,3,see me\n4,4,7\n,5,8\n")
    result = command(f"fit notes.csv '{formula}' --model lm --json")
    assert json.loads(result.out)["tidy"][1]["estimate"] == pytest.approx(13 / 14)
    assert "Dropped 1 row with" in result.err
    message = command("fit notes.csv 'y ~ .' --model lm", status=2).err
    assert "row 3: column 'note' has 'see me'" in message
    assert "--na-strings 'see me'" in message
    assert "--col-classes note=factor" in message


def test_a_constant_is_not_looked_for_in_the_file(command):
    found = command("fit cars.csv 'mpg ~ I(pi * wt)' --model lm --subset '(am == 1) == T' --json")
    assert json.loads(found.out)["rows_used"] == 13


def test_the_options_for_reading(command):
    text = (
        "a|b\ny|g|d\n1,5|NA|01.02.24\n-|é|02.02.24\n3|é|03.02.24\n4|NA|05.02.24\n6|é|06.02.24\nend"
    )
    Path("odd.dat").write_text(text, "cp1252")
    command(
        "fit odd.dat 'y ~ g + d' --model lm -o m.model --sep '|' --dec , --encoding cp1252 "
        "--skip 1 --header --nrows 5 --na-strings=- --no-na --date-format %d.%m.%y --format csv "
        "--col-classes g=factor"
    )
    days = pd.to_datetime(["2024-02-01", "2024-02-03", "2024-02-05", "2024-02-06"])
    expected = ef.lm("y ~ g + d", {"y": [1.5, 3, 4, 6], "g": ["NA", "é"] * 2, "d": days})
    pd.testing.assert_series_equal(ef.load("m.model").coef(), expected.coef())


def test_report_and_kept_rows(command):
    command("fit cars.csv 'mpg ~ wt' --model lm -o m.model --keep-data --report r.html")
    assert len(ef.load("m.model").predict()) == 32
    assert "mpg ~ wt" in Path("r.html").read_text("utf-8")


def test_compare_ranks_saved_models(command, cars):
    command("fit cars.csv 'mpg ~ 1' --model lm -o flat.model")
    command("fit cars.csv 'mpg ~ wt' --model lm -o line.model")
    models = {name: ef.load(f"{name}.model") for name in ("flat", "line")}
    found = json.loads(command("compare flat.model line.model cars.csv --weights gear --json").out)
    expected = ef.compare(models, cars, weights="gear").reset_index()
    pd.testing.assert_frame_equal(pd.DataFrame(found), expected, check_exact=True)
    lines = command("compare flat.model line.model cars.csv --digits 3").out.splitlines()
    assert [line.split()[:2] for line in lines[1:]] == [["line", "2.95"], ["flat", "5.93"]]
