# Writes R's tests on the simulated reference table to r_tests.json. Run it in this folder.
# It needs MASS, car, jsonlite and sandwich.
sim <- read.csv("../../reference/table.csv", stringsAsFactors = TRUE)
fit <- function(formula, family) glm(formula, family, sim, control = list(epsilon = 1e-14, maxit = 200))
nb <- function(formula) MASS::glm.nb(formula, sim, control = glm.control(1e-12, 200))
test <- function(table, df, statistic) {
  list(df = I(table[-1, df]), statistic = I(table[-1, statistic]), p_value = I(table[-1, ncol(table)]))
}
counts <- fit(count ~ g + x * h, poisson)
sizes <- fit(size ~ g + x * h, Gamma("log"))
equations <- c("gb = gc", "2 * x + x:hyes = 1")

found <- list(
  poisson = test(anova(fit(count ~ x, poisson), fit(count ~ poly(x, 2) + g, poisson), test = "Chisq"), "Df", "Deviance"),
  gamma = test(anova(fit(size ~ 1, Gamma("log")), fit(size ~ x, Gamma("log")), sizes, test = "F"), "Df", "F"),
  theta = test(anova(nb(spread ~ x), nb(spread ~ x + g)), 6, 7),
  held_theta = test(suppressWarnings(anova(nb(spread ~ x + g), test = "Chisq")), "Df", "Deviance"),
  wald = test(car::linearHypothesis(counts, equations), "Df", "Chisq"),
  wald_f = test(car::linearHypothesis(sizes, equations, test = "F"), "Df", "F"),
  wald_robust = test(car::linearHypothesis(counts, equations, vcov. = sandwich::vcovHC(counts)), "Df", "Chisq"),
  against_poisson = 2 * c(logLik(nb(spread ~ x + g)) - logLik(fit(spread ~ x + g, poisson)))
)
lines <- sprintf('"%s": %s', names(found), sapply(found, jsonlite::toJSON, auto_unbox = TRUE, digits = 10))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "r_tests.json")
