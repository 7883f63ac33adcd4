"""Interventional SHAP values: how much of one prediction is owed to each variable."""
