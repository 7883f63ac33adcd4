# marginaleffects, emmeans and car on public tables.
# Run from the repository root: Rscript tests/oracle/marginal.R
source("tests/oracle/tables.R")
suppressMessages({library(marginaleffects); library(emmeans); library(car); library(splines)})
options(useFancyQuotes = FALSE, width = 80, warn = -1)

model <- function(table, formula, ...) list(table = table, formula = formula, options = list(...))
models <- list(
  cars = model("mtcars", "mpg ~ wt * am + log(hp) + factor(cyl)"),
  curved = model("mtcars", "mpg ~ poly(hp, 2) * wt + I(qsec^2) + scale(disp)"),
  weighted = model("mtcars", "mpg ~ wt * factor(gear) + vs", weights = "carb"),
  empty = model("mtcars", "mpg ~ factor(cyl) * factor(gear)"),
  two = model("mtcars", "mpg ~ am * vs + wt"),
  manual = model("mtcars", "am ~ wt + hp", family = "binomial"),
  breaks = model("warpbreaks", "breaks ~ wool * tension"),
  logged = model("warpbreaks", "log(breaks) ~ wool + tension"),
  rooted = model("warpbreaks", "sqrt(breaks) ~ wool * tension"),
  shifted = model("quine", "log(Days + 1) ~ Eth * Age + Sex"),
  tens = model("ToothGrowth", "log10(len) ~ supp * factor(dose)"),
  counts = model("warpbreaks", "breaks ~ wool * tension", family = "poisson"),
  absent = model("quine", "Days ~ Eth + Sex * Age + Lrn", family = "quasipoisson"),
  claims = model("Insurance", "Claims ~ District + Group + Age + offset(log(Holders))",
                 family = "poisson"),
  births = model("birthwt", "low ~ age + log(lwt) + factor(race) * smoke", family = "binomial"),
  # marginaleffects 0.32 disagrees with R's own predict where ns() chooses its knots, and where a
  # column is called "type", as in Pima.tr. So the knots are given.
  probit = model("birthwt",
                 "low ~ lwt * ftv + ns(age, knots = c(20, 26), Boundary.knots = c(14, 45))",
                 family = "binomial", link = "probit"),
  cancer = model("esoph", "cbind(ncases, ncontrols) ~ agegp + alcgp", family = "binomial"),
  ozone = model("airquality", "Ozone ~ Solar.R + Wind * Temp + factor(Month)"),
  prices = model("Cars93", "Price ~ Type + Origin * Horsepower", family = "Gamma", link = "log"),
  inverse = model("warpbreaks", "breaks ~ wool + tension", family = "Gamma"),
  plants = model("PlantGrowth", "weight ~ group"),
  chicks = model("ChickWeight", "weight ~ Time * Diet"),
  savings = model("LifeCycleSavings", "sr ~ pop15 + pop75 + dpi + ddpi"),
  peas = model("npk", "yield ~ block + N * P + K")
)

fit_model <- function(about) {
  table <- load_table(about$table)
  given <- about$options
  call <- list(as.name(if (is.null(given$family)) "lm" else "glm"), as.formula(about$formula),
               data = table)
  if (!is.null(given$weights)) call$weights <- as.name(given$weights)
  if (!is.null(given$family)) {
    call$family <- do.call(given$family, as.list(c(link = given$link)))
  }
  eval(as.call(call))
}

covariance <- function(fit, vcov) {
  if (startsWith(vcov, "~")) sandwich::vcovCL(fit, as.formula(vcov)) else sandwich::vcovHC(fit, vcov)
}

case <- function(call, model, ..., then = NULL) {
  list(call = call, model = model, arguments = list(...), then = then)
}
slopes <- function(...) case("avg_slopes", ...)
comparisons <- function(...) case("avg_comparisons", ...)
predictions <- function(...) case("avg_predictions", ...)
means <- function(model, specs, ...) case("emmeans", model, specs = specs, ...)
step <- function(call, ...) list(list(call = call, arguments = list(...)))
all_pairs <- step("pairs")
hypothesis <- function(model, text, ...) case("linear_hypothesis", model, hypotheses = text, ...)

cases <- list(
  slopes("cars"), slopes("curved"), slopes("weighted"), slopes("manual"), slopes("breaks"),
  slopes("logged"), slopes("claims"), slopes("births"), slopes("probit"), slopes("cancer"),
  slopes("ozone"), slopes("prices"), slopes("absent"),
  slopes("cars", variables = c("wt", "cyl"), by = c("gear", "am")),
  slopes("chicks", variables = "Time", by = "Diet", vcov = "~Chick"),
  slopes("births", by = "smoke", vcov = "HC3"),
  slopes("weighted", wts = "carb", by = "vs"),
  slopes("weighted", wts = TRUE),
  slopes("manual", type = "link"),
  slopes("cars", slope = "eyex"),
  slopes("prices", variables = "Horsepower", slope = "eydx", by = "Origin"),
  slopes("probit", slope = "dyex"),
  slopes("cars", df = 25, conf_level = 0.9, hypothesis = -1),
  slopes("probit", variables = "age", eps = 0.5),
  comparisons("cars"), comparisons("curved"), comparisons("births"), comparisons("claims"),
  comparisons("breaks", by = "wool"),
  comparisons("breaks", variables = list(tension = "pairwise")),
  comparisons("breaks", variables = list(tension = "revsequential", wool = c("B", "A"))),
  comparisons("prices", variables = list(Type = "sequential", Horsepower = 50)),
  comparisons("probit", variables = list(lwt = "sd", ftv = "iqr", age = "minmax")),
  comparisons("probit", variables = list(lwt = "2sd", age = c(20, 30)), vcov = "HC1"),
  comparisons("probit", variables = list(lwt = -10, ftv = 0.5)),
  comparisons("births", comparison = "ratio"),
  comparisons("births", comparison = "ratio", hypothesis = 1, by = "race", variables = "smoke"),
  comparisons("births", comparison = "lnratio", transform = "exp"),
  comparisons("births", comparison = "lnor"),
  comparisons("births", comparison = "lnor", transform = "exp", vcov = "HC0"),
  comparisons("counts", comparison = "ratio"),
  comparisons("births", comparison = "ratio", variables = list(lwt = c(100, 140), age = "iqr")),
  comparisons("probit", comparison = "lnor", variables = list(lwt = c(100, 140), age = "sd")),
  comparisons("claims", comparison = "ratio", variables = "District", wts = "Holders"),
  comparisons("births", comparison = "lnor", wts = "lwt"),
  predictions("cars"), predictions("births"), predictions("ozone", by = "Month"),
  predictions("breaks", by = c("tension", "wool")),
  predictions("births", variables = c("race", "smoke")),
  predictions("births", variables = "smoke", by = c("race", "smoke"), vcov = "HC2"),
  predictions("probit", variables = "ftv"),
  predictions("cars", variables = list(wt = c(3, 2)), by = "am"),
  predictions("claims", by = "Age", wts = "Holders"),
  predictions("manual", type = "link", by = "vs"),
  predictions("logged", by = "tension", transform = "exp"),
  predictions("chicks", variables = list(Time = c(0, 10, 20), Diet = c("1", "4")), vcov = "~Chick"),

  means("breaks", "tension"), means("breaks", "wool", by = "tension"),
  means("breaks", "~ wool * tension"), means("breaks", "~ 1"),
  means("breaks", "tension", then = all_pairs),
  means("breaks", "~ tension | wool", then = all_pairs),
  means("breaks", c("wool", "tension"), then = all_pairs),
  means("breaks", "tension", vcov = "HC3", level = 0.9),
  means("breaks", "tension", then = c(all_pairs, step("confint"))),
  means("breaks", "tension", then = step("pairs", adjust = "holm")),
  means("breaks", "tension", then = c(step("pairs", adjust = "holm"), step("confint"))),
  means("breaks", "tension", then = step("pairs", adjust = "bonferroni", reverse = TRUE)),
  means("breaks", "tension", then = step("pairs", adjust = "none")),
  means("breaks", "tension", then = step("contrast", method = "poly")),
  means("breaks", "tension", then = step("contrast", method = "del.eff")),
  means("breaks", "tension", then = step("contrast", method = list(a = c(1, -0.5, -0.5),
                                                                   b = c(0, 1, -1)))),
  means("plants", "group", then = step("contrast", method = "dunnett")),
  means("plants", "group", then = c(step("contrast", method = "trt.vs.ctrlk"), step("confint"))),
  means("prices", "Type", then = step("contrast", method = "trt.vs.ctrl", ref = 4)),
  means("prices", "Type", then = step("contrast", method = "dunnett", adjust = "mvt")),
  means("prices", "Type", then = step("contrast", method = "consec")),
  means("prices", "Type", then = step("contrast", method = "revpairwise", adjust = "scheffe")),
  means("prices", "Type", type = "response", then = step("pairs", adjust = "sidak")),
  means("prices", "Type", then = step("pairs", adjust = "hochberg")),
  means("prices", "Type", then = step("pairs", adjust = "BY")),
  means("prices", "Origin", by = "Horsepower", at = list(Horsepower = c(100, 200)),
        type = "response"),
  means("logged", "tension"), means("logged", "tension", type = "response"),
  means("logged", "tension", then = all_pairs),
  means("logged", "tension", type = "response", then = all_pairs),
  means("logged", "tension", type = "response", then = step("contrast")),
  means("rooted", "tension", by = "wool", type = "response"),
  means("rooted", "tension", type = "response", then = all_pairs),
  means("shifted", "Age", type = "response"),
  means("shifted", "Age", weights = "proportional"), means("shifted", "Age", weights = "cells"),
  means("shifted", "Age", weights = "outer"),
  means("tens", "dose", by = "supp", type = "response", then = all_pairs),
  means("counts", "tension", type = "response"), means("absent", "Age", by = "Sex"),
  means("claims", "District", type = "response"),
  means("claims", "Age", type = "response", at = list(Holders = 1), then = all_pairs),
  means("births", "race", by = "smoke", type = "response"),
  means("births", "race", then = all_pairs),
  means("births", "smoke", by = "race", type = "response", then = all_pairs),
  means("cancer", "alcgp", type = "response", then = step("contrast", method = "dunnett")),
  means("probit", "age", at = list(age = c(25, 40, 55)), type = "response"),
  means("inverse", "tension", type = "response"),
  means("empty", "cyl", by = "gear"), means("empty", "cyl"),
  means("empty", "cyl", by = "gear", then = all_pairs), means("empty", "cyl", then = all_pairs),
  means("empty", "cyl", by = "gear", then = step("contrast")),
  means("two", "wt", by = c("am", "vs"), at = list(wt = c(2.5, 3.25))),
  means("ozone", "Month", then = step("contrast", method = "poly")),
  means("chicks", "Diet", by = "Time", vcov = "~Chick", then = all_pairs),
  means("peas", c("N", "P"), then = all_pairs), means("weighted", "gear"),

  hypothesis("savings", "pop15 = pop75"),
  hypothesis("savings", c("pop15 = 0", "pop75", "2*dpi - ddpi = -1")),
  hypothesis("cars", c("factor(cyl)6 = factor(cyl)8", "wt + wt:am = 0"), vcov = "HC3"),
  hypothesis("cars", "(Intercept) = 50", test = "Chisq"),
  hypothesis("weighted", "0.5 wt + vs = 1"),
  hypothesis("births", c("factor(race)2:smoke", "factor(race)3:smoke")),
  hypothesis("absent", "AgeF1 = AgeF2", test = "F"),
  hypothesis("chicks", "Time:Diet2 = Time:Diet3", vcov = "~Chick"),
  case("vif", "savings"), case("vif", "cars"), case("vif", "manual"), case("vif", "claims"),
  case("vif", "weighted"), case("vif", "curved"),
  case("anova", "cars", type = 2, vcov = "HC3"), case("anova", "breaks", type = 3, vcov = "HC1"),
  case("anova", "chicks", type = 2, vcov = "~Chick"), case("anova", "births", type = 2, vcov = "HC0"),
  case("anova", "absent", type = 3, vcov = "HC3"),
  case("waldtest", "cars", smaller = ". ~ . - factor(cyl) - wt:am", vcov = "HC3"),
  case("waldtest", "births", smaller = ". ~ . - age", vcov = "HC1"),
  case("predict", "cars", vcov = "HC3"), case("predict", "births", vcov = "~ftv")
)

columns_of <- function(table) {
  lapply(as.data.frame(table), function(x) {
    I(if (is.numeric(x)) ifelse(is.infinite(x), 1e308, x) else as.character(x))
  })
}

averages <- function(name, fit, arguments) {
  if (!is.null(arguments$transform)) arguments$transform <- get(arguments$transform)
  # The default standard errors rest on forward differences, which lose digits to rounding.
  precise <- c(arguments, list(numderiv = "richardson"))
  list(table = columns_of(do.call(name, c(list(fit), precise))),
       default_errors = as.list(do.call(name, c(list(fit), arguments))$std.error))
}

adjusted_means <- function(fit, arguments, then) {
  if (startsWith(arguments$specs[1], "~")) arguments$specs <- as.formula(arguments$specs)
  names(arguments)[names(arguments) == "vcov"] <- "vcov."
  result <- suppressMessages(do.call(emmeans, c(list(fit), arguments)))
  shown <- NULL
  for (each in then) {
    if (each$call == "confint") shown <- confint(result)
    else result <- do.call(each$call, c(list(result), each$arguments))
  }
  set.seed(1)
  list(table = columns_of(summary(result, infer = TRUE)),
       text = capture.output(print(if (is.null(shown)) result else shown)))
}

tests <- function(name, fit, arguments) {
  v <- arguments$vcov
  usual <- if (inherits(fit, "glm")) "Chisq" else "F"
  result <- suppressMessages(switch(name,
    linear_hypothesis = linearHypothesis(fit, arguments$hypotheses, vcov. = v,
                                         test = c(arguments$test, usual)[1]),
    vif = vif(fit),
    anova = if (usual == "F") Anova(fit, type = arguments$type, vcov. = v)
            else Anova(fit, type = arguments$type, vcov. = v, test.statistic = "Wald"),
    waldtest = lmtest::waldtest(update(fit, as.formula(arguments$smaller)), fit, vcov = v,
                                test = usual),
    predict = with(marginaleffects::predictions(fit, vcov = v, numderiv = "richardson",
                                                type = "response"),
                   data.frame(fit = estimate, se_fit = std.error))
  ))
  table <- if (is.null(dim(result))) data.frame(VIF = result) else result
  list(table = columns_of(table), rows = I(rownames(table)), text = capture.output(print(result)))
}

answer <- function(case) {
  fit <- fit_model(models[[case$model]])
  arguments <- case$arguments
  if (!is.null(arguments$vcov)) arguments$vcov <- covariance(fit, arguments$vcov)
  c(case, if (startsWith(case$call, "avg_")) averages(case$call, fit, arguments)
          else if (case$call == "emmeans") adjusted_means(fit, arguments, case$then)
          else tests(case$call, fit, arguments))
}

if (sys.nframe() == 0) {
  packages <- c("marginaleffects", "emmeans", "car", "sandwich", "lmtest")
  versions <- lapply(setNames(nm = packages), function(p) as.character(packageVersion(p)))
  save_answers(list(versions = versions, models = models, cases = lapply(cases, answer)), "marginal")
}
