"""Random text for the parser and the evaluator. `python -m tests.formula.fuzzing N` tries N."""

import random
import sys
import warnings

import numpy as np
import pandas as pd

from ensemble_formula import EnsembleFormulaError, EnsembleFormulaWarning
from ensemble_formula.formula import Formula, evaluate, learn
from ensemble_formula.formula.functions.catalogue import BUILTINS, signature
from ensemble_formula.formula.language.parser import parse_formula

TABLE = pd.DataFrame(
    {
        "y": [1.0, 4, 2, 8, 5, 7],
        "x": [0.5, -1, np.nan, 2, 0, 3],
        "k": [1, 2, 3, 1, 2, 3],
        "g": ["a", "b", None, "a", "c", "b"],
        "o": pd.Categorical(list("SLSLLS"), ["S", "M", "L"], ordered=True),
        "l": [True, False] * 3,
        "d": pd.date_range("2020-01-01", periods=6),
        "big": [np.inf, 1e308, -1e308, 0, 1, 2],
    }
)
ATOMS = [
    *TABLE,
    *TABLE,
    "0",
    "1",
    "2",
    "3L",
    "0.5",
    "1e999",
    "'a'",
    "''",
    "TRUE",
    "F",
    "NA",
    "NULL",
]
ATOMS += ["c(1, 2)", "1:3", "c('a', 'b')", "'2020-01-03'", "cbind(x, k)", ".", "sum", "NaN", "-1"]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "<", "==", ">=", "&", "|"]
PIECES = [*ATOMS, *OPERATORS, *"()()(),,~~=!`'\"\\ \n#$[]{};%._0eLxé\0\ud800", "::", "Q(", "log("]


def scramble(rng):
    """Text with no regard for grammar."""
    pieces = rng.choices(PIECES, k=rng.randint(0, 10))
    return rng.choice(["", "y ~ ", "y ~ I("]) + rng.choice(["", " "]).join(pieces)


def expression(rng, depth):
    """Text that parses, with no regard for types."""
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(ATOMS)
    if rng.random() < 0.35:
        shape = rng.choice(["{} {} {}", "({} {} {})", "I({} {} {})", "-{} {} !{}"])
        return shape.format(
            expression(rng, depth - 1), rng.choice(OPERATORS), expression(rng, depth - 1)
        )
    name = rng.choice(list(BUILTINS)) if rng.random() < 0.4 else rng.choice(_WITH_OPTIONS)
    known = signature(name)
    arguments = [expression(rng, depth - 1) for _ in range(max(1, len(known.required)))]
    for keyword in known.positional[len(known.required) :] + known.keywords:
        if rng.random() < 0.25:
            arguments.append(rng.choice([f"{keyword} = "] * 3 + [""]) + expression(rng, depth - 1))
    return f"{name}({', '.join(arguments)})"


_WITH_OPTIONS = [n for n in BUILTINS if len(signature(n).positional + signature(n).keywords) > 1]


def outcome(text):
    """How far the text gets. Any error or warning that is not ours propagates."""
    try:
        formula = Formula.parse(text)
    except EnsembleFormulaError:
        return "refused"
    assert Formula.parse(formula.text) == formula
    assert parse_formula(text) == formula.sides
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", EnsembleFormulaWarning)
        steps = [lambda: formula.update(". ~ . + x"), lambda: evaluate(text[4:], TABLE)]
        for step in (*steps, lambda: learn(formula, TABLE[:0]), lambda: _fit(formula)):
            try:
                step()
                passed = True
            except EnsembleFormulaError:
                passed = False
    return "fitted" if passed else "parsed"


def _fit(formula):
    frame = learn(formula, TABLE)
    whole = frame.whole_variables()
    assert whole.shape == (len(frame), len(frame.design.features))
    for rows in (frame.rows, frame.rows[-1:], frame.rows[:0]):
        replayed = frame.design.evaluate(TABLE.iloc[rows], response=True)
        np.testing.assert_array_equal(replayed.whole_variables(), whole[len(whole) - len(rows) :])
    assert frame.matrix().shape == (len(frame), len(frame.design.column_names))


def texts(seed, count):
    rng = random.Random(seed)
    for _ in range(count // 2):
        yield scramble(rng)
        left = "y" if rng.random() < 0.9 else expression(rng, 1)
        yield f"{left} ~ {expression(rng, rng.randint(1, 3))}"


if __name__ == "__main__":
    failures = 0
    for text in texts(int(sys.argv[1]), int(sys.argv[1])):
        try:
            outcome(text)
        except Exception as error:
            failures += 1
            print(ascii(text), repr(error)[:150])
    print(f"{failures} failures")
    sys.exit(failures > 0)
