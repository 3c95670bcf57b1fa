"""How large a formula may be. Past these, it is refused before it costs much time or memory."""

MOST_CHARACTERS = 1_000_000
MOST_NESTING = 64
"""Brackets, calls and operands inside one another."""
MOST_DEPTH = 200
"""Operations in a row within one variable, as in `I(q1 + q2 + ...)`."""
MOST_TERMS = 50_000
MOST_VARIABLES_IN_TERM = 32
MOST_EXPANSION_STEPS = 1_000_000
"""Terms, or values in lists, formed on the way to the final ones, repeats included."""
MOST_VALUES = 10_000
"""Values in a list of knots, breaks or levels."""
MOST_SPLINE_COLUMNS = 200
MOST_DEGREE = 25
