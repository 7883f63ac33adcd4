# R's lightgbm on the public tables. Factors go in as codes from 1, marked as categorical.
source("tests/oracle/tables.R")
library(lightgbm)

answer <- function(table, response, params = list(), weights = NULL, offset = NULL,
                   validated = FALSE, patience = NULL, columns = NULL, intercept = FALSE) {
  data <- load_table(table)
  data <- data[!is.na(data[[response]]), ]
  if (is.null(columns)) columns <- setdiff(names(data), c(response, weights))
  x <- data.matrix(data[columns])
  y <- data[[response]]
  unordered <- columns[vapply(data[columns], function(v) is.factor(v) && !is.ordered(v), TRUE)]
  held <- validated & seq_len(nrow(x)) %% 4 == 0
  start <- if (!is.null(offset)) eval(str2lang(offset), data)
  if (intercept) start <- start + log(sum(y) / sum(exp(start)))
  fit <- lightgbm(
    x[!held, , drop = FALSE], y[!held], weights = if (!is.null(weights)) data[[weights]],
    init_score = start, params = params, nrounds = 60, verbose = -1, num_threads = 1,
    categorical_feature = if (length(unordered)) unordered, early_stopping_rounds = patience,
    valids = if (validated) list(held = lgb.Dataset(x[held, ], label = y[held])) else list())
  shown <- seq(1, nrow(x), by = 3)
  list(table = table, response = response, columns = I(columns), params = params,
       weights = weights, offset = offset, validated = validated, patience = patience,
       best_iter = fit$best_iter, printed = capture.output(print(fit)),
       response_values = predict(fit, x[shown, , drop = FALSE]),
       raw = predict(fit, x[shown, , drop = FALSE], type = "raw"),
       classes = if (is.factor(y)) predict(fit, x[shown, ], type = "class"),
       contrib = predict(fit, x[1:2, , drop = FALSE], type = "contrib"),
       leaf = predict(fit, x[1:2, , drop = FALSE], type = "leaf"),
       importance = lgb.importance(fit))
}

save_answers(list(
  regression = answer("quakes", "mag"),
  missing = answer("airquality", "Ozone"),
  factors = answer("ChickWeight", "weight"),
  binary = answer("Pima.te", "type"),
  multiclass = answer("iris", "Species"),
  six_classes = answer("fgl", "type"),
  weighted = answer("quakes", "mag", weights = "stations"),
  quantile = answer("quakes", "mag", list(objective = "quantile", alpha = 0.8)),
  poisson = answer("quakes", "stations", list(objective = "poisson"), offset = "log(mag)",
                   columns = c("lat", "long", "depth")),
  poisson_intercept = answer("quakes", "stations", list(objective = "poisson"), offset = "log(mag)",
                             columns = c("lat", "long", "depth"), intercept = TRUE),
  by_position = answer("quakes", "mag", list(interaction_constraints = list(1, c(2, 3)))),
  by_name = answer("quakes", "mag", list(interaction_constraints = list(c("stations", "lat")),
                                         monotone_constraints = c(0, 0, -1, 1))),
  sampled = answer("quakes", "mag", list(bagging_fraction = 0.7, bagging_freq = 1,
                                         feature_fraction = 0.6, num_leaves = 8)),
  stopped = answer("quakes", "mag", validated = TRUE, patience = 5),
  validated = answer("quakes", "mag", validated = TRUE)
), "lightgbm")
