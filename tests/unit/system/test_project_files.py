from rlharness.system.project_files import files_under
from support import write


def test_a_lock_that_another_cell_writes_during_the_search_is_no_file_of_the_project(tmp_path):
    write(tmp_path / "train.py", "")
    write(tmp_path / "lockfiles/notes.txt", "")

    def places():
        write(tmp_path / "lockfiles/other.cpu.toml", "")
        yield tmp_path

    assert {path.name for path in files_under(places(), tmp_path)} == {"train.py", "notes.txt"}
