"""Boosting that chooses its own rounds and builds its own features."""
