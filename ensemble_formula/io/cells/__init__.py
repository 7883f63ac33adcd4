"""Gives a file's columns their types."""
