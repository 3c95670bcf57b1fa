"""Running a pass: a function of one part of the rows, whose results are added in a fixed order."""
