"""A model saved by any release opens, whole, in this one."""

import dataclasses
import gzip
import inspect
import json
import pkgutil
import subprocess
import sys
from importlib import import_module
from typing import get_args, get_type_hints

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ensemble_formula as ef
from ensemble_formula.files import saving
from ensemble_formula.files.model_file.classes import (
    CLASSES,
    FORMAT_VERSION,
    MIGRATIONS,
    defaults,
    saved_class,
)
from tests.files.model_files import edited_model
from tests.saved import make

VERSIONS = range(1, FORMAT_VERSION + 1)
EXPECTED = {
    version: json.loads(
        gzip.decompress((make.FOLDER / f"v{version}/expected.json.gz").read_bytes())
    )
    for version in VERSIONS
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    ("version", "file"), [(each, file) for each in VERSIONS for file in EXPECTED[each]["models"]]
)
def test_a_stored_model_gives_what_it_gave_when_saved(version, file):
    fit = ef.load(make.FOLDER / f"v{version}" / file, functions=make.FUNCTIONS)
    found, expected = make.results(fit, EXPECTED[version]["new"]), EXPECTED[version]["models"][file]
    assert found["summary"] == expected["summary"]
    assert found["printed"] == expected["printed"]
    for name, table in expected["tables"].items():
        # Another processor may round the last digits otherwise.
        assert_frame_equal(
            pd.DataFrame(**found["tables"][name]), pd.DataFrame(**table), rtol=1e-10, atol=1e-13
        )


def test_a_saved_class_only_gains_fields_with_defaults():
    stored = json.loads((make.FOLDER / f"v{FORMAT_VERSION}/fields.json").read_text())
    today = make.fields()
    for name, released in stored.items():
        assert released.items() <= today[name].items(), name
        assert today[name].keys() - released.keys() <= defaults(name).keys(), name


def test_every_earlier_version_has_a_migration():
    assert sorted(MIGRATIONS) == list(VERSIONS)[:-1]


def test_migrations_run_in_order(tmp_path, monkeypatch):
    def rename(old, new):
        def migrate(model):
            fields = model["records"][-1]["fields"]
            fields[new] = fields.pop(old)
            return model

        return migrate

    source = make.FOLDER / f"v{FORMAT_VERSION}/lm.model"
    old = edited_model(source, tmp_path / "old.model", rename("deviance", "rss"))
    with pytest.raises(ef.EnsembleFormulaError, match="wrong fields"):
        ef.load(old)
    expected = ef.load(source).deviance
    monkeypatch.setattr(saving, "FORMAT_VERSION", FORMAT_VERSION + 2)
    monkeypatch.setitem(MIGRATIONS, FORMAT_VERSION, rename("rss", "squares"))
    monkeypatch.setitem(MIGRATIONS, FORMAT_VERSION + 1, rename("squares", "deviance"))
    assert ef.load(old).deviance == expected


def test_every_class_that_a_model_can_hold_is_listed():
    for package in map(import_module, ("ensemble_formula.models", "ensemble_formula.ensembles")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    waiting, reachable = [ef.Fit], set()
    while waiting:
        hint = waiting.pop()
        if not (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
            waiting += get_args(hint)
        elif hint not in reachable and hint.__module__.startswith("ensemble_formula."):
            reachable.add(hint)
            waiting += [*hint.__subclasses__(), *get_type_hints(hint).values()]
    concrete = {each for each in reachable if not inspect.isabstract(each)}
    leaves = {each for each in concrete if not reachable.intersection(each.__subclasses__())}
    assert leaves - set(map(saved_class, CLASSES)) == set()


@pytest.mark.parametrize(
    ("file", "needed"), [("lm", []), ("ranger", ["numba"]), ("sklearn", ["sklearn", "skops"])]
)
def test_a_new_process_imports_only_what_the_file_needs(file, needed):
    script = """
import json, sys
import ensemble_formula as ef
predictions = ef.load(sys.argv[1]).predict(json.loads(sys.argv[2])).tolist()
heavy = {"lightgbm", "matplotlib", "numba", "sklearn", "skops", "statsmodels"}
print(json.dumps([predictions, sorted(heavy & sys.modules.keys())]))
"""
    path, new = make.FOLDER / f"v{FORMAT_VERSION}/{file}.model", EXPECTED[FORMAT_VERSION]["new"]
    command = [sys.executable, "-c", script, path, json.dumps(new)]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    assert json.loads(output) == [ef.load(path).predict(new).tolist(), needed]
