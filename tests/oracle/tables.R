# The public tables that the tests use, read in R as tests/tables.py reads them in Python.

load_table <- function(name) {
  table <- read.csv(file.path("tests/data", paste0(name, ".csv")), check.names = FALSE)
  factors <- jsonlite::read_json("tests/data/factors.json", simplifyVector = TRUE)[[name]]
  for (column in names(factors)) {
    table[[column]] <- factor(table[[column]], factors[[column]]$levels,
                              ordered = factors[[column]]$ordered)
  }
  table
}

save_answers <- function(answers, topic) {
  file <- gzfile(file.path("tests/oracle/answers", paste0(topic, ".json.gz")), "w")
  on.exit(close(file))
  writeLines(jsonlite::toJSON(answers, digits = I(17), auto_unbox = TRUE, na = "null",
                              null = "null"), file)
}
