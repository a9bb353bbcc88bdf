# Stores the answers of glm, glm.nb and geeglm, so that the tests need no R. From the project's root:
#   Rscript tests/families/references/make.R
suppressPackageStartupMessages({
  library(geepack)
  library(MASS)
})

# Plain text columns make R sort the levels, and so pick the same baseline.
plain <- function(data) {
  as.data.frame(lapply(data, function(column) if (is.factor(column)) as.character(column) else column))
}

# Named as in test_families_against_r.py.
tables <- lapply(list(
  cbpp = transform(lme4::cbpp, period = as.integer(period), share = incidence / size),
  ohio = geepack::ohio,
  dietox = geepack::dietox,
  quine = MASS::quine,
  insurance = transform(MASS::Insurance, exposure = log(Holders)),
  warpbreaks = datasets::warpbreaks
), plain)

r_formula <- function(formula) as.formula(gsub("C(", "factor(", formula, fixed = TRUE), env = parent.frame())

answer <- function(data, formula, family, link, subject = NULL, weights = NULL, offset = NULL, r_family = family) {
  rows <- tables[[data]]
  rows$.weight <- if (is.null(weights)) 1 else rows[[weights]]
  rows$.offset <- if (is.null(offset)) 0 else rows[[offset]]
  control <- glm.control(epsilon = 1e-14, maxit = 500)
  written <- update(r_formula(formula), . ~ . + offset(.offset))
  model <- if (family == "negative_binomial") {
    # Under the identity link, glm.nb finds no valid start of its own.
    rows$.start <- mean(model.response(model.frame(written, rows)))
    do.call(glm.nb, list(
      written, data = rows, link = link, mustart = quote(.start), control = glm.control(epsilon = 1e-13, maxit = 500)
    ))
  } else {
    glm(written, get(r_family)(link), rows, weights = .weight, control = control)
  }
  stopifnot(model$converged)
  case <- list(
    data = data, formula = formula,
    options = Filter(Negate(is.null), list(family = family, link = link, weights = weights, offset = offset)),
    coef = unname(coef(model)), model_errors = unname(sqrt(diag(vcov(model)))), shape = model$theta
  )
  if (!is.null(subject)) {
    rows$.subject <- match(rows[[subject]], unique(rows[[subject]]))
    stopifnot(!is.unsorted(rows$.subject))
    case$subject <- subject
    for (correlation in c("independence", "exchangeable")) {
      solve <- function(...) {
        geeglm(
          written, family = get(sub("quasi", "", r_family))(link), data = rows, id = .subject, weights = .weight,
          control = geese.control(epsilon = 1e-12, maxit = 500), ...
        )
      }
      gee <- solve(corstr = correlation)
      # With unequal trials, geepack's alpha is not the correlation of the Pearson residuals. It is given that one.
      if (correlation == "exchangeable" && any(model$prior.weights != 1)) {
        for (round in 1:30) {
          means <- fitted(gee)[, 1]
          pearson <- sqrt(model$prior.weights / (means * (1 - means))) * (model$y - means)
          products <- unlist(tapply(pearson, rows$.subject, function(own) outer(own, own)[lower.tri(diag(length(own)))]))
          alphas <- rep(mean(products) / mean(pearson^2), length(products))
          gee <- eval(bquote(solve(corstr = "fixed", zcor = .(alphas))))
        }
      }
      stopifnot(gee$geese$error == 0)
      case$gee[[correlation]] <- list(coef = unname(coef(gee)), errors = unname(sqrt(diag(gee$geese$vbeta))))
    }
  }
  case
}

cases <- list()
add <- function(name, links, ...) {
  for (link in links) cases[[paste(name, link, sep = "-")]] <<- answer(..., link = link)
}
chances <- c("logit", "probit", "cloglog", "log", "identity")
amounts <- c("log", "identity")
add("binary", chances, "ohio", "resp ~ age + smoke", "binomial", subject = "id")
add("trials", chances, "cbpp", "cbind(incidence, size - incidence) ~ C(period)", "binomial", subject = "herd")
add("weighted_shares", "logit", "cbpp", "share ~ C(period)", "binomial", weights = "size")
add("quasibinomial", "logit", "cbpp", "cbind(incidence, size - incidence) ~ C(period)", "quasibinomial")
add("proportions", c("logit", "probit"), "cbpp", "share ~ period", "binomial", subject = "herd",
    r_family = "quasibinomial")
add("gamma", amounts, "dietox", "Weight ~ Time + Cu", "gamma", subject = "Pig", r_family = "Gamma")
add("gaussian", "log", "dietox", "Weight ~ Time + Cu", "gaussian", subject = "Pig")
add("amounts", amounts, "dietox", "Weight ~ Time + Cu", "poisson", subject = "Pig", r_family = "quasipoisson")
add("counts", amounts, "warpbreaks", "breaks ~ wool + tension", "poisson")
add("quasipoisson", "log", "insurance", "Claims ~ C(District)", "quasipoisson", offset = "exposure")
add("negative_binomial", amounts, "quine", "Days ~ Eth + Sex + Age", "negative_binomial")
add("negative_binomial_rate", "log", "insurance", "Claims ~ C(District)", "negative_binomial", offset = "exposure")

jsonlite::write_json(
  list(version = R.version.string, cases = cases), file.path("tests", "families", "references", "glm.json"),
  digits = I(12), auto_unbox = TRUE, pretty = TRUE, null = "null"
)
