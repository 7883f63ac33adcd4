"""Classes that change between releases, and classes from outside the package."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ensemble_formula as ef
from ensemble_formula.core.declaring.records import finding, per_row, record
from ensemble_formula.persistence.classes import RENAMED
from ensemble_formula.render.summary import Summary
from tests.every_model import example_table
from tests.persistence.model_files import edited_model, records

TABLE, NEW = example_table(37), example_table(6, seed=2)


@dataclass(frozen=True)
class Centre:
    value: np.float64


@record
class Mean(ef.Spec):
    name = "mean"

    def fit_training(self, training):
        y = training.response
        return MeanFit(
            spec=self,
            sample=training.sample(),
            training=training,
            centre=Centre(y.mean()),
            errors=y - y.mean(),
            spread=pd.DataFrame({"sd": [y.std()]}),
        )


@record
class MeanFit(ef.Fit):
    centre: Centre
    errors: np.ndarray | None = per_row()
    spread: pd.DataFrame | None = finding()

    def estimate(self, frame):
        return np.full(len(frame), self.centre.value)

    def tidy(self):
        return pd.DataFrame({"estimate": [self.centre.value]})

    def summary(self, digits=None, scipen=0):
        return Summary("A mean")


OWN = [Mean, MeanFit, Centre]


@pytest.fixture
def saved(tmp_path):
    def save(fit):
        ef.save(fit, tmp_path / "fit.model")
        return tmp_path / "fit.model"

    return save


def test_a_model_of_ones_own_loads_when_trusted_by_class_or_by_name(saved):
    fit = ef.ensemble("y ~ x", TABLE, {"mean": Mean(), "lm": ef.Lm()}, folds=3)
    path = saved(fit)
    with pytest.raises(ef.EnsembleFormulaError, match=r"trusted=\[.*Centre.*Mean.*MeanFit"):
        ef.load(path)
    for trusted in OWN, [f"{__name__}.{each.__name__}" for each in OWN]:
        loaded = ef.load(path, trusted=trusted)
        assert loaded.predict(NEW).equals(fit.predict(NEW))
        assert loaded.members["mean"].errors is None


def test_trust_comes_from_the_user_and_not_from_the_file(saved):
    path = saved(Mean("y ~ x").fit(TABLE))
    edited_model(path, path, lambda model: model.update(needs_trust=[]))
    with pytest.raises(ef.EnsembleFormulaError, match="no known kind"):
        ef.load(path, trusted=[Mean, MeanFit])


def test_a_class_that_cannot_be_imported_is_named(saved):
    @record
    class Local(Mean):
        pass

    path, name = saved(Local("y ~ x").fit(TABLE)), f"{__name__}.{Local.__qualname__}"
    with pytest.raises(ef.EnsembleFormulaError, match=r"Local.*put the class itself in trusted"):
        ef.load(path, trusted=[*OWN, name])
    assert type(ef.load(path, trusted=[*OWN, Local]).spec) is Local


def test_state_outside_the_fields_is_refused_rather_than_lost(saved):
    fit = Mean("y ~ x").fit(TABLE)
    object.__setattr__(fit, "shift", 3)
    with pytest.raises(ef.EnsembleFormulaError, match=r"MeanFit\.shift is not a field"):
        saved(fit)


@pytest.mark.parametrize("findings", [{}, {"gone": 1}, {"spread": "another form"}])
def test_a_model_predicts_whatever_became_of_its_findings(findings, saved):
    fit = Mean("y ~ x").fit(TABLE)
    path = saved(fit)
    assert_frame_equal(ef.load(path, trusted=OWN).spread, fit.spread)
    edited_model(path, path, lambda model: model["records"][-1].update(findings=findings))
    loaded = ef.load(path, trusted=OWN)
    assert loaded.spread is None
    assert loaded.predict(NEW).equals(fit.predict(NEW))


def test_a_record_is_renamed_and_upgraded_from_its_own_version(saved, monkeypatch):
    fit = ef.lm("y ~ x + g", TABLE)
    path = saved(fit)

    def as_it_once_was(model):
        (solution,) = [each for each in model["records"] if each.get("class") == "Solution"]
        solution["class"] = "Answer"
        solution["fields"]["halves"] = solution["fields"].pop("coefficients")

    def name_in_full(fields):
        fields["half_coefficients"] = fields.pop("halves")
        return fields

    def double(fields):
        fields["coefficients"] = 2 * fields.pop("half_coefficients")
        return fields

    edited_model(path, path, as_it_once_was)
    monkeypatch.setitem(RENAMED, "Answer", "Solution")
    monkeypatch.setattr(type(fit.solution), "upgrades", (name_in_full, double), raising=False)
    upgraded = ef.load(path)
    assert upgraded.coef().equals(2 * fit.coef())
    again = saved(upgraded)
    assert [each["version"] for each in records(again) if "version" in each] == [3]
    assert ef.load(again).coef().equals(upgraded.coef())
