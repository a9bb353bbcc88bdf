# Run from the repository's root: Rscript tests/answers/references/make.R
# Needs emmeans, marginaleffects, geepack, sandwich, lme4, MASS, splines and jsonlite.
suppressMessages({
  library(emmeans); library(marginaleffects); library(geepack); library(splines)
})
tight <- glm.control(epsilon = 1e-13, maxit = 100)
precise <- geese.control(epsilon = 1e-12, maxit = 100)
hc0 <- function(model) sandwich::vcovHC(model, type = "HC0")

from_emmeans <- function(grid) {
  table <- summary(grid, infer = TRUE, adjust = "none")
  limits <- attr(table, "clNames")
  list(estimate = I(table[[attr(table, "estName")]]), std_error = I(table$SE),
       ci_low = I(table[[limits[1]]]), ci_high = I(table[[limits[2]]]))
}
from_margins <- function(table) list(estimate = I(table$estimate), std_error = I(table$std.error))
# marginaleffects works with the logarithm of a ratio.
from_logs <- function(table) {
  list(estimate = I(exp(table$estimate)), std_error = I(exp(table$estimate) * table$std.error),
       ci_low = I(exp(table$conf.low)), ci_high = I(exp(table$conf.high)))
}
# Every row of the data at each of the settings.
everyone <- function(model, ...) datagrid(model = model, ..., grid_type = "counterfactual")
central <- list("fdcenter", eps = 1e-6)
cases <- list()

# Growth on four diets: a factor by time interaction, with repeated measurements.
chicks <- transform(as.data.frame(ChickWeight), Chick = as.integer(as.character(Chick)))
model <- geeglm(weight ~ Diet * Time, data = chicks, id = Chick, control = precise)
grid <- emmeans(model, ~ Diet | Time, at = list(Time = c(10, 21)), df = Inf)
weights <- rbind(c(0, -1, 1, 0, 0, 0, 0, 0), c(0, 0, 0, 0, 0, -1, 1, 0))
joint <- hypotheses(model, joint = 6:8, joint_test = "chisq")
cases$chicks <- list(
  means = from_emmeans(grid),
  effects = from_emmeans(contrast(grid, "trt.vs.ctrl")),
  overall = from_margins(avg_comparisons(model, variables = "Diet", numderiv = central)),
  slopes = from_emmeans(emtrends(model, ~Diet, var = "Time", df = Inf)),
  contrasts = from_margins(hypotheses(model, hypothesis = t(weights))),
  joint = list(statistic = joint$statistic / 3, p_value = joint$p.value)
)

# A trial with a binary outcome at four visits.
lungs <- transform(respiratory, treat = factor(as.character(treat)), sex = factor(as.character(sex)),
                   patient = center * 1000 + id, visit = factor(visit))
model <- geeglm(outcome ~ treat * visit + baseline + sex + age, binomial, lungs, id = patient, control = precise)
compare <- function(...) avg_comparisons(model, ..., numderiv = central)
cases$lungs <- list(
  means = from_margins(avg_predictions(model, variables = "treat", numderiv = central)),
  difference = from_margins(compare(variables = "treat")),
  by_visit = from_margins(compare(variables = "treat", by = "visit", newdata = everyone(model, visit = levels(lungs$visit)))),
  ratio = from_logs(compare(variables = "treat", comparison = "lnratioavg")),
  odds_ratio = from_logs(compare(variables = "treat", comparison = "lnoravg")),
  baseline = from_margins(compare(variables = "baseline")),
  age = from_margins(avg_slopes(model, variables = "age", numderiv = central))
)

# Claims with an exposure.
claims <- as.data.frame(lapply(MASS::Insurance, function(x) if (is.factor(x)) factor(as.integer(x)) else x))
claims$log_holders <- log(claims$Holders)
model <- glm(Claims ~ District + Group + Age + offset(log_holders), poisson, claims, control = tight)
cases$claims <- list(
  means = from_margins(avg_predictions(model, variables = "Age", numderiv = central)),
  ratio = from_emmeans(contrast(emmeans(model, ~Age, type = "response"), "trt.vs.ctrl")),
  rates = from_emmeans(emmeans(model, ~Age, at = list(District = "1", Group = "2"), offset = 0, type = "response"))
)

# Events out of trials.
herds <- lme4::cbpp
model <- glm(cbind(incidence, size - incidence) ~ period + size, binomial, herds, control = tight)
cases$herds <- list(
  means = from_margins(avg_predictions(model, variables = "period", wts = herds$size, vcov = hc0(model), numderiv = central)),
  effects = from_margins(avg_comparisons(model, variables = "period", wts = herds$size, vcov = hc0(model), numderiv = central))
)

# A positive response, with a spline, a transform, an interaction and sampling weights.
births <- transform(MASS::birthwt, race = factor(race), w = 1 + ftv)
model <- glm(bwt ~ bs(age, df = 4) + log(lwt) * smoke + race, Gamma("log"), births, weights = w, control = tight)
shared <- list(model, wts = births$w, vcov = hc0(model), numderiv = list("fdcenter", eps = 1e-4))
ask <- function(question, ...) from_margins(do.call(question, c(shared, list(...))))
cases$births <- list(
  smoke = ask(avg_comparisons, variables = "smoke"),
  weight = ask(avg_slopes, variables = "lwt"),
  # Its error is a difference of differences, which smaller steps lose to rounding.
  age = ask(avg_slopes, variables = "age", eps = 1e-3),
  ages = ask(avg_comparisons, variables = list(age = c(20, 30))),
  race = ask(avg_predictions, variables = "race")
)

# Least squares, with R's own errors and t reference.
model <- lm(breaks ~ wool * tension, transform(warpbreaks, tension = factor(as.character(tension))))
cases$looms <- list(
  means = from_emmeans(emmeans(model, ~tension)),
  effects = from_emmeans(contrast(emmeans(model, ~ wool | tension), "trt.vs.ctrl")),
  joint = list(statistic = anova(model)[3, "F value"], p_value = anova(model)[3, "Pr(>F)"]),
  r_squared = summary(model)$r.squared
)

qic <- function(model) setNames(as.list(QIC(model)[1:4]), c("qic", "qicu", "quasi_likelihood", "cic"))
seizures <- transform(MASS::epil, log_base = log(base / 4))
cases$qic <- list()
for (structure in c("independence", "exchangeable")) {
  cases$qic[[structure]] <- list(
    dietox = qic(geeglm(Weight ~ Time + Cu, data = dietox, id = Pig, corstr = structure, control = precise)),
    ohio = qic(geeglm(resp ~ age + smoke, binomial, ohio, id = id, corstr = structure, control = precise)),
    epil = qic(geeglm(y ~ trt + period + offset(log_base), poisson, seizures, id = subject, corstr = structure, control = precise))
  )
}

versions <- lapply(c(emmeans = "emmeans", marginaleffects = "marginaleffects", geepack = "geepack"), function(name) packageDescription(name)$Version)
jsonlite::write_json(list(versions = versions, cases = cases), "tests/answers/references/answers.json", digits = I(12), auto_unbox = TRUE, pretty = TRUE)
