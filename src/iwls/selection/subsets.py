"""The best subsets of a model's terms, and what they say together."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from iwls.basics import Floats, lazy
from iwls.engine.threads import computing
from iwls.errors import whole
from iwls.formula import Formula
from iwls.inference.scope import Candidate, Choice, Scope
from iwls.model import Model
from iwls.selection.averaging import Average
from iwls.selection.branch import Ranked, Tree
from iwls.selection.criteria import criterion_name
from iwls.selection.plan import Plan, open_scope
from iwls.selection.printing import Printed, Section
from iwls.selection.search import BEST, NO_CHANGE, Move, Search, Stage

F = TypeVar("F")


@dataclass(frozen=True, eq=False, repr=False)
class Subsets(Printed, Generic[F]):
    """The top models among all subsets of some terms.

    Weights, and so `importance` and `predict`, are taken over the models of `table` alone. Ask for
    a larger `top` to average over more.

    Attributes:
        criterion: The name of what was minimized.
        table: The top models, best first: their `terms`, the criterion's `value`, its `delta` from
            the best, and the Akaike `weight`, which is proportional to exp(-delta / 2).
        best: The best model's fit.
        optimal: Whether it is proved that no other model belongs in the table.
        gap: How much lower than the best value the true best could be; 0 once the best is proved.
        n_fitted: How many subsets had to be fitted.
        importance: For each term, the total weight of the models that have it; largest first.
        stepwise_terms: The terms that `step` chooses, with the same start, criterion and scopes.
        stepwise_shortfall: How far that model's value lies above the best. It can be negative if
            the start breaks the marginality of `upper`.
    """

    criterion: str
    table: pd.DataFrame
    best: F
    optimal: bool
    gap: float
    n_fitted: int
    importance: "pd.Series[float]"
    stepwise_terms: list[str]
    stepwise_shortfall: float
    _make_average: Callable[[], Average] = field(kw_only=True)

    @lazy
    def _average(self) -> Average:
        return self._make_average()

    @computing()
    def predict(
        self, data: Any = None, which: str = "mean", *, offset: Any = None, exposure: Any = None
    ) -> "pd.Series[float]":
        """As `Fit.predict`, but averaged over the table's models by their weights.

        A row gets NaN if one of the models cannot predict it.
        """
        return self._average.predict(data, which, {"offset": offset, "exposure": exposure})

    def _sections(self) -> list[Section]:
        name = self.criterion
        if self.optimal:
            proof = "proved"
        elif self.gap == 0:
            proof = "time ran out; only the first is proved"
        else:
            proof = f"time ran out; the best {name} may be up to {self.gap:.2f} lower"
        table = self.table.rename(columns={"value": name})[[name, "delta", "weight"]]
        table["terms"] = self.table["terms"].map(_joined)
        if self.stepwise_shortfall:
            distance, side = abs(self.stepwise_shortfall), "above" if self.stepwise_shortfall > 0 else "below"
            outcome = f"ends {distance:.2f} {side} the best, at {_joined(self.stepwise_terms)}"
        else:
            outcome = f"reaches the same {name}"
        return [
            Section(
                f"Best subsets by {name} ({proof}), from {self.n_fitted:,} fitted",
                table,
                {name: ".2f", "delta": ".2f", "weight": ".3f"},
            ),
            Section(
                "Importance: each term's weight among the models above",
                self.importance.reset_index(),
                {"importance": ".3f"},
            ),
            Section(f"Stepwise search {outcome}."),
        ]


def _joined(terms: list[str]) -> str:
    return " + ".join(terms) or "1"


def best_subsets(plan: Plan, top: int, make_fit: Callable[[Model, Search], F]) -> Subsets[F]:
    top = whole("top", top)
    scope, dropped = open_scope(plan)
    tree, name = Tree(scope, plan, top).run(), criterion_name(plan.criterion)
    ranked, (lowest, best) = tree.ranked, tree.ranked[0]
    formulas = [_formula(scope, plan, model.found) for model in ranked]
    values = np.array([model.value for model in ranked])
    deltas = np.where(values > lowest, values - lowest, 0)
    weights = np.exp(-deltas / 2) / np.exp(-deltas / 2).sum()
    terms = [[term.label for term in formula.terms] for formula in formulas]
    reached = Move(BEST, math.nan, best.solution.deviance, lowest)
    stage = Stage(formulas[0].text, reached, [_difference(scope, best, model) for model in ranked])
    model = scope.model(scope.design.with_formula(formulas[0]))
    shortfall = tree.stepwise.value - lowest
    return Subsets(
        name,
        pd.DataFrame({"terms": terms, "value": values, "delta": deltas, "weight": weights}),
        make_fit(model, Search(name, [stage], dropped, plan=plan)),
        tree.optimal,
        tree.gap,
        tree.n_fitted,
        term_shares(scope, [model.found.choice for model in ranked], weights, "importance"),
        [term.label for term in _formula(scope, plan, tree.stepwise.found).terms],
        shortfall if abs(shortfall) > 1e-6 else 0.0,
        _make_average=partial(Average, model, formulas, weights),
    )


def term_shares(scope: Scope, choices: list[Choice], weights: Floats, name: str) -> "pd.Series[float]":
    """For each term, the total weight of the choices that have it; largest first."""
    shares = np.zeros(len(scope.terms))
    for choice, weight in zip(choices, weights, strict=True):
        shares[list(choice)] += weight
    labels = pd.Index([term.label for term in scope.terms], name="term")
    return pd.Series(shares / sum(weights), labels, name=name).sort_values(ascending=False, kind="stable")


def _formula(scope: Scope, plan: Plan, found: Candidate) -> Formula:
    return plan.model.design.formula.with_terms([scope.terms[position] for position in found.choice])


def _difference(scope: Scope, best: Candidate, model: Ranked) -> Move:
    own, solution = model.found
    if model.found is best:
        return Move(NO_CHANGE, math.nan, solution.deviance, model.value)
    changes = [f"- {scope.terms[position].label}" for position in best.choice if position not in own]
    changes += [f"+ {scope.terms[position].label}" for position in own if position not in best.choice]
    return Move(" ".join(changes), abs(solution.rank - best.solution.rank), solution.deviance, model.value)
