"""scikit-learn's estimators in saved models."""

import copy
import warnings
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
import sklearn
import skops.io
from sklearn import (
    calibration,
    cluster,
    cross_decomposition,
    ensemble,
    gaussian_process,
    kernel_approximation,
    kernel_ridge,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import ensemble_formula as ef
from ensemble_formula.persistence import estimator_versions
from tests.every_model import example_table
from tests.persistence.model_files import edited_model, packed, unpacked

ROWS = 157
TABLE, NEW = example_table(ROWS), example_table(12, seed=2)
WITHOUT_ROWS = [
    calibration.CalibratedClassifierCV(naive_bayes.GaussianNB(), cv=2),
    cross_decomposition.PLSRegression(),
    ensemble.AdaBoostClassifier(n_estimators=3),
    ensemble.BaggingRegressor(n_estimators=3, oob_score=True),
    ensemble.ExtraTreesClassifier(3),
    ensemble.GradientBoostingClassifier(n_estimators=3),
    ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=[2]),
    ensemble.RandomForestRegressor(3, oob_score=True),
    GridSearchCV(linear_model.Ridge(), {"alpha": [1, 2]}, cv=KFold(2), scoring="r2"),
    linear_model.HuberRegressor(),
    linear_model.RANSACRegressor(),
    linear_model.RidgeCV(store_cv_results=True),
    make_pipeline(preprocessing.StandardScaler(), linear_model.LassoCV(cv=2)),
    make_pipeline(cluster.FeatureAgglomeration(), linear_model.TweedieRegressor()),
    make_pipeline(cluster.KMeans(3), linear_model.Ridge()),
    neural_network.MLPRegressor(hidden_layer_sizes=[3], max_iter=5),
    tree.DecisionTreeClassifier(),
]
WITH_ROWS = [
    gaussian_process.GaussianProcessRegressor(),
    kernel_ridge.KernelRidge(),
    make_pipeline(kernel_approximation.Nystroem(n_components=9), linear_model.Ridge()),
    make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsClassifier()),
    make_pipeline(preprocessing.QuantileTransformer(), linear_model.Ridge()),
    neighbors.KNeighborsRegressor(algorithm="ball_tree", p=3),
    svm.SVC(),
    svm.SVR(),
]


class Shifted(linear_model.Ridge):
    def predict(self, x):
        return super().predict(x) + 1


def fitted(estimator):
    response = "three" if estimator.__sklearn_tags__().estimator_type == "classifier" else "y"
    with warnings.catch_warnings(action="ignore"):
        return ef.Sklearn(estimator, f"{response} ~ x + z + g", factors="codes").fit(TABLE)


def assert_same(loaded, fit):
    assert np.array_equal(loaded.estimates(NEW), fit.estimates(NEW))
    assert str(loaded.summary()) == str(fit.summary())


def array_shapes(path):
    for name, content in unpacked(path).items():
        if name.endswith(".skops"):
            with ZipFile(BytesIO(content)) as file:
                arrays = [each for each in file.namelist() if each.endswith(".npy")]
                yield from (np.load(BytesIO(file.read(each))).shape for each in arrays)


@pytest.mark.parametrize("estimator", WITHOUT_ROWS, ids=lambda each: type(each).__name__)
def test_an_estimator_is_saved_without_what_it_notes_of_each_row(estimator, tmp_path):
    fit, path = fitted(estimator), tmp_path / "fit.model"
    before = dict(vars(fit.estimator))
    ef.save(fit, path)
    assert_same(ef.load(path), fit)
    shapes = list(array_shapes(path))
    assert shapes
    assert not [shape for shape in shapes if ROWS in shape]
    assert all(vars(fit.estimator)[name] is value for name, value in before.items())


@pytest.mark.parametrize("estimator", WITH_ROWS, ids=lambda each: type(each).__name__)
def test_an_estimator_that_is_its_rows_needs_keep_data(estimator, tmp_path):
    fit, path = fitted(estimator), tmp_path / "fit.model"
    for model in fit, ef.average([fit]):
        with pytest.raises(ef.EnsembleFormulaError, match=r"training rows.*keep_data=True"):
            ef.save(model, path)
    assert not path.exists()
    ef.save(fit, path, keep_data=True)
    assert_same(ef.load(path), fit)


def test_a_class_of_ones_own_loads_only_when_trusted(tmp_path):
    fit, path = fitted(Shifted()), tmp_path / "fit.model"
    ef.save(fit, path)
    with pytest.raises(ef.EnsembleFormulaError, match=r"trusted=\[.*Shifted"):
        ef.load(path)
    assert_same(ef.load(path, trusted=[f"{__name__}.Shifted"]), fit)


def test_a_lambda_is_refused_on_saving_and_not_on_loading(tmp_path):
    steps = make_pipeline(preprocessing.FunctionTransformer(lambda x: x), linear_model.Ridge())
    with pytest.raises(ef.EnsembleFormulaError, match="lambda"):
        ef.save(fitted(steps), tmp_path / "fit.model")


def with_estimator(fit, estimator, path):
    ef.save(fit, path, keep_data=True)
    entries = unpacked(path)
    last = max(name for name in entries if name.endswith(".skops"))
    return packed(entries | {last: skops.io.dumps(estimator)}, path)


def test_a_file_cannot_name_a_function_to_run(tmp_path):
    steps = make_pipeline(preprocessing.FunctionTransformer(print), linear_model.Ridge())
    path = with_estimator(fitted(linear_model.Ridge()), steps, tmp_path / "fit.model")
    with pytest.raises(ef.EnsembleFormulaError, match=r"builtins\.print"):
        ef.load(path)


def first_tree(estimator):
    return np.ravel(np.array(getattr(estimator, "estimators_", [estimator]), object))[0].tree_


DAMAGE = [
    (tree.DecisionTreeRegressor(), lambda e: first_tree(e).children_left.put(0, 10**6)),
    (tree.DecisionTreeRegressor(), lambda e: first_tree(e).children_right.put(0, 0)),
    (ensemble.RandomForestRegressor(2), lambda e: first_tree(e).feature.put(0, 3)),
    (ensemble.RandomForestRegressor(2), lambda e: setattr(e, "n_features_in_", 1)),
    (ensemble.AdaBoostRegressor(n_estimators=2), lambda e: first_tree(e).feature.put(0, -7)),
    (
        ensemble.GradientBoostingRegressor(n_estimators=2),
        lambda e: setattr(e, "estimators_", e.estimators_.T),
    ),
    (
        ensemble.HistGradientBoostingRegressor(max_iter=2),
        lambda e: e._predictors[0][0].nodes["left"].put(0, 999),
    ),
    (svm.SVC(), lambda e: e._n_support.put(0, 999)),
    (svm.SVR(), lambda e: setattr(e, "_dual_coef_", e._dual_coef_[:, :2])),
]


@pytest.mark.parametrize(("estimator", "damage"), DAMAGE)
def test_unsound_indices_never_reach_compiled_code(estimator, damage, tmp_path):
    fit, path = fitted(estimator), tmp_path / "fit.model"
    damaged = copy.deepcopy(fit.estimator)
    assert_same(ef.load(with_estimator(fit, damaged, path)), fit)
    damage(damaged)
    with pytest.raises(ef.EnsembleFormulaError, match="not sound"):
        ef.load(with_estimator(fit, damaged, path))


def from_another_version(fit, path, edit=lambda record: None, version="1.0.2"):
    def relabel(model):
        for record in model["records"]:
            if "estimator" in record:
                record["versions"]["scikit-learn"] = version
                edit(record)

    ef.save(fit, path)
    return edited_model(path, path, relabel)


@pytest.mark.parametrize("position", [4, 5, 7, 12], ids=lambda each: repr(WITHOUT_ROWS[each])[:20])
def test_another_version_gives_the_same_or_names_the_one_to_install(position, tmp_path):
    fit, path = fitted(WITHOUT_ROWS[position]), tmp_path / "fit.model"
    assert_same(ef.load(from_another_version(fit, path)), fit)

    def otherwise(record):
        record["answers"] = [each + 0.001 for each in record["answers"]]

    with pytest.raises(ef.EnsembleFormulaError, match=r"pip install scikit-learn==1\.0\.2`"):
        ef.load(from_another_version(fit, path, otherwise))


def test_an_option_that_the_saving_version_lacked_takes_its_default(tmp_path):
    fit = fitted(linear_model.Ridge())
    path = from_another_version(fit, tmp_path / "fit.model")
    older = copy.deepcopy(fit.estimator)
    del older.positive
    entries = unpacked(path)
    loaded = ef.load(packed(entries | {"estimators/2.skops": skops.io.dumps(older)}, path))
    assert loaded.estimator.get_params() == fit.estimator.get_params()


def test_a_tree_gains_what_the_saving_version_lacked():
    estimator = fitted(tree.DecisionTreeRegressor()).estimator
    rows = np.random.default_rng(1).uniform(0, 3, (50, 3))
    expected = estimator.predict(rows)
    _, arguments, state = estimator.tree_.__reduce__()
    state["nodes"] = state["nodes"][["left_child", "right_child", "feature", "threshold"]]
    estimator.tree_ = estimator_versions._compiled_tree(arguments[:3], state)
    assert np.array_equal(estimator.predict(rows), expected)


def test_calibration_that_changed_in_silence_is_refused_without_saved_answers(tmp_path):
    other = "1.9.1" if estimator_versions._calibrates_logits(sklearn.__version__) else "1.10.0"
    fit, path = fitted(WITHOUT_ROWS[0]), tmp_path / "fit.model"
    from_another_version(fit, path, lambda record: record.pop("answers"), other)
    with pytest.raises(ef.EnsembleFormulaError, match=f"calibrated.*scikit-learn=={other}"):
        ef.load(path)
