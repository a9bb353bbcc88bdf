# Stores the restricted-likelihood fits of nlme and lme4, so that the tests need no R. From the project's root:
#   Rscript tests/references/make_likelihood_references.R
suppressPackageStartupMessages({
  library(nlme)
  library(lme4)
})
source(file.path("tests", "references", "common.R"))

# Named as in tests/covariance/test_against_likelihood.py.
tables <- c(tables, lapply(list(
  chicks_every_fourth_day = subset(as.data.frame(ChickWeight), Time %% 4 == 0),
  sitka = MASS::Sitka,
  sleepstudy = lme4::sleepstudy,
  oxboys = nlme::Oxboys
), plain))

case <- function(data, formula, subject, time, ...) {
  list(data = data, formula = formula, subject = subject, time = time, ...)
}

rows_of <- function(case) {
  data <- tables[[case$data]]
  data$.subject <- factor(data[[case$subject]])
  data$.time <- data[[case$time]]
  data$.visit <- match(data$.time, sort(unique(data$.time)))
  data[order(data$.subject, data$.time), ]
}

# The fixed part of an answer. The linear model only supplies the columns' names.
estimates <- function(case, data, coef, covariance) {
  plain_fit <- lm(r_formula(case$formula), data)
  c(case, list(
    coef = in_formulaic_spelling(coef, plain_fit),
    std_error = in_formulaic_spelling(sqrt(diag(as.matrix(covariance))), plain_fit)
  ))
}

gls_answer <- function(case) {
  data <- rows_of(case)
  model <- gls(
    r_formula(case$formula), data, corSymm(form = ~ .visit | .subject), varIdent(form = ~ 1 | .visit),
    method = "REML", control = glsControl(maxIter = 500, msMaxIter = 2000, tolerance = 1e-10, apVar = FALSE)
  )
  fullest <- names(which.max(table(data$.subject)))
  covariance <- unclass(getVarCov(model, individual = match(fullest, levels(data$.subject))))
  c(estimates(case, data, coef(model), vcov(model)), list(covariance = unname(covariance[, ])))
}

lmer_answer <- function(case) {
  data <- rows_of(case)
  model <- lmer(
    update(r_formula(case$formula), . ~ . + (.time | .subject)), data,
    control = lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
  )
  effects <- unname(VarCorr(model)$.subject[, ])
  c(estimates(case, data, fixef(model), vcov(model)), list(effects = effects, noise = sigma(model)^2))
}

orthodont <- case("orthodont", "distance ~ age + Sex", "Subject", "age")
store("nlme", lapply(list(
  orthodont = orthodont,
  chicks = case("chicks_every_fourth_day", "weight ~ C(Time) + C(Diet)", "Chick", "Time"),
  epil = case("epil", "y ~ lbase + trt + period", "subject", "period"),
  sitka = case("sitka", "size ~ C(Time) + treat", "tree", "Time")
), gls_answer))
store("lme4", lapply(list(
  sleepstudy = case("sleepstudy", "Reaction ~ Days", "Subject", "Days"),
  orthodont = orthodont,
  chick_weight = case("chick_weight", "weight ~ Time + C(Diet)", "Chick", "Time"),
  oxboys = case("oxboys", "height ~ age", "Subject", "age"),
  dietox = case("dietox", "Weight ~ Time + Cu + Evit + Start", "Pig", "Time")
), lmer_answer))
