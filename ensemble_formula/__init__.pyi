# Written by `python -m tests.make_stub`. Do not edit.
# ruff: noqa: E501, RUF100

from collections.abc import Mapping, Sequence
from typing import Any

from . import datasets as datasets
from . import extend as extend
from .core.fit import Fit as Fit
from .core.spec import Spec as Spec
from .core.training import Functions, RowValues, Table, Withheld
from .ensembles.averaging import average as average
from .ensembles.averaging import stack as stack
from .ensembles.combining.combiners import Method
from .ensembles.default_members import Effort
from .ensembles.ensemble import Ensemble as Ensemble
from .ensembles.ensemble import Member
from .ensembles.ensemble_fit import EnsembleFit as EnsembleFit
from .ensembles.repeated.adaboost import AdaBoost as AdaBoost
from .ensembles.repeated.adaboost import AdaBoostFit as AdaBoostFit
from .ensembles.repeated.bagging import Bagging as Bagging
from .ensembles.repeated.bagging import BaggingFit as BaggingFit
from .errors import EnsembleFormulaError as EnsembleFormulaError
from .errors import EnsembleFormulaWarning as EnsembleFormulaWarning
from .evaluation.bias_variance import bias_variance as bias_variance
from .evaluation.compare import compare as compare
from .evaluation.compare import plot_predictions as plot_predictions
from .evaluation.cross_validation import cross_validate as cross_validate
from .evaluation.making_folds import Splitter
from .evaluation.split import split as split
from .explain.anova import anova as anova
from .explain.debiased.effects import Effects as Effects
from .explain.debiased.effects import effects as effects
from .explain.debiased.importance import vimp as vimp
from .explain.debiased.treatment import TreatmentEffect as TreatmentEffect
from .explain.debiased.treatment import treatment_effect as treatment_effect
from .explain.decision_regions import plot_decision_regions as plot_decision_regions
from .explain.marginal.averages import avg_comparisons as avg_comparisons
from .explain.marginal.averages import avg_predictions as avg_predictions
from .explain.marginal.averages import avg_slopes as avg_slopes
from .explain.marginal.collinearity import vif as vif
from .explain.marginal.hypotheses import linear_hypothesis as linear_hypothesis
from .explain.marginal.means import emmeans as emmeans
from .explain.partial_dependence import partial_dependence as partial_dependence
from .explain.regression_table import regression_table as regression_table
from .explain.selection import drop1 as drop1
from .explain.selection import step as step
from .explain.shap.values import shap_values as shap_values
from .formula import model_matrix as model_matrix
from .io.read_table import read_table as read_table
from .models.boosting.boosting import Boosting as Boosting
from .models.forest.ranger import Ranger as Ranger
from .models.forest.ranger_fit import RangerFit as RangerFit
from .models.forest.ranger_options import ByClass
from .models.lightgbm import LightGBM as LightGBM
from .models.lightgbm import LightGBMFit as LightGBMFit
from .models.linear.glm import Glm as Glm
from .models.linear.glm import GlmFit as GlmFit
from .models.linear.lm import Lm as Lm
from .models.linear.lm import LmFit as LmFit
from .models.sklearn.estimators import FormulaClassifier as FormulaClassifier
from .models.sklearn.estimators import FormulaRegressor as FormulaRegressor
from .models.sklearn.member import Sklearn as Sklearn
from .models.sklearn.member import SklearnFit as SklearnFit
from .models.smooth.additive import Additive as Additive
from .models.smooth.additive import Ridged as Ridged
from .models.smooth.deep import Deep as Deep
from .models.smooth.kernel import Kernel as Kernel
from .models.smooth.linear_trees import LinearTrees as LinearTrees
from .models.smooth.shallow import Neural as Neural
from .models.tree.tree import Tree as Tree
from .models.tree.tree import TreeFit as TreeFit
from .persistence.saving import load as load
from .persistence.saving import save as save
from .reports.report import report as report
from .runtime.rng import runif as runif
from .runtime.rng import sample as sample
from .runtime.rng import set_seed as set_seed

__version__: str

def ensemble(
    formula: str,
    data: Table,
    members: Mapping[str, Member] | Sequence[Member] | None = None,
    method: Method = "auto",
    folds: int | RowValues | Splitter = None,
    family: str | None = None,
    *,
    weights: RowValues = None,
    subset: RowValues = None,
    na_action: str = "learn",
    functions: Functions = None,
    learner: Spec | None = None,
    groups: RowValues = None,
    time: RowValues = None,
    effort: Effort = "normal",
    seed: int | None = None,
    num_threads: int | None = None,
) -> EnsembleFit:
    r"""Fit several models, and combine them by their cross-validated predictions.

    Parameters
    ----------
    formula : str
        An R formula, such as `"y ~ x + log(z)"`. A member may leave it to its ensemble.
    data : DataFrame or dict of columns
        The table to fit to. A polars or Arrow table will also do.
    members : dict or list, default None
        Specs, fits (whose specs are used) or names of default members, such as "additive" or
        "ranger". A spec with no formula takes the ensemble's. Without any, the default members
        that suit the table are used.
    method : str or callable, default 'auto'
        How to combine. "equal", "median", "aic", "aicc" and "bic" learn nothing from held-out
        rows. "auto", "simplex", "nnls", "greedy" and "min_variance" do, as does a stacker's formula
        such as `"y ~ a * b"`, or the inverse of an error: "rmse", "mse", "mae", "log_loss", "brier"
        or `function(actual, predicted)`.
    folds : int, str, array of shape (rows,) or splitter, default None
        A count, each row's fold, or a scikit-learn splitter. By default 10, or 5 for the default
        members unless `effort` is "thorough".
    family : {"gaussian", "binomial"}, default None
        "binomial" makes classes of 0 and 1.
    weights : str or array of shape (rows,), default None
        Each row's weight: a column name, an expression or one value per row.
    subset : str or array of shape (rows,), default None
        The rows to use: a condition such as `"age > 50"`, or True or False for each row.
    na_action : str, default 'learn'
        For rows with missing values: "omit" drops them, "exclude" also keeps their place in
        results, "fail" refuses them, and "learn", in models that can, uses them.
    functions : dict of callables, default None
        Functions of your own that the formula may call, by name.
    learner : Spec | None, default None
        What fits a stacker's formula: by default `Lm()`, or for classes a logistic model of the
        members' probabilities.
    groups : str or array of shape (rows,), default None
        Rows that belong together. They stay in one fold, and count as one in standard errors.
    time : str or array of shape (rows,), default None
        Each period is predicted from the earlier ones only.
    effort : {"quick", "normal", "thorough"}, default 'normal'
        How much time the default members get: about half the usual, or five times.
    seed : int | None, default None
        Fixes everything that is random. Without it, a seed is drawn from the stream that `set_seed`
        starts.
    num_threads : int | None, default None
        The most threads to use; by default, one for each core. It does not change the results.

    Returns
    -------
    EnsembleFit

    Examples
    --------
    >>> rows = pd.DataFrame({"x": np.linspace(0, 6, 60)}).eval("y = sin(x)")
    >>> fit = ef.ensemble("y ~ x", rows, seed=1)
    >>> fit.predict({"x": [1.57]}).round(1).tolist()
    [1.0]
    """

def adaboost(
    formula: str,
    data: Table,
    mfinal: int = 100,
    learner: Spec | None = None,
    *,
    weights: RowValues = None,
    subset: RowValues = None,
    na_action: str = "learner",
    functions: Functions = None,
    seed: int | None = None,
    num_threads: int | None = None,
    coeflearn: str | None = None,
    boos: bool = False,
) -> AdaBoostFit:
    r"""Boost a classifier for up to `mfinal` rounds. The learner is a stump unless one is given.

    With C the weight that a learner classifies correctly and W the rest, its own weight is
    ln(C / W) under `coeflearn="Freund"`, the default for two classes; half of that under
    "Breiman"; and ln(K - 1) more under "Zhu", the default for K > 2 classes.

    Parameters
    ----------
    formula : str
        An R formula, such as `"y ~ x + log(z)"`. A member may leave it to its ensemble.
    data : DataFrame or dict of columns
        The table to fit to. A polars or Arrow table will also do.
    mfinal : int, default 100
        The most rounds.
    learner : Spec | None, default None
        The model to repeat, as a spec without a formula. By default a tree: full-grown for bagging,
        and a stump for boosting.
    weights : str or array of shape (rows,), default None
        Each row's weight: a column name, an expression or one value per row.
    subset : str or array of shape (rows,), default None
        The rows to use: a condition such as `"age > 50"`, or True or False for each row.
    na_action : str, default 'learner'
        For rows with missing values. "learner" leaves the choice to the learner; otherwise "learn",
        "omit", "exclude" or "fail".
    functions : dict of callables, default None
        Functions of your own that the formula may call, by name.
    seed : int | None, default None
        Fixes everything that is random. Without it, a seed is drawn from the stream that `set_seed`
        starts.
    num_threads : int | None, default None
        The most threads to use; by default, one for each core. It does not change the results.
    coeflearn : {"Freund", "Breiman", "Zhu"}, default None
        The rule for a learner's weight. By default "Freund" for two classes, and "Zhu" for more.
    boos : bool, default False
        Whether to fit each learner to a sample drawn by weight, for one that takes no weights.

    Returns
    -------
    AdaBoostFit
        The learners and their weights.

    Examples
    --------
    >>> table = {"x": range(8), "y": list("aaabbbba")}
    >>> fit = ef.adaboost("y ~ x", table, mfinal=3)
    >>> fit.coef().round(2).tolist()
    [1.95, 1.3, 1.5]
    >>> "".join(fit.predict())
    'aaabbbba'
    """

def bagging(
    formula: str,
    data: Table,
    nbagg: int = 25,
    learner: Spec | None = None,
    *,
    weights: RowValues = None,
    subset: RowValues = None,
    na_action: str = "learner",
    functions: Functions = None,
    seed: int | None = None,
    num_threads: int | None = None,
    ns: float | None = None,
    replace: bool | None = None,
    max_features: float | None = None,
    aggregation: str | None = None,
    coob: bool = True,
) -> BaggingFit:
    r"""Fit `learner`, by default a full-grown tree, to `nbagg` bootstrap samples.

    Numbers are predicted by the learners' mean, and classes by their vote or, with
    `aggregation="average"`, by their mean probabilities.

    Parameters
    ----------
    formula : str
        An R formula, such as `"y ~ x + log(z)"`. A member may leave it to its ensemble.
    data : DataFrame or dict of columns
        The table to fit to. A polars or Arrow table will also do.
    nbagg : int, default 25
        The number of samples, each with its learner.
    learner : Spec | None, default None
        The model to repeat, as a spec without a formula. By default a tree: full-grown for bagging,
        and a stump for boosting.
    weights : str or array of shape (rows,), default None
        Each row's weight: a column name, an expression or one value per row.
    subset : str or array of shape (rows,), default None
        The rows to use: a condition such as `"age > 50"`, or True or False for each row.
    na_action : str, default 'learner'
        For rows with missing values. "learner" leaves the choice to the learner; otherwise "learn",
        "omit", "exclude" or "fail".
    functions : dict of callables, default None
        Functions of your own that the formula may call, by name.
    seed : int | None, default None
        Fixes everything that is random. Without it, a seed is drawn from the stream that `set_seed`
        starts.
    num_threads : int | None, default None
        The most threads to use; by default, one for each core. It does not change the results.
    ns : float | None, default None
        The size of a sample: a count of rows, or a share up to 1.0. By default all the rows, or
        0.632 of them without replacement.
    replace : bool | None, default None
        Whether rows are drawn with replacement. By default they are, unless `ns` is smaller than
        the table.
    max_features : float | None, default None
        A count or share of the terms, drawn at random for each learner. By default all.
    aggregation : {"majority", "average"}, default None
        For classes: the learners' vote, which is the default, or their mean probabilities.
    coob : bool, default True
        Whether to work out the out-of-bag error.

    Returns
    -------
    BaggingFit
        The learners, with their out-of-bag error.

    Examples
    --------
    >>> table = {"x": range(40), "y": ["low"] * 20 + ["high"] * 20}
    >>> fit = ef.bagging("y ~ x", table, learner=ef.Tree(max_depth=1), seed=1)
    >>> fit.predict({"x": [3, 33]}).tolist()
    ['low', 'high']
    """

def ranger(
    formula: str,
    data: Table,
    *,
    weights: RowValues = None,
    subset: RowValues = None,
    na_action: str = "learn",
    functions: Functions = None,
    num_trees: int = 500,
    mtry: int | None = None,
    importance: str = "none",
    probability: bool = False,
    min_node_size: int | None = None,
    min_bucket: int | None = None,
    max_depth: int | None = None,
    replace: bool = True,
    sample_fraction: float | ByClass | None = None,
    case_weights: RowValues = None,
    class_weights: ByClass | None = None,
    splitrule: str | None = None,
    num_random_splits: int = 1,
    always_split_variables: Sequence[str] = (),
    respect_unordered_factors: str | bool | None = None,
    scale_permutation_importance: bool = False,
    keep_inbag: bool = False,
    quantreg: bool = False,
    oob_error: bool = True,
    num_threads: int | None = None,
    verbose: bool = True,
    seed: int | None = None,
    classification: bool = False,
) -> RangerFit:
    r"""Grow a random forest: from the same seed, the one that R's `ranger` grows.

    A numeric response gives regression. A factor, text or boolean response, or
    `classification=True`, gives votes; `probability=True` gives class probabilities.

    Parameters
    ----------
    formula : str
        An R formula, such as `"y ~ x + log(z)"`. A member may leave it to its ensemble.
    data : DataFrame or dict of columns
        The table to fit to. A polars or Arrow table will also do.
    weights : str or array of shape (rows,), default None
        Each row's relative probability of being drawn. A row of weight 0 counts in no error.
    subset : str or array of shape (rows,), default None
        The rows to use: a condition such as `"age > 50"`, or True or False for each row.
    na_action : str, default 'learn'
        For rows with missing values: "omit" drops them, "exclude" also keeps their place in
        results, "fail" refuses them, and "learn", in models that can, uses them.
    functions : dict of callables, default None
        Functions of your own that the formula may call, by name.
    num_trees : int, default 500
        The number of trees.
    mtry : int | None, default None
        The variables tried at each node; by default the square root of their number, rounded down.
    importance : {"none", "impurity", "permutation"}, default 'none'
        What `importance()` measures. Impurity is recorded unless permutation is asked for.
    probability : bool, default False
        Whether to estimate the classes' probabilities, rather than count votes.
    min_node_size : int | None, default None
        A node with no more rows is not split. By default 5 for numbers, 1 for votes and 10 for
        probabilities.
    min_bucket : int | None, default None
        The fewest rows in a leaf; by default 1.
    max_depth : int | None, default None
        The most splits from the root to a leaf; by default no limit.
    replace : bool, default True
        Whether each tree's rows are drawn with replacement.
    sample_fraction : float, or list or dict with one for each class, default None
        The share of all rows that each tree draws: by default 1, or 0.632 without replacement.
    case_weights : str or array of shape (rows,), default None
        R's name for `weights`.
    class_weights : list in level order, or dict by label, default None
        Each class's weight in the Gini score and in a leaf's majority.
    splitrule : {"variance", "gini", "extratrees"}, default None
        By default "variance" for numbers and "gini" for classes.
    num_random_splits : int, default 1
        With "extratrees", the random thresholds tried for each variable.
    always_split_variables : collections.abc.Sequence[str], default ()
        Variables tried at every node, besides the `mtry` drawn.
    respect_unordered_factors : {"ignore", "order"}, default None
        "order" first sorts a factor's levels by their responses. By default they stay as declared.
    scale_permutation_importance : bool, default False
        Whether to divide permutation importance by its standard error.
    keep_inbag : bool, default False
        Whether to keep the counts for `inbag_counts()`.
    quantreg : bool, default False
        Whether to keep what quantiles and prediction intervals need.
    oob_error : bool, default True
        Whether to work out the out-of-bag error.
    num_threads : int | None, default None
        The most threads to use; by default, one for each core. It does not change the results.
    verbose : bool, default True
        Whether a long fit shows a progress bar.
    seed : int | None, default None
        Fixes everything that is random. Without it, a seed is drawn from the stream that `set_seed`
        starts.
    classification : bool, default False
        Whether a numeric response is taken as classes.

    Returns
    -------
    RangerFit
        The forest, with its out-of-bag error.

    Examples
    --------
    >>> data = {"x": range(100), "y": [0] * 50 + [10] * 50}
    >>> fit = ef.ranger("y ~ x", data, seed=1)
    >>> fit.predict({"x": [10, 90]}).tolist(), round(fit.r_squared, 2)
    ([0.0, 10.0], 0.98)
    """

def lightgbm(
    formula: str,
    data: Table,
    nrounds: int = 100,
    *,
    params: Any = None,
    valids: Table | Withheld | None = None,
    early_stopping_rounds: int | None = None,
    groups: RowValues = None,
    weights: RowValues = None,
    subset: RowValues = None,
    na_action: str = "learn",
    functions: Functions = None,
    **more: Any,
) -> LightGBMFit:
    r"""Fit gradient-boosted trees, with the numbers that R's `lightgbm` gives.

    The objective follows the response unless `objective` names one.

    Parameters
    ----------
    formula : str
        An R formula, such as `"y ~ x + log(z)"`. A member may leave it to its ensemble.
    data : DataFrame or dict of columns
        The table to fit to. A polars or Arrow table will also do.
    nrounds : int, default 100
        The rounds of boosting.
    params : dict, default None
        LightGBM's own parameters, under any of their names.
    valids : DataFrame or dict of columns, default None
        Held-out rows. Prediction then uses the rounds up to their best score.
    early_stopping_rounds : int | None, default None
        Stop after so many rounds without a gain on `valids`.
    groups : str or array of shape (rows,), default None
        For a ranking objective, each row's query.
    weights : str or array of shape (rows,), default None
        Each row's weight: a column name, an expression or one value per row.
    subset : str or array of shape (rows,), default None
        The rows to use: a condition such as `"age > 50"`, or True or False for each row.
    na_action : str, default 'learn'
        For rows with missing values: "omit" drops them, "exclude" also keeps their place in
        results, "fail" refuses them, and "learn", in models that can, uses them.
    functions : dict of callables, default None
        Functions of your own that the formula may call, by name.
    **more : Any
        LightGBM's parameters as keywords, such as `learning_rate=0.05` or `objective="poisson"`.

    Returns
    -------
    LightGBMFit
        The boosted trees.

    Examples
    --------
    >>> fit = ef.lightgbm("y ~ x", {"x": range(100), "y": [0] * 50 + [10] * 50})
    >>> fit.predict({"x": [10, 90]}).round(1).tolist()
    [0.0, 10.0]
    """

def glm(
    formula: str,
    data: Table,
    family: str = "gaussian",
    *,
    weights: RowValues = None,
    subset: RowValues = None,
    na_action: str = "omit",
    functions: Functions = None,
    contrasts: str | Mapping[str, Any] | None = None,
    link: str | None = None,
    variance: str | None = None,
    start: Sequence[float] | None = None,
    epsilon: float = 1e-08,
    maxit: int = 25,
) -> GlmFit:
    r"""Fit a generalised linear model.

    Separated data and a fit that does not converge give a warning, and a note in the summary.

    Parameters
    ----------
    formula : str
        An R formula, such as `"y ~ x + log(z)"`. A member may leave it to its ensemble.
    data : DataFrame or dict of columns
        The table to fit to. A polars or Arrow table will also do.
    family : str, default 'gaussian'
        "gaussian", "binomial", "poisson", "Gamma", "inverse.gaussian", "quasibinomial",
        "quasipoisson" or "quasi". It may be written as in R: "binomial(link = 'probit')".
    weights : str or array of shape (rows,), default None
        Each row's weight: a column name, an expression or one value per row.
    subset : str or array of shape (rows,), default None
        The rows to use: a condition such as `"age > 50"`, or True or False for each row.
    na_action : str, default 'omit'
        For rows with missing values: "omit" drops them, "exclude" also keeps their place in
        results, "fail" refuses them, and "learn", in models that can, uses them.
    functions : dict of callables, default None
        Functions of your own that the formula may call, by name.
    contrasts : str or dict, default None
        "contr.treatment", "contr.sum", "contr.helmert" or "contr.poly", for all factors or by
        factor.
    link : str | None, default None
        Such as "logit", "probit" or "log"; by default, the family's own.
    variance : str | None, default None
        For "quasi": "constant", "mu(1-mu)", "mu", "mu^2" or "mu^3".
    start : array of shape (coefficients,), default None
        The coefficients to start from.
    epsilon : float, default 1e-08
        The relative change in deviance at which the iterations stop.
    maxit : int, default 25
        The most iterations.

    Returns
    -------
    GlmFit

    Examples
    --------
    >>> table = {"died": [0, 0, 1, 0, 1, 1], "dose": [1, 2, 3, 4, 5, 6]}
    >>> fit = ef.glm("died ~ dose", table, family="binomial")
    >>> fit.predict({"dose": [5]}, type="response").round(3).tolist()
    [0.861]
    """

def lm(
    formula: str,
    data: Table,
    *,
    weights: RowValues = None,
    subset: RowValues = None,
    na_action: str = "omit",
    functions: Functions = None,
    contrasts: str | Mapping[str, Any] | None = None,
) -> LmFit:
    r"""Fit a linear model by least squares.

    A column that earlier ones determine is aliased: its coefficient is NaN.

    Parameters
    ----------
    formula : str
        An R formula, such as `"y ~ x + log(z)"`. A member may leave it to its ensemble.
    data : DataFrame or dict of columns
        The table to fit to. A polars or Arrow table will also do.
    weights : str or array of shape (rows,), default None
        Inverse variances: a column name, an expression or one value per row. A row of zero weight
        does not count.
    subset : str or array of shape (rows,), default None
        The rows to use: a condition such as `"age > 50"`, or True or False for each row.
    na_action : str, default 'omit'
        For rows with missing values: "omit" drops them, "exclude" also keeps their place in
        results, "fail" refuses them, and "learn", in models that can, uses them.
    functions : dict of callables, default None
        Functions of your own that the formula may call, by name.
    contrasts : str or dict, default None
        "contr.treatment", "contr.sum", "contr.helmert" or "contr.poly", for all factors or by
        factor.

    Returns
    -------
    LmFit

    Examples
    --------
    >>> fit = ef.lm("y ~ x", {"y": [1, 3, 2, 5], "x": [1, 2, 3, 4]})
    >>> fit.coef().round(2).tolist()[1], round(fit.r_squared, 4)
    (1.1, 0.6914)
    """

def tree(
    formula: str,
    data: Table,
    max_depth: int | None = None,
    *,
    weights: RowValues = None,
    subset: RowValues = None,
    na_action: str = "learn",
    functions: Functions = None,
    min_node_size: int = 1,
    min_bucket: int = 1,
    respect_unordered_factors: str = "order",
) -> TreeFit:
    r"""Fit one decision tree, by squared error for numbers and by Gini impurity for classes.

    It grows until its leaves are pure, and is not pruned.

    Parameters
    ----------
    formula : str
        An R formula, such as `"y ~ x + log(z)"`. A member may leave it to its ensemble.
    data : DataFrame or dict of columns
        The table to fit to. A polars or Arrow table will also do.
    max_depth : int | None, default None
        The most splits from the root to a leaf: 1 gives a stump. By default there is no limit.
    weights : str or array of shape (rows,), default None
        Each row's weight: a column name, an expression or one value per row.
    subset : str or array of shape (rows,), default None
        The rows to use: a condition such as `"age > 50"`, or True or False for each row.
    na_action : str, default 'learn'
        For rows with missing values: "omit" drops them, "exclude" also keeps their place in
        results, "fail" refuses them, and "learn", in models that can, uses them.
    functions : dict of callables, default None
        Functions of your own that the formula may call, by name.
    min_node_size : int, default 1
        A node with no more rows is not split.
    min_bucket : int, default 1
        The fewest rows in a leaf.
    respect_unordered_factors : {"order", "ignore"}, default 'order'
        "order" sorts an unordered factor's levels by their responses; "ignore" keeps their order.

    Returns
    -------
    TreeFit
        The tree.

    Examples
    --------
    >>> ef.tree("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 10, 10]}, max_depth=1)
    n= 4
    <BLANKLINE>
    node), split, n, deviance, yval
          * denotes terminal node
    <BLANKLINE>
    1) root 4 66  6
      2) x <= 2.5 2  2  2 *
      3) x > 2.5 2  0 10 *
    """
