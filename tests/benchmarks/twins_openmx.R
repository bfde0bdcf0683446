# Times OpenMx on the reference fits: Rscript twins_openmx.R REFERENCE_FOLDER REPEATS [LARGE_PAIRS_CSV]
# Prints name, CPU seconds (the least of REPEATS calls of mxRun, with standard errors) and -2lnL.
# Building the model is not timed. Tables are given as one row for each cell, with a frequency.
suppressMessages({library(OpenMx); library(jsonlite)})
args <- commandArgs(TRUE)
mxOption(NULL, "Number of Threads", 1)
mxOption(NULL, "Default optimizer", "SLSQP")
read <- function(name) read.csv(file.path(args[1], name))
scalar <- function(name, value, free = TRUE, lbound = NA)
  mxMatrix("Full", 1, 1, free, value, labels = paste0(name, "_"), lbound = lbound, name = name)
constant <- function(name, values) mxMatrix("Full", nrow(values), ncol(values), FALSE, values, name = name)
algebra <- function(text, name) mxAlgebraFromString(text, name = name)
components <- function(given, start) lapply(c("A", "C", "D"), function(part) {
  used <- grepl(part, given$model)
  scalar(part, used * start, used, if (given$nonnegative_components) 0 else NA)
})
shared <- c(MZ = "A + C + D", DZ = "0.5 * A + C + 0.25 * D")
pair_cov <- function(zygosity, total)
  algebra(sprintf("rbind(cbind(%1$s, %2$s), cbind(%2$s, %1$s))", total, shared[zygosity]), "S")
both <- function(group) mxModel("twins", group("MZ"), group("DZ"), mxFitFunctionMultigroup(c("MZ", "DZ")))
corrected <- function(model, term) mxModel(
  "outer", model, algebra(sprintf("%s.fitfunction + %s", model$name, term), "total"), mxFitFunctionAlgebra("total"))

table_model <- function(given) {
  k <- nrow(given$mz)
  affected <- outer(1:k > 1, 1:k > 1, "+")
  w <- switch(given$ascertainment, none = affected * 0 + 1, complete = 1 * (affected > 0), single = affected,
              twin1 = 1 * (row(affected) > 1), incomplete = 1 - (1 - given$pi)^affected)
  fixed <- given$thresholds == "fixed"
  labels <- paste0("t", 1:(k - 1), if (given$thresholds == "per_twin") rep(c("a", "b"), each = k - 1))
  thresholds <- mxMatrix("Full", k - 1, 2, !fixed, if (fixed) given$fixed_thresholds else 0.5 * 1:(k - 1), labels, name = "T")
  terms <- character()
  model <- both(function(zygosity) {
    n <- pmax(given[[tolower(zygosity)]], 0)
    cells <- data.frame(x = mxFactor(c(row(n)), 1:k), y = mxFactor(c(col(n)), 1:k))
    cells$n <- c(n)
    group <- mxModel(zygosity, components(given, 0.25), pair_cov(zygosity, "1"), thresholds, constant("M", matrix(0, 1, 2)),
                     mxData(cells[cells$n > 0, ], "raw", weight = "n"),
                     mxExpectationNormal("S", "M", c("x", "y"), "T"), mxFitFunctionML())
    if (given$ascertainment == "none") return(group)
    # Both twins unaffected, twin 1 unaffected and twin 2 unaffected give every cell that the weights tell apart.
    terms <<- c(terms, sprintf("%.12f * log(%s.P) - %.12f", 2 * sum(n), zygosity, 2 * sum((n * log(w))[n > 0])))
    mxModel(group, constant("L", matrix(-Inf, 1, 2)), algebra("omxMnor(S, M, L, T[1, ])", "P00"),
            algebra("omxMnor(S[1, 1], M[1, 1], L[1, 1], T[1, 1])", "P0"),
            algebra(if (given$ascertainment == "twin1") "1 - P0" else if (given$ascertainment == "complete") "1 - P00" else
              sprintf("%f * 2 * (P0 - P00) + %f * (1 - 2 * P0 + P00)", w[1, 2], w[2, 2]), "P"))
  })
  if (length(terms)) corrected(model, paste(terms, collapse = " + ")) else model
}

pairs_model <- function(given, data = read(given$file)) {
  known <- given$mean0_variance1_fixed
  cut <- given$corrected_for_twin1_above
  model <- both(function(zygosity) mxModel(
    zygosity, components(given, 0.25), if (known) algebra("1 - A - C - D", "E") else scalar("E", 0.4, lbound = 1e-6),
    pair_cov(zygosity, "A + C + D + E"), scalar("m", if (known) 0 else mean(data[[given$columns[2]]], na.rm = TRUE), !known),
    if (given$age_in_mean) list(scalar("b", 0), mxMatrix("Full", 1, 1, labels = "data.age", name = "age")),
    algebra(if (given$age_in_mean) "cbind(m + b * age, m + b * age)" else "cbind(m, m)", "M"),
    mxData(data[data$zygosity == zygosity, -1], "raw"), mxExpectationNormal("S", "M", given$columns), mxFitFunctionML()))
  if (is.null(cut)) model else corrected(mxModel(model, constant("cut", matrix(cut)), constant("U", matrix(Inf))),
    sprintf("%d * log(omxMnor(MZ.S[1, 1], MZ.m, twins.cut, twins.U))", 2 * nrow(data)))
}

normal_model <- function(name, data, mean = 0, labels = NA, vector = FALSE) {
  k <- ncol(data)
  mxModel(name, mxMatrix("Symm", k, k, TRUE, diag(0.7, k) + 0.3, labels, name = "S"), mxMatrix("Full", 1, k, TRUE, mean, name = "M"),
          mxData(data, "raw"), mxExpectationNormal("S", "M", names(data)), mxFitFunctionML(vector = vector))
}

build <- function(given) switch(given$kind,
  table = table_model(given),
  continuous = pairs_model(given),
  fiml = normal_model("normal", read(given$file)[given$columns]),
  univariate = {
    model <- normal_model("normal", read(given$file))
    if (!given$corrected) model else corrected(mxModel(model, constant("cut", matrix(given$cut)), constant("U", matrix(Inf))),
      sprintf("%d * log(omxMnor(normal.S, normal.M, normal.cut, normal.U))", 2 * given$n))
  },
  mixture = {
    labels <- if (given$equal_variance) c("v", "v") else c("v1", "v2")
    mxModel("mixture", normal_model("first", read(given$file), 0, labels[1], TRUE), normal_model("second", read(given$file), 2, labels[2], TRUE),
            mxMatrix("Full", 1, 1, TRUE, 0.5, lbound = 0.001, ubound = 0.999, name = "w"),
            algebra("-2 * sum(log(w * first.fitfunction + (1 - w) * second.fitfunction))", "total"), mxFitFunctionAlgebra("total"))
  })

report <- function(name, run, repeats = as.integer(args[2]), calls = 1) {
  seconds <- numeric(repeats)
  for (i in 1:repeats) seconds[i] <- sum(system.time(for (j in 1:calls) value <- run(), gcFirst = FALSE)[1:2]) / calls
  cat(sprintf("%s\t%.6f\t%.8f\n", name, min(seconds), value))
}
fitter <- function(model) { force(model); function() suppressWarnings(mxRun(model, silent = TRUE))$output$fit }

cases <- fromJSON(file.path(args[1], "expected.json"))$cases
for (name in names(cases)) { run <- fitter(build(cases[[name]]$inputs)); report(name, run) }

designs <- read("selection_probabilities.csv")
report("selection", function() sum(mapply(function(r, top, bottom) {
  area <- function(lower, upper) omxMnor(matrix(c(1, r, r, 1), 2), c(0, 0), lower, upper)
  high <- qnorm(1 - top); low <- qnorm(bottom)
  area(c(high, high), c(Inf, Inf)) + area(c(-Inf, -Inf), c(low, low)) + 2 * area(c(high, -Inf), c(Inf, low))
}, designs$r, designs$upper_tail, designs$lower_tail)), calls = 50)

if (length(args) > 2) { run <- fitter(pairs_model(cases[["6_ADE"]]$inputs, read.csv(args[3]))); report("large", run, 1) }
