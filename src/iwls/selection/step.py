"""Stepwise search, by R's rules."""

import bisect
import math
from collections.abc import Iterator
from typing import NamedTuple

from iwls.formula import Formula, Term, addable, droppable
from iwls.inference.scope import Candidate, Choice, Scope
from iwls.model import Model
from iwls.progress import Task
from iwls.selection.criteria import criterion_name, get_criterion
from iwls.selection.plan import Plan, open_scope
from iwls.selection.rules import ByCriterion, ByPValue, Option, Rule
from iwls.selection.search import NO_CHANGE, START, Move, Search, Stage
from iwls.solver.candidates import Memory


class Visit(NamedTuple):
    """A model on the path, its options from best to worst, and the one that was taken."""

    current: Candidate
    options: list[Option]
    taken: Option


def step(plan: Plan) -> tuple[Model, Search]:
    """The chosen model, and the record of its search."""
    scope, dropped = open_scope(plan)
    formula, name, stages = plan.model.design.formula, criterion_name(plan.criterion), list[Stage]()
    reached = None
    with Task("Searching") as task:
        for current, options, taken in walk(scope, plan):
            moves = _moves(scope, formula, current, options)
            reached = reached or next(move for move in moves if move.move == NO_CHANGE)._replace(move=START)
            stages.append(Stage(formula.text, reached, moves))
            if taken.term is not None:
                reached = next(move for move, option in zip(moves, options, strict=True) if option is taken)
                formula = formula.with_terms([scope.terms[position] for position in taken.found.choice])
                task.advance(f"Searching: step {len(stages)}, {name} {reached.value:.6g}")
        return scope.model(scope.design.with_formula(formula)), Search(name, stages, dropped, plan=plan)


def _moves(scope: Scope, formula: Formula, current: Candidate, options: list[Option]) -> list[Move]:
    """A term that would leave is labelled as in the formula, and one that would enter as in the scope."""
    labels: dict[Term, str] = {term: term.label for term in formula.terms}
    moves = []
    for term, adds, (_, solution), value, _ in options:
        if term is None:
            moves.append(Move(NO_CHANGE, math.nan, solution.deviance, value))
        else:
            label = f"+ {scope.terms[term].label}" if adds else f"- {labels[scope.terms[term]]}"
            moves.append(Move(label, abs(solution.rank - current.solution.rank), solution.deviance, value))
    return moves


def walk(scope: Scope, plan: Plan) -> Iterator[Visit]:
    """Move from the scope's start until no move helps. No model is visited twice, so it cannot cycle."""
    rule: Rule = (
        ByPValue(scope, plan.enter, plan.remove)
        if plan.criterion == "p"
        else ByCriterion(get_criterion(plan.criterion, scope))
    )
    current, visited = scope.start, set[frozenset[int]]()
    memory: Memory = {}
    while True:
        visited.add(frozenset(current.choice))
        toggles, choices = _neighbours(scope, plan, current.choice)
        stay, solved = rule.stay(current), scope.solve(current, choices, memory) if choices else []
        moves = [rule.rate(stay, *toggle, found) for toggle, found in zip(toggles, solved, strict=True)]
        options = rule.rank(stay, moves)
        taken = next((move for move in reversed(moves) if move.idle and not move.adds), None) or next(
            option
            for option in options
            if option is stay or not (option.idle or frozenset(option.found.choice) in visited)
        )
        yield Visit(current, options, taken)
        if taken is stay:
            return
        current = taken.found


def _neighbours(scope: Scope, plan: Plan, own: Choice) -> tuple[list[tuple[int, bool]], list[Choice]]:
    """Each term that may move and whether it would enter, drops first; and the models that result."""
    terms = [scope.terms[position] for position in own]
    drops = scope.choice(droppable(terms, plan.fixed)) if plan.direction != "forward" else ()
    adds = scope.choice(addable(terms, plan.allowed)) if plan.direction != "backward" else ()
    choices = [own[:place] + own[place + 1 :] for place in map(own.index, drops)]
    orders = [len(term.variables) for term in terms]
    for position in adds:
        place = bisect.bisect_right(orders, len(scope.terms[position].variables))
        choices.append((*own[:place], position, *own[place:]))
    return [(term, False) for term in drops] + [(term, True) for term in adds], choices
