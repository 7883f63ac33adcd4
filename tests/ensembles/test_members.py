"""Members given by name, and members that hold rows out for themselves."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import ensemble_formula as ef
from ensemble_formula.core.declaring.records import record
from tests.ensembles.helpers import classed, curved


@pytest.mark.parametrize("table", [curved(60), classed(60)])
def test_naming_every_default_member_gives_the_default_ensemble(table):
    table = table.assign(x=table.x.mask(table.z > 1), w=np.arange(60) % 3 + 1)
    default = ef.ensemble("y ~ .", table, folds=2, weights="w", seed=1)
    named = ef.ensemble("y ~ .", table, list(default.members), folds=2, weights="w", seed=1)
    assert_frame_equal(named.held_out, default.held_out, check_exact=True)
    assert named.predict(table).equals(default.predict(table))


@pytest.mark.parametrize(
    ("members", "names"),
    [
        ("additive", ["additive"]),
        (["lm", ef.Lm("y ~ x"), "ridge"], ["lm_1", "lm_2", "ridge"]),
        ({"smooth": "additive", "line": ef.Lm()}, ["smooth", "line"]),
    ],
)
def test_names_mix_with_specs_and_are_saved(members, names, tmp_path):
    fit = ef.ensemble("y ~ .", curved(60), members, folds=2)
    ef.save(fit, tmp_path / "named.model")
    assert list(fit.members) == names
    assert ef.load(tmp_path / "named.model").spec == fit.spec


def test_a_named_member_is_sized_to_the_table():
    fits = (ef.ensemble("y ~ x", curved(rows), ["ranger"]) for rows in (50, 2000))
    assert [fit.members["ranger"].spec.num_trees for fit in fits] == [300, 100]


def test_a_wrong_name_is_told_the_right_ones():
    with pytest.raises(ef.EnsembleFormulaError, match=r"'lm', .*'boosting', not 'aditive'"):
        ef.Ensemble("y ~ .", members=["aditive"])
    with pytest.raises(ef.EnsembleFormulaError, match=r"classes no, yes.*'logistic', .*not 'lm'"):
        ef.ensemble("y ~ .", classed(60), ["lm"])
    with pytest.raises(ef.EnsembleFormulaError, match="not one of our models"):
        ef.average(["lm"])


@record
class CrossFitted(ef.Lm):
    def cross_fits(self, training, folds):
        return True

    def cross_fit(self, training, folds, threads=None, rival=None):
        estimates = training.kind.blank(len(training))
        for rest, test in folds:
            fit = self.fit_training(training.take(np.flatnonzero(rest)))
            estimates[test] = fit.estimate(training.frame.take(test))
        return self.fit_training(training), estimates


def test_members_that_cross_fit_themselves_get_the_folds_of_their_own_rows():
    def fitted(kind):
        members = {"a": kind("y ~ x"), "b": kind("y ~ z", subset="x > -1"), "c": ef.Lm()}
        return ef.ensemble("y ~ .", curved(80), members, seed=1)

    own = fitted(CrossFitted)
    assert_frame_equal(own.held_out, fitted(ef.Lm).held_out)
    assert "From 10 random folds; cross-fitted for a, b" in str(own.summary())


def test_plots_of_one_panel_draw_on_given_axes():
    from matplotlib.figure import Figure

    table = classed(80)
    fit = ef.ensemble("y ~ .", table, [ef.Glm(), ef.Glm("y ~ x")], "y ~ .", folds=3)
    for plot in (
        fit.plot,
        fit.plot_correlation,
        fit.plot_calibration,
        lambda ax: fit.plot(table, ax=ax),
        lambda ax: ef.plot_predictions(fit, table, ax=ax),
    ):
        ax = Figure().subplots()
        assert plot(ax=ax) is ax.figure
        assert ax.has_data()
