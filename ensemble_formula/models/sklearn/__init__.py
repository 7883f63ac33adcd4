"""scikit-learn's estimators as our models, and ours as its estimators."""
