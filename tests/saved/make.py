"""Saves a model of each kind in the current format, with what it must give when loaded.

Run `python -m tests.saved.make` from the repository's root after raising FORMAT_VERSION. The
folder of a version that has been released must never be written again.
"""

import gzip
import json
import shutil
import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import ensemble_formula as ef
from ensemble_formula.files.model_file.classes import CLASSES, FORMAT_VERSION, field_types
from tests.every_model import NAMES, example_table, fit_model, members

FOLDER = Path(__file__).parent
FUNCTIONS = {"half": lambda x: x / 2}


def models(table):
    """(name, fit, keep_data): every kind, and then every other thing that a file can hold."""
    for name in NAMES:
        yield name, fit_model(name, table), False
    ef.set_seed(7)
    terms = "y ~ poly(x, 2) + ns(z, 3) + scale(x):g + half(z^3) + offset(z)"
    options = {"weights": table.x.to_numpy(), "contrasts": {"g": "contr.sum"}}
    yield "transforms", ef.lm(terms, table, functions=FUNCTIONS, **options), False
    yield "quantiles", ef.ranger("y ~ x + g", table, num_trees=10, quantreg=True), False
    yield "stopped early", ef.lightgbm("y ~ x + g", table[:60], 5, valids=table[60:]), False
    yield "median", ef.ensemble("y ~ x + g", table, members(), "median", folds=3), False
    yield (
        "stacked classes",
        ef.ensemble("three ~ x", table, [ef.Tree()], "three ~ .", folds=3),
        False,
    )
    forest = ef.Sklearn(RandomForestRegressor(3, max_depth=3), "y ~ x + g")
    yield "sklearn forest", forest.fit(table), False
    yield "lm with rows", ef.lm("y ~ x + g", table, weights=table.x), True
    yield "ensemble with rows", ef.ensemble("y ~ x + g", table, members(), folds=3), True


def results(fit, new):
    """What must survive saving, as plain data."""
    tables = {"predict": fit.predict(new), "tidy": fit.tidy(), "glance": fit.glance()}
    for name in ("coef", "importance"):
        if hasattr(fit, name):
            tables[name] = getattr(fit, name)()
    if fit.classes is not None:
        tables["prob"] = fit.predict(new, type="prob")
    for kind in fit._interval_kinds():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The model is weighted")
            tables[kind] = fit.predict(new, interval=kind, level=0.8)
    plain = {name: pd.DataFrame(table).to_dict("split") for name, table in tables.items()}
    return {"summary": str(fit.summary()), "printed": str(fit), "tables": plain}


def fields():
    return {
        name: {field: kind.text for field, kind in field_types(name).items()}
        for name in sorted(CLASSES)
    }


def main(folder):
    if folder.exists() and "--unreleased" not in sys.argv:
        sys.exit(f"{folder} exists. Raise FORMAT_VERSION, or pass --unreleased to replace it.")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    table = example_table(80)
    new = example_table(6, seed=2)[["x", "z", "g"]].reset_index(drop=True)
    expected = {}
    for name, fit, keep_data in models(table):
        file = f"{name.replace(' ', '_')}.model"
        ef.save(fit, folder / file, keep_data)
        expected[file] = results(fit, new)
    content = json.dumps({"new": new.to_dict("list"), "models": expected}).encode()
    (folder / "expected.json.gz").write_bytes(gzip.compress(content, mtime=0))
    (folder / "fields.json").write_text(json.dumps(fields(), indent=1) + "\n")


if __name__ == "__main__":
    main(FOLDER / f"v{FORMAT_VERSION}")
