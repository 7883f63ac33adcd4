"""The HTML report, for every kind of model."""

import base64
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

import ensemble_formula as ef
from ensemble_formula.persistence import saving
from ensemble_formula.reports import accuracy, variables
from ensemble_formula.reports.accuracy import accuracies
from tests.every_model import NAMES, example_table, fit_model, members
from tests.tables import load_table

TABLE, NEW = example_table(), example_table(30, seed=2)
PREDICTS, DOES = "How well it predicts", "What each variable does"
TAGS = {
    "html", "head", "meta", "title", "style", "body", "header", "main", "nav", "a", "section", "h1",
    "h2", "h3", "p", "code", "pre", "dl", "div", "dt", "dd", "figure", "img", "figcaption", "table",
    "thead", "tbody", "tr", "th", "td",
}  # fmt: skip


class Page(HTMLParser):
    """A report's text by section, and its pictures' text. It must be self-contained."""

    def __init__(self, path):
        super().__init__()
        self.sections, self.pictures, self._tag = {"": []}, [], None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS
        self._tag, attributes = tag, dict(attributes)
        assert attributes.get("href", "#").startswith("#")
        if tag == "img":
            kind, content = attributes["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            drawing = ElementTree.fromstring(base64.b64decode(content))
            self.pictures.append("\n".join(drawing.itertext()))

    def handle_data(self, text):
        if self._tag == "h2" and text.strip():
            self.sections[text] = []
        elif text.strip():
            list(self.sections.values())[-1].append(text)

    def after(self, section, label, count=1):
        texts = self.sections[section]
        return texts[texts.index(label) + 1 :][:count]


@cache
def fitted(name):
    return fit_model(name, TABLE)


@pytest.fixture
def page(tmp_path):
    def write(fit, **options):
        ef.report(fit, tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return write


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(fit):
        ef.save(fit, tmp_path / "fit.model")
        return ef.load(tmp_path / "fit.model")

    return save_and_load


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_model_fresh_and_loaded(name, page, reloaded):
    fit = fitted(name)
    fresh, loaded = page(fit), page(reloaded(fit))
    assert fresh.after("Data", "Rows used") == ["160"]
    assert fit.spec.call() in fresh.sections["To repeat this"]
    assert fresh.after("To repeat this", "numpy") == [np.__version__]
    assert ("Importance" in fresh.sections) == hasattr(fit, "importance")
    assert len(fresh.pictures) > len(loaded.pictures)
    assert list(fresh.sections)[1] == PREDICTS
    assert any(each.startswith("Baseline") for each in fresh.sections[PREDICTS])
    assert DOES in list(fresh.sections)[2:4]
    assert "95%" in " ".join(fresh.sections[DOES])
    for section in DOES, "Diagnostics":
        assert "saved without its rows" in loaded.sections[section][0]
    for section in fresh.sections.keys() - {"Data", "Diagnostics", PREDICTS, DOES}:
        assert loaded.sections[section] == fresh.sections[section]


@pytest.mark.parametrize("name", ["lm", "ranger", "bagging"])
def test_a_loaded_model_with_its_table_gives_the_whole_report(name, page, reloaded):
    fit = fitted(name)
    fresh, loaded = page(fit), page(reloaded(fit), data=TABLE)
    assert (loaded.sections, loaded.pictures) == (fresh.sections, fresh.pictures)
    with pytest.raises(ef.EnsembleFormulaError, match="not the table"):
        page(reloaded(fit), data=NEW)


def test_accuracy_is_held_out_and_stands_beside_a_baselines(page):
    forest, y = fitted("ranger"), TABLE.y
    texts = page(forest, test=NEW, effects=False).sections[PREDICTS]
    errors = [
        float(texts[i + 1]) for i, each in enumerate(texts) if each.startswith(("This", "Base"))
    ]
    expected = [NEW.y - forest.predict(NEW), NEW.y - y.mean(), y - forest.predict(), y - y.mean()]
    assert errors == pytest.approx([(each**2).mean() ** 0.5 for each in expected], rel=1e-3)
    assert "below the baseline's, which is more than noise" in texts[-1]


def test_a_model_that_memorises_noise_is_worse_than_the_baseline():
    (found,) = accuracies(ef.tree("z ~ x", TABLE))
    assert found.table.loc["This model", "R²"] < -0.3
    assert "above the baseline's" in found.verdict
    (found,) = accuracies(ensemble := fitted("ensemble"))
    assert found.table.loc["This model", "RMSE"] == pytest.approx(ensemble.glance().rmse[0])


def test_the_effects_are_those_of_effects(page):
    fit = fitted("ranger")
    row = [float(cell) for cell in page(fit).after(DOES, "x", 4)]
    expected = ef.effects(fit).tidy(conf_int=True).set_index("term").loc["x"]
    columns = ["estimate", "std_error", "conf_low", "conf_high"]
    assert row == pytest.approx(expected[columns].tolist(), abs=expected.std_error / 20)


def test_long_and_wide_tables_are_sampled_and_the_page_says_so(page, monkeypatch):
    monkeypatch.setattr(accuracy, "_MOST_ROWS_REFITTED", 200)
    monkeypatch.setattr(variables, "_MOST_ROWS_OF_EFFECTS", 100)
    monkeypatch.setattr(variables, "_MOST_EFFECTS", 6)
    draw = np.random.default_rng(0)
    table = pd.DataFrame(draw.normal(size=(400, 8))).add_prefix("x")
    table = table.assign(g=draw.integers(20, size=400).astype(str))
    fit = ef.tree("y ~ .", table.assign(y=table.x7 + (table.g < "4")), max_depth=4)
    found = page(fit)
    assert "refitted to a sample of its 400 rows" in found.sections[PREDICTS][-1]
    said = " ".join(found.sections[DOES])
    assert "the leading 6 of 9 variables and a sample of 100 of the 400 rows" in said
    assert "Of g, the 12 commonest levels" in said
    assert "x7" in found.pictures[0]
    monkeypatch.setattr(variables, "_MOST_ADJUSTED_FOR", 8)
    assert "With 9 variables it would take long" in page(fit).sections[DOES][0]


def test_rows_used_and_dropped_are_counted(page):
    air = load_table("airquality")
    found = page(ef.lm("Ozone ~ Solar.R + Wind", air, subset="Month > 5"))
    later = air[air.Month > 5]
    used = later.dropna(subset=["Ozone", "Solar.R"])
    assert found.after("Data", "Rows used") == [str(len(used))]
    assert found.after("Data", "Dropped for missing values") == [str(len(later) - len(used))]
    assert found.after("Data", "Outside the subset") == ["31"]
    role, _, spread, missing = found.after("Data", "Ozone", 4)
    assert (role, missing) == ("response", str(later.Ozone.isna().sum()))
    assert spread.startswith(f"mean {used.Ozone.mean():.4g}, sd {used.Ozone.std():.4g}")


def test_the_tables_hold_the_models_numbers(page):
    fit = fitted("logistic")
    row = [float(cell) for cell in page(fit).after("Regression table", "x", 7)]
    estimate, limits = fit.coef()["x"], fit.confint("x", vcov="classical").to_numpy()[0]
    error = fit.vcov().loc["x", "x"] ** 0.5
    assert row == pytest.approx([estimate, error, *limits, *np.exp([estimate, *limits])], rel=1e-3)


@pytest.mark.parametrize("name", ["ensemble", "lightgbm multiclass"])
def test_test_rows_are_scored(name, page):
    fit = fitted(name)
    found = page(fit, test=NEW)
    for label, model in getattr(fit, "members", {"lightgbm": fit}).items():
        expected = ef.compare([model], NEW).iloc[0, 0]
        assert float(found.after("Test rows", label)[0]) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", ["ranger", "bagging"])
def test_the_python_call_repeats_the_model(name, page):
    fit = fitted(name)
    found = page(fit)
    assert found.after("To repeat this", "Seed") == [str(fit.seed)]
    (call,) = re.findall("In Python: (.*)", "\n".join(found.sections["To repeat this"]))
    assert eval(call, {"ef": ef, "data": TABLE}).predict(NEW).equals(fit.predict(NEW))


def test_a_loaded_model_shows_the_versions_that_saved_it(page, reloaded, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(saving, "_versions_in_use", lambda: {"numpy": "0.9"})
        loaded = reloaded(ef.lm("y ~ 1", TABLE))
    assert page(reloaded(loaded), data=TABLE).after("To repeat this", "numpy") == ["0.9"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", ["glm", "tree", "ensemble"])
def test_users_text_stays_text(model, page):
    odd = "<script>$\\x$&amp;{{7*7}}日本\x01"
    table = pd.DataFrame({"y": TABLE.two + odd, odd: TABLE.x, "g": TABLE.g + odd}).rename(
        lambda label: label + odd
    )
    options = {"family": "binomial"}
    if model != "glm":
        options = {"members": {odd: ef.Glm(**options), "b": ef.Tree()}, "folds": 2}
    fit = getattr(ef, model)("y ~ .", table, **({} if model == "tree" else options))
    found = page(fit, test=table.assign(**{odd: table[odd] + 0.01}), title=odd, row_labels=True)
    assert found.sections[""][0] == odd
    assert odd in found.sections["Data"]
    assert any(odd[:-1] in each for each in found.pictures)


@pytest.mark.filterwarnings("ignore::ensemble_formula.EnsembleFormulaWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: ef.lm("y ~ 0", TABLE),
        lambda: ef.lm("y ~ x", TABLE[:2]),
        lambda: ef.lm("y ~ x + I(2 * x) + offset(z)", TABLE, weights=np.arange(160) % 3),
        lambda: ef.lm("log(x) ~ when", TABLE.assign(when=pd.date_range("2020", periods=160))),
        lambda: ef.tree("y ~ wait", TABLE.assign(wait=pd.to_timedelta(np.arange(160), "h")), 2),
        lambda: ef.glm("cbind(ncases, ncontrols) ~ agegp", load_table("esoph"), family="binomial"),
        lambda: ef.ranger("y ~ x", TABLE, num_trees=1, oob_error=False),
        lambda: ef.tree("y ~ x", TABLE.assign(y=1.0)),
        lambda: ef.average({"only": fitted("lm")}),
        lambda: ef.average({"a": fitted("lm"), "b": fitted("ensemble")}, method="median"),
        lambda: ef.ensemble("y ~ x + g", TABLE, members(), "y ~ lm * g", folds=2),
    ],
)
def test_unusual_models(make, page):
    fit = make()
    assert page(fit).after("Data", "Rows used") == [str(fit.nobs)]


def test_a_failure_leaves_the_earlier_report(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("earlier")
    with pytest.raises(ef.EnsembleFormulaError, match="no column"):
        ef.report(fitted("lm"), path, test=NEW.drop(columns="x"))
    with pytest.raises(ef.EnsembleFormulaError, match="fitted model"):
        ef.report(fitted("lm").spec, path)
    assert path.read_text() == "earlier"


@pytest.mark.parametrize("rows", [6, 40])
def test_rows_go_by_position_unless_labels_are_asked_for(rows, page, reloaded):
    table = TABLE.head(rows).rename(index="patient {}".format)
    fit = ef.lm("y ~ x", table, weights=table.x)

    def shows_labels(shown):
        return "patient" in f"{shown.sections}{shown.pictures}"

    assert not shows_labels(page(fit))
    assert not shows_labels(page(reloaded(ef.lm("y ~ x", table)), data=table))
    assert shows_labels(page(fit, row_labels=True))


def test_shared_settings_are_never_touched_from_any_thread(tmp_path, monkeypatch):
    def settings():
        return dict(matplotlib.rcParams), list(warnings.filters), np.geterr(), np.get_printoptions()

    def write(number):
        ef.report(fitted("tree"), tmp_path / f"{number}.html")
        return (tmp_path / f"{number}.html").read_bytes()

    alone, before = write(0), settings()
    changes = []
    monkeypatch.setattr(matplotlib.RcParams, "__setitem__", lambda *change: changes.append(change))
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write, range(4))) == {alone}
    assert not changes
    assert settings() == before
