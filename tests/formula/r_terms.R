# R's terms, codings, updates and moves for random formulas.
# Usage: Rscript r_terms.R [number of formulas] [output file]
arguments <- commandArgs(TRUE)
count <- if (length(arguments) > 0) as.integer(arguments[1]) else 150
output <- if (length(arguments) > 1) arguments[2] else "r_terms.json"
set.seed(1)

two <- factor(c("FIRST", "other"))
data <- data.frame(y = 1:2, a = two, x = 1:2, b = two, z = 1:2, g = two)

random <- function(depth) {
  if (depth == 0) return(sample(c("a", "b", "g", "x", "z", "log(x)", "."), 1, prob = c(3, 3, 3, 2, 2, 1, 1)))
  part <- function() random(sample(depth, 1) - 1)
  switch(sample(4, 1, prob = c(6, 4, 1, 0.5)),
    paste(part(), sample(c("+", "+", "*", ":", ":", "/", "%in%", "-"), 1), part()),
    paste0("(", part(), " + ", part(), ")"),
    paste0("(", part(), " + ", part(), " + ", part(), ")^", sample(2:3, 1)),
    paste0("(", part(), sample(c(" - 1", " + 0", " + 1"), 1), ")"))
}
right_side <- function() {
  ending <- sample(c("", " - 1", " + offset(z)"), 1, prob = c(4, 2, 1))
  paste0(random(4), " + ", random(2), ending)
}

# The factors of each term whose first level has a column.
dummies <- function(model) {
  columns <- model.matrix(model, data)
  lapply(seq_along(labels(model)), function(term) {
    parts <- unlist(strsplit(colnames(columns)[attr(columns, "assign") == term], ":"))
    I(sort(unique(sub("FIRST", "", grep("FIRST", parts, value = TRUE)))))
  })
}
describe <- function(model) {
  list(labels = I(labels(model)), intercept = attr(model, "intercept") == 1, offsets = length(attr(model, "offset")))
}

cases <- lapply(seq_len(count), function(i) {
  text <- paste("y ~", right_side())
  model <- suppressWarnings(terms(as.formula(text), data = data))
  plain <- terms(reformulate(c("1", labels(model)), "y"))
  change <- paste(". ~ .", sample(c("+", "-", "*"), 1), gsub(".", "x", random(2), fixed = TRUE))
  upper <- terms(update(plain, paste("~ . + (", gsub(".", "z", random(3), fixed = TRUE), ")")))
  c(list(text = text), describe(model), list(
    dummies = dummies(model), change = change, updated = I(labels(terms(update(plain, change)))),
    upper = I(labels(upper)), droppable = I(drop.scope(plain)), addable = I(add.scope(plain, upper))))
})
lines <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE)
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), output)
