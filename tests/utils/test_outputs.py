import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.journal import append_line, read_lines
from mmhandfish.utils.outputs import claim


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


def test_a_second_writer_is_refused_until_the_first_is_killed(tmp_path):
    code = (
        "import sys, pathlib; from mmhandfish.utils.outputs import claim\n"
        "with claim(pathlib.Path(sys.argv[1]), ['a.csv']) as o, o.write('a.csv') as t: t.touch(); print(); input()"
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
