"""Writing files so that a reader sees the old file or the new one, never a part."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from iwls.errors import IwlsError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the target's extension, which replaces the target on success."""
    # Resolving links keeps a link to the target a link.
    target = Path(os.path.realpath(os.path.expanduser(path)))
    temporary = target.parent / f".iwls-{os.urandom(8).hex()}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "not an ordinary file"
            raise IwlsError(f"Cannot write {path}: it is {kind}. Give a file's name.")
        if not target.parent.is_dir():
            raise IwlsError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise IwlsError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write text as UTF-8, atomically, with its line ends as they are."""
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
