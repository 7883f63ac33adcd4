"""Marginal effects, adjusted means and tests of hypotheses, by the delta method."""
