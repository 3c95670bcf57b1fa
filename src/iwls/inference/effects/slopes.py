"""The slope of the mean in one numeric data column, summed over rows."""

import numpy as np

from iwls.basics import Floats
from iwls.data.columns import Factor
from iwls.design.block import Block
from iwls.design.spec import CodedTerm
from iwls.design.values import Basis, Value
from iwls.inference.effects.derivatives import Derivatives, has_slope
from iwls.inference.effects.scenarios import PRIME, State, Terms, offsets
from iwls.model import Model

_STEEP = 1e200
"""Stands for an infinite derivative while terms are multiplied out, so that a zero can cancel it."""


class Slope:
    """By the product rule, the derivative of a term is a term for each of its parts that has a slope."""

    def __init__(self, model: Model, column: str) -> None:
        design, solution = model.design, model.solution
        self.column, self.learned, self.width = column, design.learned, len(solution.coef)
        self.offsets = [expr for expr in offsets(design) if has_slope(expr, column)]
        self.exprs = [
            expr
            for expr in design.formula.variables
            if design.variables[expr.key].levels is None and has_slope(expr, column)
        ]
        keys, terms = {expr.key for expr in self.exprs}, []
        sources: list[int] = []
        for term, span in zip(design.coded[design.formula.intercept :], design.spans.values(), strict=True):
            for varying in (part for part in term.parts if part.key in keys):
                primed = varying._replace(key=varying.key + PRIME)
                terms.append(CodedTerm(tuple(primed if part == varying else part for part in term.parts)))
                sources += span
        self.terms, self.sources = Terms(model, terms, model.sample.size), np.array(sources, np.intp)
        gaps = [gaps for gaps in (solution.aliased, solution.limit and solution.limit.gaps) if gaps]
        vectors = np.array([solution.coef, *(gap.probe for gap in gaps)])
        self.stored = self.terms.layout.columns.expand(vectors[:, self.sources])

    def sums(self, state: State, base: Block, first: Floats, second: Floats) -> tuple[float, Floats, Floats]:
        """The total slope, and the two parts of its gradient: in the base block's columns and in the model's.

        `first` and `second` are the mean's derivatives in the linear predictor, times the rows' counts.
        """
        derivatives, values = Derivatives(self.column, state.piece, self.learned), dict(state.values)
        for expr in self.exprs:
            values[expr.key + PRIME] = _like(values[expr.key], derivatives.of(expr))
        block = self.terms.block(values, len(base))
        slopes, *probes = block.dot(self.stored)
        if np.abs(slopes).max() > _STEEP**0.75:
            slopes = np.where(np.abs(slopes) > _STEEP**0.75, slopes * np.inf, slopes)
        for expr in self.offsets:
            slopes += derivatives.of(expr)
        for probe in probes:
            # Probes measure a change in a row, so the slope is followed over the column's own size.
            column = state.piece.columns[self.column]
            assert not isinstance(column, Factor)
            slopes[np.abs(probe) * (np.fmax.reduce(np.abs(column)) or 1.0) > 1] = np.nan
        slopes[first == 0] = 0
        own = np.bincount(self.sources, self.terms.layout.columns.fold(block.tdot(first)), self.width)
        return float(np.dot(slopes, first)), base.tdot(second * slopes), np.asarray(own, float)


def _like(value: Value, slopes: Floats) -> Value:
    if not np.isfinite(slopes.sum()):
        slopes = np.nan_to_num(slopes, nan=_STEEP, posinf=_STEEP, neginf=-_STEEP)
    return Basis(slopes, value.suffixes) if isinstance(value, Basis) else slopes
