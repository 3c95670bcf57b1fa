"""Stepwise search, by R's rules."""

import bisect
import math
from collections.abc import Sequence

from iwls.errors import IwlsError, choose, listing, warn
from iwls.formula import Formula, Term, addable, droppable, parse_scope
from iwls.inference.scope import Candidate, Scope
from iwls.model import Model
from iwls.progress import Task
from iwls.selection.criteria import Criterion, get_criterion
from iwls.selection.search import NO_CHANGE, Move, Search, Stage
from iwls.solver.candidates import Memory

_TIE = 1e-7


def step(
    model: Model, direction: str, criterion: str, lower: str | None, upper: str | None
) -> tuple[Model, Search]:
    direction = choose("direction", direction, ("both", "backward", "forward"))
    fixed, allowed = read_scopes(model, lower, upper)
    scope = Scope(model, allowed if direction != "backward" else ())
    dropped = model.sample.problem.totals.rows - scope.sample.problem.totals.rows
    if dropped:
        warn(f"The search leaves out {dropped:,} more rows, which are incomplete for the upper scope.")
    measure = get_criterion(criterion, scope)
    formula, stages = walk(scope, measure, model.design.formula, direction, fixed, allowed)
    return scope.model(scope.design.with_formula(formula)), Search(measure.name, stages, dropped)


def read_scopes(
    model: Model, lower: str | None, upper: str | None
) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """The terms that must stay, and those that may be present."""
    formula, names = model.design.formula, model.sample.request.source.names
    fixed = () if lower is None else parse_scope(lower, formula, names)
    allowed = formula.terms if upper is None else parse_scope(upper, formula, names)
    if absent := [term.label for term in fixed if term not in formula.terms]:
        raise IwlsError(
            f"The lower scope has {listing(absent)}, which the model lacks. Start from a model with it."
        )
    if outside := [term.label for term in formula.terms if term not in allowed]:
        raise IwlsError(
            f'The upper scope lacks the model\'s {listing(outside)}. Begin it with ". +" to include the model.'
        )
    return fixed, allowed


def walk(
    scope: Scope,
    criterion: Criterion,
    formula: Formula,
    direction: str,
    fixed: Sequence[Term],
    allowed: Sequence[Term],
) -> tuple[Formula, list[Stage]]:
    """Move from the scope's start until no move helps."""
    current, stages = scope.start, []
    reached = Move("start", math.nan, current.solution.deviance, criterion.value(current))
    memory: Memory = {}
    with Task("Searching") as task:
        while True:
            drops = droppable(formula.terms, fixed) if direction != "forward" else []
            adds = addable(formula.terms, allowed) if direction != "backward" else []
            candidates = _neighbours(scope, current, formula, drops, adds, memory)
            labels = [f"- {term.label}" for term in drops] + [f"+ {term.label}" for term in adds]
            moves = [
                Move(
                    label,
                    abs(found.solution.rank - current.solution.rank),
                    found.solution.deviance,
                    criterion.value(found),
                )
                for label, found in zip(labels, candidates, strict=True)
            ]
            stay = reached._replace(move=NO_CHANGE, df=math.nan)
            best = _choose(stay, moves, len(drops))
            stages.append(Stage(formula.text, reached, _table(stay, moves, best)))
            if best is None:
                return formula, stages
            current, reached = candidates[best], moves[best]
            formula = formula.with_terms([scope.terms[position] for position in current.choice])
            task.advance(f"Searching: step {len(stages)}, {criterion.name} {reached.value:.2f}")


def _neighbours(
    scope: Scope, current: Candidate, formula: Formula, drops: list[Term], adds: list[Term], memory: Memory
) -> list[Candidate]:
    own, orders = current.choice, [len(term.variables) for term in formula.terms]
    places = {position: place for place, position in enumerate(own)}
    choices = [own[: places[position]] + own[places[position] + 1 :] for position in scope.choice(drops)]
    for term, position in zip(adds, scope.choice(adds), strict=True):
        place = bisect.bisect_right(orders, len(term.variables))
        choices.append((*own[:place], position, *own[place:]))
    return scope.solve(current, choices, memory)


def _choose(stay: Move, moves: list[Move], drops: int) -> int | None:
    """The last drop of zero df; else the best move, with ties going to no change and then to the earliest."""
    idle = [position for position in range(drops) if moves[position].df == 0]
    if idle:
        return idle[-1]
    best, lowest = None, stay.value
    for position, move in enumerate(moves):
        if move.df != 0 and move.value < lowest - _TIE:
            best, lowest = position, move.value
    return best


def _table(stay: Move, moves: list[Move], best: int | None) -> list[Move]:
    """Best first; among ties, the one that was taken."""
    taken = stay if best is None else moves[best]
    rows = [
        stay,
        *(
            move._replace(value=stay.value) if move.df == 0 and abs(move.value - stay.value) < 1e-5 else move
            for move in moves
        ),
    ]
    return sorted(rows, key=lambda move: move.value - _TIE * (move.move == taken.move))
