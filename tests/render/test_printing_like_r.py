"""Numbers and tables against what R printed for the same random values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble_formula.render.number_format import (
    format_number,
    format_numbers,
    format_p_values,
    zap_small,
)
from ensemble_formula.render.printed_tables import coefficient_block, frame_block, vector_block
from tests.tables import load_answers

ANSWERS = load_answers("printing")


def numbers(texts):
    return [float(text) for text in texts]


def frame(case):
    return pd.DataFrame({k: numbers(v) for k, v in case["columns"].items()}, index=case["rows"])


def test_vectors_are_formatted_as_in_r():
    for case in ANSWERS["numbers"]:
        ours = format_numbers(numbers(case["values"]), case["digits"], case["scipen"])
        assert ours == case["text"], case


def test_p_values_are_formatted_as_in_r():
    for case in ANSWERS["p_values"]:
        ours = format_p_values(numbers(case["values"]), case["digits"] - 2, case["scipen"])
        assert ours == case["text"], case


def test_small_values_are_zapped_as_in_r():
    for case in ANSWERS["zapped"]:
        ours = zap_small(numbers(case["values"]), case["digits"])
        np.testing.assert_allclose(ours, numbers(case["zapped"]), rtol=1e-14, err_msg=str(case))


def test_named_vectors_are_printed_as_in_r():
    for case in ANSWERS["vectors"]:
        series = pd.Series(numbers(case["values"]), index=case["names"])
        ours = vector_block(series, case["digits"], case["scipen"])
        assert ours.text.split("\n") == case["text"], case


def coefficients(table, digits, scipen):
    return coefficient_block(list(table.index), list(table), table.to_numpy(float), digits, scipen)


@pytest.mark.parametrize(
    ("topic", "block"), [("frames", frame_block), ("coefficients", coefficients)]
)
def test_tables_are_printed_as_in_r(topic, block):
    for case in ANSWERS[topic]:
        ours = block(frame(case), case["digits"], case["scipen"])
        assert ours.text.split("\n") == case["text"], case


def test_columns_that_are_not_floats():
    table = pd.DataFrame(
        {"n": pd.array([100000, None], dtype="Int64"), "ok": [True, False], "who": ["é", None]}
    )
    block = frame_block(table.set_axis(["重量", "b"]))
    assert block.text.split("\n") == [
        "          n    ok  who",
        "重量 100000  TRUE    é",
        "b        NA FALSE <NA>",
    ]
    assert block.cells.loc["b"].tolist() == ["NA", "FALSE", "<NA>"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.floats(-1e300, 1e300, allow_subnormal=False), st.integers(1, 15), st.integers(-3, 20))
def test_a_formatted_number_reads_back_to_its_digits(value, digits, scipen):
    read = float(format_number(value, digits, scipen))
    assert read == pytest.approx(value, rel=0.51 * 10.0 ** (1 - digits) + 3e-16, abs=0)
