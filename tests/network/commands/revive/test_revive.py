"""Whole revivals of tiny projects, against an index of tiny wheels."""

import json
import subprocess
from pathlib import Path

import pytest

from rlharness.system.stored import read_lock
from support import (
    commit,
    index,
    rlharness,
    shell,
    smoke,
    source_tree,
    start,
    wait_until,
    wheel,
    write,
)

pytestmark = pytest.mark.usefixtures("shared_interpreter")

# In 2025 a project gets Python 3.12, which the other tests use too.
RELEASES = {
    ("alpha", "1.0"): "2025-01-10",
    ("alpha", "2.0"): "2025-11-01",
    ("beta", "1.0"): "2025-02-01",
    ("gamma", "1.0"): "2025-02-01",
    ("pyyaml", "5.0"): "2024-01-01",
    ("yaml-nightly", "1.0"): "2024-01-01",
    ("mystery", "1.0"): "2024-01-01",
    ("emulator", "1.0"): "2025-01-01",
    ("dm-acme", "0.4.0"): "2025-01-01",
    ("jax", "0.2.6"): "2020-11-18",
    ("agents", "1.0"): "2023-09-01",
    ("jax", "0.4.15"): "2023-08-30",
    ("jax", "0.4.18"): "2023-10-07",
    ("jaxlib", "0.4.18"): "2023-10-07",
    ("jax", "0.4.38"): "2024-12-17",
    ("jaxlib", "0.4.38"): "2024-12-17",
    ("numpy", "1.23.5"): "2022-11-20",
    ("numpy", "1.24.0"): "2022-12-18",
}
REQUIRES = {"agents": ["jax==0.4.15"], "gamma": ["alpha"]}
FILES = {
    ("dm-acme", "0.4.0"): {"acme/__init__.py": "", "acme/jax/__init__.py": ""},
    ("emulator", "1.0"): {"emulator.py": "raise OSError('ROM is missing for pong')"},
    ("jax", "0.4.38"): {"jax/__init__.py": "", "jax/experimental/__init__.py": ""},
    ("pyyaml", "5.0"): {"yaml.py": ""},
    ("yaml-nightly", "1.0"): {"yaml.py": "other = 1"},
    ("numpy", "1.23.5"): {"numpy/__init__.py": "float = float"},
}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    dates = {
        wheel(folder, *key, FILES.get(key), REQUIRES.get(key[0], ())).name: day
        for key, day in RELEASES.items()
    }
    (folder / "ancient-1.0.tar.bz2").write_bytes(b"uv takes no such archive")
    with index(folder, dates=dates) as url:
        yield {"UV_DEFAULT_INDEX": url}


@pytest.fixture
def revive(tmp_path, registry):
    def run(code, requirements, *options):
        write(tmp_path / "project/train.py", code)
        write(tmp_path / "project/requirements.txt", requirements)
        arguments = ["revive", "project", "--json", *options, "--", "python", "train.py"]
        done = rlharness(*arguments, cwd=tmp_path, env=registry)
        assert "This runs the code of" in done.stderr.splitlines()[0]
        return done.returncode, json.loads(done.stdout)

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_old_project_comes_back_and_stays_alive(tmp_path, registry, revive, monkeypatch):
    code = """\
        import os, alpha, beta, numpy
        assert alpha.VERSION == "1.0" and not os.path.exists("checkpoint")
        open("checkpoint", "w").close()
        def load():
            import yaml
        load()
        numpy.float(1)
        """
    requirements = "alpha\nbeta==1.0+cu113\nnumpy==1.24.0\ngone==1.0\n"
    write(tmp_path / "project/train.py", code)
    write(tmp_path / "project/requirements.txt", requirements)
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2025-03-04T12:00:00Z")
    commit(tmp_path / "project")
    before = contents(tmp_path / "project")

    exit_code, revival = revive(code, requirements)

    assert (exit_code, revival["revived"], revival["attempts"]) == (0, True, 3)
    assert (revival["python"], revival["as_of"]) == ("3.12", "2025-03-04")
    moved = {pin["package"]: pin["locked"] for pin in revival["moved"]}
    assert moved == {"beta": "1.0", "numpy": "1.23.5", "gone": None}
    assert contents(tmp_path / "project") == before
    assert "sha256" in Path(revival["lock"]).read_text()
    out = tmp_path / "project-revived"
    assert rlharness("lock", "--check", cwd=out, env=registry).returncode == 0
    exit_code, (cell,) = smoke(cwd=out, env=registry)
    assert (exit_code, cell["packages"]["pyyaml"]) == (0, "5.0")
    (out / "checkpoint").unlink()
    subprocess.run([Path(revival["environment"], "bin/python"), "train.py"], cwd=out, check=True)
    write(out / "train.py", "from numpy import bool")
    advice = rlharness("smoke", cwd=out, env=registry).stderr
    assert "rlharness solve" in advice
    assert "rlharness revive" in advice


@pytest.mark.usefixtures("whole_interpreter")
def test_the_delivered_environment_is_the_one_in_which_the_command_ran(tmp_path, revive):
    code = """\
        import sys, numpy
        with open(sys.prefix + "/ran-here", "a") as mark:
            mark.write(numpy.__file__ + "\\n")
        numpy.float(1)
        """
    exit_code, revival = revive(code, "numpy==1.24.0", "--as-of=2025-03-01")
    assert (exit_code, revival["attempts"], len(revival["runs"])) == (0, 2, 2)
    environment = Path(revival["environment"])
    (imported,) = (environment / "ran-here").read_text().splitlines()  # once, by the last attempt
    assert Path(imported).is_relative_to(environment)
    assert Path(imported).stat().st_nlink == 1  # not a link into the cache
    assert (environment / "lock.toml").read_text() == Path(revival["lock"]).read_text()


def test_an_indexs_login_is_in_no_file_that_revive_writes(tmp_path, registry, revive):
    wheel(tmp_path / "private", "inhouse", "1.0")
    with index(tmp_path / "private", password="hunter22") as url:
        listed = f"--extra-index-url {url.replace('://', '://user:hunter22@')}\ninhouse"
        exit_code, revival = revive("import inhouse", listed, "--as-of=2025-03-01")
    out = tmp_path / "project-revived"
    assert (exit_code, url in Path(revival["matrix"]).read_text()) == (0, True)
    telling = [path.name for path, content in contents(out).items() if b"hunter22" in content]
    assert telling == ["requirements.txt"]  # the project's own
    assert rlharness("lock", "--check", cwd=out, env=registry).returncode == 0


def test_a_constraint_holds_for_what_only_a_dependency_needs(tmp_path, revive):
    write(tmp_path / "project/pins.txt", "alpha<2\nbeta==1.0")
    exit_code, revival = revive("import gamma", "gamma\n-c pins.txt", "--as-of=2025-12-01")
    assert (exit_code, revival["moved"]) == (0, [])
    assert read_lock(Path(revival["lock"])).versions == {"alpha": "1.0", "gamma": "1.0"}


def test_the_readme_gives_the_versions_that_no_list_gives(tmp_path, revive):
    write(tmp_path / "project/README.md", "$ pip install alpha==1.0 numpy==1.23.5 mystery==1.0")
    code = "import alpha, numpy\nassert (alpha.VERSION, numpy.float) == ('1.0', float)"
    exit_code, revival = revive(code, "alpha", "--as-of=2025-12-01", "--python=3.12")
    assert (exit_code, revival["attempts"]) == (0, 1)
    assert "required numpy==1.23.5, as the README says" in revival["choices"]
    assert "mystery" not in Path(revival["lock"]).read_text()


def test_of_two_packages_with_the_same_files_one_is_left_out(revive):
    exit_code, revival = revive("import yaml", "pyyaml==5.0\nyaml-nightly", "--as-of=2025-03-01")
    assert (exit_code, revival["attempts"]) == (0, 1)
    assert "left out yaml-nightly, whose files pyyaml has too" in revival["choices"]


def test_the_projects_own_bug_ends_the_search_at_once(revive):
    exit_code, revival = revive("import beta\nprint(learning_rate)", "beta==1.0")
    assert (exit_code, revival["verdict"], revival["attempts"]) == (1, "own bug", 1)
    assert (revival["as_of"], revival["lock"]) == ("2025-02-01", None)  # the date of its pin
    assert "train.py, line 2" in revival["why"]
    assert "NameError" in Path(revival["log"]).read_text()
    left = {path.name for path in Path(revival["log"]).parents[2].iterdir()}
    assert left == {".revive", ".rlharness"}


def test_the_projects_check_of_a_version_is_not_its_own_bug(revive):
    code = "import alpha\nif alpha.VERSION != '1.0':\n    raise RuntimeError('too new')"
    exit_code, revival = revive(code, "alpha", "--as-of=2025-12-01")
    assert (exit_code, revival["verdict"]) == (1, "gave up")  # no other day was allowed
    assert "nothing is left to try" in revival["why"]


def test_a_command_that_needs_a_file_of_the_users_home_gets_it(tmp_path, monkeypatch, revive):
    monkeypatch.setenv("HOME", str(write(tmp_path / "home/.simulator/key", "k").parents[1]))
    code = "import beta, os\nopen(os.path.expanduser('~/.simulator/key'))"
    exit_code, revival = revive(code, "beta==1.0")
    assert (exit_code, revival["attempts"]) == (0, 2)
    assert any("~/.simulator" in choice for choice in revival["choices"])
    shell(f". .venv/bin/activate; {revival['command']}", tmp_path / "project-revived")


def test_an_unknown_import_is_not_installed_by_its_name(revive):
    exit_code, revival = revive("import mystery", "beta==1.0")
    assert (exit_code, revival["verdict"], revival["attempts"]) == (1, "gave up", 1)
    assert "--with" in revival["why"]
    assert revival["error"] == "ModuleNotFoundError: No module named 'mystery'"


def test_an_import_whose_repository_is_gone_is_traced_to_it(tmp_path, revive):
    url = f"git+file://localhost{tmp_path}/gone.git@main"
    exit_code, revival = revive("import mystery", f"beta==1.0\nmystery @ {url}")
    assert (exit_code, revival["verdict"]) == (1, "gave up")
    assert f"takes `mystery` from {url}" in revival["why"]


def test_a_requirement_with_no_archive_that_uv_takes_is_left_out(revive):
    exit_code, revival = revive("import beta", "beta==1.0\nancient==1.0")
    assert (exit_code, revival["attempts"]) == (0, 1)
    assert [(pin["package"], pin["locked"]) for pin in revival["moved"]] == [("ancient", None)]


def test_a_gin_binding_that_the_projects_own_class_lacks_is_its_own_bug(tmp_path):
    code = "import gin\n@gin.configurable\nclass Agent:\n    def __init__(self, rate=1): pass\n"
    write(tmp_path / "project/train.py", code + "gin.parse_config('Agent.old_rate = 2')")
    write(tmp_path / "project/requirements.txt", "gin-config==0.5.0")
    arguments = ["revive", "project", "--json", "--python=3.12", "--", "train.py"]
    revival = json.loads(rlharness(*arguments, cwd=tmp_path).stdout)
    assert (revival["verdict"], revival["attempts"]) == ("own bug", 1)
    assert "sets old_rate, which your own Agent does not take" in revival["why"]


def test_a_missing_rom_ends_the_search_at_once(revive):
    exit_code, revival = revive("import emulator", "emulator==1.0")
    assert (exit_code, revival["verdict"], revival["attempts"]) == (1, "gave up", 1)
    assert "The game's ROM is not installed" in revival["why"]


def test_code_for_an_unreleased_library_is_pointed_to_its_repository(revive):
    exit_code, revival = revive("from acme.jax import experiments", "dm-acme==0.4.0")
    assert (exit_code, revival["attempts"]) == (1, 1)
    assert "--with 'dm-acme @ git+URL'" in revival["why"]


def test_a_dependencys_pin_of_a_jax_with_no_jaxlib_gives_way(revive):
    exit_code, revival = revive("import agents", "agents", "--as-of=2023-11-01", "--python=3.12")
    assert (exit_code, revival["attempts"]) == (0, 1)
    assert "kept jax 0.4.18, though a dependency asks for jax==0.4.15" in revival["choices"]


def test_code_that_needs_a_jax_with_no_jaxlib_left_ends_the_search_at_once(revive):
    exit_code, revival = revive("from jax.experimental import optix", "jax", "--as-of=2025-03-01")
    assert (exit_code, revival["verdict"], revival["attempts"]) == (1, "gave up", 1)
    assert "needs jax<0.2.7, and neither PyPI nor conda-forge" in revival["why"]


def test_what_the_machine_lacks_is_named_and_no_version_is_tried(revive):
    code = "import beta\nraise OSError('Cannot find MuJoCo library at ~/.mujoco')"
    exit_code, revival = revive(code, "beta==1.0")
    assert (exit_code, revival["attempts"]) == (1, 1)
    assert "MuJoCo's own binaries" in revival["why"]


@pytest.mark.usefixtures("whole_interpreter")
def test_a_program_that_conda_forge_has_is_supplied_and_locked(tmp_path, revive):
    code = "import shutil, sys\nif not shutil.which('swig', path=sys.prefix + '/bin'):\n"
    code += "    sys.exit('swig: command not found')"
    exit_code, revival = revive(code, "beta==1.0")
    assert (exit_code, revival["attempts"]) == (0, 2)
    assert 'name = "swig"' in Path(revival["lock"]).read_text()


def test_a_shape_error_in_the_projects_own_line_is_its_own_bug(tmp_path):
    write(tmp_path / "project/train.py", "import numpy\nnumpy.ones(3) + numpy.ones(4)")
    arguments = ["revive", "project", "--json", "--as-of=2025-03-01", "--", "train.py"]
    revival = json.loads(rlharness(*arguments, cwd=tmp_path).stdout)
    assert (revival["verdict"], revival["attempts"]) == ("own bug", 1)


def committed_in_2026(project, monkeypatch):
    write(project / "train.py", "")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-03-01T12:00:00Z")
    commit(project)


def test_an_error_that_survives_other_versions_ends_the_search(tmp_path, monkeypatch, revive):
    committed_in_2026(tmp_path / "project", monkeypatch)
    exit_code, revival = revive("import alpha\nlen(alpha)", "alpha", "--python=3.12")
    assert (exit_code, revival["attempts"]) == (1, 2)
    assert "the same error came with other versions" in revival["why"]


def test_code_with_no_history_and_no_pin_is_dated_by_its_names(revive):
    exit_code, revival = revive("import numpy as np\nnp.float(1)", "numpy", "--python=3.12")
    assert (exit_code, revival["attempts"], revival["as_of"]) == (0, 1, "2022-12-17")


def test_another_day_keeps_the_fix_that_was_proven(tmp_path, monkeypatch, revive):
    committed_in_2026(tmp_path / "project", monkeypatch)
    code = "import alpha, numpy\ngetattr(numpy, 'float')\nif alpha.VERSION == '2.0': len(alpha)"
    exit_code, revival = revive(code, "alpha\nnumpy", "--python=3.12")
    assert (exit_code, revival["attempts"]) == (0, 3)


def test_a_search_that_is_killed_leaves_an_account(tmp_path, registry):
    code = "import numpy, time\nnumpy.float(1)\ntime.sleep(600)"
    write(tmp_path / "project/train.py", code)
    write(tmp_path / "project/requirements.txt", "numpy==1.24.0")
    arguments = ["revive", "project", "--as-of=2025-03-01", "--", "python", "train.py"]
    with start(*arguments, cwd=tmp_path, env=registry) as process:
        wait_until((account := tmp_path / "project-revived/.revive/account.txt").exists)
        assert "after 0 attempts" in account.read_text()
        wait_until(lambda: "has no attribute 'float'" in account.read_text())
        process.kill()
    assert "the search was interrupted" in account.read_text()


@pytest.mark.parametrize("command", [["mine-train"], ["python", "-m", "mine"]])
@pytest.mark.slow
@pytest.mark.usefixtures("whole_interpreter")
def test_the_project_is_installed_where_the_command_needs_that(tmp_path, command):
    tree = source_tree("mine", "1.0")
    tree["pyproject.toml"] += 'dependencies = ["six==99"]\nscripts = { mine-train = "mine:main" }'
    tree["mine.py"] = (
        "import importlib.metadata, six\ndef main(): print(importlib.metadata.version('mine'))\n"
        "if __name__ == '__main__': main()"
    )
    for name, text in tree.items():
        write(tmp_path / "project" / name, text)
    before = contents(tmp_path / "project")
    done = rlharness("revive", "project", "--as-of=2025-03-01", "--", *command, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert contents(tmp_path / "project") == before
    out = tmp_path / "project-revived"
    assert subprocess.check_output([out / ".venv/bin/mine-train"], text=True) == "1.0\n"
    assert smoke(cwd=out)[0] == 0


IDLE = "import time\nwhile True:\n    print('steps: 0')\n    time.sleep(0.05)"


@pytest.mark.slow
def test_printing_for_ever_is_not_training(revive):
    options = ("--as-of", "2025-03-01", "--for", "3")
    exit_code, revival = revive(IDLE, "beta==1.0", *options, "--progress", r"steps: (\d+)")
    assert (exit_code, revival["verdict"]) == (1, "gave up")
    assert "never rose" in revival["error"]
    exit_code, revival = revive(IDLE, "beta==1.0", *options)
    assert (exit_code, revival["revived"], revival["verdict"]) == (1, False, "ran, unproven")
    assert "run-for = 3" in Path(revival["matrix"]).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere -- python train.py", "not a folder"),
        ("project", "give the command"),
        ("project -- python other.py", "has no other.py"),
        ("project --out project/out -- true", "never edits"),
        ("project --out . -- true", "not an empty folder"),
        ("project --progress steps -- true", "one (group)"),
        ("project --as-of 2999-01-01 -- true", "and today"),
        ("project --python 2.7 -- true", "from 3.7 on"),
        ("project --for nan -- true", "number of seconds"),
    ],
)
def test_bad_input(tmp_path, monkeypatch, arguments, message):
    from click.testing import CliRunner

    from rlharness.cli import main

    write(tmp_path / "project/train.py", "")
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(main, ["revive", *arguments.split()])
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
