"""The HTML page about a fitted model."""
