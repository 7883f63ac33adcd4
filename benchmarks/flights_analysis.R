# The analysis of examples/flights.py in R, without its plots.

weather <- nycflights13::weather
weather$wind_gust <- NULL
keys <- c("year", "month", "day", "origin", "hour", "time_hour")
delays <- na.omit(as.data.frame(dplyr::left_join(nycflights13::flights, weather, by = keys)))
delays <- delays[delays$arr_delay <= 500, setdiff(names(delays), c("year", "time_hour", "minute"))]
delays <- Filter(is.numeric, delays)

set.seed(123)
place <- sample(nrow(delays)) / nrow(delays)
parts <- list(train = place <= 0.6, valid = place > 0.6 & place <= 0.8, test = place > 0.8)
train <- delays[parts$train, ]
valid <- delays[parts$valid, ]
test <- delays[parts$test, ]

predictors <- function(rows) as.matrix(rows[names(rows) != "arr_delay"])
linear <- lm(arr_delay ~ ., train)
forest <- ranger::ranger(arr_delay ~ ., train)
boosted <- lightgbm::lightgbm(predictors(train), train$arr_delay, nrounds = 100, verbose = -1,
                              num_threads = parallel::detectCores())

members <- function(rows) {
  data.frame(lm = predict(linear, rows), ranger = predict(forest, rows)$predictions,
             lightgbm = predict(boosted, predictors(rows)))
}
rmse <- function(predictions, rows) sqrt(colMeans((predictions - rows$arr_delay)^2))

on_validation <- members(valid)
weights <- proportions(1 / rmse(on_validation, valid))
stacker <- lm(valid$arr_delay ~ lm * ranger * lightgbm, on_validation)

on_test <- members(test)
on_test <- cbind(on_test, equal_weight = rowMeans(on_test),
                 fit_based = drop(as.matrix(on_test) %*% weights),
                 model_based = predict(stacker, on_test))
print(summary(linear))
print(sort(rmse(on_test, test)))
