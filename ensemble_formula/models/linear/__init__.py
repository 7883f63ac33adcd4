"""Linear and generalised linear models, and the tests and searches that compare them."""
