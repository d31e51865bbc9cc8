"""Which results still hold, after each kind of change to what a run starts from."""

import json
import os
import shutil
from dataclasses import dataclass, field

import pytest

from rlharness import Selection, load_matrix, plan, run_cell
from rlharness.cells.changes import touched_since
from rlharness.cells.reuse import Records
from rlharness.cells.seeds import add_run, missing_runs, table_for
from rlharness.execution.local import LocalExecutor
from rlharness.locking.lockfiles import current_lock
from rlharness.model.results import Results
from rlharness.search.engine import Engine, Probe
from rlharness.search.journal import Journal
from support import PYTHON, commit, rlharness, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

STACK = f'[stacks.tiny]\npython = "{PYTHON}"\nsmokes = ["train"]\n'


@dataclass
class Editing:
    """Runs a job between two edits by the user, who so makes them while the cell is under way."""

    edits: list = field(default_factory=list)
    capacity = 1

    def run(self, job, log, progress):
        for edit in self.edits[:-1]:
            edit()
        evidence = LocalExecutor().run(job, log, progress)
        for edit in self.edits[-1:]:
            edit()
        return evidence


class Project:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "results"

    def given(self, code="", command=("python", "train.py"), entry=None):
        write(self.folder / "train.py", code)
        entry = entry or f"command = {json.dumps(command)}"
        write(self.folder / "matrix.toml", f"[smokes.train]\n{entry}\n{STACK}")
        [self.cell] = plan(load_matrix(self.folder / "matrix.toml"), Selection())
        write(self.out / ".rlharness/written.jsonl", "")

    def run(self, *edits):
        self.result = run_cell(self.cell, self.out, executor=Editing(list(edits)))
        assert self.result.python, self.result.detail
        return self.why()

    def why(self):
        return Records(self.out).why_changed(self.cell, self.cell.run_key, self.result.finished)

    def edit(self, name, text):
        return lambda: write(self.folder / name, text)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    write(folder / "matrix.toml", f'[smokes.train]\ncommand = ["true"]\n{STACK}')
    assert rlharness("lock", cwd=folder).returncode == 0
    return folder


@pytest.fixture
def project(locked, tmp_path):
    return Project(shutil.copytree(locked, tmp_path / "project"))


def shell(script):
    return {"command": ["sh", "-c", script]}


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("config.json", {"code": "open('config.json').read()"}),
        ("data/maze.txt", shell("cat data/*")),
        (".env", shell(". ./.env")),
        ("../shared.json", {"code": "open('../shared.json').read()"}),
    ],
)
def test_a_file_that_is_edited_during_run_after_run_is_never_an_output(project, name, reader):
    project.edit(name, "A=0")()
    project.given(**reader)
    for number in (1, 2):
        assert name in project.run(project.edit(name, f"A={number}"))
    assert name in project.run(project.edit(name, "A=3"), project.edit(name, "A=2"))
    assert project.run() is None
    project.edit(name, "A=4")()
    assert project.why() == f"the file {name} changed"


def test_a_file_that_is_added_during_a_run_is_no_output(project):
    project.given("import os; assert not os.path.exists('override.json')")
    assert "override.json changed during" in project.run(project.edit("override.json", "{}"))


@pytest.mark.parametrize(
    ("writer", "runs"),
    [
        ({"code": "import os; open('train.log', 'a').write(str(os.getpid()))"}, 1),
        ({"code": "import os; os.mkdir(d := f'run{os.getpid()}'); os.system(f'date > {d}/x')"}, 1),
        (shell("echo $$ > train.log"), 1),
        ({"code": "import os; os.system('echo $$ > native.txt')"}, 2),
        ({"code": "import os; os.system('echo > events.$$')"}, 2),
        ({"code": "import os; os.system('head -c $$ /dev/zero > model.pt')"}, 2),
        ({"code": "old = open('train.log').read(); open('train.log', 'w').write(old + 'x')"}, 2),
    ],
    ids=["python", "own folder", "redirected", "native", "numbered", "binary", "own state"],
)
def test_a_runs_own_outputs_stop_counting_as_changes(project, writer, runs):
    project.edit("train.log", "older")()
    project.edit("model.pt", "\0")()
    project.given(**writer)
    assert [project.run() is None for _ in range(runs)] == [False] * (runs - 1) + [True]
    assert project.run() is None


def test_a_temporary_file_does_not_make_its_folder_an_output(project):
    project.given("import tempfile; tempfile.TemporaryFile(dir='.')")
    assert "robot.json" in project.run(project.edit("robot.json", "{}"))


def replace_unnoticed(path, old, new):
    then = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(then.st_atime_ns, then.st_mtime_ns))


def relink(link, target):
    link.unlink()
    link.symlink_to(target)


CHANGES = {
    "data.bin": lambda x: replace_unnoticed(x / "data.bin", b"a", b"b"),
    ".settings/lr": lambda x: write(x / ".settings/lr", "2"),
    "current": lambda x: relink(x / "current", "v2"),
    "run.sh": lambda x: (x / "run.sh").chmod(0o644),
    "empty": lambda x: (x / "empty").rmdir(),
    "lib/helper.py": lambda x: write(x / "../lib/helper.py", "X = 2"),
    "absent.json": lambda x: write(x / "../absent.json", ""),
    "levels": lambda x: write(x / "../levels/2", ""),
    "named/a": lambda x: write(x / "../named/a", "2"),
}
USES_ALL = """
    import os, sys
    sys.path.append("../lib")
    import helper
    os.listdir("../levels")
    open("empty/scratch", "w").close()
    os.remove("empty/scratch")
    try:
        open("../absent.json")
    except OSError:
        pass
"""


def test_each_kind_of_input_counts_and_what_tools_keep_does_not(project):
    folder = project.folder
    for name in (".settings/lr", "v1/a", "v2/b", "run.sh", "../levels/1", "../named/a"):
        write(folder / name, "1")
    write(folder / "../lib/helper.py", "X = 1")
    write(folder / "data.bin", "a" * 2**21)
    (folder / "run.sh").chmod(0o755)
    (folder / "current").symlink_to("v1")
    (folder / "empty").mkdir()
    project.given(USES_ALL, ["python", "train.py", "--data=../named"])
    for name, change in CHANGES.items():
        project.run()
        for junk in (".git/index", ".mypy_cache/a", ".train.py.swp"):
            write(folder / junk, name)
        assert project.why() is None
        change(folder)
        assert name in project.why()
        (folder / "empty").mkdir(exist_ok=True)


def test_an_edit_that_keeps_the_size_and_the_time_is_not_hidden_by_bytecode(project):
    write(project.folder / "helper.py", "assert 1")
    project.given("import helper")
    project.run()
    replace_unnoticed(project.folder / "helper.py", b"1", b"0")
    assert project.why() == "the file helper.py changed"
    project.run()
    assert project.result.outcome == "fail"


def test_variables_count_if_they_reach_the_run(project, monkeypatch):
    project.given("import os; os.environ.copy(); os.environ.get('SLURM_ARRAY_TASK_ID')")
    project.run()
    for name in ("SLURM_JOB_ID", "COLUMNS", "UV_ANYTHING"):
        monkeypatch.setenv(name, "7")
    assert project.why() is None
    for name in ("SLURM_ARRAY_TASK_ID", "LEARNING_RATE"):
        monkeypatch.setenv(name, "7")
        assert project.why() == f"the variable {name} changed"


@pytest.mark.parametrize(
    "code",
    [
        "import pkgutil; pkgutil.resolve_name('agents.maze:os')",
        "import importlib; importlib.import_module('agents.' + 'maze')",
    ],
)
def test_a_module_that_is_loaded_by_name_counts_since_a_revision(project, code):
    for name, text in (("__init__", ""), ("main", code), ("maze", "import os")):
        write(project.folder / f"agents/{name}.py", text)
    project.given(entry='module = "agents.main"')
    commit(project.folder)
    assert touched_since([project.cell], "HEAD") == []
    write(project.folder / "agents/maze.py", "")
    assert touched_since([project.cell], "HEAD") == [project.cell]


@pytest.mark.parametrize("name", [".env", "ignored.json", "../shared/config.json"])
def test_since_sees_hidden_and_ignored_files_and_the_rest_of_the_repository(project, name):
    project.given()
    write(project.folder / ".gitignore", "ignored.json\n.env\n")
    (project.folder / "latest").symlink_to("lockfiles")
    commit(project.folder.parent)
    assert touched_since([project.cell], "HEAD") == []
    write(project.folder / name, "1")
    assert touched_since([project.cell], "HEAD") == [project.cell]


def test_a_seed_table_keeps_just_the_runs_that_hold(project, monkeypatch):
    def fill(**executors):
        table = table_for(project.cell, results, project.out)
        missing = missing_runs(project.cell, table, 2, 0)
        for run in missing:
            add_run(results, run_cell(run, project.out, executor=executors.get(f"seed{run.seed}")))
        return [run.seed for run in missing]

    project.edit("config.json", "1")()
    project.given(code := "open('train.log', 'a').write(open('config.json').read())")
    results = Results(cells=[])
    there_and_back = Editing([project.edit("config.json", text) for text in "21"])
    assert fill(seed1=there_and_back) == [0, 1]
    assert fill() == [1]
    assert fill() == []
    monkeypatch.setenv("LEARNING_RATE", "7")
    assert fill() == [0, 1]
    project.given(code, ["python", "train.py", "--fast"])
    assert fill() == [0, 1]


def test_a_search_does_not_resume_from_a_probe_whose_data_has_changed(project, monkeypatch):
    project.edit("config.json", "1")()
    project.given("import os; open('config.json'); os.getenv('LEARNING_RATE')")
    cell, journal = project.cell, Journal(project.out / "journal")
    probe = Probe(stack=cell.stack, lock=current_lock(cell.stack, cell.target), smoke=cell.smoke)
    with Engine(project.out, project.folder, journal=journal) as engine:
        assert [engine.run(probe).resumed for _ in range(2)] == [False, True]
        project.edit("config.json", "2")()
        assert not engine.run(probe).resumed
        monkeypatch.setenv("LEARNING_RATE", "7")
        assert not engine.run(probe).resumed
