"""What every model promises, whatever its kind."""

import copy
import dataclasses
import pickle
import warnings
from functools import cache

import numpy as np
import pandas as pd
import polars
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ensemble_formula as ef
from tests.every_model import ALL_SPECS as SPECS
from tests.every_model import FROM_FITS, OWN, example_table, fit_model

NAMES = [*SPECS, *FROM_FITS]
TABLE, NEW = example_table(), example_table(12, seed=2)
every_spec = pytest.mark.parametrize("name", SPECS)


@cache
def fitted(name):
    return fit_model(name, TABLE)


@pytest.fixture(params=NAMES)
def fit(request):
    return fitted(request.param)


def numbers(fit, data=None, **options):
    """Predictions as a DataFrame of numbers, for any kind of response."""
    return pd.DataFrame(fit.predict(data, type=None if fit.classes is None else "prob", **options))


def assert_same(left, right):
    assert_frame_equal(left, right, rtol=1e-10, atol=1e-12)


def test_it_has_learned_something(fit):
    held_out = example_table(400, seed=3)
    if fit.classes is None:
        assert fit.predict(held_out).corr(held_out.y) > 0.7
    else:
        hits = fit.predict(held_out, type="class").astype(str) == held_out[fit.response.label]
        assert hits.mean() > 0.12 + 1 / len(fit.classes)


def test_one_prediction_per_row_on_the_inputs_index(fit):
    repeated = NEW.set_axis([5, 5, 3] * 4)
    assert fit.predict(repeated).index.equals(repeated.index)
    assert fit.predict(NEW[:0]).index.equals(NEW[:0].index)
    assert len(fit.predict()) == fit.nobs


def test_classes_come_in_level_order(fit):
    if fit.classes is None:
        with pytest.raises(ef.EnsembleFormulaError, match="type must be"):
            fit.predict(NEW, type="prob")
        return
    shares = fit.predict(NEW, type="prob")
    assert shares.columns.tolist() in (["no", "yes"], ["low", "mid", "high"])
    assert_allclose(shares.sum(axis=1), 1)
    assert fit.predict(NEW, type="class").tolist() == shares.idxmax(axis=1).tolist()


def test_new_data_in_any_form_gives_the_same(fit):
    batch = numbers(fit, NEW)
    assert_same(numbers(fit, NEW[["g", "z", "x"]].assign(extra="text")), batch)
    assert_same(numbers(fit, NEW.astype({"g": "category", "x": "Float64"})), batch)
    assert_same(pd.concat([numbers(fit, NEW[i : i + 1]) for i in range(3)]), batch[:3])
    assert_same(numbers(fit, polars.from_pandas(NEW)), batch.reset_index(drop=True))


@pytest.mark.parametrize("column", ["x", "g"])
def test_a_missing_predictor_gives_a_missing_prediction(fit, column):
    gappy = NEW.copy()
    gappy.iloc[1, gappy.columns.get_loc(column)] = None
    with pytest.warns(ef.EnsembleFormulaWarning, match=f'in {column}. .*na_action="impute"') as met:
        predicted = numbers(fit, gappy)
    assert [each.filename for each in met] == [__file__]
    assert predicted.isna().all(axis=1).tolist() == [False, True] + [False] * 10
    assert_same(predicted.dropna(), numbers(fit, NEW).drop(NEW.index[1]))
    assert fit.predict(gappy[1:2], na_action="pass").isna().all(axis=None)
    assert fit.augment(gappy, na_action="pass")[".fitted"].isna().sum() == 1
    filled = gappy.fillna({"x": TABLE.x.median(), "g": TABLE.g.mode()[0]})
    assert_same(numbers(fit, gappy, na_action="impute"), numbers(fit, filled))


def test_an_unseen_level_gets_the_mean_over_the_known_ones(fit, tmp_path):
    new = NEW.assign(g=NEW.g.mask(NEW.z > 0, "never seen"))
    expected = sum(
        share * numbers(fit, new.replace("never seen", level))
        for level, share in TABLE.g.value_counts(normalize=True).items()
    )
    if fit.spec.name in ("lm", "glm"):
        with pytest.raises(ef.EnsembleFormulaError, match='new_levels="average"'):
            fit.predict(new)
    else:
        with pytest.warns(ef.EnsembleFormulaWarning, match="g .'never seen'") as met:
            fit.predict(new)
        assert len(met) == 1
    averaged = numbers(fit, new, new_levels="average")
    assert_same(averaged, expected)
    assert numbers(fit, new, new_levels="na").isna().all(axis=1).equals(NEW.z > 0)
    fitted = fit.augment(new, new_levels="average")[".fitted"]
    kind = None if fit.classes is None or fit.spec.name == "glm" else "class"
    predicted = fit.predict(new, type=kind, new_levels="average")
    assert fitted.tolist() == pytest.approx(predicted.tolist())
    ef.save(fit, tmp_path / "model")
    loaded = ef.load(tmp_path / "model", trusted=[OWN.Huber, OWN.HuberFit])
    assert_same(numbers(loaded, new, new_levels="average"), averaged)


def test_a_far_off_value_is_warned_of_once(fit):
    with warnings.catch_warnings(record=True, action="always") as met:
        fit.predict(NEW.assign(x=6))
        assert not met
        fit.predict(NEW.assign(x=999))
    said = f"x reaches 999, and its training range is {TABLE.x.min():.6g} to {TABLE.x.max():.6g}"
    assert [said in str(each.message) for each in met] == [True] * (fit.new_levels != "error")


def test_mistakes_in_new_data_are_named(fit):
    for table, message in [
        (NEW.drop(columns="z"), "no column.*z"),
        (NEW.assign(g="never seen"), "g.*never seen|never seen.*g"),
        (NEW.assign(x="text"), "x"),
    ]:
        with pytest.raises(ef.EnsembleFormulaError, match=message):
            fit.predict(table, new_levels="error")


def test_unknown_arguments_are_errors(fit):
    for method in fit.predict, fit.summary, fit.tidy, fit.glance, fit.augment, fit.plot, fit.update:
        with pytest.raises(ef.EnsembleFormulaError, match="nonsense"):
            method(nonsense=1)


def test_predicting_leaves_the_random_stream_alone(fit):
    expected = ef.runif(1)
    ef.set_seed(1)
    fit.predict(NEW), fit.predict(), fit.summary(), fit.tidy()
    assert ef.runif(1) == expected


def test_tables_and_summaries(fit):
    assert len(fit.tidy()) > 0
    assert fit.glance()["nobs"].tolist() == [fit.nobs]
    augmented = fit.augment(NEW)
    assert_frame_equal(augmented[NEW.columns], NEW)
    assert ".fitted" in augmented
    assert ".fitted" in fit.augment(NEW[["x", "z", "g"]])
    assert len(fit.augment()) == fit.nobs
    assert str(fit).strip()
    assert str(fit.summary(digits=3, scipen=5)).strip()
    assert isinstance(fit.plot(), Figure)


@every_spec
def test_users_text_stays_text(name):
    odd = "<b>$\\x$"
    fit = fit_model(name, TABLE.rename(columns={"x": odd}), terms="`<b>$\\\\x$` + z + g")
    assert "<b>" not in fit.summary()._repr_html_() + fit._repr_html_()
    assert fit.plot()._repr_png_().startswith(b"\x89PNG")


def test_fits_are_immutable_and_copy(fit):
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.spec = None
    expected = numbers(fit, NEW)
    for twin in pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit):
        assert_frame_equal(numbers(twin, NEW), expected, check_exact=True)
        assert str(twin.summary()) == str(fit.summary())


def test_changing_a_result_does_not_change_the_fit(fit):
    for method in "predict", "tidy", "glance", "coef":
        if hasattr(fit, method):
            result = getattr(fit, method)()
            before = result.copy(deep=True)
            result.iloc[:] = result.iloc[::-1].to_numpy()
            assert getattr(fit, method)().equals(before)


@pytest.mark.parametrize("name", NAMES)
def test_the_users_table_and_the_fit_are_independent(name):
    table = TABLE.copy(deep=True)
    fit = fit_model(name, table)
    before = numbers(fit)
    assert_frame_equal(table, TABLE)
    table.loc[:, ["x", "y"]] = 0.0
    assert_frame_equal(numbers(fit), before)
    assert_frame_equal(numbers(fit, NEW), numbers(fitted(name), NEW), check_exact=True)


@every_spec
def test_a_row_without_a_response_is_dropped_and_counted(name):
    gappy, kept = TABLE.copy(), np.arange(len(TABLE)) % 20 > 0
    gappy.loc[~kept, SPECS[name][0]] = None
    fit = fit_model(name, gappy, na_action="exclude")
    assert (fit.nobs, fit.sample.n_dropped) == (152, 8)
    assert_same(numbers(fit, NEW), numbers(fit_model(name, TABLE[kept]), NEW))
    assert fit.predict().index.equals(TABLE.index)
    assert fit.predict()[~kept].isna().all(axis=None)
    with pytest.raises(ef.EnsembleFormulaError, match="8 rows have missing values"):
        fit_model(name, gappy, na_action="fail")


@every_spec
def test_subset_is_the_same_as_fewer_rows(name):
    fit = fit_model(name, TABLE, subset="z > -1")
    assert_same(numbers(fit, NEW), numbers(fit_model(name, TABLE[TABLE.z > -1]), NEW))
    assert fit.predict().index.equals(TABLE.index[TABLE.z > -1])


@every_spec
def test_weights_count_and_their_column_is_no_predictor(name):
    weights = pd.Series(np.arange(len(TABLE)) % 4 + 1, TABLE.index)
    table = TABLE[[SPECS[name][0], "x", "z", "g"]]
    named = numbers(fit_model(name, table.assign(w=weights), terms=".", weights="w"), NEW)
    assert_same(named, numbers(fit_model(name, table, weights=weights[::-1]), NEW))
    assert not named.equals(numbers(fitted(name), NEW))


@every_spec
def test_transforms_are_replayed(name):
    fit = fit_model(name, TABLE, terms="log(x) + poly(z, 2) + scale(x):z + g")
    assert_same(numbers(fit, NEW[:1]), numbers(fit, NEW)[:1])


@every_spec
def test_update_and_the_spec_fit_again(name):
    fit = fitted(name)
    ef.set_seed(7)
    assert_same(numbers(fit.spec.fit(TABLE), NEW), numbers(fit, NEW))
    ef.set_seed(7)
    assert_same(
        numbers(fit.update(". ~ . - z"), NEW[["x", "g"]]),
        numbers(fit_model(name, TABLE, terms="x + g"), NEW),
    )


@every_spec
def test_mistakes_in_fitting_are_named(name):
    for table, options, message in [
        (TABLE, {"terms": "x + * z"}, r"\^"),
        (TABLE.rename(columns={"x": "width"}), {"terms": "widht"}, "Did you mean .width"),
        (TABLE[:0], {}, "(?i)no rows"),
        (TABLE, {"subset": "x > 99"}, "(?i)no rows"),
        (TABLE, {"nonsense": 1}, "nonsense"),
        (TABLE, {"weights": "z"}, "not negative"),
        (TABLE, {"weights": [1, 2]}, "2 values"),
        ("table.csv", {}, "read_table|DataFrame"),
    ]:
        with pytest.raises(ef.EnsembleFormulaError, match=message):
            fit_model(name, table, **options)


@pytest.mark.parametrize("name", [name for name in SPECS if SPECS[name][0] == "y"])
def test_an_infinite_response_is_refused(name):
    with pytest.raises(ef.EnsembleFormulaError, match="y is infinite"):
        fit_model(name, TABLE.assign(y=TABLE.y.mask(TABLE.x > 4.9, np.inf)))


@every_spec
def test_specs_are_equal_by_value(name):
    def make(formula="y ~ x", last=2.0):
        return SPECS[name][1](formula, weights=np.array([1, np.nan, last]))

    assert make() == make("y~x") == copy.deepcopy(make())
    assert len({make(), make(), make("y ~ z"), make(last=3.0)}) == 3


def test_completion_shows_only_what_a_user_may_call(fit):
    shown = dir(fit)
    assert {"predict", "summary", "tidy", "glance", "augment", "spec", "nobs"} <= set(shown)
    assert not {"estimate", "usable_rows", "exhibits", "sample", "_statistics"} & set(shown)
    for name in "coef", "importance", "plot_calibration":
        assert (name in shown) == hasattr(fit, name)
    assert ("members" in shown) == bool(fit.members)
