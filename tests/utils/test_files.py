import errno

import pytest

from mmhandfish.utils.files import atomic


def test_a_full_disk_is_named_and_the_old_file_kept(tmp_path):
    (path := tmp_path / "kept.txt").write_text("old")
    with pytest.raises(OSError, match=r"kept\.txt: the disk is full"), atomic(path) as temporary:
        temporary.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"kept.txt": "old"}
