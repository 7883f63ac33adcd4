"""Formulas and columns that are easily read as something that the user did not mean."""

import datetime

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from ensemble_formula.core.training import row_codes, row_values
from ensemble_formula.errors import did_you_mean
from ensemble_formula.formula import evaluate, learn

BIG = 1234567890123456789
IDS = [BIG + i for i in (0, 1, 2, 0, 1, 2)]
TABLE = pd.DataFrame({"y": [1.0, 4, 2, 8, 5, 9], "x": [1.0, 2, 3, 4, 5, 7], "g": list("abcabc")})


@pytest.mark.parametrize(
    "make",
    [
        lambda ids: {"id": ids},
        lambda ids: {"id": pd.array(ids, "Int64")},
        lambda ids: {"id": pd.array(ids, "UInt64")},
        lambda ids: {"id": pd.array(ids, "int64[pyarrow]")},
        lambda ids: {"id": pd.Series(ids, dtype=object)},
        lambda ids: pyarrow.table({"id": ids}),
        lambda ids: polars.DataFrame({"id": ids}),
    ],
)
@pytest.mark.parametrize("gap", [[], [None]])
def test_large_ids_stay_distinct(make, gap):
    table = make(IDS + gap)
    frame = learn("~ factor(id)", table)
    assert frame.design.variables[0].levels == tuple(map(str, IDS[:3]))
    assert frame.design.evaluate(make([BIG + 2, *gap])).values[0][0] == 2
    for text, expected in {
        f"id == {BIG + 1}": [0, 1, 0],
        f"id == '{BIG + 1}'": [0, 1, 0],
        f"id > {BIG}": [0, 1, 1],
        f"id %in% c({BIG}, {BIG + 2}, 7)": [1, 0, 1],
        "id %% 2": [1, 0, 1],
        f"id - {BIG}": [0, 1, 2],
        "id": IDS[:3],
    }.items():
        values = evaluate(text, table)
        assert values.tolist()[:3] == expected
        assert values.isna().sum() == len(gap) * ("%in%" not in text)


def test_large_ids_in_row_options_and_after_saving(tmp_path):
    table = TABLE.assign(id=np.array(IDS, np.uint64) + 2**63)
    assert row_codes("groups", "id", table).tolist() == [0, 1, 2] * 2
    assert row_values("cluster", [*IDS[:5], None], table).nunique() == 3
    ef.save(ef.lm("y ~ factor(id)", table, subset=f"id != {BIG + 2**63}"), tmp_path / "model")
    fit = ef.load(tmp_path / "model")
    assert_allclose(fit.predict(table[1:3]), [4.5, 5.5])
    assert_allclose(fit.predict({"id": [None, BIG + 2**63 + 2]}, na_action="impute"), [4.5, 5.5])


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x | g",
        "y ~ x + (x | g)",
        "y ~ x || g",
        "y ~ (1 | g)",
        "y ~ x | factor(g) | x",
        "y ~ (x > 1 | g)",
        "y ~ x + (1 | g %in% x)",
        "y | x ~ g",
    ],
)
def test_a_bar_is_no_or(formula):
    with pytest.raises(ef.EnsembleFormulaError, match="mixed models"):
        ef.lm(formula, TABLE)


def test_a_bar_is_or_in_a_call():
    assert ef.model_matrix("~ I(x - 1 | g == 'b')", TABLE).iloc[:, 1].tolist() == [0] + [1] * 5


@pytest.mark.parametrize("clock", ["", " 09:30", "T09:30:15.5", "T09:30:00+02:00", " 09:30:00 UTC"])
def test_iso_text_is_a_date(clock):
    text = [f"2024-01-{day:02}{clock}" for day in (3, 9, 10, 21, 28, 31)]
    times = pd.to_datetime([each.removesuffix(" UTC") for each in text], format="ISO8601")
    from_text, from_times = (ef.lm("y ~ day", TABLE.assign(day=each)) for each in (text, times))
    assert_allclose(from_text.coef(), from_times.coef())
    later = from_times.predict({"day": pd.to_datetime(["2024-02-02"])})
    for fit in from_text, from_times:
        assert_allclose(fit.predict({"day": "2024-02-02"}), later)
        with pytest.raises(ef.EnsembleFormulaError, match=r"'day'.*2024-03-31"):
            fit.predict({"day": "02/02/2024"})
    for term in "ns(day, 2)", "as.numeric(day)", "I(day > '2024-01-15')":
        curves = (ef.lm(f"y ~ {term}", TABLE.assign(day=each)) for each in (text, times))
        assert_allclose(*(fit.predict({"day": text[1]}) for fit in curves))
    assert len(ef.lm("y ~ factor(day)", TABLE.assign(day=text)).coef()) == 6


@pytest.mark.parametrize("other", ["1234-56-78", "soon", "2024-01"])
def test_other_text_stays_a_factor(other):
    assert learn("~ day", {"day": ["2024-01-31", other]}).design.variables[0].levels


def test_a_polars_table_gives_one_answer():
    table = polars.DataFrame(
        {
            "y": polars.Series(["yes", "no", "no", "yes"], dtype=polars.Categorical),
            "size": polars.Series(["S", "L", "S", "L"], dtype=polars.Enum(["S", "L"])),
            "at": [datetime.time(hour) for hour in (1, 2, 4, 8)],
        }
    )
    for each in table, table.to_arrow(), table.to_pandas().astype({"y": str}):
        frame = learn("y ~ .", each)
        assert frame.design.response.levels == ("no", "yes")
        assert frame.values[1].tolist() == [3600, 7200, 14400, 28800]
    assert ef.model_matrix("~ .", table.to_arrow()).equals(ef.model_matrix("~ .", table))


def test_a_table_carries_its_contrasts():
    table = TABLE.astype({"g": "category"})
    matrix = {"levels": ["a", "b", "c"], "names": ["1", "2"], "matrix": [[1, 0], [0, 1], [-1, -1]]}
    expected = ef.lm("y ~ g", TABLE, contrasts="sum").coef()
    for choice in "contr.sum", matrix:
        table.attrs["contrasts"] = {"g": choice}
        assert ef.lm("y ~ g", table).coef().to_dict() == pytest.approx(expected.to_dict())
        assert "gb" in ef.lm("y ~ g", table, contrasts="treatment").coef()
        with pytest.warns(ef.EnsembleFormulaWarning, match="loses its contrasts"):
            assert "gb" in ef.lm("y ~ g", table, subset="g != 'c'").coef()


@pytest.mark.parametrize("term", ["ns(x, 2)", "poly(x, 2)", "scale(x)", "cut(x, 2)"])
def test_bases_learn_nothing_from_rows_of_weight_zero(term):
    table = pd.concat([TABLE.assign(w=1), TABLE[:2].assign(w=0, x=-9999)])
    assert_allclose(
        ef.lm(f"y ~ {term}", table, weights="w").coef(), ef.lm(f"y ~ {term}", TABLE).coef()
    )


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: ef.lm("y ~ s(x)", TABLE), r"ns\(x, df = 4\)"),
        (lambda: ef.lm("y ~ mgcv::te(x, y, bs = cr)", TABLE), "cross two splines"),
        (lambda: ef.lm("Surv(x, y) ~ g", TABLE), "Survival models"),
        (lambda: ef.lm("y ~ strata(g)", TABLE), r"factor\(g\)"),
        (lambda: ef.glm("y ~ x", "binomial", TABLE), "second"),
        (lambda: ef.tree("y ~ x", 3, TABLE), "data comes second"),
        (lambda: ef.Lm.fit(TABLE), "brackets"),
        (lambda: ef.ranger("y ~ g + offset(log(x))", TABLE), "poisson"),
        (lambda: ef.tree("I(y / 3) ~ g + offset(x)", TABLE), "Subtract"),
    ],
)
def test_messages_give_the_real_remedy(call, remedy):
    with pytest.raises(ef.EnsembleFormulaError, match=remedy) as caught:
        call()
    assert "Did you mean" not in str(caught.value)
    assert "\n" not in str(caught.value)


def test_only_slips_are_corrected():
    options = ["sd", "log", "binomial", "quasibinomial", "num_trees", "x1"]
    for name in "s", "lo", "negative.binomial", "negbinomial", "multinomial", "x2":
        assert did_you_mean(name, options) == ""
    for name, meant in {"lgo": "log", "binomal": "binomial", "ntree": "num_trees"}.items():
        assert repr(meant) in did_you_mean(name, options)
