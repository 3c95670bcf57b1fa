# Writes r_tweedie.json: Rscript r_tweedie.R, in this folder.
library(tweedie)
library(statmod)
set.seed(1)
grid <- expand.grid(y = c(0, 0.05, 0.7, 2, 9), phi = c(0.1, 1, 5), power = c(1.05, 1.3, 1.5, 1.9, 2, 2.4, 3, 4))
grid <- grid[grid$y > 0 | grid$power < 2, ]
grid$density <- mapply(function(y, phi, p) dtweedie(y, mu = 1.3, phi = phi, power = p), grid$y, grid$phi, grid$power)
# Above power 2 ptweedie is good to only three digits, so the density is integrated instead.
cdf <- function(y, phi, p) {
  if (p <= 2) return(ptweedie(y, mu = 1.3, phi = phi, power = p))
  integrate(function(y) dtweedie(y, mu = 1.3, phi = phi, power = p), 0, y, rel.tol = 1e-9)$value
}
grid$cdf <- mapply(cdf, grid$y, grid$phi, grid$power)

x <- round(rnorm(120), 2)
w <- round(runif(120, 0.5, 2), 1)
mean <- exp(0.3 + 0.5 * x)
data <- data.frame(x, w, y = signif(rtweedie(120, mu = mean, phi = 1.2 / w, power = 1.4), 4))
data$amount <- signif(rinvgauss(120, mean, dispersion = 0.3 / w), 4)
profile <- function(y, power) {
  fit <- glm(y ~ x, weights = w, family = tweedie(power, 0), control = list(epsilon = 1e-13, maxit = 100))
  at <- function(log_phi) sum(log(dtweedie(y, mu = fitted(fit), phi = exp(log_phi) / w, power = power)))
  optimize(at, c(-2.5, 1.5), maximum = TRUE, tol = 1e-8)$objective
}
estimate <- function(y, range) {
  best <- optimize(function(power) profile(y, power), range, maximum = TRUE, tol = 1e-6)
  fall <- 2 * best$objective - profile(y, best$maximum - 0.005) - profile(y, best$maximum + 0.005)
  list(power = best$maximum, llf = best$objective, error = 0.005 / sqrt(fall))
}
fixed <- data.frame(response = c("y", "y", "y", "amount", "amount", "amount"), power = c(1.2, 1.5, 1.8, 2, 2.5, 3))
fixed$llf <- mapply(function(name, power) profile(data[[name]], power), fixed$response, fixed$power)
estimated <- list(y = estimate(data$y, c(1.1, 1.9)), amount = estimate(data$amount, c(2.1, 4)))
jsonlite::write_json(
  list(grid = grid, data = data, fixed = fixed, estimated = estimated), "r_tweedie.json",
  digits = 12, dataframe = "columns", auto_unbox = TRUE
)
