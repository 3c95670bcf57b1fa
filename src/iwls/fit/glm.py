"""Fitting a model from a formula and data."""

from typing import Any, Never

from iwls.data.sources import open_source
from iwls.design.spec import Roles
from iwls.engine.threads import computing
from iwls.errors import IwlsError, choose, suggestion, whole
from iwls.families import Family, get_family
from iwls.fit.fit import Fit
from iwls.formula import Formula, mentioned_names, parse_formula
from iwls.inference.findings import announce
from iwls.inference.predict import with_role
from iwls.links import Link
from iwls.model import Request, fit_model, prepare
from iwls.progress import Task

_OPTIONS = ("family", "link", *Roles._fields, "method", "max_iter")


@computing()
def glm(
    formula: str,
    data: Any,
    family: str | Family = "gaussian",
    *,
    link: str | Link | None = None,
    weights: Any = None,
    freq_weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    method: str = "ml",
    max_iter: int | None = None,
    **unknown: Never,
) -> Fit:
    """Fit a generalized linear model. Incomplete rows are dropped.

    Args:
        formula: In R's grammar, such as `claims ~ age * region + offset(log(years))`.
        data: A pandas, polars or Arrow table, a mapping of arrays, a path, or a Dask DataFrame.
        family: A family's name, or an object of `iwls.families`.
        link: A link's name, or an object of `iwls.links`. The default is R's for the family.
        weights: Prior weights: precisions, or the trials of a binomial proportion. Like the next
            three, a column's name or an array.
        freq_weights: How many times each row counts.
        offset: Added to the linear predictor.
        exposure: Its logarithm is added to the linear predictor.
        method: `ml`, or `firth` for bias-reduced binomial and Poisson fits.
        max_iter: Stop after this many iterations, and return a fit that may not have converged.
        **unknown: Refused, with the nearest option's name.

    Raises:
        IwlsError: On bad input, or if there is no maximum to find.
    """
    for name in unknown:
        raise IwlsError(f"glm has no option {name!r}. {suggestion(name, _OPTIONS)}")
    if max_iter is not None:
        whole("max_iter", max_iter)
    given = {"weights": weights, "freq_weights": freq_weights, "offset": offset, "exposure": exposure}
    with Task("Fitting"):
        method = choose("method", method, ("ml", "firth"))
        request, parsed = read_request(formula, data, get_family(family, link), given)
        return Fit(announce(fit_model(*prepare(request._replace(method=method, max_iter=max_iter), parsed))))


def read_request(formula: str, data: Any, family: Family, given: dict[str, Any]) -> tuple[Request, Formula]:
    """Open the data, find the columns of `given` roles, and parse the formula."""
    if not isinstance(formula, str):
        raise IwlsError(
            f'The formula comes first and is text, such as "y ~ x"; got a {type(formula).__name__}.'
        )
    named = [value for value in given.values() if isinstance(value, str)]
    source, columns = open_source(data, [*mentioned_names(formula), *named]), {}
    for role, value in given.items():
        if value is not None:
            source, columns[role] = with_role(source, role, value)
    roles = Roles(**columns)
    return Request(source, family, roles), parse_formula(formula, source.names, roles.columns)
