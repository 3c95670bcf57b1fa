# Writes R's robust errors, variance inflation, effects and thresholds for ../../reference/table.csv.
# Run it in this folder: Rscript r_effects.R. It needs MASS, car, jsonlite, marginaleffects and sandwich.
library(splines)
library(marginaleffects)

sim <- read.csv("../../reference/table.csv")
sim$flag <- as.numeric(sim$z > 0)

case <- function(formula, family, link, results, weights = NULL) {
  call <- list(as.formula(formula), get(sub("^gamma", "Gamma", family))(link), quote(sim),
               control = list(epsilon = 1e-14, maxit = 100))
  if (!is.null(weights)) call$weights <- as.name(weights)
  fit <- do.call("glm", call)
  c(list(spec = Filter(length, list(formula = formula, family = family, link = link, weights = weights))),
    results(fit))
}

clustered <- function(fit) {
  kinds <- setNames(nm = paste0("HC", 0:3))
  list(errors = lapply(kinds, function(kind) sqrt(diag(sandwich::vcovCL(fit, sim$site, type = kind)))))
}

inflation <- function(fit) {
  found <- as.matrix(car::vif(fit))
  list(gvif = unname(found[, 1]))
}

# Extrapolated differences for the gradient, since the default forward ones are good to four digits only.
margins <- function(..., robust = FALSE) function(fit) {
  options <- list(...)
  call <- list(fit, variables = options$variables, numderiv = "richardson",
               vcov = if (robust) sandwich::vcovHC(fit) else TRUE)
  if (!is.null(options$at)) call$newdata <- do.call(datagrid, c(options$at, list(model = fit, grid_type = "counterfactual")))
  keys <- c(options$by, names(options$at))
  if (length(keys)) call$by <- keys
  found <- as.data.frame(do.call(avg_slopes, call))
  table <- data.frame(variable = found$term, contrast = found$contrast, found[keys],
                      estimate = found$estimate, std_error = found$std.error)
  list(options = options, robust = robust, table = table)
}

averaged <- function(grid) function(fit) {
  found <- as.data.frame(avg_predictions(fit, variables = grid, type = "response", numderiv = "richardson"))
  list(grid = grid, table = data.frame(found[names(grid)], estimate = found$estimate, std_error = found$std.error))
}

median_dose <- function(fit) {
  found <- MASS::dose.p(fit)
  list(estimate = unname(c(found)), std_error = c(attr(found, "SE")))
}

results <- list(
  clustered = list(
    gaussian = case("real ~ x * g + u", "gaussian", "identity", clustered),
    weighted = case("real ~ x + h", "gaussian", "identity", clustered, "w"),
    poisson = case("count ~ x + g + offset(log(time))", "poisson", "log", clustered),
    probit = case("cbind(hits, misses) ~ x + h", "binomial", "probit", clustered)
  ),
  vif = list(
    numbers = case("real ~ x + z + u + I(u^2)", "gaussian", "identity", inflation),
    terms = case("count ~ g * x + poly(u, 3) + h + factor(site)", "poisson", "log", inflation),
    weighted = case("size ~ g * h + z", "gamma", "log", inflation, "w")
  ),
  margins = list(
    # With bases learned from the data, marginaleffects 0.32 disagrees with the slopes of R's own predict.
    splines = case(paste("count ~ bs(u, knots = c(3, 6), Boundary.knots = c(0, 10)) + poly(z, 2, raw = TRUE) +",
                         "ns(x, knots = 0, Boundary.knots = c(-0.8, 0.8)) * h"), "poisson", "log", margins()),
    transformed = case("size ~ log(u) * sqrt(time) + I(x * z) + exp(x) + I(u / w)", "gamma", "inverse", margins()),
    factors = case("event ~ factor(copies) * x + g:h + g + flag", "binomial", "cloglog", margins()),
    trials = case("cbind(hits, misses) ~ g * x", "binomial", "probit", margins()),
    weights = case("real ~ g * x", "gaussian", "log", margins(), "w"),
    offset = case("count ~ g + x + offset(log(time))", "poisson", "log", margins(variables = c("g", "x"))),
    robust = case("count ~ g * x", "poisson", "sqrt", margins(robust = TRUE)),
    by = case("event ~ g * x + h", "binomial", "logit", margins(variables = c("x", "h"), by = "g")),
    at = case("event ~ g * x + u", "binomial", "logit", margins(variables = c("x", "g"), at = list(u = c(2, 7))))
  ),
  averaged = list(
    logit = case("event ~ g * x + u", "binomial", "logit", averaged(list(g = c("a", "c"), x = c(-0.5, 0.5)))),
    mixed = case("count ~ I(x * u) + x + h", "poisson", "log", averaged(list(x = c(-1, 0, 1))))
  ),
  threshold = list(
    probit = case("cbind(hits, misses) ~ x", "binomial", "probit", median_dose),
    logit = case("event ~ x", "binomial", "logit", median_dose)
  )
)
text <- sapply(names(results), function(name) {
  paste0('"', name, '": ', jsonlite::toJSON(results[[name]], digits = I(10), auto_unbox = TRUE, dataframe = "columns"))
})
writeLines(c("{", paste(text, collapse = ",\n"), "}"), "r_effects.json")
