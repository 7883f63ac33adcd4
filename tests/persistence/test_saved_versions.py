"""A model saved by any release opens, whole, in this one."""

import dataclasses
import gzip
import inspect
import json
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from typing import get_args, get_type_hints

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ensemble_formula as ef
from ensemble_formula.persistence.classes import (
    CLASSES,
    RENAMED,
    defaults,
    field_types,
    saved_class,
)
from tests.saved import make

EXPECTED = {
    path.parent.name: json.loads(gzip.decompress(path.read_bytes()))
    for path in sorted(make.FOLDER.glob("v*/expected.json.gz"))
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    ("release", "file"), [(each, file) for each in EXPECTED for file in EXPECTED[each]["models"]]
)
def test_a_stored_model_gives_the_numbers_that_it_gave_when_saved(release, file):
    fit = ef.load(make.FOLDER / release / file, functions=make.FUNCTIONS)
    found, expected = make.results(fit, EXPECTED[release]["new"]), EXPECTED[release]["models"][file]
    for name, table in expected["tables"].items():
        then, now = pd.DataFrame(**table), pd.DataFrame(**found["tables"][name])
        # A table may gain columns, and another processor may round the last digits otherwise.
        assert_frame_equal(now[then.columns], then, rtol=1e-10, atol=1e-13)
    assert fit.response.name in f"{fit.summary()}{fit}"


def test_without_an_upgrade_a_saved_class_only_gains_fields_with_defaults():
    def renamed(text):
        return re.sub(r"\w+", lambda word: RENAMED.get(word[0], word[0]), text)

    for cls, released in make.released_fields():
        today = {field: kind.text for field, kind in field_types(cls).items()}
        assert today.keys() - released.keys() <= defaults(cls).keys(), cls
        for field, text in released.items():
            # A field may come to admit more than it did.
            assert set(renamed(text).split(" or ")) <= set(today[field].split(" or ")), (cls, field)


def test_a_default_that_old_files_rely_on_does_not_change():
    pinned, today = json.loads(make.DEFAULTS.read_text()), make.defaults_in_use()
    changed = {name for name in pinned.keys() & today.keys() if pinned[name] != today[name]}
    assert not changed, "Old files would change their meaning. Give the class an upgrade."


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
    concrete = {
        each for each in reachable if not inspect.isabstract(each) and each.__name__[0] != "_"
    }
    leaves = {each for each in concrete if not reachable.intersection(each.__subclasses__())}
    assert leaves - set(map(saved_class, CLASSES)) == set()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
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
    path, new = make.FOLDER / f"v1/{file}.model", EXPECTED["v1"]["new"]
    command = [sys.executable, "-c", script, path, json.dumps(new)]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    assert json.loads(output) == [ef.load(path).predict(new).tolist(), needed]
