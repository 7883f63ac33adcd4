# rpart where its rules are those of tree(): no pruning, and factors only in stumps.
source("tests/oracle/tables.R")
library(rpart)

answer <- function(table, formula, max_depth, min_node_size = 1, min_bucket = 1, weights = NULL) {
  data <- load_table(table)
  row_weights <- if (!is.null(weights)) data[[weights]]
  control <- rpart.control(minsplit = min_node_size + 1, minbucket = min_bucket, cp = -1,
                           maxdepth = max_depth, xval = 0, maxcompete = 0, maxsurrogate = 0)
  fit <- rpart(as.formula(formula), data, weights = row_weights, control = control,
               na.action = na.omit)
  numeric_splits <- abs(fit$splits[, "ncat"]) == 1
  list(table = table, formula = formula,
       options = list(max_depth = max_depth, min_node_size = min_node_size,
                      min_bucket = min_bucket, weights = weights),
       fitted = unname(predict(fit)), n = fit$frame$n, dev = fit$frame$dev,
       variables = I(rownames(fit$splits)),
       thresholds = I(unname(fit$splits[numeric_splits, "index"])),
       importance = as.list(fit$variable.importance))
}

save_answers(list(
  cars = answer("cars", "dist ~ speed", 30),
  quakes = answer("quakes", "mag ~ .", 5, 19, 7),
  swiss = answer("swiss", "Fertility ~ .", 3, 9, 4),
  incomplete = answer("airquality", "Ozone ~ .", 3, 19, 7),
  transformed = answer("trees", "log(Volume) ~ log(Girth) + Height", 2),
  weighted = answer("quakes", "mag ~ lat + long + depth", 4, 19, 7, "stations"),
  iris = answer("iris", "Species ~ Petal.Length + Sepal.Width", 3),
  pima = answer("Pima.te", "type ~ .", 3, 19, 7),
  glass = answer("fgl", "type ~ .", 3, 19, 7),
  weighted_classes = answer("Pima.te", "type ~ glu + bmi + ped", 3, 19, 7, "age"),
  factor_stump = answer("Cars93", "Price ~ Manufacturer", 1),
  weighted_factor_stump = answer("Cars93", "Price ~ Type", 1, weights = "Passengers"),
  class_factor_stump = answer("Cars93", "Origin ~ Type + Cylinders + AirBags", 1),
  ordered_factors = answer("esoph", "ncases ~ agegp + alcgp + tobgp", 3, 9, 3)
), "trees")
