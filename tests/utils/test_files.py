import errno
from pathlib import Path, PureWindowsPath

import pytest

from mmhandfish.utils.files import atomic, relative_path


def test_a_full_disk_is_named_and_the_old_file_kept(tmp_path):
    (path := tmp_path / "kept.txt").write_text("old")
    with pytest.raises(OSError, match=r"kept\.txt: the disk is full"), atomic(path) as temporary:
        temporary.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"kept.txt": "old"}


@pytest.mark.parametrize(("old", "new"), [(0o600, 0o644), (0o644, 0o600)])
def test_a_file_is_private_if_the_old_or_the_new_one_is(tmp_path, old, new):
    (path := tmp_path / "positions.csv").touch(old)
    with atomic(path) as temporary:
        temporary.touch(new)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_path_on_another_drive_stays_absolute():
    class OnWindows(PureWindowsPath):
        def resolve(self):
            return self

    assert relative_path(OnWindows("D:/dives/raw"), OnWindows("C:/work")) == "D:/dives/raw"
    assert relative_path(Path("/dives/raw"), Path("/dives/enhanced")) == "../raw"
