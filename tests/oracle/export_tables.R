# Writes tests/data from R's data sets. Run from the repository root.

sources <- list(
  datasets = c("airquality", "cars", "ChickWeight", "CO2", "esoph", "infert", "iris",
               "LifeCycleSavings", "mtcars", "npk", "PlantGrowth", "quakes", "swiss",
               "ToothGrowth", "trees", "warpbreaks"),
  MASS = c("biopsy", "birthwt", "Cars93", "fgl", "Insurance", "Pima.tr", "Pima.te", "quine",
           "survey", "UScrime")
)
factors <- list()
for (package in names(sources)) for (name in sources[[package]]) {
  table <- as.data.frame(getExportedValue(package, name))
  write.csv(table, file.path("tests/data", paste0(name, ".csv")), row.names = FALSE)
  factors[[name]] <- lapply(Filter(is.factor, table), function(column) {
    list(levels = levels(column), ordered = is.ordered(column))
  })
}
jsonlite::write_json(Filter(length, factors), "tests/data/factors.json", auto_unbox = TRUE)
