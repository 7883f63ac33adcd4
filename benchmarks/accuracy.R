# The R side of accuracy.py.
#   Rscript accuracy.R export PACKAGE TABLE FILE    writes a package's table
#   Rscript accuracy.R fit TABLE.csv RESULT.json    runs SuperLearner on the table's outer folds

export_table <- function(package, name, path) {
  # Some packages keep several tables in one file, which only lazy loading finds by name.
  table <- as.data.frame(tryCatch(getExportedValue(package, name),
                                  error = function(error) get(data(list = name, package = package))))
  write.csv(table, path, row.names = FALSE, na = "")
  jsonlite::write_json(lapply(Filter(is.factor, table), levels), paste0(path, ".json"))
}

read_exported <- function(path) {
  table <- read.csv(path, na.strings = "")
  levels <- jsonlite::read_json(sub("csv$", "levels.json", path), simplifyVector = TRUE)
  for (name in names(levels)) {
    table[[make.names(name)]] <- factor(table[[make.names(name)]], levels[[name]])
  }
  table
}

# SuperLearner takes no missing values: fill them in from the training rows, and flag them.
fill_gaps <- function(x, training) {
  for (name in names(Filter(anyNA, x))) {
    missing <- is.na(x[[name]])
    known <- x[[name]][training & !missing]
    x[[name]][missing] <- if (is.factor(known)) names(which.max(table(known))) else median(known)
    x[[paste0(name, ".missing")]] <- as.numeric(missing)
  }
  x
}

cross_validate <- function(path, result) {
  source(file.path(here, "superlearner.R"))
  table <- read_exported(path)
  # SuperLearner knows two classes at most, so more are fitted one against the rest.
  classes <- levels(table$outcome)
  targets <- if (is.null(classes)) list(table$outcome) else
    lapply(if (length(classes) == 2) classes[2] else classes, function(k) as.numeric(table$outcome == k))
  predictions <- matrix(NA_real_, nrow(table), length(targets))
  set.seed(1)
  time <- system.time(for (fold in seq_len(max(table$fold))) {
    training <- table$fold != fold
    x <- fill_gaps(table[setdiff(names(table), c("outcome", "fold"))], training)
    for (k in seq_along(targets)) {
      predictions[!training, k] <- super_learner(
        targets[[k]][training], x[training, , drop = FALSE], x[!training, , drop = FALSE],
        if (is.null(classes)) gaussian() else binomial()
      )$SL.predict
    }
  })
  jsonlite::write_json(list(predictions = predictions, wall = time[["elapsed"]],
                            cpu = time[["user.self"]] + time[["sys.self"]]),
                       result, auto_unbox = TRUE, digits = NA, na = "null")
}

here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
arguments <- commandArgs(trailingOnly = TRUE)
do.call(list(export = export_table, fit = cross_validate)[[arguments[1]]], as.list(arguments[-1]))
