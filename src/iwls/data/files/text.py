"""Delimited text to a table of cells, all still text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from iwls.data.files.header import ROWS_TO_INSPECT, filled, find_header, matches
from iwls.data.spellings import NOTE
from iwls.errors import IwlsError

_SEPARATORS = "\t;|,"
"""The rarest in ordinary text first, since the first wins a tie."""
_HEAD = 500_000
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?|NA")


@dataclass(frozen=True)
class Layout:
    """How a text file's table is laid out."""

    sep: str
    names: tuple[str, ...]
    """One for each field of a data row, as written. Row names have an empty name."""
    lines: int
    """How many lines come before the data, the header included."""
    padded: bool
    """Whether spaces follow separators, in a way that Arrow's parser would misread."""
    before: int = 0
    """How many of the file's lines come before this text."""


def decode(data: bytes, encoding: str | None = None) -> str:
    """A file's bytes as text."""
    if encoding is not None:
        return data.decode(encoding)
    # Tables are not prose: scoring more of their text makes the library garble or reject valid files.
    match = from_bytes(data, steps=1, chunk_size=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise IwlsError(
            "it is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with encoding= "
            "(--encoding), or give it the extension of its format."
        )
    return str(match)


def sniff(text: str, sep: str | None = None, hints: Sequence[str] = ()) -> Layout:
    """Find the separator and the header from the start of a file's text."""
    head = text[:_HEAD].removeprefix("\ufeff")
    if "\0" in head:
        raise IwlsError(
            "it holds binary data. Give it the extension of its format or, if it is text, name its "
            "encoding with encoding= (--encoding)."
        )
    sep = sep or _find_separator(head, hints)
    numbered = list(islice(_rows(head, sep), ROWS_TO_INSPECT))
    rows = [row for _, row in numbered]
    if not any(map(filled, rows)):
        raise IwlsError("it is empty.")
    at = find_header(rows, hints)
    names, body = rows[at], [row for row in rows[at + 1 :] if filled(row)]
    if body and _usual_width(body)[0] == len(names) + 1:
        if not any(filled(row[len(names) :]) for row in body):
            names = [*names, ""]
        elif len({row[0] for row in body}) == len(body):
            names = ["", *names]  # R's write.table gives the row names no heading.
    padded = sep == " " or f'{sep} "' in head or f'{sep}  "' in head
    return Layout(sep, tuple(names), numbered[at][0], padded)


def _find_separator(head: str, hints: Sequence[str]) -> str:
    scores: dict[str, tuple[int, float]] = {}
    for sep in _SEPARATORS + " ":
        if sep in head and (rows := [row for _, row in islice(_rows(head, sep), ROWS_TO_INSPECT) if row]):
            width, count = _usual_width(rows)
            if width > 1 and (sep != " " or not scores):
                scores[sep] = (max(matches(row, hints) for row in rows[:30]), count / len(rows))
    best = max(scores, key=scores.__getitem__, default=",")
    first, _, rest = head.lstrip().partition("\n")
    # One column of decimal commas, or of labels with spaces, has a header without the separator.
    is_one_column = best == "," and "," not in first and rest != ""
    if is_one_column and all(map(_DECIMAL_COMMA.fullmatch, rest[:2000].split()[:50])):
        return ";"
    is_one_name = (" " not in first and '"' not in first) or matches([first], hints)
    return "," if best == " " and is_one_name and scores[best][0] < 2 else best


def _usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of fields, and how many rows have it. Titles and notes may outnumber rows."""
    widths = Counter(map(len, rows))
    if widths[1] and len(rows[-1]) > 1 and widths[len(rows[-1])] > 1:
        del widths[1]
    return widths.most_common(1)[0]


def _rows(text: str, sep: str, before: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of its last line."""
    lines: Iterator[str] = io.StringIO(text, newline="")
    if sep == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader, line = csv.reader(lines, delimiter=sep, skipinitialspace=True), before
    try:
        for row in reader:
            line = before + reader.line_num
            yield line, row
    except csv.Error:
        raise _open_quote(line + 1) from None


def parse(text: str, layout: Layout) -> pa.Table:
    """The cells below the header. Ragged rows and unclosed quotes are errors that cite their line."""
    width = len(layout.names)
    if not layout.padded and width > 1:
        with suppress(pa.ArrowInvalid):
            table = _parse_regular(text, layout)
            # An unclosed quote swallows lines without any complaint.
            if '"' not in text or table.num_rows + layout.lines == _count_lines(text):
                return table
    rows = list(_checked_rows(text, layout))
    columns = zip(*rows, strict=True) if rows else [()] * width
    return pa.table([pa.array(column, pa.string()) for column in columns], names=layout.names)


def _count_lines(text: str) -> int:
    ends = text[-1000:]
    return text.count("\n") + 1 - ends[len(ends.rstrip("\r\n")) :].count("\n")


def _parse_regular(text: str, layout: Layout) -> pa.Table:
    keys = [str(position) for position in range(len(layout.names))]
    table = pa.csv.read_csv(
        pa.py_buffer(text.encode()),
        pa.csv.ReadOptions(column_names=keys, skip_rows=layout.lines, block_size=1 << 22),
        pa.csv.ParseOptions(delimiter=layout.sep),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
    )
    return table.rename_columns(layout.names)


def _checked_rows(text: str, layout: Layout) -> Iterator[list[str]]:
    width, sep = len(layout.names), layout.sep
    previous, after_blank = layout.before, False
    for last, row in _rows(text, sep, layout.before):
        line, previous = previous + 1, last
        if line <= layout.lines:
            continue
        if last > line and width > 1 and any(_holds_rows(cell, sep, width) for cell in row):
            raise _open_quote(line)
        if len(row) == width or (len(row) > width and not filled(row[width:])):
            after_blank = False
            yield row[:width]
        elif not filled(row):
            after_blank = True
            if width == 1:
                yield [""]
        elif not (NOTE.match(sep.join(row)) or (after_blank and len(row) == 1 and " " in row[0])):
            raise IwlsError(
                f"line {line:,} has {len(row)} fields where the header has {width}: {sep.join(row)[:60]!r}. "
                f"Complete or remove the line, put quotes round any cell that contains {sep!r}, or name "
                "the separator with sep= (--sep)."
            )


def _holds_rows(cell: str, sep: str, width: int) -> bool:
    """Whether a cell that spans lines has run on into the table's next rows."""
    later = cell.splitlines()[1:]
    return bool(later) and all(line.count(sep) == width - 1 for line in later if line) and any(later)


def _open_quote(line: int) -> IwlsError:
    return IwlsError(f"line {line:,} opens a quotation mark that it does not close. Close or remove it.")
