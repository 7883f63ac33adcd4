# R's model matrices for random and for chosen formulas, on training rows and on new rows.
#   Rscript tests/oracle/formulas.R                    writes the stored answers
#   Rscript tests/oracle/formulas.R SEED COUNT FILE    writes a fresh batch, on a fresh table

library(splines)
source("tests/oracle/tables.R")
icuSetCollate(locale = "en_US")
arguments <- commandArgs(trailingOnly = TRUE)
fresh <- length(arguments) == 3
set.seed(if (fresh) as.integer(arguments[1]) else 1)
wanted <- if (fresh) as.integer(arguments[2]) else 600

make_table <- function(n, spread, gaps) {
  spread_over <- function(values) sample(rep_len(values, n))
  table <- data.frame(
    y = round(rnorm(n, 10, 2), 1), x = round(rnorm(n, 0, spread), 1),
    z = round(runif(n, 1 / spread, 4 * spread), 1), k = spread_over(c(1L, 2L, 3L, 10L)),
    `a b` = round(rnorm(n, 5, spread), 1), m = round(rnorm(n, 0, spread), 1),
    g = spread_over(c("a", "B", "c")), h = factor(spread_over(c("lo", "hi")), c("lo", "hi")),
    o = ordered(spread_over(c("S", "M", "L")), c("S", "M", "L")),
    u = factor(spread_over(c("p", "q", "r", "p", "q", "r", NA)), c("none", "r", "p", "q")),
    l = spread_over(c(TRUE, FALSE)), day = as.Date("2021-03-01") + sample(40, n, TRUE),
    check.names = FALSE
  )
  table$m[sample(n, gaps)] <- NA
  table
}
train <- make_table(24, 1, 2)
new <- make_table(7, 2, 1)

one <- function(...) sample(c(...), 1)
number <- function(depth = 2) {
  if (depth == 0 || runif(1) < 0.45) return(one("x", "z", "k", "`a b`", "m", "x", "z"))
  a <- number(depth - 1)
  b <- number(depth - 1)
  switch(
    sample(14, 1),
    sprintf("%s %s %s", a, one("+", "-", "*"), b),
    sprintf("(%s) / %s", a, one("z", "2", "1e5", "0.25")),
    sprintf("(%s)%s%s", a, one("^", "**"), one("2", "3", "2L")),
    sprintf("-%s", a),
    sprintf("%s(z + %s)", one("log", "log2", "log10", "log1p", "sqrt"), one("1", "k", "0.50")),
    sprintf("%s(%s)", one("abs", "sin", "cos", "atan", "tanh", "floor", "ceiling", "sign"), a),
    sprintf("round(%s%s)", a, one("", ", 1", ", digits = 2", ", -1")),
    sprintf("%s(%s, %s)", one("pmin", "pmax"), a, one(b, "0", "1, na.rm = TRUE")),
    sprintf("ifelse(%s, %s, %s)", condition(depth - 1), a, one(b, "0", "-1.5")),
    sprintf("as.numeric(%s)", one("h", "o", "u", "day", condition(depth - 1))),
    sprintf("%s %s %s", one("k", "x", "-k"), one("%%", "%/%"), one("2", "3", "-2", "0.5")),
    sprintf("exp(%s / 4)", one("x", "m", "-z")),
    sprintf("log(z, %s)", one("2", "base = 10", "base = 3")),
    sprintf("(%s) * %s", condition(depth - 1), a)
  )
}
condition <- function(depth = 2) {
  switch(
    sample(if (depth == 0) 6 else 9, 1),
    sprintf("%s %s %s", one("x", "m", "z - 2"), one("<", ">", "<=", ">="), one("0", "0.5", "-.3")),
    sprintf("%s %s %s", one("k"), one("==", "!=", ">="), one("2", "3L")),
    one("g == 'a'", "g != \"B\"", "g < 'c'", "o >= 'M'", "o < 'L'", "u == 'p'", "h != 'hi'", "l"),
    one("k %in% 1:3", "k %in% c(2, 10)", "g %in% c('a', 'c')", "u %in% 'q'"),
    sprintf("is.na(%s)", one("m", "u", "m + x")),
    one("day > '2021-03-20'", "day <= as.Date('2021-03-15')", "x < m", "l == TRUE"),
    sprintf("!(%s)", condition(depth - 1)),
    sprintf("%s & %s", condition(depth - 1), condition(depth - 1)),
    sprintf("%s | %s", condition(depth - 1), condition(depth - 1))
  )
}
category <- function() {
  one(
    "factor(k)", "as.factor(k)", "ordered(k)", "factor(g)", "factor(l)", "factor(o)", "ordered(h)",
    "factor(k, levels = c(10, 2, 1))", "factor(g, c('c', 'a', 'B'), ordered = TRUE)",
    "factor(h, levels = c('hi', 'lo'), labels = c('H', 'L'))", "factor(o, ordered = FALSE)",
    "relevel(h, 'hi')", "relevel(factor(g), ref = 'c')", "relevel(u, ref = 3)",
    "interaction(g, h)", "interaction(h, l, sep = '_')", "interaction(l, o, lex.order = TRUE)",
    sprintf("cut(%s, %d)", one("x", "z", "m", "k"), sample(2:4, 1)),
    sprintf("cut(%s, c(-Inf, %s, Inf)%s)", one("x", "m"), one("0", "-0.5, 0.12345"),
            one("", ", right = FALSE", ", dig.lab = 5", ", ordered_result = TRUE")),
    sprintf("cut(k, breaks = c(1, 2, 10), include.lowest = %s)", one("TRUE", "T, right = F")),
    "cut(z, c(0, 2, 9), labels = c('low', 'high'))",
    sprintf("ifelse(%s, 'yes', 'No')", condition(1)),
    sprintf("C(%s, %s)", one("h", "o"), one("sum", "contr.helmert", "treatment", "poly", "SAS",
                                            "base = 2", "contr.treatment", "contr.SAS"))
  )
}
basis <- function() {
  v <- one("x", "z", "`a b`", "log(z)")
  w <- one(v, "m")
  one(
    sprintf("poly(%s, %s)", v, one("1", "2", "3", "degree = 2", "2, raw = TRUE", "3, raw = T")),
    sprintf("scale(%s%s)", w, one("", "", ", center = FALSE", ", scale = FALSE", ", 1, 2")),
    sprintf("ns(%s, %s)", w, one("1", "2", "df = 3", "df = 3, intercept = TRUE")),
    sprintf("bs(%s%s)", w, one("", ", df = 4", ", 3, degree = 2", ", df = 3, degree = 1")),
    sprintf("%s(z, knots = %s)", one("ns", "bs"),
            one("2.5", "c(2, 3)", "2, Boundary.knots = c(1.5, 3.5)")),
    "poly(x, z, degree = 2)"
  )
}
variable <- function() {
  switch(
    sample(6, 1, prob = c(5, 8, 2, 1, 2, 1.5)),
    one("x", "z", "k", "`a b`", "m", "day"), one("g", "h", "o", "u", "l"),
    sprintf("I(%s)", number()), sprintf(one("I(%s)", "(%s)"), condition()), category(), basis()
  )
}
# Drawing from a few variables makes them recur, which is where the coding rule matters.
right_side <- function(pool, depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(pool, 1))
  part <- function() sprintf(one("%s", "%s", "(%s)"), right_side(pool, depth - 1))
  operator <- sample(c("+", ":", "*", "-", "/", "%in%", "^"), 1, prob = c(9, 4, 4, 1.5, 1.5, 1, 1))
  if (operator == "^") return(sprintf("(%s + %s)^%d", part(), part(), sample(2:3, 1)))
  paste(part(), operator, part())
}
random_formula <- function() {
  pool <- c(replicate(sample(3:5, 1), variable()), if (runif(1) < 0.1) one(".", "1", "0"))
  paste0(
    one(rep("y", 6), "log(y)", "", "y + x", "I(y > 10)", "cbind(y, k)", "sqrt(y) / 2"), " ~ ",
    one(rep("", 8), "0 + ", "-1 + ", "1 + "), right_side(pool, sample(2:3, 1)),
    one(rep("", 12), " - 1", " + 0", " + offset(z)", " + offset(log(z)) + offset(m)")
  )
}

columns_of <- function(matrix) lapply(seq_len(ncol(matrix)), function(j) I(signif(matrix[, j], 13)))
answer <- function(text, contrasts = NULL) {
  frame <- model.frame(as.formula(text), train, drop.unused.levels = TRUE)
  terms <- attr(frame, "terms")
  matrix <- model.matrix(terms, frame, contrasts)
  response <- model.response(frame)
  found <- list(
    text = text, contrasts = contrasts, deparsed = deparse1(as.formula(text)),
    terms = I(attr(terms, "term.labels")), names = I(as.character(colnames(matrix))),
    assign = I(attr(matrix, "assign")), rows = I(as.integer(rownames(frame))),
    columns = columns_of(matrix), offset = model.offset(frame),
    response = if (!is.null(response)) I(as.numeric(response))
  )
  # R would learn these afresh from the new rows; we replay what the training rows taught.
  if (grepl("cut\\([a-z], [0-9]\\)|mean|quantile|median|max\\(z|sd\\(", text)) return(found)
  # With the response on the right side too, R's own prediction columns are wrong.
  if (text %in% c("y ~ x + y", "y ~ y:x + z")) return(found)
  predictors <- delete.response(terms)
  found$new <- tryCatch({
    replayed <- model.frame(predictors, new, na.action = na.pass, xlev = .getXlevels(terms, frame))
    list(
      columns = columns_of(model.matrix(predictors, replayed, attr(matrix, "contrasts"))),
      offset = model.offset(replayed)
    )
  }, error = function(error) NULL)
  found
}

random_contrasts <- function(text) {
  labels <- attr(terms(as.formula(text), data = train), "term.labels")
  named <- intersect(c("g", "h", "o", "l"), labels)
  if (length(named) && runif(1) < 0.3) sapply(named, simplify = FALSE, function(name) {
    one("contr.sum", "contr.helmert", "contr.poly", "contr.treatment", "contr.SAS")
  })
}

# Formulas that R refuses are passed over, and so are those with very many columns.
random <- list()
while (length(random) < wanted) {
  text <- random_formula()
  found <- suppressWarnings(tryCatch(answer(text, random_contrasts(text)), error = function(e) NULL))
  if (!is.null(found) && length(found$names) <= 40) random[[text]] <- found
}

chosen <- c(
  "y ~ .", "y ~ . - z", "y ~ . - m", "log(y) ~ .", "I(y - x) ~ .", "y ~ (x + g + h + l)^2",
  "y ~ g:h", "y ~ 0 + g:x + g:h", "y ~ (g - 1)", "y + z ~ x", "y ~ x:z + x:g", "y ~ x + g",
  "y ~ 1", "y ~ 0", "~ 1", "y ~ 1/x", "y ~ x - (z - 1)", "y ~ x - 0", "y ~ -x + z", "y ~ x + y",
  "y ~ y:x + z", "y ~ x + offset(z):k", "y ~ x - offset(z)", "y ~ x + NULL", "y ~ x + FALSE",
  "y ~ (x + z) %in% (g + h)", "y ~ (g + h)/(x + z)", "y ~ g/h/x", "y ~ (x:z + k + g)^3",
  "y ~ k %% 2 %in% g", "y ~ x + !l", "y ~ x > 0", "y ~ I(k^2)", "y ~ I(-k^2) + I(2^-k) + I(2^x^2)",
  "y ~ factor(k * 100000) + factor(k / 3)", "y ~ factor(day > '2021-03-09')",
  "y ~ I(x - mean(x)) + I(m - median(m, na.rm = TRUE)) + I(z / max(z)) + I(x / sd(x))",
  "y ~ cut(x, quantile(x), include.lowest = TRUE)", "y ~ cut(z, seq(0, 9, by = 1.5))",
  "y ~ cut(z * 1000, c(0, 2000, 2001, 1e4))", "y ~ cut(z, 0:9, labels = FALSE)",
  "y ~ bs(k, df = 6)", "y ~ ns(k, df = 5)", "y ~ bs(x, df = 2)", "y ~ splines::ns(day, 3)",
  "y ~ bs(x, knots = quantile(x, c(0.3, 0.6)), intercept = TRUE)", "y ~ poly(x, 7)",
  "y ~ poly(x, z, k, degree = 2, raw = TRUE)", "y ~ poly(cbind(x, z), 2)", "y ~ poly(x, deg = 2)",
  "y ~ scale(cbind(x, m))", "y ~ cbind(x, z + 1) + cbind(k + 1, z^2)", "y ~ factor(h:o)",
  "y ~ interaction(g, u, drop = TRUE)", "y ~ factor(k, labels = 'K')", "y ~ factor(k, exclude = 10)",
  "y ~ factor(k, labels = c('a', 'b', 'a', 'b'))", "y ~ ordered(k + 10 * l)",
  "y ~ round(z / 8, 2) + round(z * 5) + signif(x / 3, 2) + trunc(x) + as.integer(m)",
  "y ~ sin(2 * pi * x) + tan(x) + asin(z / 9) + acos(z / 9) + atan2(x, z) + expm1(x) + plogis(x)",
  "y ~ sqrt(x) + I(x * 0.12345678901234567) + I(0x10 * z)", "y ~ ifelse(l, NA, x)",
  "y ~ I(u %in% c('p', NA))", "y ~ factor(k * 100000L)", "y ~ C(o, contr.treatment(3))",
  "y ~ factor(u, exclude = NULL) + addNA(factor(u))", "y ~ C(h, base = 2) + C(o, contr.SAS(3))",
  "y ~ as.character(k) + as.logical(k - 1)", "y ~ I(day - as.Date('2021-01-01'))",
  "y ~ C(o, contr.treatment(3, base = 2)) + C(h, 'contr.treatment')", "y ~ I(g) + I(o)"
)

changes <- c(
  ". ~ . - x", ". ~ . + w", "log(.) ~ .", "~ . + w", ". ~ .:w", ". ~ .^2", ". ~ . - 1", ". ~ . + 1",
  ". ~ 0", ". ~ 1", "w ~ .", ". ~ . * a", ". ~ . + offset(v)", ". * 2 ~ . - x:z", ". ~ w/."
)
starts <- c("y ~ x * z", "y1 + y2 ~ z:x + x - 1", "y ~ x + log(z) + offset(o)", "`a b` ~ x/`c d`")
updates <- unname(apply(expand.grid(starts, changes), 1, function(pair) {
  list(start = pair[[1]], change = pair[[2]],
       result = deparse1(update(as.formula(pair[[1]]), as.formula(pair[[2]]))))
}))

words <- c(
  "a", "B", "c", "A", "b", "_x", "1", "10", "9E", "a b", "a.b", "a-b", "a_b", "ab", "Ab", "aB", "(0,1]",
  "[0,1)", "<5", ">5", "5+", "$5", "", " a", "é", "è", "e", "E", "É", "f", "öl", "ol", "oz", "größe",
  "grosse", "grot", "ñu", "nz", "ørn", "æble", "af", "ad", "Zoë", "zoo", "łza", "må", "mä", "α", "я"
)
values <- c(1e5, 123456.7, 1e-4, 0.00012, 1e15, 1e-300, 0.1 + 0.2, 1 / 3, -2.5e10, 1e14 + 1, 1200000)

answers <- list(
  train = as.list(train), new = as.list(new), random = unname(random),
  chosen = if (!fresh) lapply(chosen, function(text) suppressWarnings(answer(text))),
  updates = updates, sorted_words = sort(words),
  numbers = list(values = values, texts = as.character(values))
)
if (fresh) {
  jsonlite::write_json(answers, arguments[3], digits = I(17), auto_unbox = TRUE, na = "null",
                       null = "null")
} else {
  save_answers(answers, "formulas")
}
