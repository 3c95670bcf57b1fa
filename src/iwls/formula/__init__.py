"""Formulas: from text to terms and expressions, and the algebra of terms. Nothing here runs code."""

from iwls.formula.expressions import Binary, Call, Expr, Literal, Name, Unary, columns_of
from iwls.formula.names import resolve_column
from iwls.formula.parse import mentioned_names, parse_expression, parse_formula, parse_scope, update_formula
from iwls.formula.terms import Formula, Term, addable, codings, droppable

__all__ = [
    "Binary",
    "Call",
    "Expr",
    "Formula",
    "Literal",
    "Name",
    "Term",
    "Unary",
    "addable",
    "codings",
    "columns_of",
    "droppable",
    "mentioned_names",
    "parse_expression",
    "parse_formula",
    "parse_scope",
    "resolve_column",
    "update_formula",
]
