"""Tables read from files, saved models and reports."""
