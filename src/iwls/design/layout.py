"""How a list of terms is stored in blocks: which dense columns, and which factors share a code."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iwls.basics import Ints
from iwls.design.block import Streams, beats_blas
from iwls.design.columns import CodedMap, ColumnMap, DenseMap
from iwls.design.spec import CodedTerm
from iwls.errors import IwlsError

MOST_COEFFICIENTS = 50_000
MOST_INFORMATION_CELLS = 100_000_000
"""The limit on coefficients times coefficients outside the largest factor."""

_SHARED_CELLS = 200
_LEAD_WIDTH = 100
_BLOCK_NUMBERS = 500_000

Picks = tuple[tuple[str, int], ...]
"""Variables by key, each with one of its columns or levels."""

Factors = dict[str, int]
"""Factors by key, with their numbers of levels. Crossed into one code, the last varies fastest."""


class DenseColumn(NamedTuple):
    """A product of numeric columns, in the rows that have all the given levels."""

    numbers: Picks = ()
    levels: Picks = ()


class Layout:
    """The storage of some terms' columns, one term after another.

    Attributes:
        dense: What each dense row of a block holds.
        groups: The factors that each row of codes crosses. Small factors share one, since the cost of
            Z'WZ grows with the square of the number of codes.
        columns: The map between the terms' columns and the stored ones.
    """

    def __init__(self, terms: Sequence[CodedTerm], coded: bool) -> None:
        """`coded` layouts hold factors as codes and use Numba; the others hold dummies and do not."""
        ends = list(itertools.accumulate([term.width for term in terms], initial=0))
        self.width = ends[-1]
        self.spans = {term: range(*pair) for term, pair in zip(terms, itertools.pairwise(ends), strict=True)}
        self.dense = {DenseColumn(): 0}
        self.groups: list[Factors] = []
        self._core = self.width
        self.columns: ColumnMap
        if coded and any(map(_factors, terms)):
            self.columns = self._store_coded(terms)
        else:
            rows = [self._dense_row(column) for term in terms for column in _describe(term)]
            self.streams = _NO_STREAMS[coded]
            self.columns = DenseMap(np.array(rows, np.intp), len(self.dense))

    @property
    def block_rows(self) -> int:
        """Few enough to stay in cache, and enough to outweigh each block's tables and overhead."""
        return max(min(_BLOCK_NUMBERS // len(self.dense), 50_000), 2_000, self.streams.pair_cells // 4)

    def information_cost(self, rows: int) -> float:
        """Roughly how many passes for the score alone take as long as forming and inverting X'WX."""
        dense, streams = len(self.dense), len(self.streams.table)
        score = 100_000 + rows * (8 + 0.45 * dense + 1.2 * streams)
        products = 0.25 * dense + 0.012 * dense**2
        if not self.streams.compiled:
            products *= 2
        gram = rows * (products + 0.4 * dense * streams + 0.8 * len(self.streams.pairs))
        return 1 + (gram + 0.1 * self.width * self._core**2) / score

    def _dense_row(self, column: DenseColumn) -> int:
        return self.dense.setdefault(column, len(self.dense))

    def _store_coded(self, terms: Sequence[CodedTerm]) -> ColumnMap:
        from scipy import sparse

        lead = _lead(terms)
        self._core -= 0 if lead is None else lead.width
        streams: dict[tuple[int, int], int] = {}
        columns: list[Ints] = []
        slots: list[Ints] = []
        for term in sorted(filter(_factors, terms), key=lambda term: (term != lead, -_cells(_factors(term)))):
            self._place(term, lead)
        for term in sorted(filter(_factors, terms), key=lambda term: term != lead):
            group = self._place(term, lead)
            for numbers, cells, targets in self._cells_of(term, self.groups[group]):
                start = sum(_cells(self.groups[code]) for code, _ in streams)
                slots.append(
                    cells + streams.setdefault((group, self._dense_row(DenseColumn(numbers))), start)
                )
                columns.append(targets + self.spans[term].start)
        self.streams = Streams([(code, number, _cells(self.groups[code])) for code, number in streams])
        for term in itertools.filterfalse(_factors, terms):
            slots.append(
                np.array([self.streams.slots + self._dense_row(column) for column in _describe(term)])
            )
            columns.append(np.array(self.spans[term]))
        entries = np.concatenate(columns), np.concatenate(slots)
        shape = self.width, self.streams.slots + len(self.dense)
        spread = sparse.csr_array((np.ones(len(entries[0])), entries), shape=shape)
        return CodedMap(spread, self.streams, 0 if lead is None else _cells(self.groups[0]))

    def _place(self, term: CodedTerm, lead: CodedTerm | None) -> int:
        """The group that holds the term's factors, grown or added if there is none yet."""
        factors = _factors(term)
        # The large factor's plain stream must carry no other term, or its block would not be diagonal.
        if (
            lead is not None
            and factors == _factors(lead)
            and (term == lead or len(factors) < len(term.parts))
        ):
            self.groups[:1] = [self.groups[0] if self.groups else factors]
            return 0
        others = range(lead is not None, len(self.groups))
        fitting = [g for g in others if factors.keys() <= self.groups[g].keys()]
        fitting += [g for g in others if _cells(self.groups[g] | factors) <= _SHARED_CELLS]
        if fitting:
            self.groups[fitting[0]] |= factors
            return fitting[0]
        self.groups.append(factors)
        return len(self.groups) - 1

    @staticmethod
    def _cells_of(term: CodedTerm, group: Factors) -> list[tuple[Picks, Ints, Ints]]:
        """For each numeric product in the term, the group's cells that it uses and their columns in it."""
        levels = dict(
            zip(group, np.unravel_index(np.arange(_cells(group)), tuple(group.values())), strict=True)
        )
        used, column, stride = np.ones(_cells(group), bool), np.zeros(_cells(group), np.intp), 1
        choices = []
        for part in term.parts:
            if part.is_factor:
                used &= levels[part.key] >= part.first
                column += (levels[part.key] - part.first) * stride
            else:
                choices.append([((part.key, pick), pick * stride) for pick in range(part.stop)])
            stride *= part.stop - part.first
        cells = np.flatnonzero(used)
        return [
            (
                tuple(sorted(pick for pick, _ in chosen)),
                cells,
                column[cells] + sum(step for _, step in chosen),
            )
            for chosen in itertools.product(*choices)
        ]


_NO_STREAMS = {compiled: Streams([], compiled) for compiled in (False, True)}


def needs_codes(terms: Sequence[CodedTerm], rows: int) -> bool:
    """Whether codes and compiled kernels save enough to be worth loading Numba."""
    width, dummies = (
        sum([term.width for term in terms]),
        sum([term.width for term in terms if _factors(term)]),
    )
    if dummies < 20 and not beats_blas(width):
        return False
    return (
        dummies > _LEAD_WIDTH
        or rows * width * (dummies + width // 50) > 15_000_000
        or (rows >= 16_000 and width > 2)
    )


def check_size(terms: Sequence[CodedTerm], labels: Sequence[str], whole: bool) -> None:
    """Refuse a model too large to hold, naming its widest term. `whole` says if all of X'WX is formed."""
    widths = [term.width for term in terms]
    width = sum(widths)
    if width**2 <= MOST_INFORMATION_CELLS:
        return
    lead = _lead(terms)
    cells = width * (width - (lead.width if lead else 0)) if whole else 0
    if width > MOST_COEFFICIENTS or cells > MOST_INFORMATION_CELLS:
        most, label = max(zip(reversed(widths), reversed(labels), strict=False))
        raise IwlsError(
            f"The model has {width:,} coefficients, {most:,} of them for the levels or "
            f"columns of {label}. The "
            f"limit is {math.isqrt(MOST_INFORMATION_CELLS):,}, or {MOST_COEFFICIENTS:,} when "
            "nearly all belong "
            "to one factor. Leave out a column that identifies rows, or merge its levels."
        )


def _factors(term: CodedTerm) -> Factors:
    return {part.key: part.stop for part in term.parts if part.is_factor}


def _cells(factors: Factors) -> int:
    return math.prod(factors.values())


def _lead(terms: Sequence[CodedTerm]) -> CodedTerm | None:
    """The widest term of factors alone, if it is wide enough for its diagonal block to matter."""
    wide = [term for term in terms if term.width >= _LEAD_WIDTH and len(_factors(term)) == len(term.parts)]
    return max(wide, key=lambda term: term.width, default=None)


def _describe(term: CodedTerm) -> list[DenseColumn]:
    """The term's columns, as dense ones."""
    columns = [DenseColumn()]
    for key, is_factor, first, count in term.parts:
        columns = [
            DenseColumn(numbers, (*levels, (key, pick)))
            if is_factor
            else DenseColumn(_with(numbers, key, pick), levels)
            for pick in range(first, count)
            for numbers, levels in columns
        ]
    return columns


def _with(numbers: Picks, key: str, pick: int) -> Picks:
    return tuple(sorted((*numbers, (key, pick))))
