# How R prints random numbers, vectors, data frames and coefficient matrices.
# Run from the repository root: Rscript tests/oracle/printing.R
source("tests/oracle/tables.R")
options(useFancyQuotes = FALSE, width = 80)
set.seed(1)

exact <- function(x) I(sub("NA", "nan", sprintf("%.17g", x)))
lines <- function(shown) I(capture.output(shown))
draw <- function(n) {
  x <- rnorm(n) * 10^(sample(-7:7, 1) + sample(-2:2, n, replace = TRUE))
  x <- switch(sample(4, 1), x, x, signif(x, sample(3, 1)), round(x, sample(0:3, 1)))
  edges <- c(0, NA, 1e5, 99996, 99999.7, 0.0001, 1e-300, 1e100, 0.15, 2.5, -9.9996, 1e15)
  if (runif(1) < 0.3) x[sample(n, 1)] <- sample(edges, 1)
  x
}
cases <- function(count, make, penalties = c(0, 0, 0, 3, 10, -2)) {
  lapply(seq_len(count), function(i) {
    digits <- sample(3:8, 1)
    scipen <- sample(penalties, 1)
    old <- options(scipen = scipen)
    on.exit(options(old))
    c(list(digits = digits, scipen = scipen), make(digits))
  })
}
labels <- function(n) paste0(strrep("x", sample(c(1:9, 30), n, replace = TRUE)), seq_len(n))

answers <- list(
  numbers = cases(1500, function(digits) {
    x <- draw(sample(4, 1))
    list(values = exact(x), text = I(format(x, digits = digits)))
  }),
  p_values = cases(400, function(digits) {
    p <- runif(sample(4, 1))^sample(c(1, 5, 30, 100), 1)
    list(values = exact(p), text = I(format.pval(p, digits = digits - 2)))
  }),
  zapped = cases(300, function(digits) {
    x <- draw(5)
    list(values = exact(x), zapped = exact(zapsmall(x, digits)))
  }),
  vectors = cases(100, function(digits) {
    x <- draw(sample(12, 1))
    names(x) <- labels(length(x))
    list(values = exact(x), names = I(names(x)), text = lines(print(x, digits = digits)))
  }),
  frames = cases(100, function(digits) {
    width <- sample(9, 1)
    table <- as.data.frame(replicate(width, draw(3)), row.names = labels(3))
    names(table) <- labels(width)
    list(columns = lapply(table, exact), rows = I(rownames(table)),
         text = lines(print(table, digits = digits)))
  }),
  # A negative penalty would also rewrite the numbers in the legend of the stars.
  coefficients = cases(400, penalties = c(0, 0, 3, 10), function(digits) {
    n <- sample(5, 1)
    estimate <- rnorm(n) * 10^(sample(-5:5, 1) + sample(-2:2, n, replace = TRUE))
    error <- abs(estimate) * exp(rnorm(n, -1, 2))
    if (n > 1 && runif(1) < 0.2) estimate[n] <- error[n] <- NA
    table <- data.frame(estimate, error, estimate / error, 2 * pt(-abs(estimate / error), 30),
                        row.names = labels(n))
    names(table) <- c("Estimate", "Std. Error", "t value", "Pr(>|t|)")
    list(columns = lapply(table, exact), rows = I(rownames(table)),
         text = lines(printCoefmat(as.matrix(table), digits = digits)))
  })
)
save_answers(answers, "printing")
