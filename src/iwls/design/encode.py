"""Turning a piece of columns into blocks."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from iwls.basics import Floats, Ints, Mask
from iwls.data.columns import Factor, Label, Piece
from iwls.design.block import Block
from iwls.design.evaluate import evaluate, numbers
from iwls.design.layout import DenseColumn, Layout
from iwls.design.levels import as_factor, recode
from iwls.design.response import make_response, refuse, response_parts
from iwls.design.spec import Design
from iwls.design.survey import complete
from iwls.design.values import Basis, Value, as_column
from iwls.errors import IwlsError
from iwls.families import Family
from iwls.families.rows import Response
from iwls.formula import Expr, Name

_LARGEST, _SMALLEST = 1e75, 1e-75
"""Sizes whose products and squares neither overflow nor vanish."""


class Encoder:
    """Encodes pieces for a design and a layout. Every piece gives at least one block, perhaps empty."""

    def __init__(self, design: Design, layout: Layout, family: Family) -> None:
        self.design, self.layout, self.family = design, layout, family

    def for_fitting(self, piece: Piece) -> list[Block]:
        """The piece's complete rows, with their response."""
        design, roles = self.design, self.design.roles
        frame = _Frame(design, piece, fitting=True)
        responses = response_parts(design.formula)
        frame.read(design.required)
        if design.outcomes is None:
            frame.read_numbers(responses)
        else:
            frame.read(responses)
        weighting = roles.weights, roles.freq_weights
        frame.read_numbers([Name(name) for name in weighting if name is not None])
        if roles.freq_weights is not None:
            frame.gaps.append(numbers(Name(roles.freq_weights), piece, {}) == 0)
        frame.close()
        if design.outcomes is None:
            parts = [frame.numbers(expr) for expr in responses]
        else:
            parts = [frame.codes(responses[0], design.outcomes).astype(float)]
        weights, counts = (None if name is None else frame.numbers(Name(name)) for name in weighting)
        return self._blocks(frame, make_response(design, self.family, parts, weights, counts))

    def for_predicting(self, piece: Piece) -> list[Block]:
        """The piece's rows with complete predictors. Their response is a placeholder."""
        frame = _Frame(self.design, piece, fitting=False)
        frame.close()
        return self._blocks(frame, Response(np.zeros(frame.size)))

    def _blocks(self, frame: "_Frame", response: Response) -> list[Block]:
        size, layout = frame.size, self.layout
        count = max(-(-size // layout.block_rows), 1)
        step = -(-size // count)
        edges = [min(block * step, size) for block in range(count + 1)]
        dense, codes, offset = self._dense(frame, count - 1, step), self._codes(frame), frame.offset()
        if count == 1:
            return [Block(dense[0], codes, layout.streams, response, offset, frame.rows)]
        blocks = []
        for own_dense, rows in zip(dense, map(slice, edges, edges[1:]), strict=True):
            part = None if offset is None else offset[rows]
            own_codes = np.ascontiguousarray(codes[:, rows])
            blocks.append(
                Block(own_dense, own_codes, layout.streams, response.take(rows), part, frame.rows[rows])
            )
        return blocks

    def _dense(self, frame: "_Frame", full: int, step: int) -> list[Floats]:
        """The dense part of each block. All but the last share an array, filled a column at a time."""
        width, cut = len(self.layout.dense), full * step
        store = np.empty(width * frame.size)
        head, last = store[: width * cut].reshape(full, width, step), store[width * cut :].reshape(width, -1)
        head[:, 0], last[0] = 1.0, 1.0
        for column, row in self.layout.dense.items():
            if row:
                values = frame.column(column)
                last[row] = values[cut:]
                if full:
                    head[:, row] = values[:cut].reshape(full, step)
        return [*head, last]

    def _codes(self, frame: "_Frame") -> NDArray[np.uint32]:
        codes = np.zeros((len(self.layout.groups), frame.size), np.uint32)
        for row, group in zip(codes, self.layout.groups, strict=True):
            for position, (key, levels) in enumerate(group.items()):
                if position:
                    row *= levels
                np.add(row, frame.factors[key], out=row, casting="unsafe", dtype=np.uint32)
        return codes


class _Frame:
    """A piece's evaluated variables. `read` collects them, and `close` drops the incomplete rows."""

    def __init__(self, design: Design, piece: Piece, fitting: bool) -> None:
        self.design, self.piece, self.fitting = design, piece, fitting
        self.values: dict[str, Value] = {}
        self.vectors: dict[str, Floats] = {}
        """The expressions that were read as plain numbers."""
        self.gaps: list[Mask | None] = []
        self.doubtful: list[tuple[Expr, Floats]] = []
        self.offsets = [*design.formula.offsets, *map(Name, design.roles.offsets)]
        self.read(design.formula.variables)
        self.read_numbers(self.offsets)

    def read(self, exprs: Sequence[Expr]) -> None:
        for expr in exprs:
            value = self.values[expr.key] = evaluate(expr, self.piece, self.design.learned)
            if isinstance(value, Basis):
                for vector in value.matrix:
                    self._screen(expr, vector)
            elif not isinstance(value, Factor):
                self._screen(expr, value)
            elif value.codes.min(initial=0) < 0:
                self.gaps.append(value.codes < 0)

    def read_numbers(self, exprs: Sequence[Expr]) -> None:
        for expr in exprs:
            self.vectors[expr.key] = numbers(expr, self.piece, self.design.learned)
            self._screen(expr, self.vectors[expr.key])

    def _screen(self, expr: Expr, vector: Floats) -> None:
        """One fast sum clears nearly every column of gaps, infinities and absurd sizes."""
        if not _SMALLEST**2 < np.dot(vector, vector) < _LARGEST**2:
            self.gaps.append(np.isnan(vector))
            self.doubtful.append((expr, vector))

    def close(self) -> None:
        self.keep = complete(self.gaps)
        start, self.size = self.piece.start, self.piece.size
        self.rows: range | Ints = range(start, start + self.size)
        if self.keep is not None:
            self.rows = np.flatnonzero(self.keep) + start
            self.size = len(self.rows)
        for expr, vector in self.doubtful:
            self._check_size(expr, self._kept(vector))
        self.factors = {
            expr.key: self.codes(expr, levels)
            for expr in self.design.formula.variables
            if (levels := self.design.variables[expr.key].levels) is not None
        }
        for expr in self.design.formula.variables:
            if expr.key not in self.factors and isinstance(self.values[expr.key], Factor):
                self.values[expr.key] = numbers(expr, self.piece, self.design.learned)

    def _check_size(self, expr: Expr, values: Floats) -> None:
        largest = float(np.abs(values).max(initial=0))
        if math.isinf(largest):
            value = values[np.isinf(values)][0]
            raise IwlsError(f"{expr.text} has an infinite value ({value}). Correct or drop such rows.")
        tiny = 0 < largest < _SMALLEST and isinstance(expr, Name) and expr in self.design.formula.variables
        if self.fitting and (largest > _LARGEST or tiny):
            raise IwlsError(
                f"{expr.text} has values of size {largest:.3g}, too extreme to square. Rescale it."
            )

    def _kept(self, vector: Floats) -> Floats:
        return vector if self.keep is None else vector[self.keep]

    def numbers(self, expr: Expr) -> Floats:
        return self._kept(self.vectors[expr.key])

    def codes(self, expr: Expr, levels: tuple[Label, ...]) -> Ints:
        column = as_column(self.values[expr.key], expr)
        factor = as_factor(column)
        codes = recode(factor, levels, expr.text, self.keep)
        return codes if self.keep is None else codes[self.keep]

    def column(self, column: DenseColumn) -> Floats | Mask:
        vectors: list[Floats | Mask] = [self.factors[key] == level for key, level in column.levels]
        for key, pick in column.numbers:
            value = self.values[key]
            vectors.append(self._kept(value.matrix[pick] if isinstance(value, Basis) else value))  # type: ignore[arg-type]
        return math.prod(vectors[1:], start=vectors[0])

    def offset(self) -> Floats | None:
        parts = [self.numbers(expr) for expr in self.offsets]
        if (name := self.design.roles.exposure) is not None:
            rule = "an exposure must be positive: its logarithm would be infinite or undefined."
            refuse(name, parts[-1], parts[-1] <= 0, f"{rule} Drop such rows.")
            parts[-1] = np.log(parts[-1])
        return sum(parts[1:], start=parts[0] + 0.0) if parts else None
