"""The solver's entry point."""

import numpy as np

from iwls.basics import Floats
from iwls.solver.boundary import NoValidMeans
from iwls.solver.maximize import maximize
from iwls.solver.problem import Problem
from iwls.solver.solution import Solution
from iwls.solver.theta import solve_with_theta


def solve(
    problem: Problem, start: Floats | None = None, precise: bool = True, max_iter: int | None = None
) -> Solution:
    """Maximize the likelihood, over the family's own parameter too if that is to be estimated.

    A problem whose method is `firth` gets bias-reduced estimates. The arguments are those of `maximize`.
    """
    # A candidate may have no valid means, as with the identity link and no intercept. It only loses.
    coef = np.zeros(problem.matrix.layout.width)
    if not (precise or len(problem.matrix) or problem.family.needs_shape or problem.method == "firth"):
        deviance = problem.evaluate(np.empty(0)).deviance
        return Solution(problem.family, coef, deviance if np.isfinite(deviance) else np.inf, 0, 0)
    try:
        return _dispatch(problem, start, precise, max_iter)
    except NoValidMeans:
        if precise:
            raise
        return Solution(problem.family, coef, np.inf, len(problem.matrix), 0)


def _dispatch(problem: Problem, start: Floats | None, precise: bool, max_iter: int | None) -> Solution:
    if problem.method == "firth":
        from iwls.solver.firth import solve_firth

        return solve_firth(problem, start, precise, max_iter)
    if problem.family.needs_shape and problem.family.shape_name == "power":
        from iwls.solver.power import solve_with_power

        return solve_with_power(problem, start, precise, max_iter)
    if problem.family.needs_shape:
        return solve_with_theta(problem, start, precise, max_iter)
    return maximize(problem, start, precise, max_iter)
