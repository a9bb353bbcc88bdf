# The data sets and the helpers that the scripts beside this one share.

# Plain text columns make R sort the levels, and so pick the same baseline as formulaic.
plain <- function(data) {
  as.data.frame(lapply(data, function(column) if (is.factor(column)) as.character(column) else column))
}

# Named as the loaders of tests/realdata.py.
tables <- lapply(list(
  dietox = geepack::dietox,
  ohio = geepack::ohio,
  respiratory = geepack::respiratory,
  epil = transform(MASS::epil, log_base = log(base / 4)),
  orthodont = nlme::Orthodont,
  chick_weight = transform(as.data.frame(ChickWeight), precision = 1 / (1 + Time))
), plain)

# formulaic's C() marks a factor.
r_formula <- function(formula) as.formula(gsub("C(", "factor(", formula, fixed = TRUE), env = parent.frame())

in_formulaic_spelling <- function(values, model) {
  spelling <- sub("(Intercept)", "Intercept", names(coef(model)), fixed = TRUE)
  for (term in names(model$xlevels)) {
    for (level in model$xlevels[[term]]) {
      spelling[spelling == paste0(term, level)] <- sprintf("%s[T.%s]", sub("^factor", "C", term), level)
    }
  }
  as.list(setNames(as.numeric(values), spelling))
}

store <- function(package, cases) {
  jsonlite::write_json(
    list(version = packageDescription(package)$Version, cases = cases),
    file.path("tests", "references", paste0(package, ".json")),
    digits = I(17), auto_unbox = TRUE, pretty = TRUE, na = "null"
  )
}
