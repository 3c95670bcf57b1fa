"""What a search was asked to do: all that is needed to run it again on other rows."""

from numbers import Real
from typing import NamedTuple

from iwls.errors import IwlsError, choose, listing, warn
from iwls.formula import Term, parse_scope
from iwls.inference.scope import Scope
from iwls.model import Model
from iwls.selection.criteria import read_criterion

ENTER, REMOVE = 0.05, 0.10


class Plan(NamedTuple):
    """A search's starting model and options."""

    model: Model
    criterion: str | float
    fixed: tuple[Term, ...]
    """The terms that must stay."""
    allowed: tuple[Term, ...]
    """The terms that may be present."""
    direction: str = "both"
    enter: float = ENTER
    remove: float = REMOVE
    exhaustive: bool = False
    """Whether it is for the best subset rather than stepwise."""
    time_limit: float | None = None

    def scope(self) -> Scope:
        return Scope(self.model, self.allowed if self.direction != "backward" else ())


def plan_step(
    model: Model,
    direction: str,
    criterion: object,
    lower: str | None,
    upper: str | None,
    enter: float,
    remove: float,
) -> Plan:
    direction = choose("direction", direction, ("both", "backward", "forward"))
    criterion = read_criterion(criterion, model)
    for name, level in (("enter", enter), ("remove", remove)):
        if not (isinstance(level, Real) and 0 < level < 1):
            raise IwlsError(f"{name} is a p-value and must lie between 0 and 1, not {level!r}.")
    if criterion != "p" and (enter, remove) != (ENTER, REMOVE):
        raise IwlsError('enter and remove apply only to a search by p-values. Add criterion="p".')
    if direction == "both" and enter > remove:
        raise IwlsError(
            f"With enter={enter:g} above remove={remove:g}, a term could leave as soon as it entered. "
            f"Give a remove of {enter:g} or more."
        )
    return Plan(model, criterion, *_read_scopes(model, lower, upper), direction, enter, remove)


def plan_subsets(
    model: Model, criterion: object, lower: str | None, upper: str | None, time_limit: float | None
) -> Plan:
    criterion = read_criterion(criterion, model)
    if criterion == "p":
        raise IwlsError(
            'p-values compare neighbouring models and cannot rank all subsets. Use step(criterion="p"), or '
            "another criterion."
        )
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
        raise IwlsError(f"time_limit must be a number of seconds, not {time_limit!r}.")
    return Plan(model, criterion, *_read_scopes(model, lower, upper), exhaustive=True, time_limit=time_limit)


def _read_scopes(
    model: Model, lower: str | None, upper: str | None
) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    formula, names = model.design.formula, model.sample.request.source.names
    fixed = () if lower is None else parse_scope(lower, formula, names)
    allowed = formula.terms if upper is None else parse_scope(upper, formula, names)
    if absent := [term.label for term in fixed if term not in formula.terms]:
        raise IwlsError(
            f"The lower scope has {listing(absent)}, which the model lacks. Start from a model with it."
        )
    if outside := [term.label for term in formula.terms if term not in allowed]:
        raise IwlsError(
            f"The upper scope lacks the model's {listing(outside)}. "
            'Begin it with ". +" to include the model.'
        )
    return fixed, allowed


def open_scope(plan: Plan) -> tuple[Scope, int]:
    """The plan's scope, and how many of the model's rows it loses. Warns of what a search changes."""
    scope = plan.scope()
    dropped = plan.model.sample.problem.totals.rows - scope.sample.problem.totals.rows
    if dropped:
        warn(f"The search leaves out {dropped:,} more rows, which are incomplete for the upper scope.")
    if plan.model.robust is not None:
        warn(
            f"The search compares likelihoods and ignores the {plan.model.robust.label} covariance. "
            "Only the chosen fit's errors use it."
        )
    return scope, dropped
