"""Every kind of table and column gives what its plain equivalent gives."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ensemble_formula import EnsembleFormulaError
from ensemble_formula.formula import as_table, evaluate, learn, model_matrix, names_in

NUMBERS = [3, None, 1, 2]
TEXTS = ["b", None, "A", "c"]
FLAGS = [True, None, False, True]
DATES = [dt.date(1970, 1, 4), None, dt.date(1970, 1, 2), dt.date(1970, 1, 3)]
TIMES = [None if s is None else dt.datetime(1970, 1, 1, 0, 0, s) for s in NUMBERS]
ZONED = [
    t and t.replace(tzinfo=dt.UTC).astimezone(dt.timezone(dt.timedelta(hours=2))) for t in TIMES
]
AS_NUMBERS = {"v": [3.0, 1.0, 2.0]}
AS_TEXT = {"vb": [1.0, 0.0, 0.0], "vc": [0.0, 0.0, 1.0]}
AS_FLAGS = {"vTRUE": [1.0, 0.0, 1.0]}


def pandas_cases():
    text_view = pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))
    for values, kind, expected, dtypes in [
        (NUMBERS, "number", AS_NUMBERS, ["float32", "Int64", "UInt8", "Float64", "object"]),
        (NUMBERS, "number", AS_NUMBERS, ["int16[pyarrow]", "double[pyarrow]", "Sparse[float]"]),
        ([Decimal(3), pd.NA, 1.0, np.int8(2)], "number", AS_NUMBERS, ["object"]),
        (TEXTS, "text", AS_TEXT, ["object", "str", "string[python]", "string[pyarrow]"]),
        (TEXTS, "text", AS_TEXT, [pd.ArrowDtype(pa.string()), "large_string[pyarrow]", "category"]),
        (["b", pd.NaT, "A", "c"], "text", AS_TEXT, ["object"]),
        (TEXTS, "text", {"vA": [0.0, 1.0, 0.0], "vc": [0.0, 0.0, 1.0]}, [text_view]),
        (FLAGS, "boolean", AS_FLAGS, ["boolean", "object", "bool[pyarrow]", "category"]),
        (DATES, "date", AS_NUMBERS, ["object", "datetime64[s]", "date32[pyarrow]", "period[D]"]),
        (TIMES, "timestamp", AS_NUMBERS, ["object", "datetime64[ns]", "timestamp[us][pyarrow]"]),
        (ZONED, "timestamp", AS_NUMBERS, ["object", "datetime64[us, Asia/Tokyo]"]),
        (pd.to_timedelta(NUMBERS, "s"), "number", AS_NUMBERS, ["timedelta64[ms]", "object"]),
    ]:
        for dtype in dtypes:
            yield pytest.param(pd.Series(values, dtype=dtype), kind, expected, id=f"{kind}-{dtype}")


@pytest.mark.parametrize("repeats", [1, 30])
@pytest.mark.parametrize(("column", "kind", "expected"), list(pandas_cases()))
def test_pandas_columns(column, kind, expected, repeats):
    table = pd.DataFrame({"v": column}).iloc[[0, 1, 2, 3] * repeats]
    frame = learn("~ v", table)
    assert frame.design.columns["v"].kind == kind
    matrix = model_matrix("~ v", table).iloc[:3, 1:]
    assert (matrix.index.tolist(), matrix.to_dict("list")) == ([0, 2, 3], expected)
    replayed = frame.design.evaluate(table)
    assert replayed.missing()[:, 0].tolist() == [False, True, False, False] * repeats
    np.testing.assert_array_equal(replayed.take(frame.rows).matrix(), frame.matrix())


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pa.record_batch, dict])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (NUMBERS, AS_NUMBERS),
        ([Decimal(3), None, Decimal(1), Decimal(2)], AS_NUMBERS),
        (TEXTS, AS_TEXT),
        (FLAGS, AS_FLAGS),
        (DATES, AS_NUMBERS),
        (TIMES, AS_NUMBERS),
        ([t and t.replace(tzinfo=dt.UTC) for t in TIMES], AS_NUMBERS),
    ],
)
def test_other_tables(make, values, expected):
    table = make({"v": values, "unused": [[1], [2, 3], [], None], "empty": [None] * 4})
    assert model_matrix("~ v", table).iloc[:, 1:].to_dict("list") == expected


def test_polars_enums_keep_their_order_and_categoricals_sort():
    table = pl.DataFrame(
        {
            "e": pl.Series(TEXTS, dtype=pl.Enum(["c", "b", "A"])),
            "c": pl.Series(TEXTS, dtype=pl.Categorical),
            "blank": pl.Series([None] * 4, dtype=pl.String),
        }
    )
    levels = [variable.levels for variable in learn("~ e + c", table).design.variables]
    assert levels == [("c", "b", "A"), ("A", "b", "c")]
    assert len(as_table(table.clear())) == 0


def test_awkward_names_work_under_rs_labels():
    names = ["a.b", "a b", "1B", "%w", "größe", "a`b", "if", "_u", "log(x)", "x:z"]
    table = pd.DataFrame(np.eye(11)[:, :10], columns=names)
    labels = [
        "a.b",
        "`a b`",
        "`1B`",
        "`%w`",
        "größe",
        "`a\\`b`",
        "`if`",
        "`_u`",
        "`log(x)`",
        "`x:z`",
    ]
    assert list(model_matrix("~ 0 + .", table)) == labels
    assert list(model_matrix("~ 0 + " + " + ".join(labels), table)) == labels
    assert [feature.name for feature in learn("~ .", table).design.features] == names


def test_names_that_are_not_strings_become_strings():
    table = pd.DataFrame(np.eye(2))
    assert list(model_matrix("`0` ~ .", table)) == ["(Intercept)", "`1`"]
    assert table.columns.tolist() == [0, 1]


def test_whole_numbers_do_not_overflow_and_keep_their_spelling():
    table = pd.DataFrame({"k": np.array([100, 20], np.int8), "n": [100_000, 200_000]})
    assert model_matrix("~ I(k^2)", table)["I(k^2)"].tolist() == [10_000, 400]
    design = learn("~ factor(n)", table).design
    assert design.column_names[1] == "factor(n)200000"
    assert design.evaluate({"n": [2e5]}).values[0].tolist() == [1]


def test_intervals_from_pandas_are_levels():
    table = pd.DataFrame({"v": pd.cut([1, 5, 9], [0, 3, 6, 10])})
    assert learn("~ v", table).design.variables[0].levels == ("(0, 3]", "(3, 6]", "(6, 10]")
    assert list(model_matrix("~ v", table))[1:] == ["v.L", "v.Q"]


@pytest.mark.parametrize(
    ("values", "levels", "level_values"),
    [
        (["no", "Yes", "no"], ("no", "Yes"), ("no", "Yes")),
        ([True, True, True], ("FALSE", "TRUE"), (False, True)),
        ([10, 2, 10], ("2", "10"), (2, 10)),
        ([0.5, 1.0, 0.5], ("0.5", "1"), (0.5, 1.0)),
        (pd.Categorical([3, 1, 3], [3, 2, 1]), ("3", "1"), (3, 1)),
    ],
)
def test_a_class_response_keeps_the_users_values(values, levels, level_values):
    frame = learn("y ~ 1", {"y": values}, class_response=True)
    response = frame.design.response
    assert (response.levels, response.level_values) == (levels, level_values)
    assert list(map(type, response.level_values)) == list(map(type, level_values))
    assert [response.level_values[code] for code in frame.response] == list(values)
    replayed = frame.design.evaluate({"y": values[:1]}, response=True, predictors=False)
    assert replayed.response.tolist() == frame.response[:1].tolist()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "not None"),
        ("cars.csv", "read_table"),
        (np.eye(2), "must be a table"),
        (pd.Series({"v": 1}), "one row"),
        (pl.LazyFrame({"v": [1]}), "collect"),
        ({"v": [1, 2], "w": [1]}, "does not make a table"),
        (pd.DataFrame([[1, 2]], columns=["v", "v"]), "Several columns are named 'v'"),
        (pd.DataFrame({("v", "a"): [1]}), "several levels"),
        (pd.DataFrame({"v": [1], "w": [2]}).set_index("v"), "reset_index"),
        ({"v": [1.5, "n/a"]}, r"'v' holds .*'n/a'.*to_numeric"),
        ({"v": [1j, 2]}, "'v' holds complex"),
        ({"v": [[1], [2]]}, "'v' holds list"),
        ({"v": [ZONED[0], TIMES[0]]}, "time zone"),
        ({"v": [TIMES[0], ZONED[0]]}, "time zone"),
    ],
)
def test_unusable_data_is_named(data, message):
    with pytest.raises(EnsembleFormulaError, match=message):
        learn("~ v", data)


def test_the_table_and_the_frame_do_not_change_each_other():
    table = pd.DataFrame({"y": [1.0, 2.0], "x": [3.0, 4.0]})
    frame = learn("y ~ x", table)
    frame.response[:] = 0
    frame.matrix()[:] = 0
    frame.whole_variables()[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        frame.values[0][:] = 0
    assert table.to_dict("list") == {"y": [1, 2], "x": [3, 4]}
    table.iloc[0, 1] = 99.0
    assert frame.values[0].tolist() == [3, 4]


def test_evaluate_takes_a_column_or_an_expression():
    table = pd.DataFrame(
        {"a b": [2.0, np.nan], "g": ["v", "u"], "id": [2**60, 2**60 + 1]}, index=[7, 7]
    )
    assert evaluate("a b", table).index.tolist() == [0, 1]
    assert evaluate("1 / `a b`", table)[0] == 0.5
    assert evaluate("`a b` > 1 & g == 'v'", table).tolist() == [True, False]
    assert evaluate("`a b` > 1", table).dtype == "boolean"
    assert evaluate("g", table).cat.categories.tolist() == ["u", "v"]
    assert evaluate("id", table).nunique() == 2
    assert evaluate("TRUE", table).tolist() == [True, True]
    assert names_in("a b", table) == ("a b",)
    assert names_in("pi * id + (g == 'id')", table) == ("id", "g")
