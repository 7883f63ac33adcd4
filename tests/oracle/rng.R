# R's random stream. Each case ends with a uniform draw, which shows where it left the stream.
source("tests/oracle/tables.R")

samples <- list()
shapes <- list(c(1, 1), c(2, 2), c(10, 10), c(16, 16), c(17, 5), c(300, 300), c(32768, 20),
               c(32769, 20), c(65536, 20), c(65537, 20), c(1e6, 20), c(2e7, 20), c(2147483647, 5))
for (seed in c(0, 1, 123, -5, 2147483647)) for (shape in shapes) for (replace in c(FALSE, TRUE)) {
  set.seed(seed)
  samples[[length(samples) + 1]] <- list(
    seed = seed, n = shape[1], size = shape[2], replace = replace,
    values = I(sample(shape[1], shape[2], replace)), after = runif(1))
}
set.seed(42)
uniform <- list(unit = runif(700), scaled = runif(5, -3, 8), point = runif(2, 4, 4), after = runif(1))
save_answers(list(samples = samples, uniform = uniform), "rng")
