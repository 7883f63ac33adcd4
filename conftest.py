"""Settings shared by the tests and the docstring examples."""

import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import ensemble_formula as ef

# Importing it to look for docstring examples would run the whole analysis.
collect_ignore = ["ensemble_formula/demo/flights.py"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded_stream():
    ef.set_seed(1)


@pytest.fixture(autouse=True)
def closed_figures():
    """Once a test has imported pyplot, it keeps every later figure."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(autouse=True)
def example_setting(request, doctest_namespace):
    """Docstring examples may use `ef`, `np` and `pd`, and write files where they run."""
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(ef=ef, np=np, pd=pd)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
