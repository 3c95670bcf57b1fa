"""What a job measures, and the JSON file that keeps it."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Timing:
    """One program's best time. `answer` is what must agree: a deviance, a search path..."""

    name: str
    seconds: float | None = None
    answer: Any = None
    status: str = "ok"
    """Or `cut off` (it needs more than `seconds`), `differs` (in its answer), `skipped` or `failed`."""
    note: str = ""


@dataclass
class Row:
    """One figure with its mark. Where programs raced, iwls is the first of `timings`."""

    name: str
    what: str
    value: float | None
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    timings: list[Timing] = field(default_factory=list)
    agrees: bool = True

    @property
    def met(self) -> bool | None:
        """None when there is no mark, or nothing to hold against it."""
        if not self.agrees:
            return False
        if self.value is None:
            return None
        if self.at_least is not None:
            return self.value >= self.at_least
        return None if self.at_most is None else self.value <= self.at_most


@dataclass
class Record:
    """A job's latest rows, with when and where they were measured."""

    rows: list[Row]
    date: str
    environment: dict[str, str]


def load(path: Path) -> dict[str, Record]:
    records = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return {job: Record(**raw | {"rows": list(map(_row, raw["rows"]))}) for job, raw in records.items()}


def save(path: Path, records: dict[str, Record]) -> None:
    raw = {
        job: asdict(record) | {"rows": [asdict(row) | {"met": row.met} for row in record.rows]}
        for job, record in records.items()
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(raw, indent=1, default=lambda array: array.tolist()) + "\n", encoding="utf-8")
    os.replace(draft, path)


def _row(raw: dict[str, Any]) -> Row:
    fields = {key: value for key, value in raw.items() if key != "met"}
    return Row(**fields | {"timings": [Timing(**timing) for timing in raw["timings"]]})
