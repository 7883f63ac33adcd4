# R's lm and glm on public tables, with everything that is reported about each fit.
# Run from the repository root: Rscript tests/oracle/regression.R
source("tests/oracle/tables.R")
library(splines)
options(useFancyQuotes = FALSE, width = 80, warn = -1)

# `options` are the arguments of the call, as text that both languages can read.
case <- function(table, formula, ..., cluster = NULL) {
  list(table = table, formula = formula, options = list(...), cluster = cluster)
}

lm_cases <- list(
  case("mtcars", "mpg ~ wt"),
  case("mtcars", "mpg ~ .", cluster = "~carb"),
  case("mtcars", "mpg ~ wt * hp", cluster = "~cyl + gear"),
  case("mtcars", "mpg ~ 1"),
  case("mtcars", "mpg ~ 0 + wt"),
  case("mtcars", "mpg ~ 0 + factor(cyl)"),
  case("mtcars", "log(mpg) ~ log(disp) + factor(cyl) * am"),
  case("mtcars", "mpg ~ poly(hp, 3) + wt"),
  case("mtcars", "mpg ~ hp + I(hp^2) + I(hp^3)"),
  case("mtcars", "mpg ~ wt + I(2 * wt) + hp"),
  case("mtcars", "mpg ~ wt + hp + I(wt + hp) + qsec + I(qsec - wt) + am"),
  case("mtcars", "mpg ~ factor(cyl) * factor(gear)"),
  case("mtcars", "mpg ~ wt + qsec", weights = "carb", cluster = "~gear"),
  case("mtcars", "mpg ~ wt + qsec", weights = "carb - 1"),
  case("mtcars", "mpg ~ 0 + wt + qsec", weights = "1/disp"),
  case("mtcars", "mpg ~ wt + offset(0.5 * qsec)"),
  case("mtcars", "mpg ~ wt + hp + offset(drat)", weights = "gear"),
  case("mtcars", "mpg ~ wt + hp", subset = "cyl > 4", cluster = "~carb"),
  case("mtcars", "mpg ~ wt + hp", subset = "cyl == 6"),
  case("mtcars", "mpg + qsec ~ scale(wt) + I(hp > 120)"),
  case("mtcars", "mpg ~ I(wt * 1e+14) + I(hp/1e+09)"),
  case("cars", "dist ~ speed"),
  case("cars", "sqrt(dist) ~ bs(speed, df = 4)"),
  case("iris", "Sepal.Length ~ ."),
  case("iris", "Sepal.Length ~ Petal.Length * Species"),
  case("iris", "Sepal.Width ~ Species/Petal.Width"),
  case("iris", "Petal.Width ~ Species", subset = "Species != \"setosa\""),
  case("airquality", "Ozone ~ .", cluster = "~Month"),
  case("airquality", "log(Ozone) ~ Solar.R + ns(Temp, 3)", na_action = "exclude"),
  case("airquality", "Temp ~ Wind", weights = "Solar.R"),
  case("ToothGrowth", "len ~ supp * factor(dose)"),
  case("ToothGrowth", "len ~ supp * dose", contrasts = list(supp = "contr.sum")),
  case("warpbreaks", "log(breaks) ~ wool * tension",
       contrasts = list(wool = "contr.sum", tension = "contr.helmert")),
  case("warpbreaks", "breaks ~ wool:tension"),
  case("PlantGrowth", "weight ~ group"),
  case("npk", "yield ~ block + N * P * K"),
  case("swiss", "Fertility ~ ."),
  case("swiss", "Fertility ~ (Agriculture + Education + Catholic)^2"),
  case("trees", "log(Volume) ~ log(Girth) + log(Height)"),
  case("LifeCycleSavings", "sr ~ ."),
  case("UScrime", "y ~ ."),
  case("quakes", "mag ~ lat * long + depth + log(stations)"),
  case("ChickWeight", "weight ~ Time * Diet", cluster = "~Chick"),
  case("CO2", "uptake ~ Type * Treatment * log(conc)", cluster = "~Plant"),
  case("esoph", "ncases ~ agegp + alcgp + tobgp"),
  case("Cars93", "Price ~ Type + Horsepower + AirBags + Luggage.room", cluster = "~Manufacturer"),
  case("survey", "Height ~ Sex * Wr.Hnd + Exer + Smoke"),
  case("birthwt", "bwt ~ age + lwt + factor(race) * smoke + ht + ui")
)

grouped <- "cbind(ncases, ncontrols) ~ agegp + alcgp"
glm_cases <- list(
  case("mtcars", "mpg ~ wt + hp", family = "gaussian"),
  case("mtcars", "mpg ~ wt + hp", family = "gaussian", link = "log", weights = "gear"),
  case("mtcars", "mpg ~ wt", family = "gaussian", link = "inverse"),
  case("mtcars", "am ~ wt", family = "binomial", cluster = "~carb"),
  case("mtcars", "am ~ 1", family = "binomial"),
  case("mtcars", "vs ~ 0 + mpg + wt", family = "binomial"),
  case("mtcars", "mpg > 20 ~ drat + I(2 * drat) + am", family = "binomial"),
  case("Pima.tr", "type ~ .", family = "binomial"),
  case("Pima.tr", "type ~ glu + bmi + age", family = "binomial", link = "probit"),
  case("Pima.tr", "type ~ glu + bmi + age", family = "binomial", link = "cloglog"),
  case("Pima.tr", "type ~ glu + ped", family = "binomial", link = "cauchit"),
  case("Pima.tr", "type ~ glu * bmi", family = "quasibinomial"),
  case("birthwt", "low ~ age + lwt + factor(race) * smoke", family = "binomial"),
  case("birthwt", "low ~ lwt + smoke", family = "binomial", weights = "ftv"),
  case("infert", "case ~ spontaneous + induced + education", family = "binomial",
       cluster = "~stratum"),
  case("biopsy", "class ~ V1 + V3 + V6", family = "binomial", na_action = "exclude"),
  case("iris", "Species ~ Sepal.Width", family = "binomial", subset = "Species != \"setosa\""),
  case("esoph", grouped, family = "binomial"),
  case("esoph", grouped, family = "quasibinomial", link = "probit"),
  case("esoph", grouped, family = "binomial", weights = "as.numeric(tobgp)"),
  case("esoph", "ncases/(ncases + ncontrols) ~ agegp + tobgp", family = "binomial",
       weights = "ncases + ncontrols"),
  case("warpbreaks", "breaks ~ wool * tension", family = "poisson"),
  case("warpbreaks", "breaks ~ wool + tension", family = "poisson", link = "sqrt"),
  case("warpbreaks", "breaks ~ wool + tension", family = "poisson", link = "identity"),
  case("Insurance", "Claims ~ District + Group + Age + offset(log(Holders))", family = "poisson",
       cluster = "~District"),
  case("quine", "Days ~ Eth + Sex * Age + Lrn", family = "quasipoisson"),
  case("quine", "Days ~ Age * Lrn", family = "poisson"),
  case("trees", "Volume ~ log(Girth) + log(Height)", family = "Gamma", link = "log"),
  case("airquality", "Ozone ~ Wind + Temp", family = "Gamma", cluster = "~Month"),
  case("cars", "dist ~ speed", family = "Gamma", link = "identity", weights = "speed"),
  case("trees", "Volume ~ Girth", family = "inverse.gaussian", link = "log"),
  case("mtcars", "mpg ~ wt", family = "inverse.gaussian"),
  case("quine", "Days ~ Eth + Age", family = "quasi", link = "log", variance = "mu"),
  case("trees", "Volume ~ Girth", family = "quasi", link = "sqrt", variance = "mu^2"),
  case("mtcars", "am ~ wt", family = "quasi", link = "logit", variance = "mu(1-mu)")
)

fit_case <- function(case, fitter) {
  given <- case$options
  call <- call(fitter, formula = str2lang(case$formula), data = as.name(case$table))
  for (name in intersect(c("weights", "subset"), names(given))) {
    call[[name]] <- str2lang(given[[name]])
  }
  if (!is.null(given$na_action)) call$na.action <- as.name(paste0("na.", given$na_action))
  if (!is.null(given$contrasts)) call$contrasts <- given$contrasts
  if (!is.null(given$family)) call$family <- as.call(c(as.name(given$family), given$link,
                                                      variance = given$variance))
  assign(case$table, load_table(case$table), globalenv())
  eval(call, globalenv())
}

printed <- function(shown) I(capture.output(print(shown)))
as_table <- function(table) {
  table <- as.data.frame(table)
  list(rows = I(rownames(table)), columns = lapply(table, function(column) I(as.vector(column))))
}
with_text <- function(table) {
  if (!is.null(table)) c(as_table(table), list(text = printed(table)))
}
or_null <- function(value) tryCatch(suppressMessages(value), error = function(e) NULL)

describe <- function(case, fitter) {
  fit <- fit_case(case, fitter)
  data <- get(case$table)
  linear <- fitter == "lm"
  # Results for single rows are stored for 12 rows, keyed by their position in the table.
  used <- as.integer(rownames(model.frame(fit)))
  counted <- used[if (is.null(weights(fit))) TRUE else na.omit(weights(fit)) > 0]
  rows <- as.character(counted[unique(round(seq(1, length(counted), length.out = 12)))])
  new <- data[rows, ]
  types <- c("response", "pearson", "deviance", "working")
  per_row <- c(
    list(fitted = fitted(fit), hatvalues = hatvalues(fit), cooks_distance = cooks.distance(fit),
         rstandard = rstandard(fit), rstudent = rstudent(fit)),
    sapply(types, function(type) residuals(fit, type), simplify = FALSE)
  )
  # R counts rows of zero weight in some places (BIC of a glm, drop1, sandwich) and not in others.
  # They should never count, so those answers come from a fit without them.
  complete <- update(fit, na.action = na.omit)
  if (length(counted) < length(used)) {
    complete <- eval(bquote(update(complete, subset = .(counted))))
  }
  robust <- if (max(hatvalues(fit)) < 1 - 1e-8) {
    c(sapply(paste0("HC", 0:3), function(type) sandwich::vcovHC(complete, type), simplify = FALSE),
      if (!is.null(case$cluster)) {
        setNames(list(sandwich::vcovCL(complete, as.formula(case$cluster))), case$cluster)
      })
  }
  intervals <- if (linear) {
    list(confidence = as_table(predict(fit, new, interval = "confidence")),
         prediction = as_table(predict(fit, new, interval = "prediction", level = 0.9)))
  }
  link <- predict(fit, new, se.fit = TRUE)
  response <- predict(fit, new, type = "response", se.fit = TRUE)
  c(case, list(
    names = I(names(coef(fit))), coefficients = I(unname(coef(fit))),
    tidy = as_table(broom::tidy(fit)), glance = as.list(broom::glance(complete)),
    augment = as_table(or_null({
      added <- as.data.frame(broom::augment(update(fit, na.action = na.omit)))
      added[match(rows, used), setdiff(grep("^[.]", names(added), value = TRUE), ".rownames")]
    })),
    vcov = unname(vcov(fit)), robust = lapply(robust, unname),
    confint = or_null(unname(rbind(confint(fit)))), iterations = fit$iter,
    log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(complete),
    summary = printed(summary(fit)), print = printed(fit),
    summary_6_digits = I(local({
      old <- options(scipen = 3)
      on.exit(options(old))
      capture.output(print(summary(fit), digits = 6))
    })),
    anova = with_text(anova(fit)),
    anova_2 = if (length(labels(terms(fit)))) with_text(car::Anova(fit, type = 2)),
    anova_2_f = if (!linear && length(labels(terms(fit)))) {
      as_table(car::Anova(complete, test.statistic = "F"))
    },
    anova_3 = with_text(or_null(car::Anova(fit, type = 3))),
    drop1 = sapply(c("none", "F", "Chisq"), function(test) with_text(drop1(complete, test = test)),
                   simplify = FALSE),
    rows = I(as.integer(rows) - 1), reported_rows = length(residuals(fit)),
    per_row = lapply(per_row, function(values) I(unname(values[rows]))),
    link = list(fit = unname(link$fit), se_fit = unname(link$se.fit)),
    response = list(fit = unname(response$fit), se_fit = unname(response$se.fit)),
    intervals = intervals
  ))
}

comparison <- function(table, formulas, ..., test = NULL) {
  fitter <- if (is.null(list(...)$family)) "lm" else "glm"
  fits <- lapply(formulas, function(formula) fit_case(case(table, formula, ...), fitter))
  list(table = table, formulas = I(formulas), options = list(...), test = test,
       anova = with_text(do.call(anova, c(fits, test = test))))
}

selection <- function(table, formula, ..., arguments = list()) {
  fit <- fit_case(case(table, formula, ...), if (is.null(list(...)$family)) "lm" else "glm")
  given <- arguments
  if (!is.null(given$scope)) {
    given$scope <- if (is.list(given$scope)) lapply(given$scope, as.formula) else
      as.formula(given$scope)
  }
  trace <- capture.output(chosen <- do.call(step, c(list(fit), given), envir = globalenv()))
  list(table = table, formula = formula, options = list(...), arguments = arguments,
       trace = I(trace), names = I(names(coef(chosen))), coefficients = I(unname(coef(chosen))))
}

save_answers(list(
  lm = lapply(lm_cases, describe, "lm"),
  glm = lapply(glm_cases, describe, "glm"),
  comparisons = list(
    comparison("mtcars", c("mpg ~ wt", "mpg ~ wt + hp", "mpg ~ wt * hp + qsec")),
    comparison("mtcars", c("mpg ~ wt * hp", "mpg ~ wt"), weights = "gear"),
    comparison("mtcars", c("mpg ~ wt", "mpg ~ hp")),
    comparison("mtcars", c("mpg ~ wt", "mpg ~ drat + qsec")),
    comparison("swiss", c("Fertility ~ 1", "Fertility ~ ."), test = "Chisq"),
    comparison("Pima.tr", c("type ~ glu", "type ~ glu + bmi", "type ~ ."), family = "binomial"),
    comparison("quine", c("Days ~ Eth", "Days ~ Eth * Age"), family = "quasipoisson"),
    comparison("quine", c("Days ~ Eth * Age", "Days ~ Eth"), family = "quasipoisson", test = "Chisq")
  ),
  selections = list(
    selection("mtcars", "mpg ~ ."),
    selection("swiss", "Fertility ~ .^2"),
    selection("UScrime", "y ~ .", arguments = list(k = log(47))),
    selection("mtcars", "mpg ~ 1",
              arguments = list(scope = "~ wt * hp + qsec + factor(cyl)", direction = "forward")),
    selection("mtcars", "mpg ~ disp + drat + qsec", weights = "gear",
              arguments = list(scope = list(lower = "~ drat", upper = "~ .^2 + wt + am"))),
    selection("mtcars", "mpg ~ wt + I(2 * wt) + drat + offset(qsec)"),
    selection("mtcars", "mpg ~ .", arguments = list(steps = 2)),
    selection("mtcars", "qsec ~ 0 + drat + wt + carb + gear + am"),
    selection("PlantGrowth", "weight ~ group", arguments = list(k = 10)),
    selection("warpbreaks", "breaks ~ wool * tension",
              contrasts = list(tension = "contr.sum"), arguments = list(k = 6)),
    selection("Pima.tr", "type ~ .", family = "binomial"),
    selection("birthwt", "low ~ age + lwt + smoke + ftv", family = "binomial",
              arguments = list(scope = "~ .^2 + ht + ui")),
    selection("Insurance", "Claims ~ District * Group + Age + offset(log(Holders))",
              family = "poisson"),
    selection("trees", "Volume ~ Girth * Height", family = "Gamma", link = "log")
  ),
  degenerate = lapply(list(
    case("mtcars", "mpg ~ wt", subset = "disp < 76"),
    case("mtcars", "mpg ~ 0"),
    case("mtcars", "mpg ~ 0 + offset(qsec)"),
    case("mtcars", "mpg ~ wt + hp + qsec", subset = "disp < 79")
  ), function(case) c(case, list(summary = printed(summary(fit_case(case, "lm")))))),
  separated = lapply(list(
    case("iris", "Species == \"setosa\" ~ Petal.Length", family = "binomial"),
    case("mtcars", "vs ~ factor(cyl)", family = "binomial"),
    case("mtcars", "am ~ wt + qsec + gear", family = "binomial", link = "probit")
  ), function(case) {
    fit <- fit_case(case, "glm")
    c(case, list(coefficients = unname(coef(fit)), iterations = fit$iter, converged = fit$converged))
  }),
  # The same table in the units of NIST's certified problem.
  longley = local({
    table <- with(longley, data.frame(
      y = round(Employed * 1000), x1 = GNP.deflator, x2 = round(GNP * 1000),
      x3 = round(Unemployed * 10), x4 = round(Armed.Forces * 10), x5 = round(Population * 1000),
      x6 = Year
    ))
    fit <- summary(lm(y ~ ., table))
    list(table = as.list(table), estimate = unname(coef(fit)[, 1]),
         std_error = unname(coef(fit)[, 2]), sigma = fit$sigma, r_squared = fit$r.squared)
  })
), "regression")
