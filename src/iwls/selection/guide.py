"""Guessing which terms matter most within a subset. The guess orders a search, and never prunes it."""

import numpy as np

from iwls.basics import Floats, Mask
from iwls.inference.scope import Scope
from iwls.selection.lattice import Lattice
from iwls.solver.algebra import unit_scales

MOST_COLUMNS = 1200
"""Beyond this, inverting a matrix for each guess costs more than the fits that it saves."""
_RIDGE = 1e-10


class Guide:
    """The deviance's quadratic model at the scope's largest model."""

    def __init__(self, scope: Scope, lattice: Lattice) -> None:
        solution = scope.largest.solution
        columns = np.flatnonzero(scope.columns([lattice.order])[0])
        problem = scope.sample.problem.with_family(solution.family).with_columns(columns)
        point = problem.evaluate(problem.matrix.lower(solution.coef), "expected")
        assert point.information is not None
        information = point.information.full()
        scale = unit_scales(information)
        self._information = np.nan_to_num(information * scale * scale[:, None], posinf=0, neginf=0)
        self._information += _RIDGE * np.eye(len(scale))
        self._target = (information @ point.coef + point.score) * scale
        owners = np.full(scope.width, len(scope.terms))
        for term, span in lattice.spans.items():
            owners[span.start : span.stop] = term
        self._owners, self._lattice = owners[problem.matrix.positions], lattice
        self._leaving = np.array([self._members(above) for above in lattice.above], bool)

    def _members(self, subset: int) -> Mask:
        terms = np.zeros(len(self._lattice.order) + 1, bool)
        terms[list(self._lattice.choice(subset))] = True
        return terms[self._owners]

    def losses(self, present: int, terms: list[int]) -> list[float]:
        """For each of the terms, about how much the subset's deviance rises without it and those above it."""
        inside = np.flatnonzero(~self._members(self._lattice.everything & ~present))
        try:
            inverse = np.linalg.inv(self._information[inside][:, inside])
            coef, leaving = inverse @ self._target[inside], self._leaving[terms][:, inside]
            losses: Floats = leaving @ (coef * coef / inverse.diagonal())
            for place in np.flatnonzero(leaving.sum(axis=1) > 1):
                own = leaving[place]
                losses[place] = coef[own] @ np.linalg.solve(inverse[own][:, own], coef[own])
        except np.linalg.LinAlgError:
            return [0.0] * len(terms)
        return list(np.nan_to_num(losses).tolist())
