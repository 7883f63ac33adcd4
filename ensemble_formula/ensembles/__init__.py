"""Models made of other models, and the resampling that they need."""
