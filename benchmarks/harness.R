# The R side of harness.py: loads the tables, runs one contender and writes its times.

local({
  arguments <- commandArgs(trailingOnly = TRUE)
  folder <- arguments[1]
  limits <- as.numeric(arguments[2:4])

  layout <- jsonlite::read_json(file.path(folder, "tables.json"))
  for (name in names(layout)) {
    file <- file(file.path(folder, paste0(name, ".bin")), "rb")
    columns <- lapply(layout[[name]]$columns, function(about) {
      values <- readBin(file, "double", layout[[name]]$rows)
      values[is.nan(values)] <- NA
      if (is.null(about$levels)) return(values)
      levels <- unlist(about$levels)
      if (about$text) levels[values] else factor(levels[values], levels)
    })
    close(file)
    names(columns) <- vapply(layout[[name]]$columns, function(about) about$name, "")
    assign(name, list2DF(columns), globalenv())
  }

  seconds <- list()
  clock <- function(stage, action) {
    action <- substitute(action)
    caller <- parent.frame()
    runs <- numeric()
    while (sum(runs) < limits[1] && length(runs) < limits[2]) {
      result <- NULL
      start <- Sys.time()
      result <- eval(action, caller)
      runs <- c(runs, as.numeric(Sys.time() - start, units = "secs"))
    }
    seconds[[stage]] <<- median(if (length(runs) > 1) runs[-1] else runs)
    invisible(result)
  }
  assign("clock", clock, globalenv())

  tryCatch(source(file.path(folder, "contender.R")),
           packageNotFoundError = function(error) quit(status = limits[3]))
  jsonlite::write_json(list(seconds = seconds, status = readLines("/proc/self/status")),
                       file.path(folder, "result.json"), auto_unbox = TRUE, digits = NA)
})
