"""Plots as images that a page can hold."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from iwls.errors import optional
from iwls.plot import canvas

_SETTINGS = {
    "svg.fonttype": "none",  # the browser sets the text, and has letters that Matplotlib's font lacks
    "svg.hashsalt": "iwls",  # the same model gives the same file
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 11,
    "axes.edgecolor": canvas.GREY,
}
_ONE_AT_A_TIME = threading.RLock()


class Picture(NamedTuple):
    title: str
    caption: str
    source: str
    """A data URL. As an image, SVG can neither run scripts nor load anything."""
    wide: bool


@contextmanager
def drawing() -> Iterator[None]:
    """Matplotlib's default style, whatever the user has chosen; theirs comes back afterwards."""
    style = optional("matplotlib.style", "plot")
    with _ONE_AT_A_TIME, style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def picture(title: str, caption: str, draw: Callable[..., object], rows: int = 0) -> Picture:
    """Run a plot that takes `ax`. One with labelled rows is as tall as they need, and wider."""
    size = (5.8, canvas.height_for(rows)) if rows else (5.0, 3.5)
    figure = optional("matplotlib.figure", "plot").Figure(size, layout="constrained")
    draw(ax=figure.subplots())
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    source = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
    return Picture(title, caption, source, bool(rows))
