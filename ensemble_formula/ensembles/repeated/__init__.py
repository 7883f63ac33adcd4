"""One learner fitted many times: bagging and AdaBoost."""
