"""What `ranger` does beyond R's numbers: its own choices, its predictions and its refusals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import ensemble_formula as ef
from tests.tables import load_table

CARS, IRIS, AIR = load_table("mtcars"), load_table("iris"), load_table("airquality")


def one_tree(formula, data, **options):
    return ef.ranger(formula, data, num_trees=1, replace=False, sample_fraction=1, **options)


@pytest.mark.parametrize("shift", [0, -10, 1000])
def test_missing_values_go_where_they_fit_whatever_the_responses_origin(shift):
    data = {"x": [1, 2, 3, 4, None, None], "y": np.array([0, 0, 10, 10, 10, 10]) + shift}
    fit = one_tree("y ~ x", data, min_node_size=1)
    root = fit.tree_info().iloc[0]
    assert (root.threshold, root.missing_right) == (2.5, True)
    assert fit.predict({"x": [1, None]}).tolist() == [shift, 10 + shift]
    assert_allclose(fit.importance()["x"], np.var(data["y"]) * 6)


def test_a_missing_level_is_learned_and_a_new_kind_of_gap_gives_no_prediction():
    data = pd.DataFrame({"g": ["a", "b", None] * 20, "x": range(60), "y": [0, 5, 5] * 20})
    for mode in ("ignore", "order"):
        fit = ef.ranger("y ~ .", data, mtry=2, respect_unordered_factors=mode, num_trees=9)
        assert_array_equal(fit.predict({"g": [None, "a", "a"], "x": [1, 1, None]}), [5, 0, np.nan])


def test_a_missing_response_is_dropped_and_counted():
    fit = ef.ranger("Ozone ~ .", AIR, num_trees=20)
    assert "116 (37 deleted due to missingness)" in str(fit.summary())
    assert list(fit.predict().index) == list(AIR.index[AIR.Ozone.notna()])


def test_min_bucket_does_not_move_a_cut_that_satisfies_it():
    for bucket in (1, 20):
        fit = one_tree("Species ~ Petal.Length", IRIS, min_bucket=bucket)
        assert fit.tree_info().threshold[0] == 2.45
    assert fit.predict(IRIS, type="terminalNodes")[1].value_counts().min() >= 20


def test_a_row_never_out_of_bag_is_left_out_of_the_error():
    fit = ef.ranger("mpg ~ .", CARS, num_trees=2, keep_inbag=True)
    always_drawn = (fit.inbag_counts() > 0).all(axis=1)
    assert always_drawn.any()
    assert_array_equal(fit.predict().isna(), always_drawn)
    assert_allclose(fit.prediction_error, ((fit.predict() - CARS.mpg) ** 2).mean())


@pytest.mark.parametrize("formula", ["Sepal.Length ~ .", "Species ~ ."])
def test_with_no_row_out_of_bag_there_is_no_error_and_no_warning(formula, recwarn):
    fit = one_tree(formula, IRIS, importance="permutation")
    assert np.isnan(fit.prediction_error)
    assert fit.predict().isna().all()
    assert "NaN" in str(fit.summary())
    assert not fit.importance().any()
    assert not recwarn


def test_out_of_bag_predictions_for_fewer_trees_or_without_oob_error():
    options = {"seed": 3, "case_weights": "wt"}
    few = ef.ranger("mpg ~ .", CARS, num_trees=10, **options).predict()
    assert_series_equal(ef.ranger("mpg ~ .", CARS, **options).predict(num_trees=10), few)
    lazy = ef.ranger("mpg ~ .", CARS, num_trees=10, oob_error=False, **options)
    assert_series_equal(lazy.predict(), few)


def test_transforms_and_interactions_fit_and_predict():
    fit = ef.ranger("mpg ~ wt + wt:cyl + log(hp)", CARS, seed=1)
    by_hand = CARS.assign(a=np.log(CARS.hp), b=CARS.wt * CARS.cyl)
    assert list(fit.importance().index) == ["wt", "log(hp)", "wt:cyl"]
    assert_series_equal(
        fit.predict(CARS), ef.ranger("mpg ~ wt + a + b", by_hand, seed=1).predict(by_hand)
    )


def test_text_booleans_and_flagged_numbers_are_classes():
    data = CARS.assign(text=np.where(CARS.am, "manual", "automatic"), flag=CARS.am == 1)
    shares = []
    for response, labels in {
        "text": ["automatic", "manual"],
        "flag": [False, True],
        "am": [0, 1],
    }.items():
        fit = ef.ranger(f"{response} ~ wt + hp", data, seed=2, classification=response == "am")
        assert fit.predict(data).tolist() == data[response].tolist()
        shares.append(fit.predict(data, type="prob"))
        assert list(shares[-1].columns) == labels
    assert_array_equal(shares[0], shares[1])
    assert_array_equal(shares[0], shares[2])
    assert list(ef.ranger("cyl ~ wt", CARS, probability=True).predict(CARS)) == [4, 6, 8]


def test_a_tied_vote_goes_to_the_first_level():
    fit = ef.ranger("Species ~ Sepal.Width", IRIS, num_trees=2)
    shares = fit.predict(IRIS, type="prob")
    assert (shares.max(axis=1) == 0.5).any()
    assert fit.predict(IRIS).tolist() == shares.idxmax(axis=1).tolist()


@pytest.mark.parametrize("probability", [False, True])
def test_each_trees_classes_average_to_the_forests(probability):
    fit = ef.ranger("Species ~ .", IRIS, num_trees=7, probability=probability)
    each = fit.predict(IRIS, type="prob", predict_all=True)
    assert each.columns.names == ["class", "tree"]
    for label, shares in fit.predict(IRIS, type="prob").items():
        assert_allclose(each[label].mean(axis=1), shares)
    first = fit.predict(IRIS, type="class", predict_all=True)[1]
    assert first.tolist() == fit.predict(IRIS, type="class", num_trees=1).tolist()


@pytest.mark.parametrize(
    ("formula", "fitting", "predicting"),
    [
        ("Sepal.Length ~ .", {}, {"predict_all": True}),
        ("Sepal.Length ~ .", {}, {"type": "terminalNodes"}),
        ("Sepal.Length ~ .", {"quantreg": True}, {"type": "quantiles"}),
        ("Sepal.Length ~ .", {"quantreg": True}, {"interval": "prediction"}),
        ("Species ~ .", {}, {"predict_all": True}),
        ("Species ~ .", {"probability": True}, {"predict_all": True}),
    ],
)
def test_every_kind_of_prediction_keeps_a_row_for_each_input_row(formula, fitting, predicting):
    fit = ef.ranger(formula, IRIS, num_trees=4, **fitting)
    new = IRIS.iloc[[7, 7, 60]].assign(**{"Petal.Width": [0.2, np.nan, 1]})
    predicted = fit.predict(new, **predicting)
    assert list(predicted.index) == [7, 7, 60]
    assert predicted.isna().all(axis=1).tolist() == [False, True, False]
    assert fit.predict(new.iloc[[1]], **predicting).shape == (1, predicted.shape[1])
    assert fit.predict(new.iloc[:0], **predicting).shape == (0, predicted.shape[1])
    assert len(fit.predict(**predicting)) == 150


def test_quantiles_are_rs_type_7_over_the_trees_used():
    fit = ef.ranger("mpg ~ .", CARS, num_trees=40, quantreg=True)
    values = fit.forest.responses(CARS.drop(columns="mpg").to_numpy(float))[:, :25]
    shares = [0, 0.025, 0.5, 1]
    ours = fit.predict(CARS, type="quantiles", quantiles=shares, num_trees=25)
    assert list(ours) == ["quantile= 0", "quantile= 0.025", "quantile= 0.5", "quantile= 1"]
    assert_allclose(ours, np.quantile(values, shares, axis=1).T)


def test_intervals_cover_new_rows_and_out_of_bag_rows_and_follow_the_noise():
    draw = np.random.default_rng(0)
    x = draw.random(4000)
    data = pd.DataFrame({"x": x, "y": 5 * x + draw.normal(0, 0.2 + 2 * x)})
    train, test = data[:2000], data[2000:]
    fit = ef.ranger("y ~ x", train, quantreg=True, min_node_size=150, num_trees=300)
    for rows, given in ((test, test), (train, None)):
        bounds = fit.predict(given, interval="prediction", level=0.8)
        assert_array_equal(bounds.fit, fit.predict(given))
        assert 0.76 < rows.y.between(bounds.lwr, bounds.upr).mean() < 0.83
        widths = bounds.upr - bounds.lwr
        assert widths[rows.x > 0.8].mean() > 3 * widths[rows.x < 0.2].mean()


def test_a_saved_forest_gives_intervals_without_its_rows(tmp_path):
    fit = ef.ranger("mpg ~ .", CARS, quantreg=True, keep_inbag=True, replace=False, num_trees=30)
    ef.save(fit, tmp_path / "forest")
    loaded = ef.load(tmp_path / "forest")
    assert loaded.training is loaded.inbag is loaded.out_of_bag is None
    assert_frame_equal(*(each.predict(CARS, interval="prediction") for each in (fit, loaded)))
    assert str(loaded.summary()) == str(fit.summary())


def test_the_drawn_seed_grows_the_same_forest_and_seed_0_is_ordinary():
    fit = ef.ranger("mpg ~ .", CARS, num_trees=20)
    assert fit.update(seed=fit.seed).prediction_error == fit.prediction_error
    first, second = (ef.ranger("mpg ~ .", CARS, seed=0) for _ in range(2))
    assert first.r_squared == second.r_squared > 0.8


def test_weights_by_either_name_are_the_same_and_stay_out_of_the_dot():
    fit = ef.ranger("mpg ~ .", CARS, case_weights="wt", seed=1, num_trees=20)
    assert "wt" not in fit.importance()
    assert ef.ranger("mpg ~ .", CARS, weights="wt", seed=1, num_trees=20).r_squared == fit.r_squared
    assert "hp" not in fit.update(case_weights="hp").importance()
    plain = ef.ranger("mpg ~ .", CARS, seed=1, num_trees=20)
    assert plain.update(case_weights=[2] * 32).r_squared == plain.r_squared


def test_class_options_may_be_given_by_label():
    listed = ef.ranger(
        "Species ~ .", IRIS, seed=1, class_weights=[1, 5, 2], sample_fraction=[0.1, 0.2, 0.3]
    )
    named = listed.update(
        class_weights=pd.Series({"virginica": 2, "setosa": 1, "versicolor": 5}),
        sample_fraction={"versicolor": 0.2, "virginica": 0.3, "setosa": 0.1},
    )
    assert_frame_equal(named.predict(IRIS, type="prob"), listed.predict(IRIS, type="prob"))
    flags = ef.ranger("am == 1 ~ wt", CARS, class_weights={True: 3, False: 1}, num_trees=1)
    assert flags.settings.class_weights == (1, 3)


def test_a_resample_that_lacks_a_class_and_a_level_still_fits():
    cars = load_table("Cars93")
    spec = ef.Ranger("Type ~ Cylinders + Price", probability=True, respect_unordered_factors=True)
    training = spec.prepare(cars)
    kept = np.flatnonzero((cars.Type != "Compact") & (cars.Cylinders != "5"))
    shares = spec.fit_training(training.take(kept)).predict(cars)
    assert not shares.Compact.any()
    assert_allclose(shares.sum(axis=1), 1)


def test_replace_is_an_option_and_a_method():
    spec = ef.Ranger("mpg ~ .", replace=False)
    assert repr(spec.replace(mtry=2)) == "Ranger('mpg ~ .', mtry=2, replace=False)"
    assert repr(spec.replace(replace=True)) == "Ranger('mpg ~ .')"
    assert spec.call() == "ranger(formula = mpg ~ ., replace = FALSE)"


def test_importance_is_by_impurity_unless_asked_otherwise_and_is_plotted():
    fit = ef.ranger("mpg ~ .", CARS, seed=1, num_trees=30)
    assert_series_equal(fit.importance(), fit.update(importance="impurity").importance())
    (axes,) = fit.update(importance="permutation").plot().axes
    assert axes.get_xlabel() == "Permutation importance"
    assert len(axes.patches) == 10


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(Sepal.Length, Sepal.Width) ~ .", {}, "Survival forests"),
        ("Sepal.Length ~ 1", {}, "no variable to split"),
        ("Sepal.Length ~ .", {"splitrule": "maxstat"}, '"maxstat" is not supported'),
        ("Sepal.Length ~ .", {"splitrule": "varience"}, "Did you mean 'variance'"),
        ("Sepal.Length ~ .", {"respect_unordered_factors": "partition"}, '"partition" is not'),
        ("Sepal.Length ~ .", {"splitrule": "extratrees"}, 'Species by "partition"'),
        ("Sepal.Length ~ .", {"importance": "impurity_corrected"}, "is not supported"),
        ("Sepal.Length ~ .", {"regularization_factor": 0.5}, "regularization_factor is not"),
        ("Sepal.Length ~ .", {"ntree": 5}, "no argument 'ntree'"),
        ("Sepal.Length ~ .", {"num.trees": 5}, "Did you mean 'num_trees'"),
        ("Sepal.Length ~ .", {"num_trees": 0}, "num_trees must be"),
        ("Sepal.Length ~ .", {"mtry": 5}, "mtry is 5, but there are only 4"),
        ("Sepal.Length ~ .", {"mtry": 4, "always_split_variables": "Species"}, "only 3"),
        ("Sepal.Length ~ .", {"always_split_variables": ["species"]}, "Did you mean 'Species'"),
        ("Sepal.Length ~ .", {"always_split_variables": [1]}, "variable names"),
        ("Sepal.Length ~ .", {"replace": "FALSE"}, "^replace must be True or False"),
        ("Sepal.Length ~ .", {"sample_fraction": 1.5}, "at most 1"),
        ("Sepal.Length ~ .", {"sample_fraction": 0.001}, "draws none"),
        ("Sepal.Length ~ .", {"sample_fraction": [0.5, 0.5]}, "needs classes"),
        ("Sepal.Length ~ .", {"class_weights": [1, 2]}, "needs classes"),
        ("Sepal.Length ~ .", {"splitrule": "gini"}, "needs classes"),
        ("Sepal.Length ~ .", {"num_random_splits": 2}, "needs splitrule"),
        ("Sepal.Length ~ .", {"scale_permutation_importance": True}, "needs importance"),
        ("Sepal.Length ~ .", {"weights": [1] * 150, "case_weights": [1] * 150}, "only one"),
        ("Sepal.Length ~ .", {"weights": [1] + [0] * 149, "replace": False}, "only 1 have"),
        ("Species ~ .", {"quantreg": True}, "needs a numeric response"),
        ("Species ~ .", {"class_weights": [1, 2]}, "setosa, versicolor, virginica"),
        ("Species ~ .", {"class_weights": {"setosa": 1, "a": 2, "b": 1}}, "each class of Species"),
        ("Species ~ .", {"class_weights": [1, -2, 1]}, "0 or more"),
        ("Species ~ .", {"class_weights": "balanced"}, "list in level order"),
        ("Species ~ .", {"sample_fraction": [0.1, 0.5, 0.1], "replace": False}, "75 rows of class"),
        ("Species ~ .", {"sample_fraction": [0.1] * 3, "weights": "Sepal.Width"}, "not both"),
    ],
)
def test_bad_options_are_refused_with_the_cause(formula, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.ranger(formula, IRIS, **options)


def test_extratrees_refuses_missing_values_by_name():
    with pytest.raises(ef.EnsembleFormulaError, match="missing values in Ozone"):
        ef.ranger("Temp ~ .", AIR, splitrule="extratrees")


@pytest.mark.parametrize(
    ("quantreg", "options", "message"),
    [
        (False, {"type": "se"}, "Jackknife"),
        (False, {"type": "quantiles"}, "quantreg=True"),
        (False, {"interval": "prediction"}, "quantreg=True"),
        (False, {"num_trees": 6}, "from 1 to 5"),
        (True, {"interval": "confidence"}, "'prediction'"),
        (True, {"quantiles": [0.5]}, 'needs type="quantiles"'),
        (True, {"type": "quantiles", "quantiles": [5, 95]}, "from 0 to 1"),
        (True, {"type": "quantiles", "predict_all": True}, "One tree has no quantiles"),
    ],
)
def test_bad_predictions_are_refused_with_the_cause(quantreg, options, message):
    fit = ef.ranger("mpg ~ .", CARS, num_trees=5, quantreg=quantreg)
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        fit.predict(CARS, **options)
