"""A file as data on a Dask cluster, for the command line."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from iwls.data.columns import Piece, Remembering, Source
from iwls.data.files.access import opened
from iwls.data.files.large import open_file
from iwls.data.files.options import Options
from iwls.data.files.parquet import ParquetFiles
from iwls.data.files.reading import is_parquet
from iwls.engine.parts import Parts
from iwls.engine.stream import Run
from iwls.errors import IwlsError, optional, warn

_SECONDS_TO_CONNECT = 10
_ROWS_PER_TASK = 2_000_000
_FEWEST_TASKS = 8


@contextmanager
def open_on_cluster(
    path: str | os.PathLike[str], address: str, options: Options | None = None
) -> Iterator[Source]:
    """Connect to the scheduler at this address, and yield the file as data for `glm`.

    Workers read Parquet themselves, so they must see it at the same path. Any other format is read
    here, and its used columns are sent to them.
    """
    options = options or Options()
    with opened(path) as file:
        source = ParquetFiles(file, options) if is_parquet(file) else open_file(path, options)
    with _connected(address) as client:
        if not client.nthreads():
            warn(f"The Dask scheduler at {address} has no workers yet. The fit waits for one.")
        yield _OnWorkers(client, source)


def _connected(address: str) -> Any:
    distributed = optional("distributed", "dask")
    if not address.strip():
        raise IwlsError("Give the Dask scheduler's address, such as tcp://127.0.0.1:8786.")
    try:
        with warnings.catch_warnings(record=True, action="always") as cautions:
            client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IwlsError(
            f"Cannot connect to a Dask scheduler at {address}: {error}. Start one with `dask scheduler`, and "
            "give the address that it prints."
        ) from error
    for caution in cautions:
        if caution.category.__name__ == "VersionMismatchWarning":
            warn(f"This machine and the cluster should have the same packages. {caution.message}")
    return client


class _OnWorkers(Remembering):
    lazy = True

    def __init__(self, client: Any, source: Source) -> None:
        self._client, self._source, self.names = client, source, source.names

    def holds_dates(self, name: str) -> bool:
        return self._source.holds_dates(name)

    def read(self, names: Sequence[str]) -> Parts[Piece]:
        from iwls.engine.cluster import Bundle, OnCluster

        if not isinstance(self._source, ParquetFiles):
            pieces = self._source.pieces(names).each(lambda piece: [piece])
            return OnCluster.of(self._client, Bundle, pieces)
        runs = self._source.pieces(names).runs
        count = min(len(runs), max(math.ceil(self._source.size / _ROWS_PER_TASK), _FEWEST_TASKS))
        shares = (runs[len(runs) * at // count : len(runs) * (at + 1) // count] for at in range(count))
        return OnCluster.of(self._client, _Rereading, shares)


class _Rereading:
    """Pieces that are read afresh in each pass, so that a worker holds only their blocks."""

    def __init__(self, runs: Sequence[Run[Piece]]) -> None:
        self._runs = runs

    def __iter__(self) -> Iterator[Piece]:
        return (piece for run in self._runs for piece in run())
