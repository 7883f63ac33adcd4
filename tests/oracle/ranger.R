# Forests from R's ranger, for tests/models/forest/test_ranger_parity.py.

source("tests/oracle/tables.R")
library(ranger)

# Columns of uniform numbers, which the test rebuilds from the same stream.
made_table <- function(rows, columns) {
  set.seed(1)
  table <- as.data.frame(matrix(runif(rows * columns), rows))
  table$y <- table$V1 * 4 + table$V2 * table$V3 * 3 + runif(rows)
  table
}

table_named <- function(name) {
  switch(name,
    wide = made_table(120, 130),
    long = made_table(70000, 4),
    survey_complete = na.omit(load_table("survey")),
    cars_without_midsize = subset(load_table("Cars93"), Type != "Midsize"),
    flags = transform(load_table("birthwt"), smoke = smoke == 1, ht = ht == 1, ui = ui == 1),
    load_table(name))
}

grow <- function(table, formula, options) {
  do.call(ranger, c(list(as.formula(formula), table, verbose = FALSE), options))
}

exact <- list()
add <- function(name, table, formula, ...) {
  options <- modifyList(list(num.trees = 30, seed = 7 + length(exact), importance = "impurity"),
                        list(...))
  data <- table_named(table)
  given <- options
  if (!is.null(options$case.weights)) options$case.weights <- data[[options$case.weights]]
  fit <- grow(data, formula, options)
  rows <- unique(round(seq(1, nrow(data), length.out = 40)))
  new <- data[rows, ]
  votes <- fit$treetype == "Classification"
  in_level_order <- function(shares) {
    if (is.matrix(shares) && !is.null(colnames(shares))) shares[, order(match(
      colnames(shares), levels(factor(data[[all.vars(as.formula(formula))[1]]]))))] else shares
  }
  numbers <- function(values) if (is.factor(values)) as.character(values) else values
  oob <- in_level_order(fit$predictions)
  exact[[name]] <<- list(
    table = table, formula = formula, options = given, rows = rows - 1,
    mtry = fit$mtry, min_node_size = fit$min.node.size,
    nodes = lengths(fit$forest$split.values),
    error = fit$prediction.error, r_squared = fit$r.squared,
    importance = as.list(fit$variable.importance),
    out_of_bag = if (is.matrix(oob)) oob[rows, ] else numbers(oob[rows]),
    inbag = if (!is.null(fit$inbag.counts)) sapply(fit$inbag.counts, `[`, rows),
    predictions = if (!grepl("[*]", formula)) numbers(in_level_order(predict(fit, new)$predictions)),
    each_tree = if (votes) predict(fit, new, predict.all = TRUE)$predictions,
    terminal_nodes = if (!grepl("[*]", formula)) {
      predict(fit, new, type = "terminalNodes")$predictions
    })
}

cars <- "Price ~ Manufacturer + Type + AirBags + DriveTrain + Cylinders + Horsepower + Weight"
types <- "Type ~ Manufacturer + AirBags + DriveTrain + Cylinders + Price + Length"

add("mtcars", "mtcars", "mpg ~ .", keep.inbag = TRUE)
add("whole_response", "quakes", "stations ~ .")
add("fractional_response", "quakes", "mag ~ .", mtry = 4)
add("large_seed", "swiss", "Fertility ~ .", seed = 2147483647)
add("no_replacement", "quakes", "mag ~ .", replace = FALSE, keep.inbag = TRUE)
add("no_replacement_odd_rows", "swiss", "Fertility ~ .", replace = FALSE, sample.fraction = 0.8)
add("small_samples", "quakes", "depth ~ .", sample.fraction = 0.25)
add("node_size", "quakes", "mag ~ .", min.node.size = 40)
add("node_size_one", "mtcars", "mpg ~ .", min.node.size = 1)
add("bucket", "quakes", "mag ~ .", min.bucket = 7)
add("bucket_whole", "quakes", "stations ~ .", min.bucket = 12)
add("depth", "quakes", "mag ~ .", max.depth = 3)
add("log_response", "trees", "log(Volume) ~ Girth + Height")
add("products", "mtcars", "mpg ~ wt * hp + qsec")
add("wide", "wide", "y ~ .")
add("wide_shuffled_candidates", "wide", "y ~ .", mtry = 13)
add("long", "long", "y ~ .", num.trees = 2)
add("factors_ignored", "Cars93", cars)
add("factors_ordered", "Cars93", cars, respect.unordered.factors = "order")
add("unused_level", "cars_without_midsize", cars)
add("ordered_factors", "esoph", "ncases ~ .", respect.unordered.factors = TRUE)
add("booleans", "flags", "bwt ~ age + lwt + smoke + ht + ui", respect.unordered.factors = "order")
add("case_weights", "quakes", "mag ~ lat + long + depth", case.weights = "stations")
add("zero_case_weights", "mtcars", "mpg ~ wt + hp + qsec", case.weights = "am", keep.inbag = TRUE)
add("case_weights_no_replacement", "quakes", "mag ~ lat + long + depth",
    case.weights = "stations", replace = FALSE)
add("always_split", "mtcars", "mpg ~ .", always.split.variables = c("wt", "cyl"))
add("always_split_wide", "wide", "y ~ .", always.split.variables = c("V2", "V70"))
add("extratrees", "quakes", "mag ~ .", splitrule = "extratrees")
add("extratrees_several", "quakes", "stations ~ .", splitrule = "extratrees",
    num.random.splits = 4, min.bucket = 3)
add("extratrees_factors", "Cars93", cars, splitrule = "extratrees",
    respect.unordered.factors = "order")
add("permutation", "quakes", "mag ~ .", importance = "permutation")
add("permutation_scaled", "mtcars", "mpg ~ .", importance = "permutation",
    scale.permutation.importance = TRUE)
add("omitted_rows", "airquality", "Temp ~ .", na.action = "na.omit")

for (probability in c(FALSE, TRUE)) {
  classes <- function(name, ...) {
    add(paste0(if (probability) "probability_" else "votes_", name), ..., probability = probability)
  }
  classes("iris", "iris", "Species ~ .")
  classes("glass", "fgl", "type ~ .")
  classes("two_classes", "Pima.te", "type ~ .")
  classes("no_replacement", "fgl", "type ~ .", replace = FALSE)
  classes("large_leaves", "Pima.te", "type ~ .", min.node.size = 16)
  classes("factors_ignored", "Cars93", types)
  classes("factors_ordered", "Cars93", types, respect.unordered.factors = "order")
  classes("three_classes_ordered", "survey_complete", "Exer ~ .", respect.unordered.factors = "order")
  classes("two_classes_ordered", "survey_complete", "Sex ~ .", respect.unordered.factors = "order")
  classes("class_weights", "Cars93", types, class.weights = c(1, 2.5, 0.3, 1, 4, 1.7))
  classes("class_fractions", "Pima.te", "type ~ .", sample.fraction = c(0.2, 0.35))
  classes("class_fractions_no_replacement", "Pima.te", "type ~ .", replace = FALSE,
          sample.fraction = c(0.4, 0.25))
  classes("case_weights", "Pima.te", "type ~ glu + bp + bmi", case.weights = "age")
  classes("extratrees", "fgl", "type ~ .", splitrule = "extratrees", num.random.splits = 2)
  classes("permutation", "fgl", "type ~ .", importance = "permutation")
}

# Where we do not aim at R's digits: what R gives over many seeds.
# Seeds in simple ratios would share trees.
set.seed(1)
seeds <- sample(1e9, 20)
over_seeds <- function(measure) t(sapply(seeds, measure))
quakes <- load_table("quakes")
spread <- list(
  seeds = seeds,
  quantiles = over_seeds(function(seed) {
    fit <- ranger(mag ~ ., quakes[1:700, ], num.trees = 100, quantreg = TRUE, keep.inbag = TRUE,
                  seed = seed)
    c(colMeans(predict(fit, quakes[701:1000, ], type = "quantiles")$predictions),
      mean(predict(fit, type = "quantiles", quantiles = 0.5)$predictions))
  }),
  missing_regression = over_seeds(function(seed) {
    ranger(Temp ~ ., load_table("airquality"), num.trees = 100, seed = seed)$r.squared
  }),
  missing_probability = over_seeds(function(seed) {
    ranger(class ~ . - ID, load_table("biopsy"), num.trees = 100, probability = TRUE,
           seed = seed)$prediction.error
  })
)

printed <- function(fit) capture.output(print(fit))
mtcars <- load_table("mtcars")
iris <- load_table("iris")
set.seed(42)
drawn <- ranger(mpg ~ ., mtcars, num.trees = 20)
after <- runif(1)

save_answers(list(
  exact = exact,
  spread = spread,
  drawn_seed = list(error = drawn$prediction.error, next_uniform = after),
  tree = treeInfo(ranger(Days ~ ., load_table("quine"), num.trees = 2, seed = 5), 2),
  first_trees = predict(drawn, mtcars, num.trees = 7)$predictions,
  each_tree = predict(drawn, mtcars[1:5, ], predict.all = TRUE)$predictions,
  confusion = unclass(ranger(Species ~ ., iris, seed = 1)$confusion.matrix),
  printed = list(
    regression = printed(ranger(mpg ~ ., mtcars, seed = 1)),
    classification = printed(ranger(Species ~ ., iris, seed = 1)),
    probability = printed(ranger(Species ~ ., iris, seed = 1, probability = TRUE)),
    extratrees = printed(ranger(mpg ~ ., mtcars, seed = 1, splitrule = "extratrees",
                                importance = "permutation")),
    no_error = printed(ranger(mpg ~ ., mtcars, seed = 1, oob.error = FALSE)))
), "ranger")
