import io
import sys
from concurrent.futures import ThreadPoolExecutor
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


@pytest.fixture
def terminal(monkeypatch):
    def attach():
        screen = io.StringIO()
        screen.isatty = lambda: True
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", screen)
        return screen

    return attach


def test_quick_work_draws_nothing(terminal, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 3600)
    screen = terminal()
    with progress.Task("quick") as task:
        task.advance()
    assert not screen.getvalue()


def test_a_pipe_gets_no_bar(work, capsys):
    work()
    assert capsys.readouterr() == ("", "")


def test_only_the_outermost_task_is_drawn(work, terminal):
    screen = terminal()
    with progress.Task("outer"):
        work()
    assert "outer" in screen.getvalue() and "<b>" not in screen.getvalue()


def test_other_threads_draw_nothing(work, terminal):
    screen = terminal()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
    assert not screen.getvalue()


def test_an_interrupt_gives_back_the_cursor_and_makes_way_for_the_next_task(work, terminal):
    screen = terminal()
    with pytest.raises(KeyboardInterrupt), progress.Task("stopped") as task:
        task.advance()
        raise KeyboardInterrupt
    assert screen.getvalue().rindex("\x1b[?25h") > screen.getvalue().rindex("\x1b[?25l")
    work()
    assert "<b>" in screen.getvalue()


def test_a_terminal_gets_a_bar(work, terminal):
    screen = terminal()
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
