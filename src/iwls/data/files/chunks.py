"""A large text file as chunks of whole lines, each of which is parsed alone."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
from charset_normalizer.utils import identify_sig_or_bom

from iwls.data.files import text
from iwls.data.files.access import Version, open_bytes, opened
from iwls.data.files.options import Options

CHUNK_BYTES = 8 << 20
HEAD_BYTES = 500_000
_LONGEST_CELL = 1_000
"""How many lines back we look for the start of a quoted cell."""


class Chunk(NamedTuple):
    """Whole lines of a file."""

    content: bytes
    before: int
    """How many lines come before it."""
    is_last: bool


class TextFile:
    """A text file whose layout is known from its start."""

    def __init__(self, file: Path, options: Options) -> None:
        self.version = Version.of(file)
        with open_bytes(file) as stream:
            # Lines are cut as bytes, which UTF-16 does not allow until it is recoded.
            self._encoding = options.encoding or identify_sig_or_bom(stream.read(4))[0]
        self.head = next(self.chunks(HEAD_BYTES))
        self.layout = text.sniff(self._decoded(self.head), options.sep, options.names)

    def chunks(self, size: int | None = None) -> Iterator[Chunk]:
        """At least one chunk. The last is never tiny, so that it holds all of the file's footnotes."""
        size = size or max(CHUNK_BYTES, len(self.head.content))
        with self.version.unchanged() as file, self._open(file) as stream:
            content, before = stream.read(size), 0
            while len(ahead := stream.read(size)) >= size // 2:
                newline = b"\n" if b"\n" in content else b"\r"
                end = _last_row_end(content, newline)
                if end:
                    yield Chunk(content[:end], before, False)
                    before += content.count(newline, 0, end)
                content = content[end:] + ahead
            content += ahead + stream.read()
        yield Chunk(content, before, True)

    def cells(self, chunk: Chunk) -> pa.Table:
        """The chunk's rows, all still text."""
        layout = replace(self.layout, lines=0, before=chunk.before) if chunk.before else self.layout
        with opened(self.version.path):
            return text.parse(self._decoded(chunk), layout)

    def _open(self, file: Path) -> IO[bytes]:
        stream: Any = open_bytes(file)
        if self._encoding is None:
            return stream
        return pa.transcoding_input_stream(pa.PythonFile(stream, "r"), self._encoding, "utf-8")

    def _decoded(self, chunk: Chunk) -> str:
        return text.decode(chunk.content, None if self._encoding is None else "utf-8-sig")


def _last_row_end(content: bytes, newline: bytes) -> int:
    """The end of the last line that is not within quotes. A stray quote far above is not an open one."""
    last = end = content.rfind(newline) + 1
    quotes = content.count(b'"', 0, end) if b'"' in content else 0
    for _ in range(_LONGEST_CELL):
        if quotes % 2 == 0:
            return end
        earlier = content.rfind(newline, 0, end - 1) + 1
        quotes, end = quotes - content.count(b'"', earlier, end), earlier
    return last
