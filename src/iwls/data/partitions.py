"""A Dask DataFrame as a source."""

import glob
import itertools
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeVar

import dask
import dask.dataframe as dd
import dask.multiprocessing
import numpy as np
import pandas as pd

from iwls.basics import lazy
from iwls.data.columns import Factor, Piece, Remembering, Values, is_missing, labelled
from iwls.data.files.access import opened
from iwls.data.files.options import Options
from iwls.data.files.parquet import ParquetFiles
from iwls.data.frames import frame_values, is_date_type, position_of, to_column
from iwls.engine import cluster
from iwls.engine.budget import COLUMNS_SHARE
from iwls.engine.cluster import Bundle, OnCluster
from iwls.engine.parts import Parts
from iwls.engine.shelf import Shelf
from iwls.engine.stream import Run, Stream
from iwls.errors import IwlsError

T = TypeVar("T")
U = TypeVar("U")

Loaded = tuple[Piece, "pd.Index[Any]"]
"""A partition's used columns and its index."""
Outline = tuple[int, dict[str, bool]]
"""A partition's size, and whether each column that has any value holds labels."""


class Partitions(Remembering):
    """The used columns are computed once, and stay on the workers if there is a client."""

    lazy = True

    def __init__(self, frame: Any) -> None:
        self._frame, self.names = frame.copy(), tuple(map(str, frame.columns))

    def holds_dates(self, name: str) -> bool:
        return is_date_type(self._frame.dtypes.iloc[position_of(name, self.names)])

    def read(self, names: Sequence[str]) -> Parts[Piece]:
        """A piece for each partition."""
        columns = [self._frame.columns[position_of(name, self.names)] for name in names]
        return _Indexed(_Columns(self._frame[columns], names))

    def results(self, parts: Parts[Values], names: Sequence[str], series: bool = False) -> Any:
        """A Dask collection with the data's index and partitions."""
        assert isinstance(parts, _Indexed)
        label = dask.delayed(partial(_labelled, names, series))
        partitions = list(map(label, _delayed(parts.inner), _delayed(parts.columns.loaded)))
        divisions = self._frame.divisions if len(partitions) == self._frame.npartitions else None
        return dd.from_delayed(partitions, self._meta(names, series), divisions, verify_meta=False)

    def scores(self, parts: Parts[Values], names: Sequence[str], series: bool = False) -> Any:
        """Nothing is computed yet, and Dask knows that these line up with the frame's own columns."""
        assert isinstance(parts, _Indexed)
        score = partial(_scored, parts.columns.names, parts.views, names, series)
        return parts.columns.frame.map_partitions(score, meta=self._meta(names, series))

    def _meta(self, names: Sequence[str], series: bool) -> Any:
        return labelled(np.empty((max(len(names), 1), 0)), self._frame._meta.index, names, series)


@dataclass(eq=False)
class _Columns:
    frame: Any
    names: Sequence[str]

    @lazy
    def loaded(self) -> Parts[Loaded]:
        try:
            return self._load()
        except IwlsError as error:
            fault = next(filter(None, map(_fault, _parquet_paths(self.frame))), "")
            raise IwlsError(f"{error} {fault}".strip()) from error.__cause__

    def _load(self) -> Parts[Loaded]:
        # Tuning merges partitions, after which results would not have the partitions of the user's frame.
        with cluster.translated(), dask.config.set({"optimization.tune.active": False}):
            partitions = self.frame.to_delayed()
        scheduler = dask.base.get_scheduler(collections=[self.frame])
        if hasattr(client := getattr(scheduler, "__self__", None), "cancel"):
            return _on_workers(client, partitions, self.names)
        # Other processes could not reach our shelf.
        scheduler = "threads" if scheduler is dask.multiprocessing.get else scheduler
        return _here(scheduler, partitions, self.names)


def _parquet_paths(frame: Any) -> Iterator[str]:
    for step in frame.expr.walk():
        if "ReadParquet" in type(step).__name__:
            for path in step.path if isinstance(step.path, list | tuple) else [step.path]:
                yield from [str(path)] if os.path.exists(str(path)) else glob.glob(str(path))


def _fault(path: str) -> str | None:
    """Dask's errors do not say which file is to blame, but ours do."""
    try:
        with opened(path) as file:
            ParquetFiles(file, Options())
    except IwlsError as error:
        return str(error)
    return None


@dataclass(frozen=True, eq=False)
class _Indexed(Parts[T]):
    """Parts that remember the partitions that they were made from."""

    columns: _Columns
    stored: Parts[Any] | None = None
    views: tuple[Callable[[Any], Any], ...] = ()

    @property
    def inner(self) -> Parts[T]:
        parts = self.stored or self.columns.loaded.map(itemgetter(0))
        return reduce(lambda seen, view: seen.map(view), self.views, parts)

    @property
    def local(self) -> bool:  # type: ignore[override]
        return self.inner.local

    def each(self, function: Callable[[T], U]) -> Iterator[U]:
        return self.inner.each(function)

    def sum(self, function: Callable[[T], U]) -> U:
        return self.inner.sum(function)

    def store(self, function: Callable[[T], Sequence[U]]) -> Parts[U]:
        return _Indexed(self.columns, self.inner.store(function))

    def map(self, function: Callable[[T], U]) -> Parts[U]:
        return _Indexed(self.columns, self.stored, (*self.views, function))


def _load(names: Sequence[str], frame: pd.DataFrame) -> Loaded:
    if len(frame.columns) != len(names):
        raise IwlsError(f"A Dask partition has the columns {list(frame.columns)}, not {list(names)}.")
    columns = {name: to_column(name, frame_values(frame, at)) for at, name in enumerate(names)}
    return Piece(columns, len(frame)), frame.index


def _on_workers(client: Any, partitions: list[Any], names: Sequence[str]) -> OnCluster[Loaded]:
    load = dask.delayed(partial(cluster.guarded, lambda frame: Bundle([_load(names, frame)])))
    with cluster.reaching(client):
        futures = client.compute(list(map(load, partitions)))
    with cluster.cancelling(client, futures):
        unplaced = OnCluster[Loaded](client, futures)
        outlines = unplaced.sum(lambda pair: [_outline(pair[0])])
        return unplaced.changed([partial(_placed, *place) for place in _places(outlines)])


def _here(scheduler: Any, partitions: list[Any], names: Sequence[str]) -> Stream[Loaded]:
    """Dask computes each partition once, and later passes need no scheduler."""
    with Shelf(COLUMNS_SHARE) as shelf, cluster.translated():

        def keep(frame: pd.DataFrame) -> tuple[Outline, Run[Loaded]]:
            loaded = _load(names, frame)
            return _outline(loaded[0]), shelf.put([loaded])

        task = dask.delayed(keep, name=f"iwls-keep-{uuid.uuid4().hex}")
        outlines, runs = zip(*dask.compute(*map(task, partitions), scheduler=scheduler), strict=True)
    pairs = zip(_places(outlines), runs, strict=True)
    return Stream([partial(_fetch_placed, place, run) for place, run in pairs])


def _outline(piece: Piece) -> Outline:
    filled = {name: column for name, column in piece.columns.items() if not is_missing(column).all()}
    has_labels = {name: isinstance(column, Factor) for name, column in filled.items()}
    return piece.size, has_labels


def _places(outlines: Sequence[Outline]) -> Iterator[tuple[int, int]]:
    """Each partition's first row and size, provided that their columns agree."""
    first: dict[tuple[str, bool], int] = {}
    for at, (_, columns) in enumerate(outlines):
        for name, has_labels in columns.items():
            first.setdefault((name, has_labels), at)
            if (name, not has_labels) in first:
                raise IwlsError(
                    f"Column {name!r} holds numbers in Dask partition {first[name, False]} and labels in "
                    f"partition {first[name, True]}. Give it one type with .astype."
                )
    sizes = [size for size, _ in outlines]
    return zip(itertools.accumulate(sizes, initial=0), sizes, strict=False)


def _fetch_placed(place: tuple[int, int], run: Run[Loaded]) -> list[Loaded]:
    return _placed(*place, run())


def _placed(start: int, size: int, loaded: Iterable[Loaded]) -> list[Loaded]:
    ((piece, index),) = loaded
    if piece.size != size:
        raise IwlsError(
            f"A Dask partition had {size:,} rows, but {piece.size:,} when it was computed again: its "
            "file has changed, or it is random. Fit the model again."
        )
    return [(replace(piece, start=start), index)]


def _delayed(parts: Parts[Any]) -> list[Any]:
    """The list of parts of each partition."""
    if isinstance(parts, OnCluster):
        fetch = dask.delayed(partial(cluster.perform, parts.packed(list)))
        return list(map(fetch, parts.futures))
    assert isinstance(parts, Stream)
    fetches = (partial(cluster.guarded, lambda run: list(run()), run) for run in parts.runs)
    return [dask.delayed(fetch, name=f"iwls-rows-{uuid.uuid4().hex}")() for fetch in fetches]


def _labelled(names: Sequence[str], series: bool, parts: list[Values], loaded: list[Loaded]) -> Any:
    ((piece, index),) = cluster.checked(loaded)
    positions, values = zip(*cluster.checked(parts), strict=True)
    labels = index.take(np.concatenate(positions) - piece.start)
    return labelled(np.concatenate(values, axis=-1), labels, names, series)


def _scored(
    columns: Sequence[str], views: Sequence[Any], names: Sequence[str], series: bool, frame: pd.DataFrame
) -> Any:
    loaded = _load(columns, frame)
    values = cluster.guarded(partial(reduce, lambda part, view: view(part), views), loaded[0])
    return _labelled(names, series, [cluster.checked(values)], [loaded])
