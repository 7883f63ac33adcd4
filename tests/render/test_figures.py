import io
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import ensemble_formula as ef
from ensemble_formula.render.figures import bars, panels
from ensemble_formula.render.svg import svg_text


def test_dollar_signs_are_not_mathematics():
    figure = bars(pd.Series({r"$\nonsense$": 2.0, "b": 1.0}), r"$\nonsense$")
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    assert svg_text(figure).count(r">$\nonsense$<") == 2


@pytest.mark.filterwarnings("error")
def test_text_in_any_script_stays_text_without_a_warning():
    drawings = {svg_text(bars(pd.Series({"東京": 2.0, "दिल्ली": 1.0}), "x")) for _ in range(2)}
    (drawing,) = drawings
    assert ">東京<" in drawing
    assert ">दिल्ली<" in drawing


@pytest.fixture
def pyplot():
    from matplotlib import pyplot

    pyplot.close("all")
    yield pyplot
    pyplot.close("all")


def plot(**options):
    return bars(pd.Series({"a": 2.0, "b": 1.0}), "x", **options)


def test_pyplot_would_show_a_plot(pyplot):
    figure = plot()
    assert [pyplot.figure(number) for number in pyplot.get_fignums()] == [figure]


def test_threads_and_reports_leave_no_figure_behind(pyplot, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(plot).result()
    ef.report(ef.tree("y ~ x", {"y": range(30), "x": range(30)}), tmp_path / "page.html")
    assert pyplot.get_fignums() == []


@pytest.mark.parametrize(("backend", "left"), [("inline", 0), ("tkagg", 1)])
def test_a_notebook_shows_a_cells_value_once(pyplot, monkeypatch, backend, left):
    figure = plot()
    monkeypatch.setattr(pyplot, "get_backend", lambda: backend)
    figure._repr_mimebundle_(include=None, exclude=None)
    assert len(pyplot.get_fignums()) == left
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_plot_draws_on_the_given_axes_alone(pyplot):
    figure, (left, right) = pyplot.subplots(1, 2)
    right.set_title("$x^2$")
    assert plot(ax=left) is figure
    assert (len(left.patches), len(right.patches), len(pyplot.get_fignums())) == (2, 0, 1)
    assert right.title.get_parse_math()
    with pytest.raises(ef.EnsembleFormulaError, match="one matplotlib Axes"):
        plot(ax=figure)
    with pytest.raises(ef.EnsembleFormulaError, match="2 panels"), panels(2, ax=left):
        pass
