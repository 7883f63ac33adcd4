"""Plots for a treatment's effect."""
