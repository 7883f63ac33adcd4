"""The default learner: ridge regression on blocks of features that a search chooses."""
