"""What every model is made of: Spec, Fit, Training, Response and the coefficient table."""
