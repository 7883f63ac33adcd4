"""What a saved ensemble needs to predict, and what it may lack."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ensemble_formula as ef
from ensemble_formula.persistence.classes import marked
from tests.ensembles.helpers import curved, lines
from tests.ensembles.version_1 import make

FINDINGS = sorted(marked(ef.EnsembleFit, "finding"))


@pytest.mark.filterwarnings("ignore:No prediction for rows")
@pytest.mark.parametrize("file", ["gaps.model", "gaps_with_rows.model"])
def test_a_version_1_member_that_filled_gaps_becomes_an_lm_with_the_same_numbers(file, tmp_path):
    fit = ef.load(make.FOLDER / file)
    ef.save(fit, tmp_path / "again.model")
    for loaded in fit, ef.load(tmp_path / "again.model"):
        found = make.results(loaded)
        for name, table in json.loads((make.FOLDER / "expected.json").read_text()).items():
            assert_frame_equal(pd.DataFrame(**found[name]), pd.DataFrame(**table), rtol=1e-10)
        assert type(loaded.members["lm"]) is ef.LmFit
        assert loaded.spec.members["lm"] == ef.Lm()
        assert "For lm, gaps are imputed" in str(loaded.summary())


@pytest.mark.parametrize("lost", [*([name] for name in FINDINGS), FINDINGS])
def test_prediction_and_the_summary_survive_the_loss_of_findings(lost, tmp_path):
    fit, new = ef.average(lines(curved()), curved(60, 1), "simplex"), curved(5, 2)
    ef.save(fit, tmp_path / "whole.model")
    bare = replace(ef.load(tmp_path / "whole.model"), **dict.fromkeys(lost))
    assert_frame_equal(*(each.predict(new, interval="prediction") for each in (bare, fit)))
    assert "Members:" in str(bare.summary())


def test_a_saved_average_without_held_out_rows_can_become_a_median(tmp_path):
    members, new = lines(curved()), curved(5, 2)
    ef.save(ef.average(members), tmp_path / "mean.model")
    median = ef.load(tmp_path / "mean.model").update(method="median")
    assert median.predict(new).equals(ef.average(members, method="median").predict(new))
