"""Opening files so that every fault names its file, and noticing when one changes."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from iwls.errors import IwlsError, IwlsWarning, suggestion

COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


class _Unreadable(IwlsError):
    """An error that already names its file."""


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield the path, and turn whatever goes wrong with its file into one error that names it."""
    if not isinstance(path, str | os.PathLike) or path == "":
        raise IwlsError(f"Give the path of a data file; got {path!r:.60}.")
    file = Path(os.path.expanduser(path))
    try:
        if not file.exists():
            raise IwlsError(_why_absent(file, str(path)))
        yield file
    except (MemoryError, IwlsWarning, _Unreadable):
        raise
    except IwlsError as error:
        raise _Unreadable(f"Cannot read {path}: {error}") from error.__cause__
    except Exception as error:  # Each format's library has its own kinds of error, mostly unlisted.
        if isinstance(error, OSError) and error.errno:
            reason = f"{error.strerror}."
        elif isinstance(error, UnicodeError):
            reason = f"{error}. Name its encoding with encoding= (--encoding)."
        else:
            detail = str(error).partition("\n")[0][:200].rstrip(". ") or type(error).__name__
            reason = f"it is damaged, cut short or not what its name says ({detail}). Save it again."
        raise _Unreadable(f"Cannot read {path}: {reason}") from error


def _why_absent(file: Path, given: str) -> str:
    if "://" in given:
        return "iwls reads only local files. Download it first."
    offer = suggestion(file.name, os.listdir(file.parent)) if file.parent.is_dir() else ""
    return f"there is no such file. {offer}" if offer.endswith("?") else "there is no such file."


def open_bytes(file: Path) -> IO[bytes]:
    """The file's content, decompressed if its extension says so."""
    module = COMPRESSORS.get(file.suffix.lower())
    return file.open("rb") if module is None else importlib.import_module(module).open(file, "rb")


class Version(NamedTuple):
    """A file as it was when first seen."""

    path: Path
    size: int
    modified: int

    @staticmethod
    def of(file: Path) -> "Version":
        status = file.stat()
        return Version(file.absolute(), status.st_size, status.st_mtime_ns)

    @contextmanager
    def unchanged(self) -> Iterator[Path]:
        """Like `opened`, for a read during which the file must be as it was."""
        with opened(self.path) as file:
            self._check()
            try:
                yield file
            finally:
                self._check()

    def _check(self) -> None:
        if Version.of(self.path) != self:
            raise IwlsError("it has changed since it was first read. Fit the model again.")
