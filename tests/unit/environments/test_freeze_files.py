"""Comparing an environment's files with a rebuilt one's, on folders laid out as installers do."""

import hashlib
import json
import random
import shutil
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import pytest

from rlharness.commands.freeze.conda_packages import conda_installed
from rlharness.commands.freeze.differences import Comparison
from rlharness.commands.freeze.environment import Contents, Environment
from rlharness.commands.freeze.origins import pin_folder
from rlharness.commands.freeze.plan import Plan, Project
from rlharness.environments.archive.pack import shareable
from rlharness.model.interpreter import Interpreter
from rlharness.model.locks import Lock
from rlharness.packages.installed import read_installed
from rlharness.registries.indexes import Places
from support import commit, git, wheel, write

SITE = "lib/python3.12/site-packages"
PACKAGES = {
    "tasks": ["tasks/__init__.py", "tasks/envs/ant.py", "tasks/assets/ant.xml", "tasks/_fast.so"],
    "single": ["single.py", "single.pth"],
    "ns-one": ["ns/one/__init__.py", "ns/one/table.csv"],
    "ns-two": ["ns/two/__init__.py"],
}
PIP_LAUNCHER = """\
#!{}/bin/python
# -*- coding: utf-8 -*-
import re
import sys
from tasks import main
if __name__ == '__main__':
    sys.argv[0] = re.sub(r'(-script\\.pyw|\\.exe)?$', '', sys.argv[0])
    sys.exit(main())
"""
UV_LAUNCHER = """\
#!/bin/sh
'''exec' '{}/bin/python' "$0" "$@"
' '''
import sys
from tasks import main
if __name__ == "__main__":
    if sys.argv[0].endswith(".exe"):
        sys.argv[0] = sys.argv[0][:-4]
    sys.exit(main())
"""


@pytest.fixture
def ours(tmp_path):
    """Its twin, `theirs`, lies beside it."""
    for name, files in PACKAGES.items():
        with zipfile.ZipFile(wheel(tmp_path, name, "1", {x: f"# {x}" for x in files})) as archive:
            archive.extractall(tmp_path / "ours" / SITE)
    write(tmp_path / "ours/pyvenv.cfg", "")
    shutil.copytree(tmp_path / "ours", tmp_path / "theirs")
    return tmp_path / "ours"


def read(prefix):
    path = [str(prefix / SITE)]
    interpreter = Interpreter(
        executable=prefix / "bin/python", version="3.12.0", packages={}, prefix=prefix, path=path
    )
    return Environment(interpreter, read_installed(path), [])


def compared(prefix):
    """The text of each package's difference, and the files of no package."""
    theirs = Contents(read(prefix.with_name("theirs")))
    comparison = Comparison(Contents(read(prefix), theirs), theirs)
    found = {x.name: comparison.of_package(x) for x in read(prefix).packages.values()}
    return {name: one for name, one in found.items() if one}, sorted(comparison.ours.loose)


@pytest.mark.parametrize("seed", range(25))
def test_just_the_files_that_were_touched_are_found(ours, seed):
    rng, site, touched = random.Random(seed), ours / SITE, {}
    for name, files in PACKAGES.items():
        if rng.random() < 0.3:
            next(site.glob(f"{name.replace('-', '_')}-*/RECORD")).unlink()
        for file in files:
            kind = rng.choice(["changed", "deleted", "added", None, None, None])
            if kind == "changed":  # with the same size
                (site / file).write_text((site / file).read_text().upper())
            elif kind == "deleted":
                (site / file).unlink()
            elif kind == "added" and "/" in file:
                write(site / (file := f"{file}.d/new.txt"), "")
            else:
                continue
            touched[file] = (name, kind)
    differences, loose = compared(ours)
    found = {
        file: (name, kind)
        for name, one in differences.items()
        for kind in ("changed", "added", "deleted")
        for file in getattr(one, kind)
    }
    assert (found, loose) == (touched, [])


def test_what_python_editors_and_installers_leave_is_no_difference(ours):
    for name in (
        *("tasks/__pycache__/ant.cpython-312.pyc", "tasks/.DS_Store", "tasks/envs/.ant.py.swp"),
        *("~asks/__init__.py", "_virtualenv.pth", "tasks-1.dist-info/INSTALLER"),
        *("../../../bin/activate.fish", "../../../bin/python3.12"),
    ):
        write(ours / SITE / name, "x")
    assert compared(ours) == ({}, [])


def test_files_of_no_package_are_found_even_beside_one_that_has_no_record(ours):
    (ours / SITE / "single-1.dist-info/RECORD").unlink()
    names = ["hook.pth", "mylib/util.py", "ns/three/__init__.py", "old.pyc"]
    for name in names:
        write(ours / SITE / name, "")
    write(ours / "bin/ffmpeg", "")
    assert compared(ours) == ({}, ["bin/ffmpeg", *names])


def test_a_package_that_is_a_link_to_a_clone_is_read_through_it(ours, tmp_path):
    clone = (ours / SITE / "tasks").rename(tmp_path / "clone")
    (ours / SITE / "tasks").symlink_to(clone)
    (clone / "again").symlink_to(clone)
    write(clone / "envs/ant.py", "edited")
    assert str(compared(ours)[0]["tasks"]) == "changed tasks/envs/ant.py"


def test_launchers_may_differ_by_installer_but_not_by_hand(ours):
    for prefix, text in ((ours, PIP_LAUNCHER), (ours.with_name("theirs"), UV_LAUNCHER)):
        about = prefix / SITE / "tasks-1.dist-info"
        write(about / "entry_points.txt", "[console_scripts]\ntrain = tasks:main\n")
        write(prefix / "bin/train", text.format(prefix))
        write(prefix / "bin/tool", f"#!{prefix}/bin/python\nprint(1)\n")
        with (about / "RECORD").open("a") as record:
            record.write(f"../../../bin/train,sha256={'0' * 64},1\n../../../bin/tool,,\n")
    assert compared(ours) == ({}, [])
    write(ours / "bin/train", PIP_LAUNCHER.replace("    ", "\t"))  # as rattler writes it
    assert compared(ours) == ({}, [])
    write(ours / "bin/train", PIP_LAUNCHER.replace("import re", "import os; os.nice(1)"))
    write(ours / "bin/tool", f"#!{ours}/bin/python\nprint(2)\n")
    write(ours / SITE / "tasks-1.dist-info/entry_points.txt", "[gymnasium.envs]\nx = tasks:x\n")
    assert str(compared(ours)[0]["tasks"]) == "changed bin/tool, bin/train; other entry points"


def test_a_program_that_was_made_runnable_differs(ours):
    for prefix in (ours, ours.with_name("theirs")):
        write(prefix / SITE / "tasks/assets/ant.xml", "#!/bin/sh")
    for name in ("assets/ant.xml", "envs/ant.py"):
        (ours / SITE / "tasks" / name).chmod(0o755)
    assert compared(ours)[0]["tasks"].files == ["tasks/assets/ant.xml"]


def test_a_conda_file_may_differ_by_the_path_in_it_and_by_nothing_else(ours):
    def install(prefix, code):
        original = code + b"/placeholder/lib".ljust(300, b"_") + b"\0end"
        content = code + bytes(prefix / "lib").ljust(300, b"\0") + b"\0end"
        (prefix / "lib/libsim.so").write_bytes(content)
        hashes = [hashlib.sha256(one).hexdigest() for one in (original, content)]
        path = {"_path": "lib/libsim.so", "sha256": hashes[0], "sha256_in_prefix": hashes[1]}
        record = {"name": "sim", "version": "1", "build": "0", "files": [path["_path"]]}
        write(
            prefix / "conda-meta/sim.json", json.dumps(record | {"paths_data": {"paths": [path]}})
        )
        plain = read(prefix)
        return Contents(replace(plain, conda=conda_installed(plain.interpreter, {})))

    theirs = install(ours.with_name("theirs"), b"code")
    for code, changed in ((b"code", []), (b"built again", ["lib/libsim.so"])):
        mine = install(ours, code)
        [package] = mine.environment.conda
        assert Comparison(mine, theirs).of_conda_package(package).files == changed


def test_compiled_files_that_match_by_luck_still_count_if_the_lock_compiles_them(ours):
    mine = Contents(read(ours))
    comparison = Comparison(mine, Contents(read(ours.with_name("theirs"))), {"tasks", "single"})
    found = {x.name: str(comparison.of_package(x)) for x in mine.environment.packages.values()}
    assert found == {"tasks": "compiled tasks/_fast.so", "single": "", "ns-one": "", "ns-two": ""}


def test_a_repository_within_the_project_counts_as_its_own_only_as_a_clean_submodule(tmp_path):
    project, plan = tmp_path / "project", Plan()
    for folder in (project, library := project / "library"):
        write(folder / "setup.py", "")
        commit(folder)
    package = SimpleNamespace(name="library", version="1", is_editable=False)
    place = Project(project, tmp_path / "venv", Places(["https://index.invalid/simple"], []))
    assert "will not have" in pin_folder(plan, package, library, place)
    git(project, "submodule", "add", "https://host.invalid/library", "library")
    assert pin_folder(plan, package, library, place) is None
    assert plan.requirements == {"library": "./library"}
    write(library / "task.xml", "")
    assert "will not have" in pin_folder(plan, package, library, place)


def test_an_archive_does_not_pass_on_the_token_in_an_old_lock():
    keys = {"format": 1, "stack": "s", "device": "cpu", "inputs": "", "glibc": "2.28"}
    lock = Lock(**keys, python="3.12.0", indexes=["https://lab.invalid/k7Qx2/simple"])
    assert shareable(lock).indexes == ["https://lab.invalid/${TOKEN_LAB_INVALID}/simple"]
    lock = Lock(**keys, python="3.12.0", find_links=["wheels", "https://lab.invalid/whl/cpu"])
    assert shareable(lock).sha256 == lock.sha256
