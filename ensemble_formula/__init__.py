"""R's lm, ranger and lightgbm, and the ensembles built from them."""

import lazy_loader

__version__ = "0.1.0"

# Each public name loads its libraries on first use. Editors read __init__.pyi instead, which
# `python -m tests.make_stub` writes from this table and the functions' signatures.
_BY_MODULE = {
    "core.fit": "Fit",
    "core.spec": "Spec",
    "ensembles.averaging": "average stack",
    "ensembles.ensemble_fit": "EnsembleFit",
    "ensembles.ensemble": "Ensemble ensemble",
    "ensembles.repeated.adaboost": "AdaBoost AdaBoostFit adaboost",
    "ensembles.repeated.bagging": "Bagging BaggingFit bagging",
    "errors": "EnsembleFormulaError EnsembleFormulaWarning",
    "evaluation.bias_variance": "bias_variance",
    "evaluation.compare": "compare plot_predictions",
    "evaluation.cross_validation": "cross_validate",
    "evaluation.split": "split",
    "explain.anova": "anova",
    "explain.debiased.effects": "Effects effects",
    "explain.debiased.importance": "vimp",
    "explain.debiased.treatment": "TreatmentEffect treatment_effect",
    "explain.decision_regions": "plot_decision_regions",
    "explain.marginal.averages": "avg_comparisons avg_predictions avg_slopes",
    "explain.marginal.collinearity": "vif",
    "explain.marginal.hypotheses": "linear_hypothesis",
    "explain.marginal.means": "emmeans",
    "explain.partial_dependence": "partial_dependence",
    "explain.regression_table": "regression_table",
    "explain.selection": "drop1 step",
    "explain.shap.values": "shap_values",
    "formula": "model_matrix",
    "io.read_table": "read_table",
    "models.forest.ranger": "Ranger ranger",
    "models.forest.ranger_fit": "RangerFit",
    "models.lightgbm": "LightGBM LightGBMFit lightgbm",
    "models.linear.glm": "Glm GlmFit glm",
    "models.linear.lm": "Lm LmFit lm",
    "models.sklearn.estimators": "FormulaClassifier FormulaRegressor",
    "models.sklearn.member": "Sklearn SklearnFit",
    "models.boosting.boosting": "Boosting",
    "models.smooth.additive": "Additive Ridged",
    "models.smooth.deep": "Deep",
    "models.smooth.kernel": "Kernel",
    "models.smooth.linear_trees": "LinearTrees",
    "models.smooth.shallow": "Neural",
    "models.tree.tree": "Tree TreeFit tree",
    "persistence.saving": "load save",
    "reports.report": "report",
    "runtime.rng": "runif sample set_seed",
}
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    ["datasets", "extend"],
    {module: names.split() for module, names in _BY_MODULE.items()},
)
