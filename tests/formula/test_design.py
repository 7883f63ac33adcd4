"""Learning a design, replaying it, and its two matrices."""

import math
import pickle
import re

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble_formula import EnsembleFormulaError, EnsembleFormulaWarning
from ensemble_formula.formula import evaluate, learn, model_matrix
from ensemble_formula.formula.matrix import BLOCK_ROWS

TABLE = pd.DataFrame(
    {
        "y": [1.0, 4, 2, 8, 5, 7],
        "x": [0.5, 1, 4, 2, 0, 3],
        "m": [1, np.nan, 3, 2, 5, 4],
        "k": [4, 6, 8, 4, 6, 8],
        "g": list("abcabb"),
        "h": pd.Categorical(list("uvuvuv"), ["secret", "v", "u"]),
    }
)


def test_the_dot_leaves_out_the_response_and_what_is_excluded():
    assert str(learn("log(y) ~ .", TABLE, exclude=["k"]).design.formula) == "log(y) ~ x + m + g + h"
    assert str(learn("y ~ .^2", TABLE, dot=["k", "x"]).design.formula) == "y ~ (k + x)^2"
    assert str(learn("y ~ .", TABLE[["y"]]).design.formula) == "y ~ 1"


def test_rows_go_before_levels_and_after_bases():
    frame = learn("y ~ scale(m) + g", TABLE, keep=(TABLE.g != "c").to_numpy())
    assert frame.rows.tolist() == [0, 3, 4, 5]
    assert frame.design.variables[1].levels == ("a", "b")
    expected = (TABLE.m - TABLE.m.mean()) / TABLE.m.std()
    np.testing.assert_allclose(frame.values[0], expected[frame.rows])


def test_keep_missing_keeps_gaps_in_predictors_only():
    assert len(learn("y ~ m", TABLE, keep_missing=True)) == 6
    assert len(learn("m ~ y", TABLE, keep_missing=True)) == 5
    assert len(learn("y ~ offset(m)", TABLE, keep_missing=True)) == 5


def test_a_removed_variable_costs_rows_as_in_r_but_is_not_needed_again():
    table = TABLE.assign(notes=[[1]] * 6)
    with pytest.warns(EnsembleFormulaWarning, match="lack m"):
        frame = learn("y ~ . - m - notes", table)
    assert len(frame) == 5
    assert list(frame.design.columns) == ["x", "k", "g", "h"]
    assert len(learn("y ~ . - m - notes", table, keep_missing=True)) == 6


def test_a_design_pickles_without_rows_or_unused_text():
    frame = learn("y ~ poly(x, 2) + h", TABLE.assign(private="confidential"))
    expected = frame.matrix()
    stored = pickle.dumps(frame.design)
    assert not re.search(b"private|confidential|secret", stored)
    np.testing.assert_array_equal(pickle.loads(stored).evaluate(TABLE).matrix(), expected)


@given(st.lists(st.integers(0, 5), max_size=8), st.permutations(list(TABLE)), st.booleans())
def test_any_rows_replay_as_in_training(rows, columns, as_text):
    frame = learn(
        "y ~ poly(x, 2):h + I(scale(x)^2) + cut(x, 2) + as.numeric(h) + as.numeric(factor(k))"
        " + relevel(g, 'c') + interaction(g, h) + I(k - mean(k)) + ns(x, 2) + offset(k)",
        TABLE,
    )
    new = TABLE.iloc[rows][columns].assign(extra=1)
    new = new.astype({"h": "str", "g": "category", "k": float} if as_text else {})
    replayed, taken = frame.design.evaluate(new, response=True), frame.take(rows)
    np.testing.assert_array_equal(replayed.matrix(), taken.matrix())
    np.testing.assert_array_equal(replayed.whole_variables(), taken.whole_variables())
    np.testing.assert_array_equal(replayed.offset, taken.offset)
    np.testing.assert_array_equal(replayed.response, taken.response)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_column_of_gaps_is_missing_whatever_its_type(gap):
    design = learn("y ~ bs(x) + factor(k) + g + h", TABLE).design
    assert design.evaluate(dict.fromkeys("xkgh", gap)).missing().tolist() == [[True] * 4]


@pytest.mark.parametrize(
    ("expression", "function"),
    [("log(x)", math.log), ("log10(x)", math.log10), ("exp(x)", math.exp), ("x^3", lambda x: x**3)],
)
def test_functions_round_as_the_c_library_does(expression, function):
    x = np.random.default_rng(1).uniform(0, 9, 5000)
    expected = list(map(function, x.tolist()))
    assert evaluate(expression, {"x": x}).tolist() == expected
    assert [evaluate(expression, {"x": value})[0] for value in x[:100]] == expected[:100]


def test_dates_keep_their_unit_in_new_data():
    days = learn("~ t", {"t": pd.to_datetime(["1970-01-02", "1970-01-05"])}).design
    seconds = learn("~ t", {"t": pd.to_datetime(["1970-01-02 08:00"])}).design
    assert days.evaluate({"t": pd.to_datetime(["1970-01-03 12:00"])}).values[0] == 2.5
    assert seconds.evaluate({"t": pd.to_datetime(["1970-01-02"])}).values[0] == 86_400


def test_a_new_column_does_not_take_the_place_of_a_constant():
    design = learn("y ~ I(pi * x)", TABLE).design
    assert design.evaluate({"x": [1], "pi": [3]}).values[0] == np.pi


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"g": "z"}, "g has a level .*'z'.*knows 'a', 'b', 'c'"),
        ({"h": "secret"}, "h has a level .*'secret'"),
        ({"k": 5}, r"factor\(k\).*'5'"),
        ({"x": "1.5"}, "'x' held numbers .* holds text"),
        ({"x": True}, "'x' held numbers .* holds booleans"),
        ({"g": 1}, "'g' held text .* holds numbers"),
    ],
)
def test_new_data_must_fit_the_design(change, message):
    design = learn("y ~ x + factor(k) + g + h", TABLE).design
    with pytest.raises(EnsembleFormulaError, match=message):
        design.evaluate(TABLE.assign(**change))


def test_absent_columns_are_all_named():
    design = learn("y ~ log(k) + g", TABLE).design
    with pytest.raises(EnsembleFormulaError, match=r"columns 'k', 'g'.*Did you mean 'K'"):
        design.evaluate({"K": [1]})


def test_whole_variables_has_main_effects_then_products():
    frame = learn("y ~ x:m + g + poly(k, 2, raw = TRUE) + x + g:h + m:h", TABLE, keep_missing=True)
    features = frame.design.features
    assert [feature.name for feature in features] == [
        *("g", "poly(k, 2, raw = TRUE)1", "poly(k, 2, raw = TRUE)2", "x"),
        *("x:m", "g:h", "m:hv", "m:hu"),
    ]
    assert features[5].levels == ("a:v", "b:v", "c:v", "a:u", "b:u", "c:u")
    np.testing.assert_array_equal(
        frame.whole_variables()[:3],
        [
            [0, 4, 16, 0.5, 0.5, 3, 0, 1],
            [1, 6, 36, 1, np.nan, 1, np.nan, np.nan],
            [2, 8, 64, 4, 12, 5, 0, 3],
        ],
    )


def test_trees_take_infinite_values_and_the_matrix_names_them():
    frame = learn("y ~ log(x)", TABLE)
    assert frame.whole_variables()[4] == -np.inf
    with pytest.raises(EnsembleFormulaError, match=r"log\(x\) is infinite in 1 row, .* index 4"):
        frame.matrix()


def test_one_level_is_an_error_only_for_the_matrix():
    frame = learn("y ~ g", TABLE.assign(g="a"))
    assert frame.whole_variables().tolist() == [[0]] * 6
    with pytest.raises(EnsembleFormulaError, match="g has only one level"):
        frame.matrix()


@pytest.mark.parametrize("formula", ["y ~ x*g*h + poly(x, 2):k", "y ~ 0 + g:h + ordered(k)"])
def test_a_large_matrix_is_the_small_one_repeated(formula):
    frame = learn(formula, TABLE)
    rows = np.random.default_rng(1).integers(0, 6, 20 * BLOCK_ROWS + 1)
    np.testing.assert_array_equal(frame.take(rows).matrix(), frame.matrix()[rows])


def test_wide_factors_are_their_indicators():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"a": rng.integers(12, size=300), "b": rng.integers(9, size=300), "x": 2.0}
    )
    a, b = np.eye(12)[table.a], np.eye(9)[table.b]
    expected = np.column_stack([np.ones(300), a[:, 1:], b[:, 1:], table.x, 2 * a[:, 1:]])
    np.testing.assert_array_equal(
        model_matrix("~ factor(a) + factor(b) + x + x:factor(a)", table), expected
    )


def test_the_stackers_matrix_is_patsys():
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(9, 4)), columns=list("yabc"))
    theirs = patsy.dmatrices("y ~ a*b*c", table, return_type="dataframe")[1]
    theirs = theirs.rename(columns={"Intercept": "(Intercept)"})
    pd.testing.assert_frame_equal(model_matrix("y ~ a*b*c", table), theirs, check_like=True)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("C(k)", "C(k)"),
        ("C(g, Sum)", "C(g, Sum)"),
        ("C(g, Helmert())", "C(g, Helmert())"),
        ("C(k, Poly)", "C(k, Poly)"),
        ("C(g, Treatment(reference='b'))", "C(g, Treatment(reference='b'))"),
        ("C(g, Treatment(2))", "C(g, Treatment(2))"),
        ("C(k, Treatment(6))", "C(k, Treatment(6))"),
        ("C(g, levels = c('c', 'b', 'a'))", "C(g, levels=['c', 'b', 'a'])"),
        ("np.log(k) + I(x**2) + Q('y')", "np.log(k) + I(x**2) + Q('y')"),
        ("np.where(x > 1, np.pi, np.maximum(x, 1))", "np.where(x > 1, np.pi, np.maximum(x, 1))"),
    ],
)
def test_patsy_spellings_give_patsys_values(ours, theirs):
    np.testing.assert_allclose(
        model_matrix("~" + ours, TABLE), patsy.dmatrix(theirs, TABLE), atol=1e-15
    )


def test_contrasts_by_name_for_all_or_as_a_matrix():
    assert list(model_matrix("~ g + h", TABLE, "sum"))[1:] == ["g1", "g2", "h1"]
    own = pd.DataFrame({"ac": [-1, 0, 1]}, index=["c", "b", "a"])
    assert model_matrix("~ g", TABLE, {"g": own}).gac.tolist() == [1, 0, -1, 1, 0, 0]
    completed = model_matrix("~ g", TABLE[:3], {"g": [1, 0, -1]}).to_numpy()
    np.testing.assert_allclose(completed.T @ completed, np.diag([3, 2, 1]), atol=1e-15)


@pytest.mark.parametrize(
    ("contrasts", "message"),
    [
        ({"g": "summ"}, "Did you mean 'sum'"),
        ({"gg": "sum"}, "Did you mean 'g'"),
        ({"x": "sum"}, "not a factor"),
        ({"g": np.eye(2)}, "each of its 3 levels"),
        (["sum"], "a name or a dict"),
    ],
)
def test_bad_contrasts_are_named(contrasts, message):
    with pytest.raises(EnsembleFormulaError, match=message):
        model_matrix("~ x + g", TABLE, contrasts)


def test_own_functions_are_called_and_replayed():
    functions = {
        "hinge": lambda x, at: (x - at).clip(lower=0),
        "upper": lambda text: text.str.upper(),
        "waves": lambda x: pd.DataFrame({"sin": np.sin(x), "cos": np.cos(x)}),
        "odd": lambda k: [value % 4 > 0 for value in k],
        "unused": print,
    }
    frame = learn("y ~ hinge(x, at = 2) + upper(g) + waves(x) + odd(k)", TABLE, functions=functions)
    assert frame.design.column_names[1:] == (
        *("hinge(x, at = 2)", "upper(g)B", "upper(g)C"),
        *("waves(x)sin", "waves(x)cos", "odd(k)TRUE"),
    )
    assert frame.design.function_names == ("hinge", "upper", "waves", "odd")
    replayed = frame.design.evaluate({"x": 3, "g": "c", "k": 6}).matrix()
    assert replayed.tolist() == [[1, 1, 0, 1, np.sin(3), np.cos(3), 1]]
    frame.design.functions.clear()
    with pytest.raises(EnsembleFormulaError, match="functions are never saved"):
        frame.design.evaluate(TABLE)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: x[:2], "each of the 6 rows"), (sum, "for each row"), (int, "raised TypeError")],
)
def test_own_functions_that_misbehave_are_named(function, message):
    with pytest.raises(EnsembleFormulaError, match=rf"In f\(x\): .*{message}"):
        learn("y ~ f(x)", TABLE, functions={"f": function})


def test_python_code_is_never_run(tmp_path):
    code = f"open({str(tmp_path / 'made')!r}, 'w')"
    for term in (code, f"I({code})", f"eval({code!r})", "__import__('os')", "np.load('x')"):
        with pytest.raises(EnsembleFormulaError):
            learn(f"y ~ {term}", TABLE)
    assert model_matrix("~ 0 + .", {code: [2.0]}).to_numpy().tolist() == [[2]]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ X", "no column 'X'. Did you mean 'x'"),
        ("y ~ . - kk", "no column 'kk'"),
        ("y ~ lgo(x)", "Unknown function 'lgo'. Did you mean 'log'"),
        ("y ~ poly(x, degre3 = 2)", "Unknown argument 'degre3'. Did you mean 'degree'"),
        ("y ~ log(g)", r"In log\(g\): This needs numbers"),
        ("y ~ poly(k, 3)", "distinct values"),
        ("y ~ scale(k - k)", "do not vary"),
        ("y ~ I(m - mean(m))", "na.rm = TRUE"),
        ("y ~ I(g == c('a', 'b'))", "%in%"),
        ("y ~ I(h > 'u')", "no order"),
        ("y ~ I(ordered(g) > 'z')", "'z' is not among"),
        ("y ~ relevel(g, 'z')", "must be one of 'a', 'b', 'c'"),
        ("y ~ bs(x, knots = 9)", "between 0 and 4"),
        ("y ~ x + 2", r"I\(...\)"),
        ("y ~ x^0.5", r"I\(...\)"),
        ("y ~ x + (1 | g)", "mixed models"),
        ("y ~ x + (1 + x | g)", "mixed models"),
        ("y ~ log(.)", "only among the terms"),
        ("y ~ I(2)", "must use a column"),
        ("y ~ offset(g)", "column of numbers"),
        ("log(x) ~ y", r"The response log\(x\) is infinite"),
        ("y ~ offset(log(x))", "is infinite"),
        ("y ~ I(m + NA) + m", r"No rows are left.*I\(m \+ NA\) in 6, m in 1"),
        ("y ~ I(x %in% 1:1e9)", "at most 1,000,000"),
        ("y ~ poly(x, k, y, degree = 40)", "at most 1,000 columns"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(EnsembleFormulaError, match=message):
        learn(formula, TABLE)


def test_no_rows_names_the_cause():
    with pytest.raises(EnsembleFormulaError, match="subset selects none"):
        learn("y ~ x", TABLE, keep=np.zeros(6, bool))
    with pytest.raises(EnsembleFormulaError, match="data has none"):
        learn("y ~ x", TABLE[:0])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + y", "also on the right side"),
        ("y ~ 1/x", r"I\(1/x\)"),
        ("y ~ x - offset(k)", "whatever operator"),
        ("y ~ sqrt(x - 1)", "undefined for 2 of its values"),
    ],
)
def test_surprises_get_a_warning(formula, message):
    with pytest.warns(EnsembleFormulaWarning, match=message):
        learn(formula, TABLE)


def test_a_matrix_beyond_the_free_memory_is_refused(monkeypatch):
    monkeypatch.setattr("ensemble_formula.runtime.memory.free_bytes", lambda: 2**20)
    with pytest.raises(EnsembleFormulaError, match="5,000 rows and 5,000 columns needs about"):
        model_matrix("~ factor(k)", {"k": range(5000)})


def test_identifiers_do_not_explode_into_columns():
    table = pd.DataFrame({"a": np.arange(20_000).astype(str)}).assign(b=lambda t: t.a)
    with pytest.raises(EnsembleFormulaError, match="a would make 19,999 columns"):
        model_matrix("~ a", table)
    with pytest.raises(EnsembleFormulaError, match="combinations"):
        learn("~ a:b", table).whole_variables()
    assert learn("~ a", table).whole_variables().shape == (20_000, 1)
