"""Bootstrap samples, folds and splits, as changes to how often each row counts.

The unit that is drawn is a row, each copy of a row with a frequency weight, or a group of rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from iwls.basics import Floats, Ints
from iwls.data.columns import Label, Piece
from iwls.design.block import Block
from iwls.design.encode import Encoder
from iwls.design.levels import as_factor
from iwls.design.spec import Design
from iwls.errors import IwlsError
from iwls.inference.chance import row_uniforms, stream_key
from iwls.inference.predict import with_role
from iwls.inference.rowwise import pieces_with
from iwls.model import Sample
from iwls.solver.matrix import Matrix, used
from iwls.solver.problem import Problem

Change = Callable[[Block], Block]
"""Makes a block's rows count differently, or leaves some out."""

Draw = Callable[[Ints, Floats | None], Floats]
"""From units' numbers, and perhaps how many copies there are of each, how many copies to take."""

_BOOTSTRAP, _FOLDS, _SPLIT, _GROUPS = range(101, 105)
_POISSON_STEPS = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(18)])


@dataclass(frozen=True, eq=False)
class Groups:
    """A column's labels, numbered in random order."""

    column: str
    numbers: dict[Label, int]

    def of(self, piece: Piece) -> Ints:
        """Each row's group, or -1 if its label is missing or in no row that counts."""
        factor = as_factor(piece.columns[self.column])
        return np.array([*(self.numbers.get(label, -1) for label in factor.levels), -1])[factor.codes]


class Resampler:
    """Seeded resamples of a model's rows. Each is a function of a block of `numbered(problem)`.

    Attributes:
        source: The data, with the column of groups if that was given as an array.
        units: How many units there are to draw.
    """

    def __init__(self, design: Design, sample: Sample, groups: Any, seed: int) -> None:
        self._key, self._design = partial(stream_key, seed), design
        self.source, self.units = sample.request.source, round(sample.problem.totals.nobs)
        self.groups: Groups | None = None
        shuffler = np.random.default_rng(self._key(_GROUPS))
        if groups is not None:
            self.source, column = with_role(self.source, "groups", groups)
            self._pieces = pieces_with(self.source, design, [column])
            found = self._pieces.sum(partial(_used_labels, self._encoder(sample.problem), column))
            labels, self.units = sorted(found, key=repr), len(found)
            self.groups = Groups(
                column, dict(zip(labels, shuffler.permutation(self.units).tolist(), strict=True))
            )
        if self.units < 2:
            raise IwlsError(f"Resampling needs at least two {self._noun}, and there is only one.")

    @property
    def _noun(self) -> str:
        return "observations" if self.groups is None else f"groups of {self.groups.column.rstrip('=')}"

    def _encoder(self, problem: Problem) -> Encoder:
        return Encoder(self._design, problem.matrix.layout, problem.family)

    def numbered(self, problem: Problem) -> Problem:
        """The problem on blocks whose positions number their units. Only groups make that differ."""
        if self.groups is None:
            return problem
        blocks = self._pieces.store(partial(_by_group, self._encoder(problem), self.groups))
        return problem.on(Matrix.of(blocks, problem.matrix.layout, np.sort(problem.matrix.positions)))

    def bootstrap(self, number: int) -> Change:
        """Each unit is drawn a Poisson(1) number of times, which needs no knowledge of other rows."""
        return self._taking(partial(_poisson, self._key(_BOOTSTRAP, number)))

    def folds(self, count: object) -> list[tuple[Change, Change]]:
        """For each fold, the rows to fit and the rows held out."""
        if not (isinstance(count, Integral) and 2 <= int(count) <= self.units):
            raise IwlsError(
                f"folds must be a whole number from 2 to the number of {self._noun}, {self.units:,}; "
                f"got {count!r}."
            )
        draws = [partial(_fold, self._key(_FOLDS), int(count), fold) for fold in range(int(count))]
        return [(self._taking(partial(_rest, draw)), self._taking(draw)) for draw in draws]

    def split(self, share: float) -> tuple[Change, Draw]:
        """That share of the units, and the draw that gives the others."""
        draw: Draw = partial(_share, self._key(_SPLIT), share)
        if self.groups is not None:
            draw = partial(_first, min(max(round(share * self.units), 1), self.units - 1))
        return self._taking(draw), partial(_rest, draw)

    def _taking(self, draw: Draw) -> Change:
        return partial(_take, draw, self.groups is None)


def mean_over_folds(totals: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """From a row of totals and a weight for each fold: the mean per unit of weight, and its error."""
    mean = totals.sum(axis=0) / weights.sum()
    spread = weights @ (totals / weights[:, None] - mean) ** 2 / weights.sum()
    return mean, np.sqrt(spread / (len(weights) - 1))


def _used_labels(encoder: Encoder, column: str, piece: Piece) -> dict[Label, None]:
    factor = as_factor(piece.columns[column])
    rows = np.concatenate([block.positions[used(block) > 0] for block in encoder.for_fitting(piece)])
    codes = np.unique(factor.codes[rows - piece.start])
    if (codes < 0).any():
        raise IwlsError(
            f"{column.rstrip('=')} is missing in some of the model's rows, which then belong to no group. "
            "Give them one, or drop them before fitting."
        )
    return dict.fromkeys([factor.levels[code] for code in codes.tolist()])


def _by_group(encoder: Encoder, groups: Groups, piece: Piece) -> list[Block]:
    numbers = groups.of(piece)
    return [
        replace(block, rows=numbers[block.positions - piece.start]) for block in encoder.for_fitting(piece)
    ]


def _take(draw: Draw, by_copy: bool, block: Block) -> Block:
    copies = block.response.counts if by_copy else None
    times = draw(block.positions, copies)
    rows = np.flatnonzero(times)
    times = times[rows] if copies is None else times[rows] / copies[rows]
    return block.take(rows) if (times == 1).all() else block.take(rows).repeated(times)


def _rest(draw: Draw, units: Ints, copies: Floats | None) -> Floats:
    return (1 if copies is None else copies) - draw(units, copies)


def _first(count: int, units: Ints, copies: Floats | None) -> Floats:
    return (units < count).astype(float)


def _poisson(key: int, units: Ints, copies: Floats | None) -> Floats:
    chances = row_uniforms(units, key)
    if copies is None:
        return np.searchsorted(_POISSON_STEPS, chances).astype(float)
    from scipy.special import pdtr

    return _quantiles(lambda k, rows: pdtr(k, copies[rows]), chances, 2 * copies + 60)


def _share(key: int, share: float, units: Ints, copies: Floats | None) -> Floats:
    chances = row_uniforms(units, key)
    if copies is None:
        return (chances > 1 - share).astype(float)
    from scipy.special import betainc

    return _quantiles(lambda k, rows: betainc(copies[rows] - k, k + 1, 1 - share), chances, copies)


def _fold(key: int, count: int, fold: int, units: Ints, copies: Floats | None) -> Floats:
    if copies is None:
        # Each run of `count` units is dealt round the folds from a random one, so their sizes agree.
        turns = (row_uniforms(units // count, key) * count).astype(np.intp)
        return ((units + turns) % count == fold).astype(float)
    # Copies are shared at random between two halves of the folds, then between halves of those, and so on.
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        lower = _share(stream_key(key, middle), (middle - low) / (high - low), units, copies)
        low, high, copies = (low, middle, lower) if fold < middle else (middle, high, copies - lower)
    return copies


def _quantiles(cdf: Callable[[Floats, Ints], Floats], chances: Floats, most: Floats) -> Floats:
    """For each row the least count, up to `most`, at which its distribution function reaches its chance."""
    low, high = np.zeros(len(most)), most.copy()
    while len(rows := np.flatnonzero(low < high)):
        middle = (low[rows] + high[rows]) // 2
        reached = cdf(middle, rows) >= chances[rows]
        low[rows], high[rows] = (
            np.where(reached, low[rows], middle + 1),
            np.where(reached, middle, high[rows]),
        )
    return low
