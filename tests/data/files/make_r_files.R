# Writes the two R files that test_typed.py reads. Run it in this folder.
visits <- data.frame(
  dose = factor(c("high", "low", NA), c("low", "high")),
  count = c(1L, 2L, NA),
  cured = c(TRUE, FALSE, NA),
  town = c("Z\u00fcrich", "Bern", NA),
  day = as.Date(c("1970-01-02", "1970-01-03", NA)),
  time = as.POSIXct(c("1970-01-01 12:00", "1970-01-02 12:00", NA), tz = "UTC")
)
prices <- data.frame(price = c(1.5, 2.5), size = 1:2)
note <- "not a table"
save(visits, prices, note, file = "tables.rda")
class(visits) <- c("tbl_df", "tbl", "data.frame")
saveRDS(visits, "visits.rds")
