"""Formulas as text and syntax trees. Nothing here knows any data."""
