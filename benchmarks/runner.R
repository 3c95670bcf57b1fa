# Times the task that rscript.py left in the working folder, by the rule in timing.py.
local({
  task <- jsonlite::read_json("task.json")
  for (name in task$packages) suppressPackageStartupMessages(library(name, character.only = TRUE))

  read_column <- function(column) {
    values <- readBin(column$file, "double", task$rows)
    if (is.null(column$levels)) return(values)
    values <- structure(as.integer(values), levels = unlist(column$levels), class = "factor")
    if (column$text) as.character(values) else values
  }
  evaluate <- function(code) eval(code, globalenv())
  announce <- function(text) {
    cat("\n<", text, ">\n", sep = "")
    flush(stdout())
  }
  code <- lapply(task[c("setup", "run", "answer")], function(text) parse(text = text))
  once <- function() {
    start <- Sys.time()
    assign("result", evaluate(code$run), globalenv())
    as.numeric(Sys.time() - start, units = "secs")
  }

  columns <- setNames(lapply(task$columns, read_column), sapply(task$columns, `[[`, "name"))
  assign("d", list2DF(columns), globalenv())
  evaluate(code$setup)
  announce("first run starts")
  times <- once()
  announce("first run ends")
  while (sum(times) < if (length(times) < task$least) task$patience else task$budget) times <- c(times, once())
  found <- list(seconds = min(times), answer = evaluate(code$answer))
  jsonlite::write_json(found, "result.json", auto_unbox = TRUE, digits = NA, null = "null")
})
