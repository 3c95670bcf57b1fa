"""The envelope of a model file, and typed access to what is in it."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from iwls.basics import Floats, Ints
from iwls.data.columns import Label
from iwls.errors import IwlsError
from iwls.storage import write_text
from iwls.version import __version__

FORMAT, VERSION = "iwls", 1

Json = dict[str, Any]
T = TypeVar("T")


def write(path: str | os.PathLike[str], content: Json) -> None:
    """One top-level field to a line."""
    try:
        head = {"format": FORMAT, "version": VERSION, "written_by": f"iwls {__version__}"}
        fields = head | content | {"sha256": checksum(content)}
    except ValueError:
        raise IwlsError("A model with an infinite level or knot cannot be saved. Recode it.") from None
    lines = (f' "{name}": {json.dumps(value)}' for name, value in fields.items())
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read(path: str | os.PathLike[str]) -> "Field":
    """A file's content, once its format, version and checksum are known to be right."""
    foreign = "it is not an iwls model, or it is damaged or cut short. Give a file that save() wrote."
    try:
        with Path(os.path.expanduser(path)).open("rb") as file:
            start = file.read(1024)
            # A data file given by mistake may be larger than memory.
            content = json.loads(start + file.read()) if b"{" in start[:64] else None
        if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
            raise IwlsError(foreign)
        version, _, found = (content.pop(name, None) for name in ("version", "written_by", "sha256"))
        if type(version) is int and version > VERSION:
            raise IwlsError(
                f"its format version, {version}, is newer than iwls {__version__} can read. Upgrade iwls."
            )
        if version != VERSION or found != checksum(content):
            raise IwlsError("it was changed or damaged after it was saved. Save the model again.")
    except IwlsError:
        raise
    except OSError as error:
        raise IwlsError(f"{error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise IwlsError(foreign) from error
    return Field(content)


def checksum(content: Json) -> str:
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def number(value: float) -> float | str:
    """JSON has no NaN or infinity, so these are the strings `nan`, `inf` and `-inf`."""
    return float(value) if math.isfinite(value) else str(float(value))


def numbers(values: Iterable[float]) -> list[float | str]:
    return [number(value) for value in values]


def matrix(values: Floats) -> Json:
    """The order in memory is kept, since it decides the order of sums and so their last bits."""
    by_column = min(values.shape) > 1 and abs(values.strides[0]) < abs(values.strides[1])
    data = values.astype("<f8", copy=False).tobytes("F" if by_column else "C")
    return {"shape": list(values.shape), "by_column": by_column, "base64": base64.b64encode(data).decode()}


class Field:
    """A part of a file. Each way to read it checks its type and size, and names it if they are wrong."""

    def __init__(self, value: Any, where: str = "") -> None:
        self.value, self.where = value, where

    def refuse(self, wanted: str) -> NoReturn:
        raise IwlsError(f"it is damaged: {self.where} must be {wanted}. Save the model again.")

    def _of(self, wanted: str, *types: type) -> Any:
        return self.value if type(self.value) in types else self.refuse(wanted)

    def __getitem__(self, name: str) -> "Field":
        return Field(self._of("an object", dict).get(name), f"{self.where}.{name}".removeprefix("."))

    def optional(self, read: Callable[["Field"], T]) -> T | None:
        return None if self.value is None else read(self)

    def items(self, count: int | None = None) -> list["Field"]:
        values = self._of("a list", list)
        if count not in (None, len(values)):
            self.refuse(f"a list of {count}")
        return [Field(value, f"{self.where}[{at}]") for at, value in enumerate(values)]

    def text(self) -> str:
        return self._of("text", str)

    def texts(self) -> list[str]:
        return [item.text() for item in self.items()]

    def choice(self, known: Iterable[str]) -> str:
        return self.value if self.text() in known else self.refuse(f"one of {', '.join(known)}")

    def flag(self) -> bool:
        return self._of("true or false", bool)

    def whole(self, stop: int = 2**63) -> int:
        value = self._of("a whole number", int)
        return value if 0 <= value < stop else self.refuse(f"from 0 to {stop - 1}")

    def indices(self, stop: int) -> Ints:
        return np.array([item.whole(stop) for item in self.items()], np.intp)

    def number(self) -> float:
        special = self.value in ("nan", "inf", "-inf")
        return float(self.value) if special else self.finite()

    def finite(self) -> float:
        value = self._of("a number", float, int)
        return float(value) if abs(value) < 1.79e308 else self.refuse("finite")

    def vector(self, count: int | None = None, finite: bool = True) -> Floats:
        return np.array([item.finite() if finite else item.number() for item in self.items(count)], float)

    def matrix(self, rows: int | None, columns: int | None) -> Floats:
        shape = [item.whole(2**31) for item in self["shape"].items(2)]
        if rows not in (None, shape[0]) or columns not in (None, shape[1]):
            self["shape"].refuse("that of the model's coefficients")
        text, by_column = self["base64"].text(), self["by_column"].flag()
        try:
            values = np.frombuffer(base64.b64decode(text, validate=True), "<f8").astype(float)
            return values.reshape(shape, order="F" if by_column else "C")
        except ValueError:
            self["base64"].refuse(f"{shape[0]} by {shape[1]} numbers")

    def labels(self) -> tuple[Label, ...]:
        labels = tuple(item._of("a label", str, bool, int, float) for item in self.items())
        return labels if len(set(labels)) == len(labels) else self.refuse("a list of different labels")
