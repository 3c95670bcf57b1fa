"""Branch and bound over the subsets of a scope's terms.

A node stands for the models that lie between its `forced` terms and its `present` ones. None of
them fits better than the one with all present terms, and none has fewer parameters than the forced
terms, which bounds the criterion from below. Every bound comes from a converged fit; nothing
approximate ever discards a model.
"""

import heapq
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from iwls.errors import IwlsError
from iwls.inference.scope import Candidate, Scope
from iwls.progress import Task
from iwls.selection.criteria import get_criterion
from iwls.selection.guide import MOST_COLUMNS, Guide
from iwls.selection.lattice import Lattice, bits
from iwls.selection.plan import Plan
from iwls.selection.step import walk

_SLACK = 1e-6
"""A bound must exceed the table's last value by this much, which covers the error of a converged fit."""
_MOST_KEPT = 200_000
"""The limit on remembered fits and on queued nodes. Beyond it the search goes depth first."""


class Ranked(NamedTuple):
    """A model of the table."""

    value: float
    found: Candidate


class _Known(NamedTuple):
    misfit: float
    kind: bytes
    """Which columns are aliased or infinite. Models of one kind can be solved together."""


class _Node(NamedTuple):
    bound: float
    present: int
    forced: int
    floor: float
    """The least misfit of its models."""
    floors: list[float]
    """For each term, the least misfit of the models that lack it."""
    kind: bytes


class Tree:
    """One search. After `run`, `ranked` holds the top models, best first.

    Attributes:
        stepwise: Where the stepwise search ends that supplies the first top models.
        n_fitted: How many models have been fitted.
    """

    def __init__(self, scope: Scope, plan: Plan, top: int) -> None:
        self._deadline = time.monotonic() + (math.inf if plan.time_limit is None else plan.time_limit)
        self._scope, self._top, self._lattice = scope, top, Lattice(scope)
        self._criterion = get_criterion(plan.criterion, scope)
        # Firth's estimates do not minimize the deviance, so only plain fits give bounds.
        self._bounding = scope.unpenalized()
        narrow = 0 < scope.width <= MOST_COLUMNS
        self._guide = Guide(self._bounding, self._lattice) if narrow else None
        forced = self._lattice.closed(scope.choice(plan.fixed))
        self._queue: list[_Node] = []
        self._stack: list[_Node] = []
        self._known: dict[int, _Known] = {}
        self._bases: dict[bytes, Candidate] = {}
        self._leaders: dict[int, Ranked] = {}
        self._cutoff, self.n_fitted = math.inf, 0
        self.stepwise = self._seed(plan, forced)
        self._push(self._lattice.everything, forced, [-math.inf] * len(scope.terms))

    @property
    def ranked(self) -> list[Ranked]:
        """Among equals, the model with fewer terms comes first, and then the one with earlier terms."""
        ranked, level = [], -math.inf
        for model in sorted(self._leaders.values(), key=lambda model: model.value):
            level = level if model.value <= level + _SLACK else model.value
            ranked.append((level, len(model.found.choice), model.found.choice, model))
        return [entry[-1] for entry in sorted(ranked)[: self._top]]

    @property
    def optimal(self) -> bool:
        return not self._least_bound() < self._cutoff

    @property
    def gap(self) -> float:
        """How much lower than the best value so far an unseen model's could be."""
        best = min([model.value for model in self._leaders.values()], default=math.inf)
        bound = self._least_bound()
        return best - bound if bound < best else 0.0

    def _least_bound(self) -> float:
        return min([node.bound for node in (*self._queue[:1], *self._stack)], default=math.inf)

    def run(self) -> "Tree":
        problem = self._bounding.sample.problem
        # Models are solved many at a time, but few enough to look at the clock often.
        size = 4 if problem.family.needs_shape else min(max(2_000_000 // problem.totals.rows, 8), 250)
        with Task("Searching all subsets") as task:
            while time.monotonic() < self._deadline and not self.optimal:
                self._expand(size)
                task.advance(f"Searching all subsets: {self.n_fitted:,} fitted, gap {self.gap:.2f}")
        if not self._leaders:
            raise IwlsError(
                f"With {self._scope.nobs:,.0f} observations, no model that was tried has a finite "
                f"{self._criterion.name}. Use another criterion, or fewer terms in the lower scope."
            )
        return self

    def _seed(self, plan: Plan, forced: int) -> Ranked:
        """Stepwise search meets good models early, and the better the table, the more is pruned."""
        lattice, seen = self._lattice, dict[int, Candidate]()
        for visit in walk(self._scope, plan):
            seen |= {bits(option.found.choice): option.found for option in visit.options}
        self._record({lattice.everything: self._bounding.largest})
        # With hinges, the order in which terms entered may have changed the model.
        if not lattice.hinges and self._bounding is self._scope:
            self._record(
                {
                    subset: found._replace(choice=lattice.choice(subset))
                    for subset, found in seen.items()
                    if subset == lattice.closed(found.choice) | forced and subset != lattice.everything
                }
            )
        return Ranked(self._criterion.value(visit.current), visit.current)

    def _expand(self, size: int) -> None:
        """Take the most promising nodes, fit their children, and queue those that may hold a top model."""
        nodes, wanted, count = list[_Node](), dict[bytes, list[int]](), 0
        children: list[list[tuple[int, int, int]]] = []
        if len(self._known) > _MOST_KEPT:
            self._known.clear()
        while max(count, len(nodes)) < size and (node := self._pop()) is not None:
            nodes.append(node)
            children.append(list(self._children(node)))
            for _, present, _ in children[-1]:
                if present not in self._known:
                    wanted.setdefault(node.kind, []).append(present)
                    count += 1
        for kind, subsets in wanted.items():
            solved = self._bounding.solve(self._bases[kind], list(map(self._lattice.choice, subsets)))
            self._record(dict(zip(subsets, solved, strict=True)))
        for node, fitted in zip(nodes, children, strict=True):
            floors = node.floors.copy()
            for term, present, forced in fitted:
                if not self._undecided(node.present, node.forced):
                    floors[term] = self._known[present].misfit
                self._push(present, forced, floors)

    def _pop(self) -> _Node | None:
        """The next node to expand; None once the queue holds none that could enter the table."""
        if self._stack:
            return self._stack.pop()
        return heapq.heappop(self._queue) if self._queue and self._queue[0].bound < self._cutoff else None

    def _children(self, node: _Node) -> Iterator[tuple[int, int, int]]:
        """For each child that no bound rules out, the term that it drops, and its present and forced terms.

        A child keeps the terms that earlier ones dropped, so each model has one place in the tree.
        Dropping the term that matters most comes first, since that child holds the most models.
        """
        lattice, penalty = self._lattice, self._criterion.penalty
        _, present, forced, floor, floors, _ = node
        for term in self._ordered(node):
            if not forced >> term & 1:
                room = self._cutoff - penalty(lattice.least_rank(forced))
                if not floor < room:
                    return
                if floors[term] < room:
                    yield term, present & ~lattice.above[term], forced
                forced |= lattice.below[term]

    def _ordered(self, node: _Node) -> list[int]:
        """The free terms: hinges, then those that no top model can lack, then the rest by importance."""
        lattice, floors = self._lattice, node.floors
        free = list(lattice.choice(node.present & ~node.forced))
        losses = self._guide.losses(node.present, free) if self._guide else [floors[term] for term in free]
        room = self._cutoff - self._criterion.penalty(lattice.least_rank(node.forced))
        keys = {
            term: (lattice.hinges >> term & 1, floors[term] >= room, loss)
            for term, loss in zip(free, losses, strict=True)
        }
        return sorted(free, key=keys.__getitem__, reverse=True)

    def _undecided(self, present: int, forced: int) -> bool:
        return bool(present & ~forced & self._lattice.hinges)

    def _push(self, present: int, forced: int, floors: list[float]) -> None:
        misfit, kind = self._known[present]
        floor = -math.inf if self._undecided(present, forced) else misfit
        bound = floor + self._criterion.penalty(self._lattice.least_rank(forced))
        if present != forced and bound < self._cutoff:
            node = _Node(bound, present, forced, floor, floors, kind)
            if len(self._queue) < _MOST_KEPT:
                heapq.heappush(self._queue, node)
            else:
                self._stack.append(node)

    def _record(self, fits: dict[int, Candidate]) -> None:
        """Remember the fits' misfits, and enter the good ones in the table."""
        criterion, good = self._criterion, {}
        for subset, found in fits.items():
            solution, misfit = found.solution, criterion.misfit(found)
            kind = b"" if not (solution.aliased or solution.limit) else np.packbits(solution.finite).tobytes()
            self._bases.setdefault(kind, found)
            self._known[subset] = _Known(misfit, kind)
            if misfit + criterion.penalty(solution.rank) < self._cutoff:
                good[subset] = found
        self.n_fitted += len(fits)
        if good and self._bounding is not self._scope:
            solved = self._scope.solve(self._scope.largest, [found.choice for found in good.values()])
            good = dict(zip(good, solved, strict=True))
        self._leaders |= {subset: Ranked(criterion.value(found), found) for subset, found in good.items()}
        if good and len(self._leaders) >= self._top:
            last = heapq.nsmallest(self._top, [model.value for model in self._leaders.values()])[-1]
            self._cutoff = last + _SLACK
            self._leaders = {
                key: model for key, model in self._leaders.items() if model.value <= self._cutoff
            }
