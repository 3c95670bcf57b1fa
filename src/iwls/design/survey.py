"""Learning a design from all rows: transformations first, then each factor's levels."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from iwls.basics import Mask
from iwls.data.columns import Factor, Label, Piece
from iwls.data.vetting import vet_labels
from iwls.design.evaluate import evaluate, missing
from iwls.design.layout import MOST_COEFFICIENTS
from iwls.design.learn import learn
from iwls.design.levels import Tally, label_text, tally
from iwls.design.response import response_parts
from iwls.design.spec import Design, Roles, Variable
from iwls.design.values import Basis, Learned
from iwls.engine.parts import Parts
from iwls.errors import IwlsError, listing
from iwls.families import Family
from iwls.formula import Expr, Formula, Name


class _Survey(NamedTuple):
    """What some rows show, by variable."""

    rows: int
    tallies: dict[str, Tally]
    """A factor's labels among complete rows."""
    suffixes: dict[str, list[tuple[str, ...]]]
    """A basis's columns, once for each piece."""
    seen: dict[str, dict[Label, None]]
    """All of a text column's labels, where some rows are incomplete."""


def learn_design(
    formula: Formula,
    roles: Roles,
    pieces: Parts[Piece],
    family: Family,
    required: tuple[Expr, ...] = (),
) -> tuple[Design, int]:
    """The formula's design, and the number of rows in the data."""
    variables = (*response_parts(formula), *formula.variables)
    others = (*formula.offsets, *required, *map(Name, roles.columns))
    counts = None if roles.freq_weights is None else Name(roles.freq_weights)
    learned = learn((*variables, *others), pieces, counts)
    rows, tallies, suffixes, seen = pieces.sum(partial(_survey, variables, others, learned, counts))
    if not rows:
        raise IwlsError("The data have no rows.")
    if any(not found.counts for found in tallies.values()):
        refuse_empty(pieces, (*variables, *others), learned)
    for expr in variables:
        if expr.key in tallies:
            _vet(expr, tallies[expr.key], seen.get(expr.key, ()))
    described = {
        expr.key: Variable(_levels(expr, tallies[expr.key]))
        if expr.key in tallies
        else Variable(None, suffixes.get(expr.key, [("",)])[0])
        for expr in formula.variables
    }
    outcomes = _outcomes(formula, tallies, family)
    return Design(formula, roles, learned, described, outcomes, required), rows


def _vet(expr: Expr, found: Tally, seen: Iterable[Label]) -> None:
    """Check a factor's labels. Too many are refused before the slow work of reading and sorting them all."""
    counts, too_many = found.counts, len(found.counts) > MOST_COEFFICIENTS
    if found.kind == "text":
        if too_many:
            # These suffice to tell numbers with a stray word from identifiers.
            words = filter(re.compile(r"\D*").fullmatch, map(str, counts))
            counts, seen = {label: counts[label] for label in (*islice(counts, 2000), *islice(words, 20))}, ()
        vet_labels(expr.text, counts, not isinstance(expr, Name), seen)
    if too_many:
        raise IwlsError(
            f"{expr.text} has {len(found.counts):,} levels, and the limit is {MOST_COEFFICIENTS:,} "
            "coefficients. Leave out a column that identifies rows, or merge its levels."
        )


def _tally_levels(factor: Factor, keep: Mask | None) -> Tally:
    """Only text is vetted by its counts. For other factors a sample that has every level will do."""
    if factor.kind != "text" and len(factor) > 10_000:
        sampled = tally(factor[::17], None if keep is None else keep[::17])
        if sampled.groups[0][1].all():
            return sampled
    return tally(factor, keep)


def _survey(
    variables: Sequence[Expr], others: Sequence[Expr], learned: Learned, counts: Name | None, piece: Piece
) -> _Survey:
    factors, suffixes, head = {}, {}, None
    for expr in variables:
        if isinstance(expr, Name):
            value = evaluate(expr, piece, learned)
        else:
            # One row shows what kind of value this is, and only a factor's other rows matter here.
            head = head or _first_row(piece)
            value = evaluate(expr, head, learned)
            value = evaluate(expr, piece, learned) if isinstance(value, Factor) else value
        if isinstance(value, Factor):
            factors[expr.key] = value
        elif isinstance(value, Basis):
            suffixes[expr.key] = [tuple(value.suffixes)]
    if not factors:
        return _Survey(piece.size, {}, suffixes, {})
    gaps = [missing(expr, piece, learned) for expr in (*variables, *others) if expr.key not in factors]
    gaps += [factor.codes < 0 for factor in factors.values() if factor.codes.min(initial=0) < 0]
    if counts is not None and not isinstance(repeats := piece.columns[counts.name], Factor):
        gaps.append(repeats == 0)
    keep = complete(gaps)
    texts = [key for key, factor in factors.items() if factor.kind == "text" and keep is not None]
    seen = {key: dict.fromkeys(factors[key].levels) for key in texts}
    return _Survey(
        piece.size, {key: _tally_levels(factor, keep) for key, factor in factors.items()}, suffixes, seen
    )


def _first_row(piece: Piece) -> Piece:
    return Piece({name: column[:1] for name, column in piece.columns.items()}, min(piece.size, 1))


def complete(gaps: Sequence[Mask | None]) -> Mask | None:
    """The rows in none of the gaps; None if that is all of them."""
    dropped = None
    for gap in gaps:
        if gap is not None:
            dropped = gap if dropped is None else dropped | gap
    return ~dropped if dropped is not None and dropped.any() else None


def refuse_empty(pieces: Parts[Piece], exprs: Sequence[Expr], learned: Learned) -> None:
    """Say which variables' gaps leave no row to fit."""

    def count(piece: Piece) -> dict[str, int]:
        gaps = {expr.text: missing(expr, piece, learned) for expr in exprs}
        return {text: int(gap.sum()) for text, gap in gaps.items() if gap is not None}

    gaps = sorted(pieces.sum(count).items(), key=lambda item: -item[1])
    if not gaps:
        raise IwlsError("There are no rows to fit: every row has a weight or a number of trials of zero.")
    worst = listing((f"{text} is missing in {rows:,}" for text, rows in gaps), 5)
    raise IwlsError(f"No complete rows are left to fit: {worst}. Leave out a variable or fill its gaps.")


def _levels(expr: Expr, found: Tally) -> tuple[Label, ...]:
    if found.kind == "logical":
        return found.levels(expr.text) if len(found.counts) == 2 else (False, True)
    levels = found.levels(expr.text)
    if len(levels) < 2:
        raise IwlsError(
            f"{expr.text} has only one level, {label_text(levels[0])!r}, in the rows that are "
            "complete, so it has no effect to estimate. Leave it out of the formula."
        )
    return levels


def _outcomes(formula: Formula, tallies: dict[str, Tally], family: Family) -> tuple[Label, ...] | None:
    """The two labels of a response that has labels."""
    expr = formula.response
    if expr is None or expr.key not in tallies:
        return None
    found = tallies[expr.key]
    if found.kind == "logical":
        return (False, True) if family.proportion else None
    levels = found.levels(expr.text)
    shown = listing(repr(label_text(level)) for level in levels)
    if not family.proportion:
        remedy = 'Use family="binomial".' if len(levels) == 2 else "Give it as numbers."
        raise IwlsError(
            f"The response {expr.text} holds labels ({shown}), but the {family.name} family "
            f"needs numbers. {remedy}"
        )
    if len(levels) != 2:
        raise IwlsError(
            f"The response {expr.text} has {len(levels)} level{'s' * (len(levels) > 1)} "
            f"({shown}), but a binomial response has two. "
            f'Name the event, as in I({expr.text} == "{label_text(levels[-1])}").'
        )
    return levels
