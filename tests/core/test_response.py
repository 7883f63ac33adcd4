"""A kind of response from outside the package is never taken for numbers or classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ensemble_formula as ef
from ensemble_formula import extend
from tests.every_model import ALL_SPECS

DRAW = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": DRAW.normal(size=60), "g": DRAW.choice(["a", "b"], 60)})
ROWS["wind_angle"] = (np.where(ROWS.g == "a", 0, 1) + 0.2 * DRAW.normal(size=60)) % (2 * np.pi)


def on_circle(angles):
    return np.column_stack([np.cos(angles), np.sin(angles)])


def chord(actual, estimates, weights):
    return np.average(np.square(on_circle(actual) - estimates).sum(axis=1), weights=weights)


class Angles(extend.Response):
    """Floats as numbers are, with two columns of estimates as two classes have."""

    name = "angles"
    shape = (2,)
    prediction_types = ("radians",)
    metrics = {"chord": chord}  # noqa: RUF012

    @classmethod
    def describes(cls, variable):
        return variable.label == "wind_angle"

    def known(self, actual):
        return ~np.isnan(actual)

    def targets(self, actual):
        return on_circle(actual)

    def losses(self, actual, estimates):
        return np.square(on_circle(actual) - estimates).sum(axis=1)

    def present(self, estimates, type):
        return pd.Series(np.arctan2(estimates[:, 1], estimates[:, 0]))

    def augmented(self, estimates, actual):
        return self.present(estimates, "radians").to_frame(".fitted")

    def columns(self, name, estimates):
        return {f"{name}_cos": estimates[:, 0], f"{name}_sin": estimates[:, 1]}


@extend.record
class Compass(ef.Spec):
    name = "compass"
    responses = (Angles,)
    takes_weights = False

    def fit_training(self, training):
        slopes = np.linalg.lstsq(training.frame.matrix(), on_circle(training.response))[0]
        return CompassFit(spec=self, sample=training.sample(), training=training, slopes=slopes)


@extend.record
class CompassFit(ef.Fit):
    slopes: np.ndarray

    def estimate(self, frame):
        return frame.matrix() @ self.slopes

    def tidy(self):
        return pd.DataFrame(self.slopes)

    def summary(self, digits=None, scipen=0):
        return extend.Summary(self.spec.call())


FIT = Compass("wind_angle ~ g").fit(ROWS)


@pytest.mark.parametrize("name", ALL_SPECS)
def test_models_that_do_not_declare_it_refuse_it(name):
    with pytest.raises(ef.EnsembleFormulaError, match=r"wind_angle.*angles"):
        ALL_SPECS[name][1]("wind_angle ~ x + g").fit(ROWS)


def test_a_model_takes_only_what_it_declares():
    for spec, message in [
        (Compass("x ~ g"), "compass predicts angles, and x holds numbers"),
        (Compass("wind_angle ~ g", weights="abs(x)"), "compass takes no row weights"),
        (Compass("wind_angle ~ g + offset(x)"), "compass cannot use offset"),
    ]:
        with pytest.raises(ef.EnsembleFormulaError, match=message):
            spec.fit(ROWS)


def test_a_refinement_of_numbers_is_not_numbers():
    class Counts(extend.Numbers):
        name = "counts"

    with pytest.raises(ef.EnsembleFormulaError, match=r"This is for numbers, .* holds counts"):
        Counts(FIT.response).pick({extend.Numbers: 1}, "This")


def test_predictions_take_its_form():
    assert_allclose(FIT.predict({"g": ["a", "b"]}), [0, 1], atol=0.1)
    assert FIT.classes is None
    assert FIT.augment(ROWS).columns.tolist() == [*ROWS, ".fitted"]
    with pytest.raises(ef.EnsembleFormulaError, match="'radians'"):
        FIT.predict(type="prob")


def test_it_is_scored_by_its_own_metric():
    expected = chord(ROWS.wind_angle, FIT.estimates(ROWS), None)
    assert_allclose(ef.compare({"compass": FIT}, ROWS)["chord"], expected)
    scores = ef.cross_validate(FIT.spec, ROWS, folds=3)
    assert expected < scores["chord"].item() < 1.5 * expected
    assert not {"rmse", "log_loss"} & set(scores)


@pytest.mark.parametrize(
    "step",
    [
        lambda: FIT.plot(),
        lambda: ef.plot_predictions({"compass": FIT}, ROWS),
        lambda: ef.partial_dependence(FIT, "g"),
        lambda: ef.plot_decision_regions(Compass("wind_angle ~ g + x").fit(ROWS)),
        lambda: ef.bias_variance(FIT.spec, ROWS, ROWS),
        lambda: ef.bagging("wind_angle ~ g", ROWS, learner=Compass()),
        lambda: ef.adaboost("wind_angle ~ g", ROWS, learner=Compass(), boos=True),
        lambda: ef.ensemble("wind_angle ~ g", ROWS, members=[Compass(), Compass()]),
        lambda: ef.average([FIT, FIT], ROWS.assign(wind_angle=ROWS.x), method="simplex"),
        lambda: (
            ef.FormulaRegressor(FIT.spec).fit(ROWS[["g"]], ROWS.wind_angle).predict(ROWS[["g"]])
        ),
    ],
)
def test_steps_with_no_method_for_it_say_so(step):
    with pytest.raises(ef.EnsembleFormulaError, match=r"angles|classes"):
        step()
