# Fits mgcv to each series of a table. Usage: Rscript mgcv.R MODEL INPUT OUTPUT REPEATS
# INPUT has the columns series, u (time in periods) and y, which is missing where it is wanted.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)

models <- list(
  # The defaults: two splines of basis size 10, and independent errors.
  gam = function(seen) {
    gam(y ~ s(phase, bs = "cc") + s(u), data = seen, method = "REML", knots = list(phase = 0:1))
  },
  # Richer splines and AR(1) errors, whose correlation comes from a first fit.
  bam = function(seen) {
    step <- median(diff(seen$u))
    slots <- round(1 / step)
    size <- if (slots < 4) 40 else min(40, slots + 1)
    bends <- max(4, min(20, floor(ceiling(diff(range(seen$u))) / 2)))
    formula <- y ~ s(phase, bs = "cc", k = size) + s(u, bs = "cr", k = bends)
    knots <- list(phase = seq(0, 1, length = size))
    errors <- residuals(bam(formula, data = seen, knots = knots))
    starts <- c(TRUE, diff(seen$u) > 1.5 * step)
    linked <- which(!starts)
    rho <- min(0.99, max(0, cor(errors[linked], errors[linked - 1])))
    bam(formula, data = seen, knots = knots, rho = rho, AR.start = starts)
  },
  # One period and no trend.
  cyclic = function(seen) {
    gam(y ~ s(phase, bs = "cc", k = 40), data = seen, method = "REML", knots = list(phase = 0:1))
  }
)

table <- read.csv(arguments[2])
table$phase <- table$u %% 1
results <- lapply(split(table, table$series), function(series) {
  seen <- series[!is.na(series$y), ]
  seconds <- Inf
  for (attempt in seq_len(as.integer(arguments[4]))) {
    started <- Sys.time()
    fit <- suppressWarnings(models[[arguments[1]]](seen))
    seconds <- min(seconds, as.numeric(Sys.time() - started, units = "secs"))
  }
  wanted <- series[is.na(series$y), ]
  data.frame(series = wanted$series, prediction = predict(fit, wanted), seconds = seconds)
})
write.csv(do.call(rbind, results), arguments[3], row.names = FALSE)
