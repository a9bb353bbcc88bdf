# The R peers of the accuracy benchmark. Each takes x (rows x columns x replicates) and y (rows x replicates),
# padded with NaN where a replicate has fewer rows, and returns slopes (replicates x columns).
#
# peers.py states these settings, and names the cache after that text: change both together.

each_replicate <- function(x, y, coefficients) {
  slopes <- vapply(seq_len(ncol(y)), function(replicate) {
    rows <- !is.na(y[, replicate])
    set.seed(1) # For each replicate, so that its answer does not depend on the others in the batch.
    tryCatch(
      as.numeric(suppressWarnings(coefficients(x[rows, , replicate], y[rows, replicate])))[-1],
      error = function(error) rep(NaN, ncol(x))
    )
  }, numeric(ncol(x)))
  list(slopes = t(slopes))
}

fit_rlars <- function(x, y) {
  need("robustHD")
  # With p > n the default of n/2 steps ends in an exact fit of half the rows, which BIC then prefers.
  # Without the fallback to the standard deviation, the zero MAD of a binary column crashes R.
  each_replicate(x, y, function(x, y) coef(rlars(x, y, sMax = min(ncol(x), 10), fallback = TRUE)))
}

fit_sparseLTS <- function(x, y) {
  need("robustHD")
  # With p > n smaller lambdas overfit, and BIC prefers them. A start has three rows, so even at 20%
  # contamination half of the starts are clean.
  wide <- ncol(x) > nrow(x)
  fractions <- if (wide) c(0.2, 0.14, 0.1, 0.07, 0.05) else c(0.3, 0.2, 0.14, 0.1, 0.07, 0.05, 0.025, 0.01)
  starts <- if (wide) c(50, 3) else c(100, 5)
  each_replicate(x, y, function(x, y) coef(sparseLTS(x, y, fractions, mode = "fraction", nsamp = starts)))
}

fit_lmrob <- function(x, y) {
  need("robustbase")
  each_replicate(x, y, function(x, y) coef(lmrob(y ~ x)))
}

fit_glmnet <- function(x, y) {
  need("glmnet")
  each_replicate(x, y, function(x, y) coef(cv.glmnet(x, y, nfolds = 5), s = "lambda.min"))
}

fit_conquer <- function(x, y) {
  need("conquer")
  each_replicate(x, y, function(x, y) conquer.cv.reg(x, y, penalty = "scad", numLambda = 20)$coeff.min)
}
