# One small table, saved in each way that R users save tables, and R's fit to it.
# Run from the repository root: Rscript tests/oracle/sample_files.R

folder <- "tests/io/samples"
dir.create(folder, showWarnings = FALSE)
at <- function(name) file.path(folder, name)

set.seed(1)
n <- 24
trial <- data.frame(
  yield = round(rnorm(n, 1500, 400), 2),
  rain = replace(round(runif(n, -2, 9), 3), 5, NA),
  plants = replace(sample(40L, n), 9, NA),
  soil = replace(sample(c("clay, wet", "L\u00f6ss", 'the "old" field'), n, TRUE), 2, NA),
  dose = factor(rep(c("low", "mid", "high"), n / 3), c("low", "mid", "high")),
  fenced = replace(runif(n) > 0.5, 7, NA),
  sown = as.Date("2024-03-01") + sample(60, n)
)

write.csv(trial, at("write_csv.csv"))
write.csv(trial, at("write_csv_bare.csv"), row.names = FALSE, na = "")
write.csv2(trial, at("write_csv2.csv"))
write.table(trial, at("write_table.txt"))
write.table(trial, at("write_table_bare.txt"), row.names = FALSE)
write.table(trial, at("write_table_comma.csv"), sep = ",")
write.table(trial, at("write_table_tabs.tsv"), sep = "\t", quote = FALSE)
write.table(trial, at("write_table_tabs_dec.tsv"), sep = "\t", dec = ",", col.names = NA)
write.csv(trial, gzfile(at("write_csv.csv.gz")))
write.csv(trial, bzfile(at("write_csv.csv.bz2")))
write.csv(trial, xzfile(at("write_csv.csv.xz")))
write.csv(trial, at("latin1.csv"), fileEncoding = "latin1")
write.csv(head(mtcars), at("row_names.csv"))

saveRDS(trial, at("trial.rds"))
saveRDS(trial, at("trial_version2.rds"), version = 2, compress = "xz")
saveRDS(tibble::as_tibble(trial), at("tibble.rds"))
saveRDS(data.table::as.data.table(trial), at("data_table.rds"))
note <- "not a table"
save(trial, note, file = at("trial.RData"))
cars <- head(mtcars)
save(trial, cars, file = at("two_tables.RData"))
saveRDS(1:3, at("vector.rds"))

types <- data.frame(
  grade = ordered(c("b", NA, "a"), c("c", "b", "a")),
  code = factor(c("01", "NA", "10"), exclude = NULL),
  moment = as.POSIXct(c("2024-07-01 12:30:15", NA, "2024-01-01 00:00:00"), tz = "Europe/Paris"),
  exact = c(pi, 1 / 3, 1e-300),
  scaled = I(scale(c(1, 2, 3))),
  latin = iconv(c("\u00e9", "a", NA), "UTF-8", "latin1"),
  counter = 1:3
)
types$nested <- list(1, "a", 1:2)
saveRDS(types[c(3, 1, 2), ], at("types.rds"))

# Attributes that change a value or a fit.
coded <- data.frame(y = round(rnorm(12), 2), g = gl(3, 1, 12, c("a", "b", "c")), h = gl(2, 6))
coded$k <- gl(3, 4, labels = c("u", "v", "w"))
contrasts(coded$g) <- contr.sum(3)
contrasts(coded$h) <- "contr.helmert"
contrasts(coded$k, 1) <- cbind(trend = c(-1, 0, 2))
saveRDS(coded, at("contrasts.rds"))

marked <- data.frame(falling = 5:1)
marked$zip <- as.character(c(10, 10, NA, 1e5, 1 / 3))
marked$count <- as.character(c(100000L, NA, 1L, 2L, 3L))
marked$id <- bit64::as.integer64(c("1234567890123456789", "1234567890123456788", NA, "1", "2"))
marked$age <- haven::labelled_spss(c(30, 99, 41, -1, -8), c(Refused = 99), 99, c(-9, -1))
marked$region <- haven::labelled_spss(c("n", "s", "x", "n", "s"), na_values = "x")
marked$wait <- as.difftime(c(1, 2, NA, 4, 5), units = "weeks")
marked$clock <- hms::hms(c(0, 60, NA, 3600, 86399))
marked$day <- data.table::as.IDate(c("2024-01-31", NA, NA, NA, NA))
marked$town <- factor(c("New York", "New\u00a0York", "Bonn", "Bonn", "Bonn"))
saveRDS(marked, at("attributes.rds"))

# The functions of a glm's family are byte code, and a boosted model is raw bytes.
fit <- glm(fenced ~ rain, binomial, trial, model = FALSE)
others <- list(as.raw(1:3), mean, asNamespace("base"), as.environment("package:stats"))
for (number in 1:1200) assign(paste0("v", number), number)
objects <- c("fit", "others", paste0("v", 1:1200), "trial")
suppressWarnings(save(list = objects, file = at("with_model.RData"), compress = "xz"))

survey <- data.frame(y = c(1.5, 2, 4, 3, 7, 5), town = c("Bonn", "", "K\u00f6ln", "Bonn", "a", "a"))
survey$day <- as.Date("2024-01-31") + c(0:4, NA)
survey$took <- hms::hms(hours = c(1, 30, 2, 3, 4, 5))
haven::write_xpt(survey, at("survey.xpt"))
suppressWarnings(haven::write_sas(survey, at("survey.sas7bdat")))
doses <- c(none = 0, low = 1, high = 2)
refused <- haven::tagged_na("r")
survey$dose <- haven::labelled(c(2, 0, 1, refused, 0, 2), c(doses, Refused = refused))
survey$age <- haven::labelled(c(30, 41, 98, 52, 63, 20), c(Unknown = 98))
haven::write_dta(survey, at("survey.dta"))
survey$dose <- haven::labelled_spss(c(2, 0, 1, 9, 0, 2), c(doses, Refused = 9), na_values = 9)
haven::write_sav(survey, at("survey.sav"))
haven::write_sav(survey, at("survey.zsav"), compress = "zsav")
saveRDS(survey, at("survey.rds"))
declared <- data.frame(row = 1:4)
declared$x <- haven::labelled_spss(c(1, 2, 99, -1), c(Refused = 99), 99, na_range = c(-5, -1))
arrow::write_parquet(declared, at("declared_gaps.parquet"))

jsonlite::write_json(
  list(
    columns = lapply(trial, function(x) if (is.numeric(x) || is.logical(x)) x else as.character(x)),
    contrasts = as.list(coef(lm(y ~ ., coded))),
    factors_kept = as.list(coef(lm(yield ~ ., trial))),
    factors_as_text = as.list(coef(lm(yield ~ ., transform(trial, dose = as.character(dose)))))
  ),
  file <- gzfile("tests/oracle/answers/sample_files.json.gz", "w"),
  digits = I(17), na = "null", auto_unbox = TRUE
)
close(file)
