# R's tmle, given predictions from two regressions on the birth weights.
source("tests/oracle/tables.R")

births <- MASS::birthwt
covariates <- births[c("age", "lwt", "race", "ptl", "ht", "ui")]
propensity <- fitted(glm(smoke ~ age + lwt + factor(race) + ptl + ht + ui, binomial, births))

answer <- function(outcome, family, weights = rep(1, nrow(births)), id = seq_len(nrow(births))) {
  formula <- reformulate(c("smoke * age", "lwt", "factor(race)", "ht", "ui"), outcome)
  model <- glm(formula, family, births)
  q <- sapply(0:1, function(a) predict(model, transform(births, smoke = a), type = "response"))
  fit <- tmle::tmle(births[[outcome]], births$smoke, covariates, Q = q, g1W = propensity,
                    family = family, obsWeights = weights, id = id, evalATT = FALSE)$estimates
  list(y = births[[outcome]], outcomes = t(q), weights = weights, id = id,
       difference = fit$ATE[c("psi", "var.psi")], ratio = fit$RR[c("psi", "var.log.psi")],
       odds = fit$OR[c("psi", "var.log.psi")])
}

cases <- list(
  numbers = answer("bwt", "gaussian"),
  binary = answer("low", "binomial"),
  weighted = answer("bwt", "gaussian", weights = 1 + births$ftv),
  clustered = answer("low", "binomial", id = seq_len(nrow(births)) %% 63))
save_answers(list(version = format(packageVersion("tmle")), treatment = births$smoke,
                  propensity = propensity, cases = cases), "tmle")
