"""What survives saving, and what a file must not hold."""

import copy
import os
import pickle
import signal
import subprocess
import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.model_selection import KFold

import ensemble_formula as ef
from ensemble_formula.persistence import archive
from ensemble_formula.persistence.classes import marked
from tests.every_model import NAMES, SPECS, example_table, fit_model, members
from tests.persistence.model_files import records, unpacked
from tests.saved.make import results

ROWS = 157  # a length that nothing else in a model has
TABLE = example_table(ROWS).assign(notes=[f"private note {i}" for i in range(ROWS)])
TABLE.attrs["owner"] = "private owner"
NEW = example_table(12, seed=2)
every_model = pytest.mark.parametrize("name", NAMES)


@cache
def fitted(name):
    return fit_model(name, TABLE)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.model"


@pytest.fixture
def reloaded(path):
    def save_and_load(fit, keep_data=False, **options):
        ef.save(fit, path, keep_data)
        return ef.load(path, **options)

    return save_and_load


def assert_same_results(left, right, new=NEW):
    # repr spells out every digit, and makes NaN equal to NaN.
    assert repr(results(left, new)) == repr(results(right, new))


def assert_no_rows(path):
    content = b"".join(unpacked(path).values())
    assert b"private" not in content
    assert b"row 1" not in content
    # The only tables are findings with a row for each member.
    fit = ef.load(path)
    tables = [each for each in records(path) if "table" in each]
    findings = [getattr(fit, name) for name in marked(type(fit), "finding")]
    by_member = [each for each in findings if isinstance(each, pd.DataFrame)]
    assert len(tables) == len(by_member)
    assert all(len(each) <= len(fit.members) + 1 for each in by_member)
    assert not [each for each in records(path) if each.get("class") in ("Frame", "Folds")]
    listed = records(path)
    # An ensemble's intervals rest on quantiles of its errors, of which there are many.
    quantiles = [each["fields"] for each in listed if each.get("class") == "Calibration"]
    allowed = {each[name]["record"] for each in quantiles for name in ("levels", "scores")}
    shapes = {n: each["array"]["shape"] for n, each in enumerate(listed) if "array" in each}
    assert {number for number, shape in shapes.items() if ROWS in shape} <= allowed


@every_model
def test_everything_that_needs_no_rows_survives_without_them(name, reloaded, path):
    fit = fitted(name)
    loaded = reloaded(fit)
    assert_no_rows(path)
    assert type(loaded) is type(fit)
    assert repr(loaded.spec) == repr(fit.spec)
    assert_same_results(loaded, fit)
    assert_frame_equal(loaded.augment(NEW), fit.augment(NEW), check_exact=True)
    for twin in pickle.loads(pickle.dumps(loaded)), copy.deepcopy(loaded):
        assert twin.predict(NEW).equals(fit.predict(NEW))
    ef.save(loaded, path)
    assert_same_results(ef.load(path), fit)


@every_model
def test_what_needs_rows_asks_for_them_and_then_works(name, reloaded):
    fit, table = fitted(name), TABLE if name in SPECS else example_table(seed=1)
    loaded = reloaded(fit)
    for method in loaded.predict, loaded.augment, loaded.rows:
        with pytest.raises(ef.EnsembleFormulaError, match=r"Pass (new)?data="):
            method()
    with pytest.raises(ef.EnsembleFormulaError, match="Pass data="):
        loaded.update(subset="z > -1")
    assert loaded.rows(table).digest() == fit.rows().digest()
    with pytest.raises(ef.EnsembleFormulaError, match="not the table"):
        loaded.rows(table[::-1])
    ef.set_seed(7)
    assert loaded.update(data=table).predict(NEW).equals(fit.predict(NEW))


@every_model
def test_kept_data_gives_everything_but_unused_columns(name, reloaded, path):
    fit = fitted(name)
    loaded = reloaded(fit, keep_data=True)
    assert b"private" not in b"".join(unpacked(path).values())
    assert_same_results(loaded, fit)
    assert loaded.predict().equals(fit.predict())
    augmented = loaded.augment()
    assert_frame_equal(augmented, fit.augment()[augmented.columns], check_exact=True)
    assert set(loaded.rows().frame.table) == {fit.response.label, "x", "z", "g"}
    assert_same_results(reloaded(loaded), fit)
    assert_no_rows(path)


@pytest.mark.parametrize("name", ["lm", "logistic"])
def test_a_regressions_diagnostics_come_back_with_its_table(name, reloaded):
    fit = fitted(name)
    loaded = reloaded(fit)
    for method in "residuals", "fitted", "hatvalues", "cooks_distance", "rstandard", "rstudent":
        with pytest.raises(ef.EnsembleFormulaError, match="Pass data="):
            getattr(loaded, method)()
        assert_series_equal(getattr(loaded, method)(data=TABLE), getattr(fit, method)())
    assert_frame_equal(loaded.vcov("HC3", data=TABLE), fit.vcov("HC3"))
    assert_frame_equal(loaded.confint(data=TABLE), fit.confint())
    assert_frame_equal(ef.anova(loaded, data=TABLE), ef.anova(fit))
    with pytest.raises(ef.EnsembleFormulaError, match="Pass data="):
        loaded.plot()
    figure = loaded.plot(data=TABLE)
    assert isinstance(figure, Figure)
    assert [each.get_title() for each in figure.axes] == [a.get_title() for a in fit.plot().axes]


def test_other_weights_are_not_taken_for_the_training_rows(reloaded):
    loaded = reloaded(ef.lm("y ~ z", TABLE, weights="x"))
    with pytest.raises(ef.EnsembleFormulaError, match="not the table"):
        loaded.residuals(data=TABLE.assign(x=1.0))


def test_a_tiny_regression_shows_quartiles_in_place_of_labelled_residuals(reloaded):
    fit = ef.lm("y ~ x", TABLE[:6])
    assert TABLE.index[0] in str(fit.summary())
    assert TABLE.index[0] not in str(reloaded(fit).summary())
    assert str(reloaded(fit).summary()).endswith(str(fit.summary()).partition("Coefficients")[2])
    assert str(reloaded(fit, keep_data=True).summary()) == str(fit.summary())


GROUPS = [f"private group {i % 20}" for i in range(ROWS)]
WEIGHTS = np.linspace(1, 2, ROWS)
ROW_OPTIONS = {
    "weights": lambda: ef.Lm("y ~ x", weights=pd.Series(WEIGHTS, TABLE.index)),
    "subset": lambda: ef.Glm("y ~ x", subset=(TABLE.z > -1).tolist()),
    "groups": lambda: ef.Ensemble("y ~ x", members=members(), folds=3, groups=GROUPS),
    "time": lambda: ef.Ensemble(
        "y ~ x", members=members(), folds=3, time=pd.date_range("2020", periods=ROWS, tz="UTC")
    ),
    "folds": lambda: ef.Ensemble("y ~ x", members=members(), folds=np.arange(ROWS) % 3),
    "splitter": lambda: ef.Ensemble("y ~ x", members=members(), folds=KFold(3)),
    "member": lambda: ef.Ensemble("y ~ x", members={"a": ef.Lm(weights=WEIGHTS)}, folds=3),
    "learner": lambda: ef.Bagging("y ~ x", learner=ef.Lm(weights=WEIGHTS), nbagg=3),
    "case_weights": lambda: ef.Ranger("y ~ x", num_trees=5, case_weights=WEIGHTS, keep_inbag=True),
    "valids": lambda: ef.LightGBM("y ~ x", 5, valids=TABLE),
}


@pytest.mark.parametrize("option", ROW_OPTIONS)
def test_options_with_a_value_for_each_row_are_saved_only_on_request(option, reloaded, path):
    ef.set_seed(3)
    fit = ROW_OPTIONS[option]().fit(TABLE)
    loaded = reloaded(fit)
    assert_no_rows(path)
    assert_same_results(loaded, fit)
    with pytest.raises(ef.EnsembleFormulaError, match="keep_data=True"):
        loaded.update(data=TABLE)
    kept = reloaded(fit, keep_data=True)
    assert b"private note" not in b"".join(unpacked(path).values())
    assert_same_results(kept, fit)
    ef.set_seed(3)
    assert kept.spec.fit(kept.rows().frame.table).predict(NEW).equals(fit.predict(NEW))


def test_a_short_list_of_weights_is_withheld_too(reloaded, path):
    fit = ef.lm("y ~ 1", TABLE[:8], weights=[1.125, 2, 3, 4, 5, 6, 7, 8])
    assert str(reloaded(fit).summary()) == str(fit.summary())
    assert b"1.125" not in unpacked(path)["model.json"]


def test_kept_data_has_the_columns_that_options_name(reloaded):
    fit = ef.lm("y ~ g", TABLE, weights="x", subset="z > -1")
    loaded = reloaded(fit, keep_data=True)
    assert list(loaded.rows().frame.table) == ["y", "x", "z", "g"]
    assert_series_equal(loaded.update().coef(), fit.coef())


@pytest.mark.filterwarnings("ignore:As in R")
def test_a_column_that_the_formula_takes_out_is_not_kept(reloaded, path):
    table = TABLE[["y", "x", "notes"]].assign(notes=TABLE.notes.mask(TABLE.z > 1))
    fit = ef.lm("y ~ . - notes", table)
    loaded = reloaded(fit, keep_data=True)
    assert b"private" not in b"".join(unpacked(path).values())
    assert_same_results(loaded.update(), fit)


def test_an_unused_column_with_a_members_name_is_not_kept(reloaded, path):
    table = TABLE.rename(columns={"notes": "forest"})
    reloaded(ef.ensemble("y ~ x", table, members(), "y ~ lm + forest", folds=3), keep_data=True)
    assert b"private" not in b"".join(unpacked(path).values())


COLUMNS = {
    "intervals": pd.cut(TABLE.z, 3),
    "ordered": pd.Categorical(TABLE.g, ["c", "B", "a", "never"], ordered=True),
    "numbered": pd.Categorical(TABLE.x.round().astype(int)),
    "flags": TABLE.z > 0,
    "nullable": TABLE.x.round().astype("Int64").mask(TABLE.z > 1),
    "objects": TABLE.g.astype(object),
    "accents": TABLE.g.map({"a": "é", "B": "日本", "c": '"\\\n'}),
    "dates": pd.Timestamp("2020") + pd.to_timedelta((TABLE.z * 99).round(), "D"),
    "single": TABLE.z.astype("float32"),
}


@pytest.mark.parametrize("keep_data", [False, True])
@pytest.mark.parametrize("kind", COLUMNS)
def test_columns_of_every_type(kind, keep_data, reloaded):
    table = TABLE.assign(v=COLUMNS[kind])
    fit = ef.lm("y ~ x + v", table)
    loaded = reloaded(fit, keep_data)
    assert_same_results(loaded, fit, table)
    assert_same_results(loaded.update(data=None if keep_data else table), fit, table)


@pytest.mark.parametrize("labels", [(False, True), (1, 2), (0.5, 1.5), ("01", "1")])
def test_class_labels_keep_their_type(labels, reloaded):
    table = TABLE.assign(c=pd.Categorical.from_codes((TABLE.z > 0).astype(int), labels))
    assert repr(reloaded(ef.tree("c ~ z", table)).classes) == repr(labels)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 5 + ROWS),
        pd.date_range("2020", periods=ROWS, name="x"),
        pd.MultiIndex.from_arrays([TABLE.g, range(ROWS)]),
        pd.Index([7] * ROWS),
    ],
)
def test_kept_rows_keep_their_labels(index, reloaded):
    fit = ef.lm("y ~ x", TABLE.set_axis(index))
    assert_series_equal(reloaded(fit, True).residuals(), fit.residuals(), check_freq=False)


def test_contrasts_of_ones_own(reloaded):
    matrix = pd.DataFrame({"up": [1, 0, -1], "mid": [0.5, -1, 0.5]}, ["a", "B", "c"])
    for given_as in matrix, matrix.to_numpy(), matrix.to_numpy().tolist():
        fit = ef.lm("y ~ g", TABLE, contrasts={"g": given_as})
        assert_same_results(reloaded(fit), fit)


def test_a_quantile_forest_keeps_its_intervals_and_no_rows(reloaded, path):
    fit = ef.ranger("y ~ x + z", TABLE, num_trees=30, quantreg=True)
    assert "prediction" in results(fit, NEW)["tables"]
    assert_same_results(reloaded(fit), fit)
    assert_no_rows(path)


@pytest.mark.parametrize(
    "parameters",
    [
        {"linear_tree": True},
        {"boosting": "dart"},
        {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1},
        {"monotone_constraints": [1, -1, 0], "interaction_constraints": [[1, 2], [3]]},
        {"min_data_in_leaf": 500},
        {"min_data_per_group": 3, "reg_sqrt": True, "metric": ["l1", "l2"]},
        {"objective": "lambdarank", "groups": "g"},
        {"objective": "rank_xendcg", "groups": "g"},
        *(
            {"objective": name}
            for name in ("l1", "huber", "fair", "poisson", "quantile", "mape", "tweedie", "ova")
        ),
        {"objective": "xentropy"},
        {"objective": "xentlambda"},
    ],
    ids=str,
)
def test_every_text_that_lightgbm_writes_is_accepted(parameters, reloaded):
    table = TABLE.assign(y=(TABLE.y > 7).astype(float), z=TABLE.z.mask(TABLE.y > 10))
    fit = ef.lightgbm("y ~ x + z + g", table, 5, **parameters)
    assert reloaded(fit).predict(table).equals(fit.predict(table))


def test_own_functions_are_asked_for_again(reloaded, path):
    own = {"half": lambda x: x / 2}
    fit = ef.ensemble("y ~ half(x)", TABLE, members(), folds=3, functions=own)
    assert_same_results(reloaded(fit, functions=own), fit)
    with pytest.raises(ef.EnsembleFormulaError, match=r"functions=\{'half': \.\.\.\}"):
        ef.load(path)


def test_a_metric_of_ones_own(reloaded):
    fits = {"a": fitted("lm"), "b": fitted("ranger")}
    own = {"method": lambda actual, predicted: np.abs(actual - predicted).max()}
    fit = ef.average(fits, NEW, **own)
    assert_same_results(reloaded(fit, functions=own), fit)


def test_two_functions_of_one_name_are_refused(path):
    fits = [ef.lm("y ~ f(x)", TABLE, functions={"f": each}) for each in (np.sqrt, np.log)]
    with pytest.raises(ef.EnsembleFormulaError, match="two different functions named 'f'"):
        ef.save(ef.average(fits), path)


def test_a_shared_member_is_written_once(reloaded, path):
    inner = ef.average({"a": fitted("ranger"), "b": fitted("lm")})
    loaded = reloaded(ef.average({"inner": inner, "again": fitted("ranger")}))
    assert loaded.members["again"] is loaded.members["inner"].members["a"]
    assert [each.get("class") for each in records(path)].count("Forest") == 1


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats()
        | st.text()
        | arrays.from_dtype(np.dtype("float32"))
        | arrays.arrays(
            st.sampled_from(["?", "u1", "i4", "f8"]), arrays.array_shapes(min_dims=0, min_side=0)
        ).flatmap(lambda array: st.sampled_from([array, array.T])),
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(st.text() | st.integers(), inner)
        ),
    )
)
def test_plain_data_of_any_shape_comes_back_across_blocks(reloaded, monkeypatch, value):
    monkeypatch.setattr(archive, "BLOCK_BYTES", 200)
    fit = copy.copy(fitted("lm"))
    object.__setattr__(fit, "spec", ef.Lm(contrasts={"any": value}))
    with np.printoptions(floatmode="unique", threshold=10**6):
        assert repr(reloaded(fit).spec.contrasts["any"]) == repr(value)


def test_mistakes_are_named(path, tmp_path):
    fit = fitted("lm")
    (tmp_path / "pickled").write_bytes(pickle.dumps(fit))
    for call, message in [
        (lambda: ef.save(path, fit), "fitted model and then the name of a file"),
        (lambda: ef.save(fit.spec, path), "fitted model"),
        (lambda: ef.save(fit, path, keep_data="no"), "True or False"),
        (lambda: ef.save(fit, tmp_path), "folder"),
        (lambda: ef.save(fit, tmp_path / "absent" / "fit.model"), "does not exist"),
        (lambda: ef.load(path), "No such file"),
        (lambda: ef.load(tmp_path), "Cannot load"),
        (lambda: ef.load(fit), "name of a file"),
        (lambda: ef.load(path, functions=[abs]), "map names to functions"),
        (lambda: ef.load(tmp_path / "pickled"), "Pickles"),
    ]:
        with pytest.raises(ef.EnsembleFormulaError, match=message):
            call()
    assert os.listdir(tmp_path) == ["pickled"]


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_the_old_file_whole(killed, path):
    ef.save(fitted("logistic"), path)
    before = path.read_bytes()
    # Past this size limit a write fails, as on a full disk, or the system kills the process.
    script = f"""
import resource, signal, sys
import ensemble_formula as ef
from ensemble_formula.persistence.classes import marked
fit, save = ef.load(sys.argv[1]), ef.save
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
save(fit, sys.argv[1])
"""
    done = subprocess.run([sys.executable, "-Bc", script, path], capture_output=True, text=True)
    assert path.read_bytes() == before
    if killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert "earlier file is unchanged" in done.stderr
        assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_replacing_keeps_permissions_and_links(path):
    path.write_text("old")
    path.chmod(0o600)
    (link := path.with_name("latest.model")).symlink_to(path)
    with warnings.catch_warnings(action="error"):
        ef.save(fitted("lm"), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert ef.load(path).nobs == ROWS
