# `studies` is rows x (x1, x2, x3, x4, u, y) x replicates. Methods: 1 bam, 2 bam with the scaled t family, 3 qgam.
varying <- function(studies, grid, method, k) {
  need("mgcv")
  if (method == 3) need("qgam")
  covariates <- paste0("x", 1:4)
  formula <- reformulate(c(sprintf("s(u, k = %d)", k), sprintf("s(u, by = %s, k = %d)", covariates, k)), "y")
  units <- rbind(0, diag(4))
  new <- data.frame(units[rep(1:5, each = length(grid)), ], rep(grid, 5))
  names(new) <- c(covariates, "u")
  count <- dim(studies)[3]
  curves <- array(NA, c(length(grid), 5, count))
  seconds <- numeric(count)
  for (replicate in seq_len(count)) {
    rows <- setNames(as.data.frame(studies[, , replicate]), c(covariates, "u", "y"))
    seconds[replicate] <- system.time(model <- suppressWarnings(switch(method,
      bam(formula, data = rows, select = TRUE),
      bam(formula, data = rows, select = TRUE, family = scat(), discrete = TRUE),
      qgam(formula, data = rows, qu = 0.5, control = list(progress = FALSE))
    )))[["elapsed"]]
    values <- matrix(predict(model, new), ncol = 5)
    curves[, , replicate] <- cbind(values[, 1], values[, -1] - values[, 1])
  }
  list(curves = curves, seconds = seconds)
}

# Held-out predictions of an additive model. A column with ten or more distinct values is smooth.
additive <- function(x, y, fold) {
  need("mgcv")
  rows <- data.frame(x, y)
  predictions <- numeric(length(y))
  seconds <- 0
  for (held in unique(fold)) {
    train <- rows[fold != held, ]
    distinct <- sapply(train[seq_len(ncol(x))], function(column) length(unique(column)))
    # mgcv needs fewer coefficients than rows.
    k <- min(10, 1 + floor((0.8 * nrow(train) - sum(distinct < 10)) / max(sum(distinct >= 10), 1)))
    terms <- ifelse(distinct >= 10 & k >= 3, sprintf("s(%s, k = %d)", names(distinct), k), names(distinct))
    formula <- reformulate(terms[distinct > 1], "y")
    seconds <- seconds + system.time(model <- suppressWarnings(bam(formula, data = train, select = TRUE)))[["elapsed"]]
    predictions[fold == held] <- predict(model, rows[fold == held, ])
  }
  list(predictions = predictions, seconds = seconds)
}
