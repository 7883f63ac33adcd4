"""Saves a model of each kind, with what it must give when loaded.

At a release, run `python -m tests.saved.make v2` (or the next number) from the repository's root.
A folder that has been released must never be written again. Without a folder's name, it only adds
the defaults of new fields to defaults.json.
"""

import gzip
import json
import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import ensemble_formula as ef
from ensemble_formula.persistence.classes import (
    CLASSES,
    RENAMED,
    defaults,
    field_types,
    saved_class,
    version,
)
from ensemble_formula.persistence.retired import RETIRED
from tests.every_model import NAMES, example_table, fit_model, members

FOLDER = Path(__file__).parent
DEFAULTS = FOLDER / "defaults.json"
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
    return {"tables": {name: pd.DataFrame(each).to_dict("split") for name, each in tables.items()}}


def fields():
    """Each class's fields with their types, and its version if that is not 1."""
    described = {}
    for name in sorted(CLASSES):
        cls = saved_class(name)
        described[name] = {field: kind.text for field, kind in field_types(cls).items()}
        if version(cls) > 1:
            described[name]["(version)"] = version(cls)
    return described


def released_fields():
    """(today's class, its fields in a release) where no upgrade lies between the two."""
    for path in sorted(FOLDER.glob("v*/fields.json")):
        for name, released in json.loads(path.read_text()).items():
            if name in RETIRED:
                continue
            cls = saved_class(RENAMED.get(name, name))
            if released.pop("(version)", 1) == version(cls):
                yield cls, released


def defaults_in_use():
    """The defaults that stand in for the fields that some released file lacks."""
    return {
        f"{cls.__name__}.{field}": repr(default)
        for cls, released in released_fields()
        for field, default in defaults(cls).items()
        if field not in released
    }


def pin_defaults():
    pinned = json.loads(DEFAULTS.read_text())
    current = {name: pinned.get(name, default) for name, default in defaults_in_use().items()}
    DEFAULTS.write_text(json.dumps(current, indent=1, sort_keys=True) + "\n")


def main(folder):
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
    pin_defaults()
    for name in sys.argv[1:]:
        main(FOLDER / name)
