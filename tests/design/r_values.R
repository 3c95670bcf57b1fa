# R's values of expressions on simulated rows, and on new rows beyond their range.
# Usage: Rscript r_values.R [seed] [rows] [output file]
library(splines)
arguments <- commandArgs(TRUE)
set.seed(if (length(arguments) > 0) as.integer(arguments[1]) else 1)
n <- if (length(arguments) > 1) as.integer(arguments[2]) else 24
output <- if (length(arguments) > 2) arguments[3] else "r_values.json"

holes <- function(x) replace(x, sample(n, 3), NA)
data <- data.frame(
  x = round(rnorm(n, 5, 2), 3), m = holes(round(rnorm(n), 2)), k = holes(sample(rep_len(c(2, 4, 6, 10), n))),
  t = 1.7e9 + round(runif(n) * 1e5), tied = c(rep(0, n / 2), seq_len(n / 2)), mostly = c(rep(0, n - 4), 1:4),
  top = c(seq_len(n / 2), rep(n, n / 2)), g = holes(sample(rep_len(c("a", "b", "c"), n))), l = holes(runif(n) > 0.5))
new <- data.frame(x = c(-4, 5, 15), m = c(-5, NA, 5), t = 1.7e9 + c(-1e4, 5e4, 2e5), top = c(-1, 3, n - 0.5))
new$tied <- c(-1, 2, n)

learned <- c(
  "poly(x, 1)", "poly(x, 5)", "poly(t, degree=3)", "poly(log(x + 20), 2)", "poly(x, 3, raw=TRUE)", "scale(m)",
  "scale(t)", "scale(x, center=FALSE)", "scale(x, scale=FALSE)", "scale(x, center=2, scale=3)", "bs(x)", "bs(m, df=6)", "bs(t, 5)",
  "bs(x, df=4, degree=1)", "bs(x, df=5, degree=2, intercept=TRUE)", "bs(x, knots=c(6, 4, 4, 5))",
  "bs(x, df=5, Boundary.knots=c(3, 7))", "bs(tied, df=6)", "bs(top, df=6)", "ns(x)", "ns(x, 2)", "ns(m, df=4)",
  "ns(t, df=3)", "ns(x, df=7)", "ns(x, df=2, intercept=TRUE)", "ns(x, df=3, intercept=TRUE)",
  "ns(x, df=5, intercept=TRUE)", "ns(x, knots=5, Boundary.knots=c(3, 7))", "ns(x, df=3, Bound=c(3, 7))",
  "ns(tied, df=4)", "ns(top, df=4)")
plain <- c(
  "bs(mostly, df=4)", "bs(-mostly, df=4)", "ns(scale(m), 3)", "log(scale(x) + 5)", "log(m + 0.005)", "sqrt(m)", "log(x + 20, 3)",
  "-m^2", "2^-m^2", "m^3", "m^0", "m %% 0.3", "m %/% 0.25", "-k %% 3 * 2", "x - m - 1", "x / k / 2", "l + 1", "l * x", "!l",
  "!m > 0", "l & m > 0", "l | m > 0", "l | m > 0 & k == 2", "l == TRUE", "g == 'a'", "'b' != g", "k == '4'",
  "g %in% c('a', 'c')", "k %in% 1:4", "k %in% c(2, NA)", "factor(k) == 4", "is.na(g)", "ifelse(l, x, m)",
  "ifelse(m > 0, 'up', 'down')", "ifelse(l, g, 'none')", "ifelse(l, x, NA)", "ifelse(m > 0, l, FALSE)", "pmin(m, 0, x)",
  "pmax(m, k)", "round(m)", "round(m, 1)", "round(x, 2)", "round(t, -2)", "floor(m)", "ceiling(m)", "sin(2 * pi * x)",
  "as.numeric(l)", "as.numeric(factor(k))", "as.numeric(factor(g))", "as.numeric(cut(x, c(-99, -98, 5, 99)))",
  "factor(k)", "factor(m)", "factor(k / 4)", "factor(g, levels=c('c', 'a'))",
  "factor(k, c(10, 2, 4), labels=c('u', 'v', 'u'))", "relevel(factor(g), 'c')", "relevel(factor(k), ref='6')",
  "relevel(factor(k), ref=2)", "cut(m, 3)", "cut(t, 4)", "cut(x, 5, right=FALSE)", "cut(k, c(2, 4, 10))",
  "cut(k, c(2, 4, 10), include.lowest=TRUE)", "cut(k, c(2, 4, 10), right=FALSE, include.lowest=TRUE)",
  "cut(m, c(-Inf, 0, Inf))", "cut(x * 300, c(0, 1000, Inf))", "cut(k, seq(0, 10, 0.25))",
  "cut(k, seq(2, 10, 0.25), right=FALSE)", "cut(x, (0:5) * 2)", "cut(m, 2, labels=c('low', 'high'))",
  "cut(m, 3, labels=FALSE)", "cut(x * 0 + 2, 3)")

describe <- function(value) {
  if (is.numeric(value)) return(list(numbers = t(matrix(value, NROW(value)))))
  list(labels = if (is.logical(value)) value else as.character(value), levels = I(levels(factor(value))))
}
cases <- suppressWarnings(lapply(c(learned, plain), function(text) {
  value <- eval(str2lang(text), data)
  later <- if (text %in% learned) describe(eval(makepredictcall(value, str2lang(text)), new))
  c(list(text = text), describe(value), if (text %in% learned) list(new = later$numbers))
}))
json <- function(x, digits) jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(digits), na = "null", dataframe = "columns")
writeLines(c(
  paste0('{"data": ', json(data, 15), ',\n"new": ', json(new, 15), ',\n"cases": ['),
  paste(vapply(cases, json, "", 11), collapse = ",\n"), "]}"), output)
