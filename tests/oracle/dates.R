# The date functions of R and lubridate, as values and as the columns of a model matrix.
source("tests/oracle/tables.R")
suppressMessages(library(lubridate))
invisible(Sys.setlocale("LC_TIME", "C"))

set.seed(1)
edges <- c("2024-02-29 23:59:59", "2024-12-31 00:00:00", "1969-12-31 23:30:00",
           "2024-03-10 06:59:00", "2024-03-10 07:00:00", "2024-11-03 05:30:00", "2024-11-03 06:30:00")
seconds <- c(as.numeric(as.POSIXct(edges, tz = "UTC")), round(runif(80, -1e8, 1.9e9)))
zones <- c("UTC", "America/New_York", "Asia/Kolkata")
columns <- c(list(date = as.Date(floor(seconds / 86400))), sapply(zones, function(zone) .POSIXct(seconds, zone), simplify = FALSE))
calls <- c("weekdays(x)", "weekdays(x, TRUE)", "months(x)", "months(x, abbreviate = TRUE)", "quarters(x)",
           "wday(x)", "wday(x, week_start = 1)", "wday(x, label = TRUE)", "wday(x, TRUE, FALSE, 3)",
           "month(x)", "month(x, label = TRUE)", "month(x, label = TRUE, abbr = FALSE)", "year(x)",
           "quarter(x)", "lubridate::yday(x)", "mday(x)", "day(x)", "hour(x)", "minute(x)", "hour(x + 7200)")
answers <- lapply(columns, function(x) sapply(calls, simplify = FALSE, function(call) {
  known <- data.frame(x = x)
  matrix <- model.matrix(as.formula(paste("~", call)), known)
  list(values = as.character(eval(str2lang(call), known)), names = colnames(matrix), sums = unname(colSums(matrix)))
}))
save_answers(list(seconds = seconds, answers = answers), "dates")
