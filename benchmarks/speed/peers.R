# The R peers of the speed benchmark, at their default tolerances. Each returns its answer and its seconds.

# The rule of `timed` in peers/timing.py, except that slow work needs no warm-up: R compiles nothing.
timed <- function(work, answer) {
  cpu_time <- nzchar(Sys.getenv("STEADYFIT_BENCHMARK_CPU_TIME"))
  clock <- function() if (cpu_time) sum(proc.time()[1:2]) else as.numeric(Sys.time())
  once <- function() {
    set.seed(1)
    gc()
    start <- clock()
    result <<- work()
    clock() - start
  }
  result <- NULL
  seconds <- once()
  if (seconds < 2) {
    seconds <- once()
    while (length(seconds) < 15 && (length(seconds) < 3 || sum(seconds) < 1)) seconds <- c(seconds, once())
  }
  c(list(seconds = median(seconds)), answer(result))
}

# From a matrix with one column for each lambda, and the intercept in its first row.
as_path <- function(solutions) list(intercept = solutions[1, ], coef = t(solutions[-1, ]))

as_slopes <- function(fit) list(slopes = coef(fit)[-1])

time_glmnet <- function(x, y, lambdas) {
  need("glmnet")
  timed(
    function() glmnet(x, y, lambda = lambdas, standardize = FALSE),
    function(fit) as_path(as.matrix(coef(fit)))
  )
}

time_quantreg <- function(x, y, lambdas) {
  need("quantreg")
  design <- cbind(1, x)
  # quantreg sums the loss over the rows where the shared objective averages it.
  solve_at <- function(lambda) rq.fit.lasso(design, y, lambda = nrow(x) * lambda)$coefficients
  timed(function() sapply(lambdas, solve_at), as_path)
}

time_grpreg <- function(x, y, lambdas, groups, a) {
  need("grpreg")
  # max.iter is for the whole path, which would otherwise be cut short.
  timed(
    function() grpreg(x, y, groups, penalty = "grSCAD", gamma = a, lambda = lambdas, max.iter = 1e6),
    function(fit) as_path(fit$beta)
  )
}

time_bam <- function(x, y, u, new_x, new_u, k, threads) {
  need("mgcv")
  rows <- data.frame(x, u, y)
  curves <- sprintf("s(u, by = X%d, bs = 'cr', k = %d)", seq_len(ncol(x)), k)
  model <- reformulate(c(sprintf("s(u, bs = 'cr', k = %d)", k), curves), "y")
  # select = TRUE lets a curve shrink to zero, as the job asks.
  timed(
    function() bam(model, data = rows, select = TRUE, discrete = TRUE, nthreads = threads),
    function(fit) list(predicted = predict(fit, data.frame(new_x, u = new_u)))
  )
}

time_geepack <- function(x, y, subject) {
  need("geepack")
  timed(
    function() geeglm(y ~ x, id = subject, corstr = "exchangeable"),
    function(fit) list(estimate = coef(fit), std_error = sqrt(diag(vcov(fit))))
  )
}

time_gls <- function(x, y, subject, time) {
  need("nlme")
  rows <- data.frame(x, y, subject, visit = time + 1)
  model <- reformulate(names(rows)[seq_len(ncol(x))], "y")
  timed(
    function() gls(model, rows, corSymm(form = ~ visit | subject), varIdent(form = ~ 1 | visit)),
    function(fit) list(estimate = coef(fit))
  )
}

time_lmer <- function(x, y, subject, time) {
  need("lme4")
  timed(function() lmer(y ~ x + (time | subject)), function(fit) list(estimate = fixef(fit)))
}

time_sparseLTS <- function(x, y) {
  need("robustHD")
  timed(function() sparseLTS(x, y, c(0.2, 0.1, 0.05, 0.025, 0.01), mode = "fraction"), as_slopes)
}

time_rlars <- function(x, y) {
  need("robustHD")
  timed(function() rlars(x, y), as_slopes)
}

time_sparse_glmnet <- function(rows, starts, values, y, lambdas, tolerance) {
  need("glmnet")
  x <- Matrix::sparseMatrix(i = rows, p = starts, x = values, dims = c(length(y), length(starts) - 1), index1 = FALSE)
  timed(function() glmnet(x, y, lambda = lambdas, thresh = tolerance), function(fit) as_path(as.matrix(coef(fit))))
}

time_cv_glmnet <- function(x, y, binary) {
  need("glmnet")
  timed(
    function() cv.glmnet(x, y, family = if (binary) "binomial" else "gaussian", nfolds = 5),
    function(fit) list(estimate = as.numeric(coef(fit, s = "lambda.min")))
  )
}

time_conquer <- function(x, y, lambdas, groups) {
  need("conquer")
  # It solves the lambdas from the smallest up.
  timed(
    function() conquer.reg(x, y, lambda = rev(lambdas), penalty = "group", group = groups),
    function(fit) as_path(fit$coeff[, rev(seq_along(lambdas))])
  )
}

time_lm <- function(x, y, codes = NULL) {
  rows <- data.frame(x, y)
  if (!is.null(codes)) rows$site <- factor(codes)
  timed(function() summary(lm(y ~ ., rows)), function(fit) list(estimate = coef(fit)[, 1]))
}

time_pfn <- function(x, y) {
  need("quantreg")
  rows <- data.frame(x, y)
  timed(function() rq(y ~ ., data = rows, method = "pfn"), function(fit) list(estimate = coef(fit)))
}

time_binary_geepack <- function(x, y, subject) {
  need("geepack")
  timed(function() geeglm(y ~ x, binomial, id = subject, corstr = "ar1"), function(fit) list(estimate = coef(fit)))
}
