"""Inference from flexible models: effects, treatment effects and importance."""
