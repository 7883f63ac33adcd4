# Invented tables on which R's glm warns, with the warnings and the summary of each fit.
# Run from the repository root: Rscript tests/oracle/glm_warnings.R [fits of each kind] [seed]
source("tests/oracle/tables.R")
options(useFancyQuotes = FALSE, width = 80)
arguments <- as.integer(commandArgs(trailingOnly = TRUE))
each <- if (length(arguments)) arguments[1] else 4
set.seed(if (length(arguments) > 1) arguments[2] else 1)

predictors <- function(sizes) {
  n <- sample(sizes, 1)
  data.frame(x = round(rnorm(n), 3), z = round(runif(n), 3), g = sample(rep_len(letters[1:3], n)))
}
events <- function(p) rbinom(length(p), 1, p)
any_link <- function() sample(c("logit", "logit", "probit", "cloglog", "cauchit"), 1)
case <- function(table, formula, ...) list(table = table, formula = formula, options = list(...))

kinds <- list(
  separation = function(d = predictors(12:40)) {
    case(transform(d, y = events(plogis(8 * x))), "y ~ x + z", family = "binomial",
         link = any_link())
  },
  separated_levels = function(d = predictors(15:40)) {
    case(transform(d, y = events(plogis(3 * x + 4 * (g == "b")))), "y ~ x * g",
         family = "binomial", link = any_link())
  },
  extreme_predictor = function(d = predictors(40:80)) {
    d$x[1] <- 60
    case(transform(d, y = events(plogis(1.5 * x))), "y ~ x + g", family = "binomial",
         link = any_link())
  },
  zero_rates = function(d = predictors(12:30)) {
    case(transform(d, y = rpois(nrow(d), exp(2 * x - 2))), "y ~ x * g", family = "poisson")
  },
  few_iterations = function(d = predictors(20:60)) {
    family <- sample(c("binomial", "poisson", "quasipoisson"), 1)
    d$y <- if (family == "binomial") events(plogis(d$x)) else rpois(nrow(d), exp(d$x))
    case(d, "y ~ x + g", family = family, maxit = sample(1:3, 1))
  },
  fractional_counts = function(d = predictors(20:60)) {
    case(transform(d, y = round(rexp(nrow(d)) * exp(x), 2)), "y ~ x + g", family = "poisson")
  },
  fractional_successes = function(d = predictors(20:60)) {
    d <- transform(d, y = round(plogis(x + rnorm(nrow(d))), 2), w = round(3 * z + 0.1, 2))
    switch(sample(3, 1),
           case(d, "y ~ x + g", family = "binomial", link = any_link()),
           case(transform(d, y = round(y)), "y ~ x + g", family = "binomial", weights = "w"),
           case(d, "cbind(5 * y, w) ~ x + g", family = "binomial"))
  },
  risks_at_one = function(d = predictors(30:60)) {
    link <- sample(c("log", "identity"), 1)
    case(transform(d, y = events(pmin(1, 0.1 + z))), "y ~ z + x", family = "binomial", link = link,
         start = I(c(if (link == "log") -1 else 0.5, 0, 0)))
  },
  rates_at_zero = function(d = predictors(20:50)) {
    case(transform(d, y = rpois(nrow(d), 4 * z^2)), "y ~ z + x", family = "poisson",
         link = sample(c("identity", "sqrt"), 1), start = I(c(1, 0, 0)))
  },
  halved_steps = function(d = predictors(15:40)) {
    family <- sample(c("Gamma", "inverse.gaussian"), 1)
    d$y <- round(rgamma(nrow(d), 1) * exp(d$x), 3) + 0.001
    case(d, "y ~ x + z", family = family, link = sample(c("identity", "inverse", "log"), 1),
         start = I(c(1, 0, 0)))
  }
)

fit_case <- function(case, rows = seq_len(nrow(case$table))) {
  given <- case$options
  call <- call("glm", formula = str2lang(case$formula), data = case$table[rows, ],
               family = as.call(c(as.name(given$family), given$link)))
  for (name in intersect(c("start", "maxit"), names(given))) call[[name]] <- c(given[[name]])
  if (!is.null(given$weights)) call$weights <- as.name(given$weights)
  fit <- eval(call)
  fit$call <- quote(glm())
  fit
}
printed <- function(fit) capture.output(print(summary(fit)))

answer <- function(kind) {
  repeat {
    case <- kinds[[kind]]()
    said <- character()
    fit <- tryCatch(withCallingHandlers(fit_case(case), warning = function(w) {
      said <<- union(said, conditionMessage(w))
      invokeRestart("muffleWarning")
    }), error = function(e) NULL)
    if (!is.null(fit) && length(said)) break
  }
  # Where R's own text changes with the order of the rows, rounding error decides it.
  n <- nrow(case$table)
  orders <- c(list(n:1), lapply(1:11, function(i) order(sin(i * seq_len(n)))))
  stable <- all(vapply(orders, function(rows) {
    again <- tryCatch(suppressWarnings(printed(fit_case(case, rows))), error = function(e) NULL)
    identical(again, printed(fit))
  }, TRUE))
  case$table <- as.list(case$table)
  c(case, list(kind = kind, warnings = I(unique(sub(" = .*", "", said))), stable = stable,
               summary = printed(fit), coefficients = unname(coef(fit)),
               converged = fit$converged, boundary = fit$boundary))
}

save_answers(lapply(rep(names(kinds), each = each), answer), "glm_warnings")
