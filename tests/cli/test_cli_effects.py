"""`ensemble-formula effects`."""

import json
from pathlib import Path

import docx
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from tests.every_model import example_table

ROWS = example_table().reset_index(drop=True).assign(quit=lambda table: table.pop("two"))


@pytest.fixture(autouse=True)
def _rows(command):
    ROWS.to_csv("rows.csv", index=False)


def test_it_prints_accuracy_and_effects_and_writes_a_table(command):
    out = command('effects rows.csv "y ~ x + z" --seed 1 --effort quick -o table.docx').out
    expected = ef.effects("y ~ x + z", ROWS)
    assert out.index("Baseline: the mean") < out.index(str(expected.summary()))
    cell = ef.regression_table(expected, conf_int=True).coefficients.iloc[0, 0]
    assert docx.Document("table.docx").tables[0].cell(1, 1).text == cell


def test_a_treatment_is_estimated_as_in_python(command):
    options = "--treatment quit --by g --method aipw --seed 2 --effort quick --json"
    out = command(f'effects rows.csv "y ~ x + z" {options} -o table.tex --report page.html').out
    expected = ef.treatment_effect("y ~ x + z", ROWS, "quit", method="aipw", by="g", seed=2)
    found, columns = pd.DataFrame(json.loads(out)["tidy"]), ["estimate", "conf_low", "p_value"]
    assert_allclose(found[columns], expected.tidy(conf_int=True)[columns], rtol=1e-6)
    assert r"\toprule" in Path("table.tex").read_text()
    assert "Causal only if" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--by g", "Add --treatment"),
        ("--treatment quit --variables x", "Leave --variables out"),
        ("--treatment quitt", "'quit'"),
        ("-o table.pdf", "must end in .docx"),
        ("-o rows.csv", "is an input"),
        ("--digits 0", "digits must be"),
    ],
)
def test_mistakes_are_named(command, options, message):
    assert message in command(f'effects rows.csv "y ~ x" {options}', status=2).err
