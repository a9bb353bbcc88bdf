# Writes high_breakdown.json. Run it from this directory.
library(robustbase)
library(jsonlite)
set.seed(1)

answer <- function(formula, data) {
  trimmed <- ltsReg(formula, data = data)
  x <- model.matrix(formula, data)[, -1, drop = FALSE]
  scatter <- covMcd(x)
  list(
    coef = unname(coef(trimmed)),
    std_error = unname(coef(summary(trimmed))[, 2]),
    far_errors = I(unname(which(abs(residuals(trimmed)) > 5 * trimmed$scale))),
    distances = unname(mahalanobis(x, scatter$center, scatter$cov))
  )
}

cases <- list(
  hbk = answer(Y ~ ., hbk),
  starsCYG = answer(log.light ~ log.Te, starsCYG),
  telef = answer(Calls ~ Year, telef)
)
write_json(
  list(version = packageDescription("robustbase")$Version, cases = cases),
  "high_breakdown.json",
  auto_unbox = TRUE, digits = 6
)
