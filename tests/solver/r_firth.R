# Writes brglm2's fits of the simulated reference table to r_firth.json. Run it in this folder.
sim <- read.csv("../reference/table.csv", stringsAsFactors = TRUE)

case <- function(formula, family, link, weights = NULL, start = NULL) {
  fit <- suppressWarnings(do.call(glm, list(
    as.formula(formula), get(family)(link), sim, weights = if (!is.null(weights)) sim[[weights]],
    start = start, method = brglm2::brglmFit, epsilon = 1e-11, maxit = 2000, slowit = 0.5
  )))
  if (!fit$converged) stop(formula, " ", link)
  list(
    spec = list(formula = formula, family = family, link = link, weights = weights),
    params = I(unname(coef(fit))), bse = I(unname(sqrt(diag(vcov(fit))))),
    deviance = deviance(fit), null_deviance = fit$null.deviance
  )
}

links <- c("logit", "probit", "cloglog", "cauchit")
cases <- c(
  lapply(links, function(link) case("event ~ g + x * h", "binomial", link)),
  lapply(links[1:3], function(link) case("I(g == 'a' & z > 0) ~ g + x", "binomial", link)),
  lapply(links[1:2], function(link) case("I(z > 0) ~ z + g", "binomial", link)),
  lapply(c("log", "sqrt", "identity"), function(link) case("count ~ g + x", "poisson", link, start = c(2, 0, 0, 0))),
  list(
    case("cbind(hits, misses) ~ g + x", "binomial", "log", start = c(-1, 0, 0, 0)),
    case("cbind(hits, misses) ~ factor(site) + x + offset(z / 4)", "binomial", "probit"),
    case("event ~ 0 + g + x", "binomial", "logit", "w0"),
    case("I(count * (g != 'a')) ~ g + x + offset(log(time))", "poisson", "log", "w")
  )
)
lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = 10, null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "r_firth.json")
