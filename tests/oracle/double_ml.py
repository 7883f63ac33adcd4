"""Stores DoubleML's answers, with the predictions behind them: python -m tests.oracle.double_ml"""

import gzip
import json
from pathlib import Path

import numpy as np

FOLDS = 5


def study():
    a, b, u, v, e = np.random.default_rng(1).normal(size=(5, 200)).round(3)
    x, t = (a + b**2 + u).round(3), 1.0 * (a / 4 + v > 0)
    return {"a": a, "b": b, "x": x, "t": t, "y": (x / 2 + t * (1 + b) + a * b + e).round(3)}


def answer(model):
    folds = np.arange(200) % FOLDS
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(FOLDS)]
    model.set_sample_splitting(splits).fit()
    predictions = {name: each.ravel().tolist() for name, each in model.predictions.items()}
    return {"estimate": model.coef[0], "std_error": model.se[0]} | predictions


def main():
    import doubleml
    from sklearn.linear_model import LinearRegression, LogisticRegression

    rows = study()
    w = np.column_stack([rows["a"], rows["b"]])
    dose, treated = (doubleml.DoubleMLData.from_arrays(w, rows["y"], rows[d]) for d in "xt")
    answers = {
        "version": doubleml.__version__,
        "rows": {name: each.tolist() for name, each in rows.items()},
        "slope": answer(doubleml.DoubleMLPLR(dose, LinearRegression(), LinearRegression())),
    }
    for score in ("ATE", "ATTE"):
        model = doubleml.DoubleMLIRM(treated, LinearRegression(), LogisticRegression(), score=score)
        answers[score] = answer(model)
    path = Path(__file__).parent / "answers/double_ml.json.gz"
    path.write_bytes(gzip.compress(json.dumps(answers).encode(), mtime=0))


if __name__ == "__main__":
    main()
