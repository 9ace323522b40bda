import errno
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from mmhandfish.utils import outputs as rule
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.journal import append_line, read_lines

claim = partial(rule.claim, kind="table")


def write(folder, text, **options):
    with claim(folder, ["a.csv"], **options) as outputs:
        outputs.write_text("a.csv", text)


def test_our_own_file_is_replaced_also_in_a_copy_of_its_folder(tmp_path):
    write(tmp_path / "out", "one")
    shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copy)
    write(tmp_path / "copy", "two")
    assert (tmp_path / "copy" / "a.csv").read_text() == "two"


@pytest.mark.parametrize("edited", [False, True])
def test_a_foreign_or_edited_file_needs_overwrite(tmp_path, edited):
    if edited:
        write(tmp_path, "ours")
    (tmp_path / "a.csv").write_text("hers!")
    with pytest.raises(InputError, match=r"a\.csv.*--overwrite"):
        write(tmp_path, "new")
    assert (tmp_path / "a.csv").read_text() == "hers!"
    write(tmp_path, "new", overwrite=True)
    assert (tmp_path / "a.csv").read_text() == "new"


def test_an_input_is_never_replaced_under_any_name(tmp_path):
    write(tmp_path, "input")
    (tmp_path / "link.csv").symlink_to(tmp_path / "a.csv")
    with pytest.raises(InputError, match="would replace the input"):
        write(tmp_path, "new", inputs=[tmp_path / "link.csv"], overwrite=True)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "in.csv").touch()
    with pytest.raises(InputError, match="would replace"), claim(tmp_path, ["data"], inputs=[tmp_path / "data/in.csv"]):
        pass


def test_a_failure_keeps_every_old_file(tmp_path):
    write(tmp_path, "old")
    with pytest.raises(KeyError), claim(tmp_path, ["a.csv", "b.csv"]) as outputs, ExitStack() as stack:
        stack.enter_context(outputs.write("a.csv")).write_text("new")
        raise KeyError
    assert (tmp_path / "a.csv").read_text() == "old"
    write(tmp_path, "again")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != ".mmhandfish"}


@pytest.mark.parametrize("stuck", ["a.csv", "b.csv", "c.csv"])
def test_nested_writes_replace_all_or_none(tmp_path, monkeypatch, stuck):
    """As when a spreadsheet holds one file open on Windows."""

    def write_all(names, text):
        with claim(tmp_path, names) as outputs, ExitStack() as stack:
            for name in names:
                stack.enter_context(outputs.write(name)).write_text(text)

    def replace(source, target, real=Path.replace):
        if stuck in (source.name, target.name):
            raise PermissionError(errno.EACCES, "In use", str(source))
        return real(source, target)

    write_all(["a.csv", "b.csv"], "old")
    with monkeypatch.context() as patch, pytest.raises(PermissionError, match=stuck):
        patch.setattr(Path, "replace", replace)
        write_all(["a.csv", "b.csv", "c.csv"], "new")
    assert contents(tmp_path) == {"a.csv": "old", "b.csv": "old"}
    write_all(["a.csv", "b.csv", "c.csv"], "new")
    assert contents(tmp_path) == {"a.csv": "new", "b.csv": "new", "c.csv": "new"}


def test_another_kind_of_output_is_foreign(tmp_path):
    write(tmp_path, "clicks", kind="clicks")
    with pytest.raises(InputError, match="--overwrite"):
        write(tmp_path, "boxes", kind="conversion", recognise=lambda path: True)


def test_content_decides_only_for_unlisted_or_editable_files(tmp_path):
    options = {"recognise": lambda path: path.read_text().startswith("ours")}
    (tmp_path / "a.csv").write_text("ours, from the first release")
    write(tmp_path, "ours", **options)
    (tmp_path / "a.csv").write_text("ours, with her notes")
    with pytest.raises(InputError, match="changed since"):
        write(tmp_path, "ours", **options)
    write(tmp_path, "ours, and her notes kept", editable=["a.csv"], **options)
    assert contents(tmp_path) == {"a.csv": "ours, and her notes kept"}


def test_a_refused_or_failed_job_leaves_nothing(tmp_path):
    (tmp_path / "a.csv").write_text("hers")
    with pytest.raises(InputError):
        write(tmp_path, "new")
    with pytest.raises(KeyError), claim(tmp_path / "new" / "deep", ["a.csv"]):
        raise KeyError
    with pytest.raises(InputError, match="cannot write there"):
        write(tmp_path / "a.csv" / "under", "new")
    assert os.listdir(tmp_path) == ["a.csv"]


def test_a_link_is_foreign_and_its_target_is_never_written(tmp_path):
    (tmp_path / "hers").write_text("hers")
    for target in ("hers", "unplugged"):
        (tmp_path / "a.csv").unlink(missing_ok=True)
        (tmp_path / "a.csv").symlink_to(target)
        with pytest.raises(InputError, match="--overwrite"):
            write(tmp_path, "new")
        write(tmp_path, "new", overwrite=True)
        assert contents(tmp_path) == {"a.csv": "new", "hers": "hers"}


def test_a_private_file_stays_private_and_the_ledger_keeps_one_line(tmp_path):
    write(tmp_path, "first")
    (tmp_path / "a.csv").chmod(0o600)
    for text in ("second", "third"):
        write(tmp_path, text)
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == 0o600
    assert [len(path.read_text().splitlines()) for path in (tmp_path / ".mmhandfish").iterdir()] == [1]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_still_has_one_writer(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    with claim(tmp_path, ["a.csv"]), pytest.raises(InputError, match=r"another mmhandfish job.*delete"):
        write(tmp_path, "second")
    write(tmp_path, "later")
    assert contents(tmp_path) == {"a.csv": "later"}


def test_a_second_writer_is_refused_until_the_first_is_killed(tmp_path):
    code = (
        "import sys; from mmhandfish.utils.outputs import claim\n"
        "with claim(sys.argv[1], ['a.csv'], kind='table') as o, o.write('a.csv') as t: t.touch(); print(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", code, tmp_path], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match="another mmhandfish job"):
            write(tmp_path, "second")
        first.kill()
    write(tmp_path, "second")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".mmhandfish", "a.csv"]


def test_a_journal_loses_only_the_line_that_was_cut_short(tmp_path):
    path = tmp_path / "journal"
    path.write_bytes(b'[1]\n["cut sh')
    append_line(path, [2])
    assert list(read_lines(path)) == [(0, 4, [1]), (13, 17, [2])]
