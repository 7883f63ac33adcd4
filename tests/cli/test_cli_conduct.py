"""Mistakes, exit statuses, pipes, and the safety of input files."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import ensemble_formula as ef
from ensemble_formula import demo

PROCESS = [sys.executable, "-m", "ensemble_formula"]
FIT = "fit cars.csv 'mpg ~ wt' --model lm"


@pytest.fixture(autouse=True)
def saved_model(command):
    command(f"{FIT} -o m.model")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit car.csv 'mpg ~ wt'", "Did you mean 'cars.csv'"),
        ("fit cars.csv 'mpg ~ dsip' --model lm", "Did you mean 'disp'"),
        ("fit cars.csv 'mpg ~ wt +' --model lm", "mpg ~ wt +"),
        ("fit 'mpg ~ wt' cars.csv", "The file comes first"),
        ("fit cars.csv mpg ~ wt", "in quotes"),
        ("fit cars.csv", "FORMULA"),
        ("fit cars.csv 'mpg ~ wt' --model forest", "ranger"),
        ("fit cars.csv 'mpg ~ wt' --members lm,rangr", "Did you mean 'ranger'"),
        ("fit cars.csv 'mpg ~ wt' --model ranger --set numtrees=5", "Did you mean 'num_trees'"),
        ("fit cars.csv 'mpg ~ wt' --model ranger --set num_trees=many", "whole number"),
        ("fit cars.csv 'mpg ~ wt' --model ranger --num-trees 5", "--set NAME=VALUE"),
        ("fit cars.csv 'mpg ~ wt' --set ranger:mtry=1", "--members"),
        (f"{FIT} --set weights", "NAME=VALUE"),
        (f"{FIT} --weights gear --set weights=cyl", "given twice"),
        (f"{FIT} --weights gaer", "Did you mean 'gear'"),
        ("fit cars.csv 'mpg ~ . - dsip' --model lm", "Did you mean 'disp'"),
        (f"{FIT} --subset 'cyl > 4 & gaer > 3'", "Did you mean 'gear'"),
        (f"{FIT} --groups cyl", "no argument 'groups'"),
        (f"{FIT} --keep-data", "Add -o"),
        (f"{FIT} --digits 0", "digits"),
        (f"{FIT} -o nowhere/m.model", "folder that exists"),
        (f"{FIT} -o same --report same", "Two outputs"),
        ("summary cars.csv", "Cannot load cars.csv"),
        ("predict cars.csv m.model", "Cannot load cars.csv"),
        ("predict m.model iris.csv", "no column 'wt'"),
        ("predict m.model cars.csv --keep id", "no column 'id'"),
        ("predict m.model cars.csv --row-names", "no row names"),
        ("predict m.model cars.csv --prob", "mpg is a number"),
        ("predict m.model cars.csv --level .9", "Add --interval"),
        ("predict m.model cars.csv --interval prediction --level 95", "below 1"),
        ("predict m.model cars.csv --set newdata=1", "newdata"),
        ("predict m.model cars.csv -o p.xlsx", "end its name with .csv"),
        ("compare m.model iris.csv", "no column 'wt'"),
        ("demo --plots cars.csv", "cars.csv"),
    ],
)
def test_a_mistake_is_a_short_message(line, message, command):
    result = command(line, status=2)
    assert message in result.err
    assert len(result.err.splitlines()) <= 5
    assert result.out == ""


@pytest.mark.parametrize(
    "line",
    [
        f"{FIT} -o cars.csv",
        f"{FIT} --report ./cars.csv",
        "predict m.model cars.csv -o cars.csv",
        "predict m.model cars.csv -o m.model",
        "predict m.model cars.csv -o link.csv",
        "predict m.model link.csv -o cars.csv",
        "predict m.model cars.csv -o twin.csv",
    ],
)
def test_no_output_replaces_an_input(line, command):
    os.symlink("cars.csv", "link.csv")
    os.link("cars.csv", "twin.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "is an input" in command(line, status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_redirected_streams_count_as_files(command, monkeypatch):
    with open("cars.csv") as cars, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", cars)
        assert "is an input" in command("predict m.model - -o cars.csv", status=2).err
    with open("cars.csv", "a") as cars, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", cars)
        assert "one of the input files" in command("predict m.model cars.csv", status=2).err


def test_a_warning_is_one_line(command):
    Path("codes.csv").write_text("y,g\n1,01\n2,01\n4,02\n")
    lines = command("fit codes.csv 'y ~ g' --model lm").err.splitlines()
    assert lines[0].startswith("ensemble-formula: warning: codes.csv: column 'g' has leading zeros")
    assert lines[1:] == ["Read 3 rows from codes.csv."]


def test_in_a_pipeline_that_closes_early():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*PROCESS, "predict", "m.model", "-"], **pipes) as process:
        process.stdin.write(b"id;wt\n" + b"1;2,5\n" * 100_000)
        process.stdin.close()
        assert process.stdout.readline() == b"prediction\n"
        assert float(process.stdout.readline()) == ef.load("m.model").predict({"wt": 2.5}).item()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_help_loads_no_numerical_library():
    asked = [sys.executable, "-X", "importtime", *PROCESS[1:], "fit", "--help"]
    done = subprocess.run(asked, capture_output=True, text=True, check=True)
    assert "--seed" in done.stdout
    assert "argparse" in done.stderr
    assert "numpy" not in done.stderr


def test_version_and_the_bare_command(command):
    assert command("--version").out.startswith("ensemble-formula 0.")
    assert "predict" in command("", status=2).err


@pytest.mark.parametrize(("agrees", "status"), [(True, 0), (False, 1)])
def test_demo_exits_with_its_verdict(agrees, status, command, monkeypatch):
    folders = []
    monkeypatch.setattr(demo, "run", lambda folder: folders.append(folder) or agrees)
    command("demo", status)
    command("demo --plots pictures", status)
    assert folders == [Path(), Path("pictures")]
