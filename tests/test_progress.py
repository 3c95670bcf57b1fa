import io
import sys
from types import SimpleNamespace

import pytest

import iwls
from iwls import progress


@pytest.fixture
def work(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)

    def run():
        with progress.Task("<b>", 4) as task:
            task.advance()

    return run


def test_a_terminal_gets_a_bar(work, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    work()
    assert "<b>" in screen.getvalue() and "25%" in screen.getvalue()


def test_a_notebook_gets_a_bar_that_goes_away(work, monkeypatch, capsys):
    shown = []
    output = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle))
    shell = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1), display=lambda *_, **__: output)
    for name in ("ipykernel", "IPython", "IPython.display"):
        monkeypatch.setitem(sys.modules, name, shell)
    work()
    assert shown == [{"text/html": '<progress value="1" max="4"></progress> &lt;b&gt;'}, {"text/plain": ""}]
    assert not capsys.readouterr().err


def test_a_notebook_shows_a_path_as_a_table():
    page = iwls.elastic_net("y ~ `<b>`", {"y": [1, 3, 2, 5], "<b>": [1, 2, 3, 4]})._repr_html_()
    assert "<table" in page and "&lt;b&gt;" in page and "<b>" not in page
