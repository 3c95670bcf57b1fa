import pytest

from iwls.errors import IwlsError
from iwls.storage import atomic_path, write_text


def test_a_new_file_has_ordinary_permissions_and_an_old_one_keeps_its_own(tmp_path):
    plain, ours = tmp_path / "plain", tmp_path / "ours"
    plain.touch()
    write_text(ours, "é\n")
    assert (ours.read_bytes(), ours.stat().st_mode) == ("é\n".encode(), plain.stat().st_mode)
    ours.chmod(0o600)
    private = ours.stat().st_mode
    write_text(ours, "new")
    assert (ours.read_text(), ours.stat().st_mode) == ("new", private)


def test_an_interruption_leaves_only_the_old_file(tmp_path):
    target = tmp_path / "model.json"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "old")


@pytest.mark.parametrize(
    ("name", "message"), [("absent/x", "no folder"), ("", "a folder"), ("x" * 300, "Cannot")]
)
def test_bad_targets(tmp_path, name, message):
    with pytest.raises(IwlsError, match=message):
        write_text(tmp_path / name, "text")
