"""Names, order and values against R's stored answers."""

import random
import warnings

import numpy as np
import pytest

from ensemble_formula import EnsembleFormulaWarning
from ensemble_formula.formula import Formula, learn
from ensemble_formula.formula.language.syntax import number_text
from tests.oracle.formulas import check, table_of
from tests.tables import load_answers

ANSWERS = load_answers("formulas")
TRAIN, NEW = table_of(ANSWERS["train"]), table_of(ANSWERS["new"])


def test_enough_formulas_are_stored():
    assert len({case["text"] for case in ANSWERS["random"]}) >= 500
    assert sum("new" in case for case in ANSWERS["random"]) >= 500


@pytest.mark.parametrize("case", ANSWERS["random"] + ANSWERS["chosen"], ids=lambda c: c["text"])
def test_model_matrix_is_rs(case):
    frame = check(case, TRAIN, NEW)
    # Also where R would learn afresh, one row alone replays as it was in training.
    with warnings.catch_warnings(action="ignore", category=EnsembleFormulaWarning):
        alone = frame.design.evaluate(TRAIN.iloc[frame.rows[-1:]])
    np.testing.assert_allclose(alone.matrix(), frame.matrix()[-1:], rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("case", ANSWERS["updates"], ids=lambda c: f"{c['start']}, {c['change']}")
def test_update_is_rs(case):
    assert str(Formula.parse(case["start"]).update(case["change"])) == case["result"]


def test_levels_sort_as_in_an_english_locale():
    words = ANSWERS["sorted_words"]
    shuffled = random.Random(1).sample(words, len(words))
    assert list(learn("~ w", {"w": shuffled}).design.variables[0].levels) == words


def test_numbers_are_written_as_r_writes_them():
    assert list(map(number_text, ANSWERS["numbers"]["values"])) == ANSWERS["numbers"]["texts"]
