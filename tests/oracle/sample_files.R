# One small table, saved in each way that R users save tables, and R's fit to it.
# Run from the repository root: Rscript tests/oracle/sample_files.R

folder <- "tests/files/samples"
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

jsonlite::write_json(
  list(
    columns = lapply(trial, function(x) if (is.numeric(x) || is.logical(x)) x else as.character(x)),
    factors_kept = as.list(coef(lm(yield ~ ., trial))),
    factors_as_text = as.list(coef(lm(yield ~ ., transform(trial, dose = as.character(dose)))))
  ),
  file <- gzfile("tests/oracle/answers/sample_files.json.gz", "w"),
  digits = I(17), na = "null", auto_unbox = TRUE
)
close(file)
