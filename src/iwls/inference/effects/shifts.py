"""Scenarios that only shift one another's linear predictor, as the levels of a large factor do.

Their sums over rows are a smooth function of the shift, so a few evaluations give them all.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from iwls.basics import Floats, Ints
from iwls.links import Cauchit, CLogLog, Identity, Link, Log, Logit, Probit
from iwls.solver.solution import Solution

_RULES: dict[type[Link], tuple[float, int]] = {
    Log: (100, 1),
    Identity: (np.inf, 2),
    **dict.fromkeys([Logit, Probit, CLogLog, Cauchit], (1, 24)),
}
"""By link: a span of shifts, and how many evaluations give all within it to rounding error."""


class Shared(NamedTuple):
    """The evaluations to make: each is a scenario, with a number added to its linear predictor."""

    scenarios: Ints
    lifts: Floats
    groups: list[tuple[list[int], slice, Floats]]
    """Scenarios, the evaluations that serve them, and the weights of those."""

    def spread(self, sums: Floats) -> Floats:
        """Each scenario's sums, from those of the evaluations."""
        found = np.empty((sum(len(members) for members, _, _ in self.groups), sums.shape[1]))
        for members, nodes, weights in self.groups:
            own = sums[nodes]
            found[members] = weights @ own
            if len(own) > 1:
                # The mean is monotone in the shift. So this keeps a limit exact, and a chance within range.
                found[members, 0] = np.fmin(np.fmax(found[members, 0], own[:, 0].min()), own[:, 0].max())
        return found


def share(solution: Solution, link: Link | None, reduce: Callable[[Floats], Floats], lifts: Floats) -> Shared:
    """`reduce` gives each scenario's form of a design vector, intercept first. Without a link, none share."""
    span, nodes = _RULES.get(type(link), (0, 0)) if link and not solution.edge_rows else (0, 0)
    alike: dict[object, list[int]] = defaultdict(list)
    if 0 < nodes < len(lifts):
        coef = reduce(solution.coef)
        shifts = coef[:, 0] + lifts
        marks = [_mark(reduce(vector)) for vector in _deciders(solution)]
        keys = np.column_stack([np.floor((shifts - shifts.min()) / span), coef[:, 1:], *marks]) + 0.0
        for scenario, key in enumerate(keys):
            alike[key.tobytes()].append(scenario)
    scenarios: list[int] = []
    added: list[float] = []
    groups, alone = [], np.ones(len(lifts), bool)
    for members in (members for members in alike.values() if len(members) > nodes):
        places, weights = _interpolation(shifts[members] - shifts[members[0]], nodes)
        groups.append((members, slice(len(added), len(added) + nodes), weights))
        scenarios += members[:1] * nodes
        added += (lifts[members[0]] + places).tolist()
        alone[members] = False
    for scenario in np.flatnonzero(alone).tolist():
        groups.append(([scenario], slice(len(added), len(added) + 1), np.ones((1, 1))))
        scenarios.append(scenario)
        added.append(lifts[scenario])
    return Shared(np.array(scenarios, np.intp), np.array(added), groups)


def _deciders(solution: Solution) -> list[Floats]:
    """The vectors by which `Solution.predictor` sends rows to a limit, or leaves them open."""
    vectors = [] if solution.aliased is None else [solution.aliased.probe]
    limit = solution.limit
    return vectors if limit is None else [*vectors, limit.gaps.probe, *limit.directions]


def _mark(vectors: Floats) -> Floats:
    """Equal for scenarios that treat each row alike. Of a constant, only its side of 1 and -1 matters."""
    first, rest = vectors[:, 0], vectors[:, 1:]
    side = np.sign(first) * (np.abs(first) > 1)
    return np.column_stack([np.where(rest.any(axis=1), first.round(6), side), rest])


def _interpolation(shifts: Floats, nodes: int) -> tuple[Floats, Floats]:
    """The shifts at which to evaluate, and each given shift's weights on them."""
    if nodes == 1:
        return np.zeros(1), np.exp(shifts)[:, None]
    points, low, half = chebyshev.chebpts2(nodes), shifts.min(), np.ptp(shifts) / 2
    wanted = chebyshev.chebvander((shifts - low) / (half or 1) - 1, nodes - 1)
    return low + half * (points + 1), wanted @ np.linalg.inv(chebyshev.chebvander(points, nodes - 1))
