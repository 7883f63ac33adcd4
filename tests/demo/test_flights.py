"""The published analysis at full size, against the post's figures and R's own run of it."""

import contextlib
import io
from pathlib import Path

import numpy as np
import patsy
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import ensemble_formula as ef
from ensemble_formula import cli, demo
from tests.tables import load_answers

R = load_answers("flights")


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plots")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        variables = demo.analyse(folder)
    yield variables | {"folder": folder, "printed": printed.getvalue()}
    variables.clear()


def test_the_table_is_rs():
    table = ef.datasets.flights()
    assert table.columns.tolist() == R["columns"]
    assert_allclose(table.sum(), R["column_sums"], rtol=1e-13)


def test_the_split(analysis):
    ef.set_seed(123)
    assert ef.sample(284_513)[:4].tolist() == [188942, 134058, 124022, 160997]
    for name, size in {"train": 170_707, "valid": 56_903, "test": 56_903}.items():
        assert len(analysis[name]) == size
        assert (analysis[name].index[:20] + 1).tolist() == R["first_rows"][name]


@pytest.mark.parametrize("name", ["lm", "stacker"])
def test_regression_tables(analysis, name):
    table = analysis["linear" if name == "lm" else "model_based"].tidy()
    assert table.term.tolist() == R[name]["terms"]
    assert_allclose(table.estimate, R[name]["estimate"], rtol=1e-8)
    assert_allclose(table.std_error, R[name]["std_error"], rtol=1e-8)


def test_summaries_are_printed_as_r_prints_them(analysis):
    start = R["lm_summary"].index("Residuals:")
    assert "\n".join(R["lm_summary"][start:]).strip() in analysis["printed"]
    assert "\n".join(R["forest"]["printed"][5:]) in analysis["printed"]


def test_lm_agrees_with_statsmodels(analysis):
    train = analysis["train"]
    theirs = sm.OLS(train.arr_delay, sm.add_constant(train.drop(columns="arr_delay"))).fit()
    ours = analysis["linear"].tidy()
    assert_allclose(ours.estimate, theirs.params, rtol=1e-7)
    assert_allclose(ours.std_error, theirs.bse, rtol=1e-7)


def test_the_stackers_matrix_has_patsys_columns(analysis):
    table = analysis["model_based"].held_out.set_axis(["a", "b", "c"], axis=1)
    table["arr_delay"] = analysis["valid"].arr_delay
    _, theirs = patsy.dmatrices("arr_delay ~ a*b*c", table, return_type="dataframe")
    theirs = theirs.rename(columns={"Intercept": "(Intercept)"})
    ours = ef.model_matrix("arr_delay ~ a*b*c", table)
    assert sorted(ours) == sorted(theirs)
    assert_allclose(ours, theirs[ours.columns], rtol=1e-14)
    solved = np.linalg.lstsq(ours / ours.abs().max(), table.arr_delay)[0] / ours.abs().max()
    assert_allclose(analysis["model_based"].coef(), solved, rtol=1e-7)


def test_the_forest_is_rangers(analysis):
    forest = analysis["forest"]
    assert forest.seed == 1174232938
    assert forest.forest.num_nodes == R["forest"]["nodes"] == 56_596_732
    assert forest.prediction_error == pytest.approx(R["forest"]["mse"], rel=1e-12)
    assert forest.r_squared == pytest.approx(R["forest"]["r_squared"], rel=1e-12)


def test_every_models_predictions_and_errors_are_rs(analysis):
    for name, model in analysis["models"].items():
        assert_allclose(model.predict(analysis["test"][:50]), R["first_predictions"][name], 1e-9)
    assert analysis["on_test"].rmse.to_dict() == pytest.approx(R["test_rmse"], rel=1e-10)
    assert analysis["on_validation"].rmse.to_dict() == pytest.approx(R["validation_rmse"], 1e-10)
    assert analysis["fit_based"].coef().to_dict() == pytest.approx(R["weights"], rel=1e-10)


def test_the_demo_shows_the_posts_figures_to_their_last_digit(analysis, monkeypatch, capsys):
    monkeypatch.setattr(demo, "analyse", lambda _: analysis)
    assert cli.main(["demo", "--plots", str(analysis["folder"])]) == 0
    printed = capsys.readouterr().out
    rows = [line.split()[-3:] for line in printed.splitlines() if line.endswith(" ok")]
    assert len(rows) == 17
    assert [here for here, _, _ in rows] == [published for _, published, _ in rows]
    assert "flights_test.png" in printed
    assert "flights_validation.png" in printed


def test_the_demo_fails_when_a_figure_is_off(analysis, monkeypatch, capsys):
    off = analysis | {"on_test": analysis["on_test"][["rmse"]] + 2e-5}
    monkeypatch.setattr(demo, "analyse", lambda _: off)
    assert cli.main(["demo"]) == 1
    assert capsys.readouterr().out.count("DIFFERS") == 6


def test_the_example_is_the_analysis_that_the_demo_runs():
    example = Path(__file__).parents[2] / "examples/flights.py"
    assert example.read_text() == Path(demo.__file__).with_name("flights.py").read_text()
