"""Progress for work that lasts longer than a second, on a terminal or in a notebook."""

import html
import importlib
import sys
import threading
import time
from types import TracebackType

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
_BLANK = {"text/plain": ""}


class _Current(threading.local):
    task: "Task | None" = None


_current = _Current()


class Task:
    """A context for one piece of work. Only the outermost task of the main thread is drawn."""

    def __init__(self, label: str, total: int | None = None) -> None:
        self.label, self.total, self.done = label, total, 0
        self._next_draw = time.monotonic() + _QUIET_SECONDS
        self._display: _Terminal | _Notebook | None = None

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
        self._display.show(self)
        self._next_draw = time.monotonic() + _REDRAW_SECONDS


def pulse() -> None:
    """Redraw the running task if it is time to. Passes call this after each block."""
    task = _current.task
    if task is not None and time.monotonic() >= task._next_draw:
        task._draw()


class _Terminal:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=Console(stderr=True, force_terminal=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._id = self._bar.add_task("")

    def show(self, task: Task) -> None:
        self._bar.update(self._id, description=task.label, total=task.total, completed=task.done)
        self._bar.start()
        self._bar.refresh()

    def stop(self) -> None:
        self._bar.stop()


class _Notebook:
    """An output replaced in place: a notebook cannot erase terminal text, and widgets need a package."""

    def __init__(self) -> None:
        self._output = importlib.import_module("IPython.display").display(_BLANK, raw=True, display_id=True)

    def show(self, task: Task) -> None:
        share = f' value="{task.done}" max="{task.total}"' if task.total else ""
        self._output.update(
            {"text/html": f"<progress{share}></progress> {html.escape(task.label)}"}, raw=True
        )

    def stop(self) -> None:
        self._output.update(_BLANK, raw=True)


def _open_display() -> _Terminal | _Notebook | None:
    if "ipykernel" in sys.modules and hasattr(importlib.import_module("IPython").get_ipython(), "kernel"):
        return _Notebook()
    return _Terminal() if sys.stderr is not None and sys.stderr.isatty() else None
