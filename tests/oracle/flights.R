# The flights analysis in R, at full precision. It takes about four minutes and 6 GB.
source("tests/oracle/tables.R")
source("benchmarks/flights_analysis.R")

printed <- function(model) {
  previous <- options(scipen = 10, useFancyQuotes = FALSE)
  on.exit(options(previous))
  capture.output(summary(model))
}
estimates <- function(model) {
  table <- coef(summary(model))
  list(terms = rownames(table), estimate = table[, 1], std_error = table[, 2])
}
save_answers(list(
  columns = names(delays), column_sums = colSums(delays),
  first_rows = lapply(parts, function(rows) head(which(rows), 20)),
  lm = estimates(linear), lm_summary = printed(linear), stacker = estimates(stacker),
  forest = list(mse = forest$prediction.error, r_squared = forest$r.squared,
                nodes = sum(lengths(forest$forest$split.varIDs)),
                printed = capture.output(forest)),
  weights = as.list(weights), test_rmse = as.list(rmse(on_test, test)),
  validation_rmse = as.list(rmse(on_validation, valid)),
  first_predictions = as.list(head(on_test, 50))
), "flights")
