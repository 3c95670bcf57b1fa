"""Analysis of deviance: tests of a model's terms, and of terms that it might gain."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.errors import IwlsError, warn
from iwls.formula import addable, droppable, parse_scope
from iwls.inference.scope import Candidate, Choice, Scope
from iwls.model import Model
from iwls.progress import Task

_REACH = 64
"""How many columns a sequential table drops from one base before it moves the base along."""


class Noise(NamedTuple):
    """The dispersion that a fall in deviance is judged against. With infinite `df` it is known."""

    scale: Floats | float = 1.0
    df: Floats | float = math.inf


def upper_tail(statistic: Floats | float, df: Floats | float, df_resid: Floats | float) -> Floats:
    """Upper tails of F, or of chi-square if `df_resid` is infinite."""
    from scipy.special import chdtrc, fdtrc

    return np.asarray(chdtrc(df, statistic) if np.isinf(df_resid).all() else fdtrc(df, df_resid, statistic))


def judge(fall: Floats, df: Floats, noise: Noise) -> dict[str, Floats]:
    """The statistic and p-value of each fall in deviance. One of no degrees of freedom has neither."""
    with np.errstate(all="ignore"):
        statistic = np.where((df > 0) & (noise.df > 0), np.maximum(fall, 0) / noise.scale, np.nan)
        if not np.isinf(noise.df).all():
            statistic /= df
    return {"statistic": statistic, "p_value": upper_tail(statistic, df, noise.df)}


def require_maximum(model: Model, what: str) -> None:
    """Likelihood methods need the rows and the maximum, and know nothing of a robust covariance."""
    _ = model.sample
    if not model.solution.converged:
        raise IwlsError(f"{what} needs a fit that has converged. Raise max_iter or leave it out.")
    if model.robust is not None:
        warn(
            f"{what} rests on the likelihood, and ignores the robust covariance ({model.robust.label}). "
            "wald_test() and conf_int() use it."
        )


def anova(model: Model, kind: object) -> pd.DataFrame:
    """Each term's reduction in deviance: after the earlier terms, or after all that do not contain it."""
    methods = {"1": _sequential, "I": _sequential, "2": _type_two, "II": _type_two}
    if str(kind) not in methods:
        raise IwlsError(
            f"The type of anova is 1 (each term after the earlier ones) or 2 (after all that do not contain "
            f"it), not {kind!r}. To compare fits, call iwls.anova(small, large)."
        )
    require_maximum(model, "anova")
    scope = Scope(model, hold_shape=True)
    with Task("Testing terms"):
        without, within = methods[str(kind)](scope)
    df = _ranks(within) - _ranks(without)
    fall = np.where(df > 0, np.maximum(_deviances(without) - _deviances(within), 0), 0)
    columns = {"df": df.astype(int), "deviance": fall} | judge(fall, df, Noise(model.scale, model.test_df))
    return pd.DataFrame(columns, pd.Index([term.label for term in scope.terms], name="term"))


def _sequential(scope: Scope) -> tuple[list[Candidate], list[Candidate]]:
    """Work back from the whole model, so that each base's quadratic model only has to serve nearby."""
    own, chain = scope.start.choice, [scope.start]
    spans = list(scope.design.spans.values())
    while count := len(chain[-1].choice):
        first = bisect.bisect_left(
            spans, spans[count - 1].stop - _REACH, hi=count - 1, key=lambda span: span.start
        )
        chain += scope.solve(chain[-1], [own[:size] for size in range(count - 1, first - 1, -1)])
    chain.reverse()
    return chain[:-1], chain[1:]


def _type_two(scope: Scope) -> tuple[list[Candidate], list[Candidate]]:
    own, terms = scope.start.choice, scope.terms
    within = [tuple([k for k in own if not terms[k].contains(term)]) for term in terms]
    without = [_less(choice, position) for position, choice in enumerate(within)]
    needed = [choice for choice in dict.fromkeys(within + without) if choice != own]
    solved = {found.choice: found for found in (scope.start, *scope.solve(scope.start, needed))}
    return [solved[choice] for choice in without], [solved[choice] for choice in within]


def drop1(model: Model) -> pd.DataFrame:
    """The model without each term that no other contains."""
    require_maximum(model, "drop1")
    scope = Scope(model)
    leaving = scope.choice(droppable(scope.terms))
    return _single_changes(scope, leaving, [_less(scope.start.choice, position) for position in leaving])


def add1(model: Model, upper: str) -> pd.DataFrame:
    """The model with each term of `upper` whose margins it has."""
    require_maximum(model, "add1")
    formula = model.design.formula
    terms = addable(formula.terms, parse_scope(upper, formula, model.sample.request.source.names))
    if not terms:
        raise IwlsError(f'The scope {upper!r} has no term that the model lacks. Name some, as in ". + x".')
    scope = Scope(model, terms)
    if dropped := model.sample.problem.totals.rows - scope.sample.problem.totals.rows:
        warn(f"add1 leaves out {dropped:,} more rows, which are incomplete for the terms to add.")
    entering = scope.choice(terms)
    choices = [
        tuple(sorted((*scope.start.choice, position), key=lambda k: len(scope.terms[k].variables)))
        for position in entering
    ]
    return _single_changes(scope, entering, choices)


def _single_changes(scope: Scope, moved: Choice, choices: Sequence[Choice]) -> pd.DataFrame:
    """Each F is over the mean deviance of the larger of its two models, as in R."""
    with Task("Testing terms"):
        found = [scope.start, *scope.solve(scope.start, choices)]
        llf = np.array([scope.llf(candidate) for candidate in found])
    family, ranks, deviances = scope.sample.problem.family, _ranks(found), _deviances(found)
    grown = np.array([len(candidate.choice) > len(scope.start.choice) for candidate in found])
    # Deviances at different values of theta or the power cannot be compared; likelihoods can.
    misfit = -2 * llf if family.needs_shape else deviances
    df, noise = np.abs(ranks - ranks[0]), Noise()
    df[0] = np.nan
    if not (family.fixed_dispersion or family.needs_shape):
        df_resid = scope.nobs - np.where(grown, ranks, ranks[0])
        noise = Noise(np.where(grown, deviances, deviances[0]) / df_resid, df_resid)
    tests = judge(np.where(grown, -1, 1) * (misfit - misfit[0]), df, noise)
    aic = 2 * (ranks + scope.start.solution.family.extra_parameters - llf)
    labels = pd.Index(["<none>", *(scope.terms[position].label for position in moved)], name="term")
    return pd.DataFrame({"df": df, "deviance": deviances, **tests, "aic": aic}, labels)


def _less(choice: Choice, position: int) -> Choice:
    return tuple([k for k in choice if k != position])


def _ranks(candidates: Sequence[Candidate]) -> Floats:
    return np.array([candidate.solution.rank for candidate in candidates], float)


def _deviances(candidates: Sequence[Candidate]) -> Floats:
    return np.array([candidate.solution.deviance for candidate in candidates], float)
