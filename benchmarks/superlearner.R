# SuperLearner with lm (glm for classes), ranger and lightgbm, each at its defaults.

suppressMessages({
  library(SuperLearner)
  library(ranger)
  library(lightgbm)
})
threads <- as.integer(Sys.getenv("R_RANGER_NUM_THREADS", parallel::detectCores()))

# SL.lm and SL.glm stop at a level that a fold lacks, so they get indicator columns.
SL.linear <- function(Y, X, newX, family, ...) {
  columns <- function(x) data.frame(model.matrix(~ ., x)[, -1, drop = FALSE])
  learner <- if (family$family == "gaussian") SL.lm else SL.glm
  suppressWarnings(learner(Y, columns(X), columns(newX), family, ...))
}

SL.forest <- function(...) SL.ranger(..., num.threads = threads, verbose = FALSE)

SL.lightgbm <- function(Y, X, newX, family, ...) {
  factors <- unname(which(vapply(X, is.factor, TRUE)))
  rows <- lgb.Dataset(data.matrix(X), label = Y, categorical_feature = if (length(factors)) factors)
  objective <- if (family$family == "gaussian") "regression" else "binary"
  model <- lgb.train(list(objective = objective, num_threads = threads), rows, 100, verbose = -1)
  list(pred = predict(model, data.matrix(newX)), fit = list(object = model))
}

super_learner <- function(y, x, new_x = x[1, ], family = gaussian()) {
  SuperLearner(y, x, new_x, family, c("SL.linear", "SL.forest", "SL.lightgbm"), env = globalenv())
}
