"""What a user should know about a fit, in their own terms."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from iwls.basics import Floats, Mask
from iwls.design.block import Block
from iwls.design.levels import label_text
from iwls.design.spec import CodedTerm
from iwls.errors import listing, warn
from iwls.inference.rowwise import observations
from iwls.model import Finding, Model

_Tables = dict[frozenset[str], tuple[list[str], Floats]]
"""For sets of factors: the order of their axes, and the counts of `_count_limits` in each cell."""


def announce(model: Model) -> Model:
    """The model with its findings. Those that change how its numbers must be read are also warnings."""
    findings = tuple(_findings(model))
    for finding in findings:
        if finding.topic not in ("dropped rows", "aliasing"):
            warn(finding.message)
    return replace(model, findings=findings) if findings else model


def response_name(model: Model) -> str:
    """The response, as the formula writes it."""
    assert model.design.formula.response is not None
    return model.design.formula.response.text


def _findings(model: Model) -> Iterator[Finding]:
    solution, family, response = model.solution, model.family, response_name(model)
    if model.dropped:
        rows = "row was" if model.dropped == 1 else "rows were"
        yield Finding("dropped rows", f"{model.dropped:,} incomplete {rows} dropped.")
    if not solution.converged:
        message = (
            f"The fit did not converge in {solution.iterations} iterations. Raise max_iter or leave it out."
        )
        yield Finding("convergence", message)
    if solution.aliased is not None:
        yield Finding("aliasing", _aliasing(model))
    if solution.limit is not None:
        yield Finding("separation", _separation(model))
    if solution.edge_rows:
        edges = " or ".join(f"{edge.mean:g}" for edge in model.problem.arithmetic.edges if edge.reachable)
        yield Finding(
            "boundary",
            f"The maximum is on the boundary: the fitted mean of {response} is exactly {edges} in "
            f"{solution.edge_rows:,} of the rows. Standard errors take that as given, so prefer profile "
            f"intervals, or use a link other than {family.link.name}.",
        )
    if family.shape_estimated and family.shape == math.inf:
        yield Finding(
            "boundary",
            f"theta is infinite, a boundary: {response} varies no more than Poisson counts do, "
            'so this is the Poisson fit. Use family="poisson".',
        )
    if fractional := model.sample.problem.totals.fractional:
        remedy = (
            "Give the trials as weights" if family.proportion else "For rates, model counts with an exposure"
        )
        yield Finding(
            "non-integer counts",
            f"{response} is not an integer count in {fractional:,} of the rows. The coefficients stand, "
            f"but standard errors and AIC assume counts. {remedy}, or use a quasi family.",
        )


def _aliasing(model: Model) -> str:
    gaps, names = model.solution.aliased, model.design.names
    assert gaps is not None
    reasons = []
    for column, partners in sorted(zip(gaps.columns.tolist(), gaps.partners, strict=True)):
        others = listing([names[partner] for partner in partners], 5)
        if not partners:
            reasons.append(f"{names[column]} is zero in every row that counts")
        elif others == "Intercept":
            reasons.append(f"{names[column]} is constant")
        else:
            reasons.append(
                f"{names[column]} {'duplicates' if len(partners) == 1 else 'is a combination of'} {others}"
            )
    more = f"; and {len(reasons) - 8:,} more" if len(reasons) > 8 else ""
    return f"Aliased, and so not estimated: {'; '.join(reasons[:8])}{more}. Leave out terms or merge levels."


def _separation(model: Model) -> str:
    solution, names = model.solution, np.array(model.design.names)
    assert solution.limit is not None
    infinite = np.isinf(solution.estimates)
    causes, explained = _pure_cells(model)
    if explained < solution.limit.rows:
        moving = [
            label for label, span in model.design.spans.items() if infinite[span.start : span.stop].any()
        ]
        extent = "every row" if solution.limit.rows == model.nobs else f"{solution.limit.rows:,.0f} rows"
        subject = listing(moving) if len(moving) == 1 else f"a combination of {listing(moving)}"
        causes.append(
            f"{subject} predicts {extent} perfectly"
            if moving
            else f"the data have {_outcome(model, solution.estimates[0])}"
        )
    undecided = names[np.isnan(solution.estimates) & ~solution.finite]
    if solution.aliased is not None:
        undecided = undecided[~np.isin(undecided, names[solution.aliased.columns])]
    remedies = 'Merge levels, drop the term, use conf_int(method="profile")'
    remedies += (
        ' or refit with method="firth"' if model.family.name in ("binomial", "poisson") else " or a penalty"
    )
    return (
        f"Separation: {listing(causes)}. Infinite estimates: {listing(names[infinite])}. "
        + (f"Left undetermined: {listing(undecided)}. " if len(undecided) else "")
        + f"The others, the deviance and predictions are their limits. {remedies}."
    )


def _outcome(model: Model, eta: float) -> str:
    limit = model.family.limits[int(eta > 0)]
    if model.family.proportion:
        return "only events" if limit == 1 else "no events"
    return "only zeros" if model.family.support.low == 0 else "no positive mean"


def _pure_cells(model: Model) -> tuple[list[str], float]:
    """Levels, or combinations of levels, whose rows all go to one limit; and how many rows they hold."""
    design, solution = model.design, model.solution
    matrix = model.problem.matrix
    stored, totals = matrix.source.sum(partial(_count_limits, solution.predictor(matrix.layout.columns)))
    sums = matrix.layout.columns.fold(stored)
    causes, explained = [], 0.0
    tables: _Tables = {frozenset(): ([], totals)}
    for term, coded in zip(design.formula.terms, design.coded[design.formula.intercept :], strict=True):
        if not all(part.is_factor for part in coded.parts):
            continue
        span = design.spans[term.label]
        counts, named = _cell_counts(coded, sums[:, span.start : span.stop], tables)
        if not np.isinf(solution.estimates[span.start : span.stop]).any():
            continue
        for cell in np.argwhere(_pure(counts) & ~named):
            levels = (design.variables[expr.key].levels for expr in term.variables)
            where = " and ".join(
                f"{expr.text} = {label_text(labels[level])}"
                for expr, labels, level in zip(term.variables, levels, cell, strict=True)
                if labels
            )
            causes.append(f"{where} has {_outcome(model, counts[1, *cell])}")
            explained += counts[0, *cell]
    return causes, explained


def _cell_counts(coded: CodedTerm, sums: Floats, tables: _Tables) -> tuple[Floats, Mask]:
    """A term's counts by cell, and the cells not to name: those in a pure margin, or of unknown count.

    If all the counts are known they join `tables`, as margins for later terms.
    """
    keys = [part.key for part in coded.parts]
    counts = np.zeros([2, *(part.stop for part in coded.parts)])
    own = counts[:, *(slice(part.first, None) for part in coded.parts)]
    own[:] = sums.reshape(own.shape, order="F")
    named, complete = np.zeros(counts.shape[1:], bool), True
    for axis, part in enumerate(coded.parts):
        others = [key for key in keys if key != part.key]
        if frozenset(others) not in tables:
            complete = complete and not part.first
            continue
        order, table = tables[frozenset(others)]
        margin = table.transpose(0, *(1 + order.index(key) for key in others))
        if others:
            named |= np.expand_dims(_pure(margin), axis)
        if part.first:  # a reference level has no column, and holds what the others leave
            along = np.moveaxis(counts, axis + 1, 0)
            along[0] = margin - along[1:].sum(axis=0)
    if complete:
        tables[frozenset(keys)] = keys, counts
    else:
        for axis, part in enumerate(coded.parts):
            np.moveaxis(named, axis, 0)[: part.first] = True
    return counts, named


def _pure(counts: Floats) -> Mask:
    return np.asarray((counts[0] > 0) & (np.abs(counts[1]) == counts[0]))


def _count_limits(predictor: Callable[[Block], Floats], block: Block) -> tuple[Floats, Floats]:
    """Observations, and observations signed by the limit that they go to: by stored column, and in all."""
    eta, counts = predictor(block), observations(block)
    both = np.array([counts, counts * np.where(np.isinf(eta), np.sign(eta), 0)])
    return block.tdot(both), both.sum(axis=1)
