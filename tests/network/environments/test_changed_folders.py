"""Commands that take a folder and use its lock must not drop what was changed in the folder."""

import subprocess

from click.testing import CliRunner

from rlharness.cli import main
from rlharness.environments.drift import BASELINE
from support import PYTHON, source_tree, tiny_project, wheel, write


def run(*arguments):
    return CliRunner().invoke(main, arguments)


def refusal(*arguments):
    done = run(*arguments or ("export", "A", "--format", "requirements"))
    assert (done.exit_code, done.stdout) == (2, ""), done.output
    return [line.strip() for line in done.stderr.splitlines() if line.startswith("  ")]


def pip_install(*arguments):
    options = ["-q", "--no-index", "--force-reinstall"]
    subprocess.run(["A/bin/pip", "install", *options, *arguments], check=True)


def test_changes_are_refused_by_name_and_freeze_keeps_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tiny_project(tmp_path, ["alpha", "beta"]))
    for name in ("alpha", "beta"):
        wheel(tmp_path / "wheels", name, "1")
    assert run("env", "tiny", "A").exit_code == 0
    assert "alpha==1" in run("export", "A", "--format", "requirements").stdout

    # pip records another wheel of the same version as if it were the lock's.
    wheel(tmp_path / "other", "alpha", "1", {"alpha/__init__.py": "VERSION = 'mine'"})
    pip_install("--find-links=other", "alpha")
    assert refusal() == ["alpha 1 is another build than the lock's"]
    (tmp_path / "A" / BASELINE).unlink()  # as in a folder of an earlier release
    assert refusal() == ["alpha has other files than the lock would now install"]

    pip_install(wheel(tmp_path / "other", "gamma", "1"))
    write(tmp_path / f"A/lib/python{PYTHON}/site-packages/beta/__init__.py", "VERSION = 'edited'")
    for command in (("pack", "A", "a.zip"), ("env", "A", "B")):
        assert [line.split()[0] for line in refusal(*command)] == ["gamma", "beta"]
    assert not [*tmp_path.glob("*a.zip*"), *tmp_path.glob("B")]
    assert run("export", "A/lock.toml", "--format", "requirements").exit_code == 0

    done = run("freeze", "--python", "A", "--find-links", "other")
    assert done.exit_code == 0, done.output
    assert run("env", "frozen", "B").exit_code == 0
    code = "import alpha, beta, gamma; print(alpha.VERSION, beta.VERSION, gamma.VERSION)"
    assert subprocess.check_output(["B/bin/python", "-c", code]) == b"mine edited 1\n"


def test_a_project_that_has_changed_since_its_install_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tiny_project(tmp_path, ["./mine"]))
    for name, text in source_tree("mine", "1").items():
        write(tmp_path / "mine" / name, text)
    assert run("env", "tiny", "A").exit_code == 0
    assert run("export", "A", "--format", "requirements").exit_code == 0
    write(tmp_path / "mine/mine.py", "VERSION = 'later'")
    assert refusal() == ["mine has other files than the lock would now install"]
