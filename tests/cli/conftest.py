import io
import shlex
from dataclasses import dataclass

import pandas as pd
import pytest

from ensemble_formula.cli import main
from tests.tables import load_table


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that has cars.csv and iris.csv, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    load_table("mtcars").to_csv("cars.csv", index=False)
    load_table("iris").to_csv("iris.csv", index=False)

    def run(line, status=0):
        try:
            returned = main(shlex.split(line))
        except SystemExit as stop:
            returned = stop.code
        result = Result(returned, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run
