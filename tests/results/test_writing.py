import os
import stat

import pytest

from steadyfit import InputError
from steadyfit.support.writing import write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


@pytest.mark.parametrize("content", ["体重\n", "体重\n".encode()])
def test_only_the_file_is_left(tmp_path, content):
    write_atomically(tmp_path / "out", content)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == ["体重\n".encode()]


@posix
def test_a_new_file_has_the_usual_permissions_and_an_old_one_keeps_its_own(tmp_path):
    usual, new = tmp_path / "usual", tmp_path / "new"
    usual.touch()
    write_atomically(new, "a")
    assert new.stat().st_mode == usual.stat().st_mode
    new.chmod(0o600)
    write_atomically(new, "b")
    assert stat.S_IMODE(new.stat().st_mode) == 0o600


@posix
def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_atomically(tmp_path / "link", "a")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "a"


@pytest.mark.parametrize(("failure", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, InputError)])
def test_a_failure_leaves_the_old_file(tmp_path, monkeypatch, failure, seen):
    def fail(_):
        raise failure

    (tmp_path / "out").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(seen):
        write_atomically(tmp_path / "out", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["absent/out.json", "folder"])
def test_an_unusable_path_is_named(tmp_path, name):
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match=name.split("/")[-1]):
        write_atomically(tmp_path / name, "a")
