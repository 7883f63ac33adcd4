"""The parser: what it accepts, how it complains, and its limits."""

import pickle
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble_formula import EnsembleFormulaError
from ensemble_formula.formula import Formula, learn, quote
from tests.formula.fuzzing import outcome, texts


def wide(columns):
    return pd.DataFrame(1.0, range(2), ["y", *(f"x{i}" for i in range(columns))])


def test_spacing_comments_and_patsy_spellings_do_not_change_a_formula():
    typed = Formula.parse('y~(a+Q("b c"))**2 + # the main part\n  I(x**2)')
    assert typed == Formula.parse("y ~ (a + `b c`)^2 + I(x^2)")
    assert pickle.loads(pickle.dumps(typed)) == typed


def test_names_are_the_data_names_in_order():
    formula = Formula.parse("log(y) ~ . + poly(x, 2, raw = T) + C(g, sum) - `a b` + x:g")
    assert formula.names == ("y", "x", "g", "a b")
    assert formula.response_label == "log(y)"
    assert Formula.parse("~ x").response_label is None


def test_a_syntax_error_has_a_caret_under_it():
    with pytest.raises(EnsembleFormulaError) as caught:
        Formula.parse("y ~ body mass + x")
    assert str(caught.value).splitlines()[1:] == ["    y ~ body mass + x", "             ^^^^"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "text ends"),
        ("y + x", "the ~ of a formula"),
        ("y ~", "text ends"),
        ("y ~ (x", r"'\)'"),
        ("y ~ x ~ z", "one ~"),
        ("y ~ `x", "never closed"),
        ("y ~ 1B", "back-ticks"),
        ("y ~ d$x", "column alone"),
        ("y ~ x[1]", "no indexing"),
        ("y ~ I(x<-1)", "negative number"),
        ("y ~ I(0 < x < 1)", "do not chain"),
        ("y ~ I(a and b)", "Write &"),
        ("y ~ a %*% b", "%in%"),
        ("y ~ in", "reserved word"),
        ("y ~ Q(x)", "in quotes"),
        ("y \u223c x", "plain ~"),
        (None, "is a string"),
    ],
)
def test_syntax_errors_name_the_cause(text, message):
    with pytest.raises(EnsembleFormulaError, match=message):
        Formula.parse(text)


@given(st.text().filter(lambda name: name != "."))
def test_any_column_name_survives_quoting(name):
    assert Formula.parse(f"~ {quote(name)}").names == (name,)


@given(st.floats(min_value=0, allow_infinity=False))
def test_numbers_keep_every_digit(number):
    frame = learn(f"~ I(x * {abs(number)!r})", {"x": [1.0]})
    assert frame.design.evaluate({"x": [1.0]}).values[0][0] == number


@given(st.text())
def test_any_text_gives_a_formula_or_our_error(text):
    assert outcome("y ~ " + text) in ("refused", "parsed", "fitted")


def test_fuzzed_formulas_fit_and_replay_or_give_our_error():
    counts = Counter(map(outcome, texts(seed=1, count=4000)))
    assert min(counts["refused"], counts["parsed"], counts["fitted"]) > 200


@pytest.mark.parametrize(
    "text",
    [
        "(" * 100_000 + "x" + ")" * 100_000,
        "log(" * 101 + "x" + ")" * 101,
        "-" * 100_000 + "x",
        "x" + "^2" * 100_000,
        "(" * 30 + "x" + ":a*b+c<d&e|f)" * 30,
    ],
    ids=["parentheses", "calls", "signs", "powers", "operators"],
)
def test_deep_nesting_is_refused(text):
    with pytest.raises(EnsembleFormulaError, match="100 levels"):
        Formula.parse("y ~ " + text)


def test_nesting_up_to_the_limit_works():
    frame = learn("~ " + "abs(" * 99 + "x" + ")" * 99, {"x": [-2.0]})
    assert frame.design.evaluate({"x": [-3.0]}).values[0].tolist() == [3.0]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("y ~ .^10", 100),
        ("y ~ .^2", 20_000),
        ("y ~ " + "*".join(f"x{i}" for i in range(100)), 100),
        ("y ~ " + "+".join([".^3"] * 1000), 30),
        ("y ~ " + "+".join(["."] * 1000), 20_000),
    ],
    ids=["power", "square", "product", "repeated powers", "repeated dots"],
)
def test_explosive_expansions_are_refused(text, columns):
    with pytest.raises(EnsembleFormulaError, match="expands too far"):
        learn(text, wide(columns))


def test_large_expansions_below_the_limit_work():
    assert len(learn("y ~ .^2", wide(300)).design.terms) == 300 + 300 * 299 // 2
    assert len(learn("y ~ .^1000000", wide(4)).design.terms) == 15


def test_very_long_text_is_refused():
    with pytest.raises(EnsembleFormulaError, match="longer than"):
        Formula.parse("y ~ x" + " + x" * 2_500_000)


def test_twenty_thousand_columns_work_through_the_dot_or_written_out():
    table = wide(20_000)
    design = learn("y ~ .", table).design
    written = learn(design.formula.update(". ~ . - x0"), table)
    assert design.evaluate(table).whole_variables().shape == (2, 20_000)
    assert [feature.name for feature in written.design.features] == list(table)[2:]


@pytest.mark.parametrize(
    ("start", "change", "expected"),
    [
        ("y ~ .", ". ~ . - z", "y ~ . - z"),
        ("y ~ x + (a > 1)", ". ~ . + z", "y ~ x + (a > 1) + z"),
        ("y ~ x + offset(w)", ". ~ . - offset(w)", "y ~ x"),
        ("y ~ x - offset(w)", ". ~ . + z", "y ~ x + z + offset(w)"),
        ("~ x", ". ~ . + z", "~x + z"),
    ],
)
def test_updates_that_r_refuses_or_garbles(start, change, expected):
    assert str(Formula.parse(start).update(change)) == expected
