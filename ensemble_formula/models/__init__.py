"""Specs and fits of single models."""
