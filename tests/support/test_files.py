import pytest

from conftest import is_private, posix_only
from thenar.support.files import create_private, whole_new_file


def test_a_file_appears_whole_and_private(tmp_path):
    with whole_new_file(path := tmp_path / "résumé") as file:
        file.write(b"one\ntwo")
        assert not path.exists()
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"one\ntwo")
    assert is_private(path)
    with pytest.raises(FileExistsError):
        create_private(path)


def test_a_name_taken_meanwhile_is_not_overwritten(tmp_path):
    with pytest.raises(FileExistsError), whole_new_file(path := tmp_path / "out"):
        path.write_text("evidence")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "evidence")


@posix_only
def test_a_dangling_link_is_not_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(FileExistsError), whole_new_file(tmp_path / "link"):
        pass
