# Stores R's answers, so that the tests need no R. From the project's root:
#   Rscript tests/references/make_references.R
suppressPackageStartupMessages({
  library(geepack)
  library(glmnet)
  library(robustbase)
})
source(file.path("tests", "references", "common.R"))

gee_answer <- function(case, correlation) {
  data <- tables[[case$data]]
  key <- do.call(paste, data[case$subject])
  data$.subject <- match(key, unique(key))
  # geeglm starts a new cluster wherever the id changes.
  stopifnot(!is.unsorted(data$.subject))
  data$.weight <- if (is.null(case$weights)) 1 else data[[case$weights]]
  data$.offset <- if (is.null(case$offset)) 0 else data[[case$offset]]
  model <- geeglm(
    r_formula(case$formula), family = get(case$family), data = data, id = .subject, weights = .weight,
    offset = .offset, corstr = correlation, control = geese.control(epsilon = 1e-12, maxit = 500)
  )
  stopifnot(model$geese$error == 0)
  case$subject <- I(case$subject)
  c(case, list(
    correlation = correlation,
    coef = in_formulaic_spelling(coef(model), model),
    std_error = in_formulaic_spelling(sqrt(diag(model$geese$vbeta)), model),
    alpha = if (correlation == "exchangeable") unname(model$geese$alpha) else NA,
    # geepack's scale is the dispersion: a variance, not a standard deviation.
    scale = unname(model$geese$gamma)
  ))
}

lasso_answer <- function(case, standardize) {
  data <- tables[[case$data]]
  solve_path <- function(...) {
    glmnet(
      as.matrix(data[case$columns]), data[[case$response]], family = case$family, standardize = standardize,
      control = list(thresh = 1e-14, maxit = 1e7), ...
    )
  }
  # A given grid is solved to its end, where glmnet would cut its own grid short.
  path <- solve_path(lambda = solve_path()$lambda[1] * 10^seq(0, -3, length.out = 20))
  c(case, list(
    standardize = standardize, lambdas = path$lambda, intercept = unname(path$a0),
    coef = unname(t(as.matrix(path$beta)))
  ))
}

glmrob_answer <- function(case) {
  model <- glmrob(
    r_formula(case$formula), family = get(case$family), data = tables[[case$data]], method = "Mqle",
    control = glmrobMqle.control(tcc = 1.345, acc = 1e-12, maxit = 1000)
  )
  stopifnot(model$converged)
  c(case, list(
    coef = in_formulaic_spelling(coef(model), model),
    std_error = in_formulaic_spelling(sqrt(diag(vcov(model))), model)
  ))
}

# Every case under every setting, named "case-setting".
crossed <- function(cases, settings, answer) {
  answers <- list()
  for (name in names(cases)) {
    for (label in names(settings)) {
      answers[[paste(name, label, sep = "-")]] <- answer(cases[[name]], settings[[label]])
    }
  }
  answers
}

model <- function(data, family, formula, ...) list(data = data, family = family, formula = formula, ...)
chicks <- model("chick_weight", "gaussian", "weight ~ Time + C(Diet)")
glms <- list(
  ohio = model("ohio", "binomial", "resp ~ age + smoke"),
  respiratory = model("respiratory", "binomial", "outcome ~ center + treat + sex + age + baseline"),
  epil = model("epil", "poisson", "y ~ lbase + trt + lage + V4")
)

gee_answers <- crossed(
  list(
    dietox = model("dietox", "gaussian", "Weight ~ Time + Cu + Evit + Start", subject = "Pig"),
    orthodont = model("orthodont", "gaussian", "distance ~ age + Sex", subject = "Subject"),
    chick_weight = c(chicks, subject = "Chick"),
    chick_weight_weighted = c(chicks, subject = "Chick", weights = "precision"),
    ohio = c(glms$ohio, subject = "id"),
    respiratory = c(glms$respiratory, list(subject = c("center", "id"))),
    epil = c(glms$epil, subject = "subject"),
    epil_offset = model("epil", "poisson", "y ~ trt + lage + period", subject = "subject", offset = "log_base")
  ),
  list(independence = "independence", exchangeable = "exchangeable"), gee_answer
)
# With prior weights, geepack's alpha and scale are not the moments of the weighted Pearson residuals.
# Only the estimates and errors under independence, which need neither, are a fair reference.
gee_answers[["chick_weight_weighted-exchangeable"]] <- NULL
store("geepack", gee_answers)

arrays <- function(data, family, response, ...) {
  list(data = data, family = family, response = response, columns = c(...))
}
store("glmnet", crossed(
  list(
    ohio = arrays("ohio", "binomial", "resp", "age", "smoke"),
    respiratory = arrays("respiratory", "binomial", "outcome", "center", "age", "baseline", "visit"),
    epil = arrays("epil", "poisson", "y", "lbase", "lage", "V4", "period")
  ),
  list(standardized = TRUE, raw = FALSE), lasso_answer
))

store("robustbase", lapply(glms, glmrob_answer))
