"""Each example runs, draws the pictures that the docs show, and bears out its own words."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run_example(name, *pictures):
        monkeypatch.chdir(tmp_path)
        names = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        assert {path.stem for path in tmp_path.glob("*.png")} == set(pictures)
        assert all((ROOT / "docs/images" / f"{picture}.png").exists() for picture in pictures)
        return names

    return run_example


def test_boosted_stumps_find_the_circle_and_bagged_stumps_do_not(run):
    errors = run("stumps", "stumps", "stumps_error")["errors"]
    assert errors.boosted[100] < 0.08
    assert errors.bagged[100] > 0.25


def test_bias_and_variance(run):
    parts = run("bias_variance", "bias_variance")["parts"]
    assert parts.bias_squared.idxmax() == "line"
    assert parts.variance.sort_values().index[1:].tolist() == [
        "forest",
        "bagged trees",
        "deep tree",
    ]


def test_reading_trees(run):
    names = run("reading_trees", "tree", "partial_dependence")
    assert len(names["small"].rules()) == 4
    assert names["effect"].yhat.iloc[-4] > names["effect"].yhat.iloc[0] + 10
