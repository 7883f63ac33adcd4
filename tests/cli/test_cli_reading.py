"""Files are read alike by fit and predict, and the flags that messages suggest work."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ensemble_formula as ef

SAMPLES = Path(__file__).parents[1] / "io" / "samples"


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        (["1/21/77", "2/3/78", "4/5/79"], "--date-format %d/%m/%y"),
        (["1/2/77", "2/3/78", "4/5/79"], ""),
        (["1", "2", "-"], ""),
        (["5%", "6%", "7"], ""),
        (["a", "b", "#REF!"], ""),
    ],
)
def test_each_flag_that_a_message_suggests_works(cells, flags, command):
    pd.DataFrame({"y": np.arange(9) ** 2, "x": cells * 3}).to_csv("d.csv", index=False)
    line = f"fit d.csv 'y ~ x' --model lm {flags}"
    advice = re.findall(r"--[a-z-]+[ =]\S+?(?=[.,;]?\s)", command(line, status=2).err)
    assert advice
    for flag in advice:
        command(f"{line} {flag}")


@pytest.mark.parametrize("name", ["survey.sav", "survey.dta", "contrasts.rds", "attributes.rds"])
def test_a_saved_model_reads_its_own_file_as_it_was_fitted(name, command):
    shutil.copy(SAMPLES / name, name)
    formula = {"contrasts.rds": "y ~ .", "attributes.rds": "falling ~ town + clock"}
    formula = formula.get(name, "y ~ dose + took")
    command(f"fit {name} '{formula}' --model lm -o m.model")
    found = command(f"predict m.model {name}").table["prediction"].dropna()
    fit = ef.lm(formula, ef.read_table(name, like=ef.load("m.model"), na_strings="Unknown"))
    assert ef.load("m.model").coef().to_dict() == pytest.approx(fit.coef().to_dict())
    np.testing.assert_allclose(found, fit.predict().dropna())


def test_pandas_index_is_a_variable_only_where_it_is_named(command):
    ef.read_table("cars.csv")[["mpg", "wt", "hp"]].set_index("hp").to_parquet("cars.parquet")
    for formula, terms in (("mpg ~ .", ["wt"]), ("mpg ~ . + hp", ["wt", "hp"])):
        command(f"fit cars.parquet '{formula}' --model lm -o m.model")
        assert list(ef.load("m.model").coef().index[1:]) == terms
        assert len(command("predict m.model cars.parquet --keep hp").table) == 32
