"""A model as one SQL expression that gives what `predict` gives."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np
from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import Dialects

from iwls.basics import Floats
from iwls.errors import IwlsError, choose
from iwls.formula import resolve_column
from iwls.inference.effects.regressors import as_names
from iwls.inference.effects.scenarios import offsets
from iwls.inference.predict import array_name, is_linear
from iwls.links import LINKS
from iwls.model import Model
from iwls.sql.expressions import Translator
from iwls.sql.functions import INVERSE_LINKS
from iwls.sql.nodes import Sql, call, case, compare, enclosed, is_null, minus, node, plus
from iwls.sql.terms import products

_MOST_NODES = 5_000_000


def to_sql(model: Model, dialect: str | None, which: str, dates: str | Sequence[str]) -> str:
    """See `Fit.to_sql`."""
    if dialect is not None:
        known = sorted(member.value for member in Dialects if member.value)
        dialect = choose("dialect", "postgres" if str(dialect) == "postgresql" else dialect, known)
    linear = is_linear(which)
    design, link = model.design, model.family.link
    if not linear and type(link) is not type(LINKS.get(link.name)):
        raise IwlsError(
            f'The custom link {link.name!r} has no SQL. Use which="linear" and apply its inverse.'
        )
    for role in ("offset", "exposure"):
        if getattr(design.roles, role) == array_name(role):
            raise IwlsError(
                f"The model was fitted with an array as its {role}. For SQL, fit it with a column's name."
            )
    dates = [resolve_column(name, design.predictors, "dates") for name in as_names(dates, "dates")]
    try:
        tree = _prediction(model, Translator(design.learned, dialect == "sqlite", dates), linear)
        if next(islice(tree.dfs(), _MOST_NODES, None), None) is None:
            return Dialect.get_or_raise(dialect).generate(_adapted(enclosed(tree), dialect), copy=False)
    except RecursionError:
        pass
    raise IwlsError(
        "The model is too large for one SQL expression. Compute its longest variables as columns."
    )


def _prediction(model: Model, translator: Translator, linear: bool) -> Sql:
    """The cases are those of `Solution.predictor`, the one that overrides the others first."""
    design, solution, link = model.design, model.solution, model.family.link
    eta = plus(*products(design, translator, solution.coef), *map(translator.number, offsets(design)))

    def along(direction: Floats) -> Sql:
        return plus(*products(design, translator, direction, skip_zeros=True))

    def at(value: float) -> float:
        return value if linear else float(link.inverse(np.array([value]))[0])

    special = []
    if solution.aliased is not None:
        special.append((compare(call("ABS", along(solution.aliased.probe)), ">", 1), math.nan))
    if solution.limit is not None:
        special.append((is_null(eta), math.nan))
        for speed in map(along, solution.limit.directions):
            special += [(compare(speed, ">", 1), at(math.inf)), (compare(speed, "<", -1), at(-math.inf))]
        special.append((compare(call("ABS", along(solution.limit.gaps.probe)), ">", 1), math.nan))
    for edge in model.family.eta_range if solution.edge_rows else ():
        if math.isfinite(edge):
            special.append((compare(call("ABS", minus(eta, edge)), "<=", solution.edge_width), at(edge)))
    value = eta if linear else INVERSE_LINKS[link.name](eta)
    return case(special, value) if special else node(value)


def _adapted(tree: Sql, dialect: str | None) -> Sql:
    """A copy. SQLite would cast the word Infinity to 0, so it gets a number that overflows."""

    def adapt(part: Sql) -> Sql:
        if isinstance(part, exp.Cast) and part.this.is_string and part.name.endswith("Infinity"):
            return exp.Literal.number(part.name.replace("Infinity", "9e999"))
        return part

    return tree.transform(adapt) if dialect in (None, "sqlite") else tree.copy()
