# Simulates table.csv and writes R's results for it to models.json and searches.json.
# Run it in this folder: Rscript generate.R. It needs MASS, brglm2, car, jsonlite, sandwich and statmod.
library(splines)

set.seed(20)
n <- 160
sim <- data.frame(
  x = round(runif(n, -1, 1), 2), z = round(rnorm(n), 2), u = round(runif(n, 1, 9), 1),
  g = sample(c("a", "b", "c"), n, TRUE), h = sample(c("no", "yes"), n, TRUE), site = sample(12, n, TRUE),
  w = round(runif(n, 0.5, 3), 1), copies = sample(3, n, TRUE), time = round(runif(n, 0.5, 2), 2),
  trials = sample(4:12, n, TRUE)
)
eta <- with(sim, 0.4 * x + 0.25 * (g == "b") - 0.2 * (g == "c") + 0.3 * x * (h == "yes") + 0.03 * u)
sim <- within(sim, {
  real <- round(rnorm(n, 5 + 2 * eta), 2)
  size <- round(rgamma(n, 8, 8 / exp(1 + 0.7 * eta)), 2)
  count <- rpois(n, time * exp(1.2 + eta))
  spread <- rnbinom(n, size = 2.5, mu = exp(1.5 + eta))
  cost <- round(rgamma(n, 2 * rpois(n, exp(eta))), 2)
  event <- rbinom(n, 1, plogis(2 * eta - 0.8))
  hits <- rbinom(n, trials, plogis(eta - 1))
  misses <- trials - hits
  gappy <- replace(z, c(7, 30, 99), NA)
  w0 <- replace(w, c(5, 50), 0)
})
write.csv(sim, "table.csv", row.names = FALSE, quote = FALSE, na = "")
sim <- read.csv("table.csv", stringsAsFactors = TRUE)
shown <- c(1, 2, 80, 160)  # the rows whose row-wise results are kept
tight <- list(epsilon = 1e-14, maxit = 500)

r_family <- function(spec) {
  link <- sub("inverse_squared", "1/mu^2", spec$link)
  switch(spec$family,
    gamma = Gamma(link),
    inverse_gaussian = inverse.gaussian(link),
    negative_binomial = MASS::negative.binomial(spec$theta, link),
    tweedie = statmod::tweedie(spec$power, link.power = 0),
    get(spec$family)(link)
  )
}

# The call names its data and columns, because step and add1 evaluate it again.
r_fit <- function(spec) {
  given <- list(as.formula(spec$formula, globalenv()), data = quote(sim))
  if (!is.null(spec$freq_weights)) given$data <- bquote(sim[rep(1:n, sim[[.(spec$freq_weights)]]), ])
  if (!is.null(spec$weights)) given$weights <- as.name(spec$weights)
  if (!is.null(spec$offset)) given$offset <- as.name(spec$offset)
  if (!is.null(spec$exposure)) given$offset <- call("log", as.name(spec$exposure))
  if (identical(spec$method, "firth")) {
    firth <- list(family = r_family(spec), method = brglm2::brglmFit, type = "AS_mean", epsilon = 1e-12)
    return(do.call(glm, c(given, firth)))
  }
  if (spec$family == "negative_binomial" && is.null(spec$theta)) {
    control <- glm.control(1e-13, 200)
    return(do.call(MASS::glm.nb, c(given, list(link = as.name(spec$link), control = control))))
  }
  given <- c(given, list(family = r_family(spec)))
  # From its own start, R steps outside the range of the mean under some links.
  if (spec$family %in% c("poisson", "gamma", "inverse_gaussian")) given$mustart <- quote(0 * x + 8)
  fit <- do.call(glm, given)
  # R ties its rank tolerance to epsilon, so a tight one would hide aliased columns.
  if (!anyNA(coef(fit))) given$control <- tight
  # Restarts settle the coefficients, and the weights that R keeps from the iteration before the last.
  for (again in 1:30) {
    given$start <- replace(coef(fit), is.na(coef(fit)), 0)
    fit <- do.call(glm, given)
  }
  fit$call$start <- NULL
  fit
}

known_scale <- function(spec) spec$family %in% c("binomial", "poisson", "negative_binomial")
f_or_chisq <- function(spec, chisq = "Chisq") if (known_scale(spec)) chisq else "F"
scale_of <- function(fit, spec) if (known_scale(spec)) 1 else summary(fit)$dispersion
changed <- function(fit, move) update(fit, paste(". ~ .", move))

test_table <- function(table, term, deviance, statistic) {
  list(term = I(term), df = I(table[term, "Df"]), deviance = I(table[term, deviance]),
       statistic = I(table[term, statistic]), p_value = I(table[term, ncol(table)]))
}

# R approximates some candidates' AIC; iwls gives what fitting the formula gives, so these are refits.
candidate_table <- function(table, fit, spec, sign) {
  term <- rownames(table)[-1]
  found <- test_table(table, term, "Deviance", ncol(table) - 1)
  if (!is.na(AIC(fit))) found$aic <- I(sapply(paste(sign, term), function(move) AIC(changed(fit, move))))
  found
}

blocks <- list(
  coefficients = function(fit, spec) {
    table <- coef(summary(fit, dispersion = if (known_scale(spec)) 1))
    table <- table[match(names(coef(fit)), rownames(table)), , drop = FALSE]
    list(names = I(names(coef(fit))), params = table[, 1], bse = table[, 2], pvalues = table[, 4])
  },
  numbers = function(fit, spec) {
    found <- list(deviance = deviance(fit), nobs = nobs(fit), df_resid = df.residual(fit))
    if (!is.null(spec$method)) return(found)
    c(found, null_deviance = fit$null.deviance, pearson_chi2 = sum(resid(fit, "pearson")^2),
      scale = scale_of(fit, spec), theta = fit$theta)
  },
  likelihood = function(fit, spec) list(llf = c(logLik(fit)), aic = AIC(fit), bic = BIC(fit)),
  rows = function(fit, spec) {
    kinds <- c("response", "pearson", "deviance", "working")
    found <- setNames(lapply(kinds, function(kind) resid(fit, kind)), paste0("resid_", kinds))
    found <- c(found, list(fittedvalues = fitted(fit), linear_predictor = fit$linear.predictors))
    lapply(found, `[`, as.character(shown))
  },
  predictions = function(fit, spec) {
    new <- transform(sim[shown, ], x = x / 2, u = u + 1)  # u leaves the range that splines were learned on
    lapply(c(linear = "link", mean = "response"), function(type) {
      found <- suppressWarnings(predict(fit, new, type, se.fit = TRUE, dispersion = scale_of(fit, spec)))
      list(estimate = found$fit, std_error = found$se.fit)
    })
  },
  anova = function(fit, spec) {
    table <- anova(fit, test = f_or_chisq(spec))
    test_table(table, labels(terms(fit)), "Deviance", f_or_chisq(spec, "Deviance"))
  },
  anova2 = function(fit, spec) {
    table <- car::Anova(fit, test.statistic = f_or_chisq(spec, "LR"))
    test_table(table, labels(terms(fit)), 1, if (known_scale(spec)) 1 else 3)
  },
  drop1 = function(fit, spec) candidate_table(drop1(fit, test = f_or_chisq(spec)), fit, spec, "-"),
  add1 = function(fit, spec) {
    candidate_table(add1(fit, ~ . + z + u + g:h, test = f_or_chisq(spec)), fit, spec, "+")
  },
  profile = function(fit, spec) {
    limits <- confint(profile(fit, del = 0.1, maxsteps = 40))  # R interpolates, so the grid is fine
    list(lower = limits[, 1], upper = limits[, 2])
  },
  robust = function(fit, spec) {
    kinds <- setNames(nm = paste0("HC", 0:3))
    found <- lapply(kinds, function(kind) sandwich::vcovHC(fit, kind))
    lapply(c(found, list(site = sandwich::vcovCL(fit, sim$site))), function(v) sqrt(diag(v)))
  },
  influence = function(fit, spec) {
    found <- list(hat = hatvalues(fit), cooks = cooks.distance(fit), rstandard = rstandard(fit),
                  rstudent = rstudent(fit))
    lapply(found, `[`, as.character(shown))
  }
)
basic <- c("coefficients", "numbers", "likelihood", "rows", "predictions")
everything <- names(blocks)

models <- list()
model <- function(name, formula, family, link, ..., keep = basic) {
  spec <- list(formula = formula, family = family, link = link, ...)
  fit <- r_fit(spec)
  stopifnot(fit$converged)
  models[[name]] <<- c(list(spec = spec), lapply(blocks[keep], function(block) block(fit, spec)))
}

# Every family, with full inference for its first link or two.
family <- function(name, response, links, ..., full = 1, without = NULL) {
  for (link in links) {
    keep <- setdiff(if (match(link, links) <= full) everything else basic, without)
    label <- paste(c(name, names(list(...)), link), collapse = "_")
    model(label, paste(response, "~ g + x * h"), name, link, ..., keep = keep)
  }
}
family("gaussian", "real", c("identity", "log", "inverse"))
family("binomial", "event", c("logit", "probit", "cloglog", "cauchit"), full = 2)
family("poisson", "count", c("log", "sqrt", "identity"))
family("gamma", "size", c("inverse", "log", "identity"), full = 2)
family("inverse_gaussian", "real", c("log", "inverse_squared", "inverse", "identity"))
family("quasipoisson", "spread", "log")
family("quasibinomial", "cbind(hits, misses)", "logit")
family("negative_binomial", "spread", c("log", "sqrt"), full = 0)
family("negative_binomial", "spread", "log", theta = 2, full = 0)
family("tweedie", "cost", "log", power = 1.5, without = "likelihood")

model("log_binomial", "cbind(hits, misses) ~ g + x", "binomial", "log")
model("cbind", "cbind(hits, misses) ~ g + x * h", "binomial", "logit", keep = everything)
model("proportion", "I(hits / trials) ~ g + x", "binomial", "cloglog", weights = "trials")
model("text_response", "h ~ g + x", "binomial", "logit")
model("weights", "real ~ g + x * h", "gaussian", "identity", weights = "w", keep = everything)
model("offset_term", "count ~ g + x * h + offset(log(time))", "poisson", "log", keep = everything)
model("offset", "real ~ g + x", "gaussian", "identity", offset = "time")
model("exposure", "count ~ g + x", "poisson", "log", exposure = "time", weights = "copies")
# With these weights our likelihood differs from R's on purpose.
no_likelihood <- setdiff(basic, "likelihood")
model("gamma_weights", "size ~ g + x", "gamma", "log", weights = "w", keep = no_likelihood)
model("zero_weights", "real ~ g + x", "gaussian", "identity", weights = "w0", keep = no_likelihood)
model("freq_weights", "size ~ g + x", "gamma", "log", freq_weights = "copies", keep = setdiff(basic, "rows"))

model("aliased", "count ~ x + z + I(x - 2 * z) + g", "poisson", "log")
model("missing", "count ~ gappy + poly(x, 2)", "poisson", "log")
model("no_intercept", "count ~ 0 + g + h + x", "poisson", "log")
model("nested", "real ~ g / x + h:u", "gaussian", "identity")
model("pairs", "event ~ (g + h + x)^2", "binomial", "logit")
model("bs", "count ~ bs(u, df = 5) + h", "poisson", "log")
model("ns", "size ~ ns(u, df = 3) * h", "gamma", "log")
model("transforms", "log(size) ~ scale(z) + sqrt(u) + I(x^2) + factor(copies)", "gaussian", "identity")

firth <- c("coefficients", "numbers")
model("firth_logit", "event ~ g + x * h", "binomial", "logit", method = "firth", keep = firth)
model("firth_separated", "I(x > 0) ~ x + g", "binomial", "logit", method = "firth", keep = firth)
model("firth_poisson", "count ~ g + x", "poisson", "log", method = "firth", keep = firth)

# The path is step's own. Each visited model's table is of refits, as in candidate_table.
searches <- list()
search <- function(name, formula, family, link, direction, criterion, lower = NULL, upper = NULL, ...) {
  spec <- list(formula = formula, family = family, link = link, ...)
  start <- r_fit(spec)
  scope <- list(lower = update(formula(start), c(lower, "~ 1")[1]),
                upper = update(formula(start), c(upper, "~ .")[1]))
  penalty <- c(aic = 2, bic = log(n))[[criterion]]
  moves <- step(start, scope, direction = direction, k = penalty, trace = 0)$anova$Step[-1]
  visited <- Reduce(changed, moves, start, accumulate = TRUE, simplify = FALSE)
  tables <- lapply(visited, function(fit) {
    drops <- if (direction != "forward") sprintf("- %s", drop.scope(fit, scope$lower))
    adds <- if (direction != "backward") sprintf("+ %s", add.scope(fit, scope$upper))
    fits <- c(list(fit), lapply(c(drops, adds), changed, fit = fit))
    list(move = I(c("<none>", drops, adds)), deviance = I(sapply(fits, deviance)),
         value = I(sapply(fits, AIC, k = penalty)))
  })
  options <- Filter(length, list(direction = direction, criterion = criterion, lower = lower, upper = upper))
  searches[[name]] <<- list(spec = spec, options = options, moves = I(moves), tables = tables)
}
wide <- "~ (g + h + x + z)^2 + u"
search("step_both", "count ~ h * (x + z + u) + g", "poisson", "log", "both", "aic", exposure = "time")
search("step_backward", "event ~ (g + h + x)^2 + z", "binomial", "logit", "backward", "aic")
search("step_forward", "count ~ 1", "poisson", "log", "forward", "aic", upper = wide, exposure = "time")
search("step_bic", "real ~ h * (x + z) + g", "gaussian", "identity", "both", "bic", weights = "w")
search("step_lower", "event ~ h * (x + z) + g + u", "binomial", "probit", "both", "bic", lower = "~ z + u")
search("step_in_and_out", "cbind(hits, misses) ~ z + h", "binomial", "logit", "both", "aic", upper = wide)
search("step_dot", "real ~ x + g + h", "gaussian", "identity", "both", "aic", upper = "~ .^2")

write_by_line <- function(cases, path) {
  text <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(10), na = "null")
  writeLines(c("{", paste0('"', names(cases), '":', text, collapse = ",\n"), "}"), path)
}
write_by_line(models, "models.json")
write_by_line(searches, "searches.json")
