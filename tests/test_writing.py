"""Files are replaced whole, and stay as private as they were."""

import os
import stat

import pytest

from mkl_cvx._files import replacing, write_text

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("before", [0o600, 0o640, 0o664, 0o400], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_never_more_open(tmp_path, before):
    target = tmp_path / "model"
    target.write_text("old")
    target.chmod(before)
    with replacing(target) as file:
        (draft,) = set(tmp_path.iterdir()) - {target}
        assert mode(draft) & ~before == 0
        file.write(b"new")
    assert (mode(target), target.read_text()) == (before, "new")


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "plain").touch()
    write_text(tmp_path / "ours", "text")
    assert mode(tmp_path / "ours") == mode(tmp_path / "plain")


def test_the_group_is_kept_or_else_loses_its_rights(tmp_path, monkeypatch):
    target = tmp_path / "model"
    target.touch()
    target.chmod(0o660)
    other = max({*os.getgroups(), 1} - {target.stat().st_gid})
    try:
        os.chown(target, -1, other)
    except OSError:
        pytest.skip("needs a second group")
    write_text(target, "new")
    assert (target.stat().st_gid, mode(target)) == (other, 0o660)
    monkeypatch.setattr(os, "chown", lambda *arguments: None)
    write_text(target, "newer")
    assert mode(target) == 0o600


def test_a_failed_write_leaves_the_old_file_and_a_link_stays_a_link(tmp_path):
    target, link = tmp_path / "model", tmp_path / "link"
    target.write_text("old")
    link.symlink_to(target)
    with pytest.raises(TypeError), replacing(link) as file:
        file.write("not bytes")
    assert target.read_text() == "old"
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text()) == (True, "new")
    assert len(list(tmp_path.iterdir())) == 2
