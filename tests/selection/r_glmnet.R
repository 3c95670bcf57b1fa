# Writes r_glmnet.json: Rscript r_glmnet.R, in this folder.
library(glmnet)
glmnet.control(fdev = 0)
set.seed(2)
n <- 60
data <- data.frame(a = round(rnorm(n, 2), 2), b = round(runif(n, 0, 50)), g = sample(c("p", "q", "r"), n, TRUE))
data$w <- round(runif(n, 0.5, 3), 1)
data$o <- round(rnorm(n, 0, 0.3), 2)
data$fold <- rep(1:4, n / 4)
eta <- with(data, 0.5 * a - 0.02 * b + 0.4 * (g == "q") + o)
data$gaussian <- round(7 * rnorm(n, eta), 2)
data$poisson <- rpois(n, exp(eta))
data$binomial <- rbinom(n, 1, plogis(2 * eta - 1))
x <- model.matrix(~ a + b + g, data)[, -1]
cases <- list()
for (family in c("gaussian", "poisson", "binomial")) for (alpha in c(1, 0.3, 0)) for (intercept in c(TRUE, FALSE)) {
  columns <- if (intercept) x else x[, 1:2]
  run <- function(f, ...) {
    f(columns, data[[family]], family = family, alpha = alpha, weights = data$w, offset = data$o,
      intercept = intercept, thresh = 1e-15, maxit = 1e7, ...)
  }
  path <- run(glmnet)
  rows <- c(2, 10, 30, 60)
  case <- list(family = family, l1_ratio = alpha, intercept = intercept, rows = rows - 1, penalties = path$lambda[rows])
  case$coefs <- unname(t(as.matrix(coef(path)))[rows, (2 - intercept):(ncol(columns) + 1)])
  cv <- run(cv.glmnet, lambda = path$lambda[rows], foldid = data$fold, type.measure = "deviance")
  cases[[length(cases) + 1]] <- c(case, list(cv = cv$cvm, error = cv$cvsd, min = cv$lambda.min, se = cv$lambda.1se))
}
jsonlite::write_json(list(data = data, cases = cases), "r_glmnet.json", digits = I(10), dataframe = "columns", auto_unbox = TRUE)
