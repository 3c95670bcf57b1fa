"""Predictions averaged over several models of the same rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.design.block import Block
from iwls.design.encode import Encoder
from iwls.design.layout import Layout
from iwls.formula import Formula
from iwls.inference.predict import in_place, new_row_table, open_new_data, output_scale, predicts_with_codes
from iwls.model import Model
from iwls.solver.solve import solve


class Average:
    """The models share one layout of all their columns, so that rows are encoded once for them all."""

    def __init__(self, model: Model, formulas: Sequence[Formula], weights: Floats) -> None:
        """`model` is one that a search chose, and the formulas are others from its scope."""
        formulas = [formula for formula, weight in zip(formulas, weights, strict=True) if weight > 0]
        union = model.design.formula.with_terms([term for formula in formulas for term in formula.terms])
        design = model.design.with_formula(union)
        codings = [design.code(formula.terms) for formula in formulas]
        self._coded = list(dict.fromkeys([coded for coding in codings for coded in coding]))
        self._model, self._weights = replace(model, design=design), weights[weights > 0]
        problem = model.sample.with_terms(design, self._coded).problem
        spans = problem.matrix.layout.spans
        columns = [sorted(column for coded in coding for column in spans[coded]) for coding in codings]
        self._solutions = [solve(problem.with_columns(np.array(own, np.intp))) for own in columns]

    def predict(self, data: Any, which: str, given: Mapping[str, Any]) -> "pd.Series[float]":
        model, scale = self._model, output_scale(self._model, which)
        source, pieces = open_new_data(model, data, given)
        layout = Layout(self._coded, predicts_with_codes(self._coded, source))
        predictors = [solution.predictor(layout.columns) for solution in self._solutions]
        average = partial(_average, predictors, self._weights, scale)
        values = in_place(Encoder(model.design, layout, model.family), 1, average)
        return new_row_table(source, pieces, ["estimate"], values)["estimate"]


def _average(
    predictors: list[Callable[[Block], Floats]],
    weights: Floats,
    scale: Callable[[Floats], Floats],
    block: Block,
) -> Floats:
    averaged: Floats = weights @ np.array([scale(predictor(block)) for predictor in predictors])
    return averaged
