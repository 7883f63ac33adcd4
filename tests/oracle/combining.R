# SuperLearner's NNLS weights, quadprog's simplex weights, MuMIn's model averages and pROC's AUC.

source("tests/oracle/tables.R")
suppressMessages({
  library(SuperLearner)
  library(MuMIn)
})

# Linear members on given folds, so that the whole of ensemble() has one right answer.
super_learner <- function(name, response, formulas, family, weighted = FALSE) {
  table <- load_table(name)
  fold <- (seq_len(nrow(table)) - 1) %% 5 + 1
  weights <- if (weighted) (seq_len(nrow(table)) - 1) %% 3 + 1 else rep(1, nrow(table))
  y <- if (is.factor(table[[response]])) as.integer(table[[response]]) - 1 else table[[response]]
  members <- new.env()
  members$All <- All
  for (member in names(formulas)) local({
    formula <- as.formula(paste("Y ~", formulas[[member]]))
    members[[member]] <- function(Y, X, newX, family, obsWeights, ...) {
      environment(formula) <- environment()
      model <- glm(formula, family, X, weights = obsWeights)
      list(pred = predict(model, newX, type = "response"), fit = list())
    }
  })
  fit <- SuperLearner(y, table[names(table) != response], family = family,
                      SL.library = names(formulas), obsWeights = weights, env = members,
                      cvControl = list(V = 5, validRows = split(seq_along(fold), fold)))
  errors <- (fit$Z - y) * sqrt(weights)
  count <- length(formulas)
  simplex <- quadprog::solve.QP(crossprod(errors) / sum(errors^2), numeric(count),
                                cbind(1, diag(count)), c(1, numeric(count)), meq = 1)$solution
  unbounded <- solve(crossprod(errors), rep(1, count))
  list(table = name, response = response, formulas = formulas, family = family$family,
       weighted = weighted, held_out = unname(fit$Z), nnls = unname(fit$coef), simplex = simplex,
       min_variance = unname(unbounded / sum(unbounded)), predictions = c(fit$SL.predict))
}

model_average <- function(name, formulas, family, criterion) {
  table <- load_table(name)
  models <- lapply(formulas, function(text) {
    if (family == "gaussian") lm(as.formula(text), table) else glm(as.formula(text), family, table)
  })
  average <- model.avg(models, rank = criterion)
  tables <- lapply(summary(average)[c("coefmat.full", "coefmat.subset")], function(each) {
    # MuMIn rounds its p-values to a few decimals.
    each[, "Pr(>|z|)"] <- 2 * pnorm(-each[, "z value"])
    c(list(term = rownames(each)), as.data.frame(unclass(each)))
  })
  values <- vapply(models, match.fun(criterion), 0)
  list(table = name, formulas = formulas, family = family, criterion = tolower(criterion),
       values = values, weights = c(Weights(values)), full = tables[[1]], conditional = tables[[2]])
}

cars <- list(a = "wt", b = "hp + qsec", c = "wt + I(wt^2) + disp", d = "1")
car_models <- c("mpg ~ wt", "mpg ~ wt + hp", "mpg ~ wt + qsec + am", "mpg ~ wt * hp", "mpg ~ hp * wt + am")
birth_models <- c("low ~ lwt", "low ~ lwt + smoke", "low ~ age + smoke + ht", "low ~ lwt + ht + ui")

glass <- load_table("fgl")
scores <- exp(outer(glass$Mg, 1:6 / 4) + outer(round(glass$Al, 1), c(2, 1, 0, 4, 3, 6)))
scores <- structure(scores / rowSums(scores), dimnames = list(NULL, levels(glass$type)))

save_answers(list(
  super_learner = list(
    super_learner("mtcars", "mpg", cars, gaussian()),
    super_learner("mtcars", "mpg", cars, gaussian(), weighted = TRUE),
    super_learner("swiss", "Fertility", list(a = "Education", b = "Catholic + Infant.Mortality",
                                             c = "Agriculture + Examination"), gaussian()),
    super_learner("Pima.tr", "type", list(a = "glu", b = "bmi + age", c = "ped + npreg"), binomial())
  ),
  model_average = list(
    model_average("mtcars", car_models, "gaussian", "AICc"),
    model_average("mtcars", car_models, "gaussian", "AIC"),
    model_average("mtcars", car_models, "gaussian", "BIC"),
    model_average("warpbreaks", c("breaks ~ wool", "breaks ~ tension", "breaks ~ wool + tension"),
                  "gaussian", "AICc"),
    model_average("birthwt", birth_models, "binomial", "AICc"),
    model_average("quine", c("Days ~ Eth + Age + Lrn", "Days ~ Eth + Age + Lrn + Sex"), "poisson", "BIC")
  ),
  auc = list(scores = unname(scores), value = c(pROC::multiclass.roc(glass$type, scores, direction = ">")$auc))
), "combining")
