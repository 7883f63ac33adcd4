"""The one way in to LightGBM."""
