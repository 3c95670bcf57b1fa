"""Progress for work that lasts longer than a second, on a terminal or in a notebook."""

import sys
import threading
import time
from types import TracebackType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


class _Current(threading.local):
    task: "Task | None" = None


_current = _Current()


class Task:
    """A context for one piece of work. Only the outermost task of the main thread is drawn."""

    def __init__(self, label: str, total: int | None = None) -> None:
        self.label, self.total, self.done = label, total, 0
        self._next_draw = time.monotonic() + _QUIET_SECONDS
        self._display: Progress | None = None

    def __enter__(self) -> "Task":
        if _current.task is None and threading.current_thread() is threading.main_thread():
            _current.task = self
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if _current.task is self:
            _current.task = None
            if self._display is not None:
                self._display.stop()

    def advance(self, label: str | None = None) -> None:
        """Count one unit of work as done."""
        self.done += 1
        self.label = label or self.label
        pulse()

    def _draw(self) -> None:
        self._display = self._display or _open_display()
        if self._display is None:
            self._next_draw = float("inf")
            return
        self._display.update(
            self._display.task_ids[0],
            description=self.label,
            total=self.total,
            completed=self.done,
            refresh=True,
        )
        self._next_draw = time.monotonic() + _REDRAW_SECONDS


def pulse() -> None:
    """Redraw the running task if it is time to. Passes call this after each block."""
    task = _current.task
    if task is not None and time.monotonic() >= task._next_draw:
        task._draw()


def _open_display() -> "Progress | None":
    if not ("ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())):
        return None
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    # A notebook redraws plain terminal output too, so no widget package is needed.
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True, force_jupyter=False, force_terminal=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    display.add_task("")
    display.start()
    return display
