from types import SimpleNamespace

import pytest

import iwls
from iwls.cli import run


@pytest.fixture
def club(tmp_path, monkeypatch):
    """The simulated book club, also as club.csv in an otherwise empty working folder."""
    monkeypatch.chdir(tmp_path)
    table = iwls.datasets.book_club()
    table.to_csv("club.csv", index=False)
    threads = iwls.get_threads()
    yield iwls.read("club.csv")
    iwls.set_memory_budget(None)
    iwls.set_threads(threads)


@pytest.fixture
def command(capsys, club):
    def call(*arguments, status=0):
        found = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return call
