"""`doctor --verify` on real virtual environments, with an index of tiny wheels."""

import json
import subprocess
import sys

import pytest

from support import index, rlharness, wheel, write

RELEASES = {
    "alpha": lambda minor: "def old(): pass" if minor < 3 else "",
    "beta": lambda minor: "def new(): pass" if minor >= 6 else "",
    "gamma": lambda minor: f"def value(): return {1 if minor < 4 else 0}",  # no name changes
    "delta": lambda minor: "",
    "epsilon": lambda minor: "",
}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    dates = {
        wheel(folder, name, f"1.{n}", {f"{name}/__init__.py": code(n)}).name: f"2024-0{n + 1}-01"
        for name, code in RELEASES.items()
        for n in range(9)
    }
    with index(folder, dates=dates) as url:
        yield {"UV_DEFAULT_INDEX": url}, folder


@pytest.fixture
def verify(tmp_path, registry):
    def run(code, *pins, flags=("--json",)):
        uv = [sys.executable, "-m", "uv", "-q"]
        subprocess.run([*uv, "venv", "-p", sys.executable, tmp_path / "env"], check=True)
        local = ["--no-index", "--find-links", registry[1], "--no-cache"]
        subprocess.run([*uv, "pip", "install", "-p", tmp_path / "env", *local, *pins], check=True)
        write(tmp_path / "train.py", code)
        before = contents(tmp_path / "env")
        arguments = ["--python", "env", "--verify", *flags, "--", "python", "train.py"]
        done = rlharness("doctor", *arguments, cwd=tmp_path, env=registry[0])
        assert contents(tmp_path / "env") == before
        assert f"The command runs in {tmp_path}" in done.stderr
        return done.returncode, json.loads(done.stdout) if flags else done.stdout

    return run


def write_own_rule(folder, rule):
    write(folder / "matrix.toml", 'format = 1\nrules = ["rules.toml"]')
    write(folder / "rules.toml", rule)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {path: (path.read_bytes(), path.stat().st_mode) for path in files}


def test_it_follows_one_error_to_the_next_and_prints_one_command(verify):
    code = "import alpha, beta\nopen(beta.__file__, 'a').write('#')\nalpha.old()\nbeta.new()"
    exit_code, text = verify(code, "alpha==1.8", "beta==1.1", flags=())
    assert exit_code == 0
    assert text.count("pip install") == 1
    assert 'pip install "alpha==1.2" "beta==1.6"' in text


def test_with_no_evidence_it_tries_the_odd_one_out_and_then_goes_no_further_than_needed(verify):
    pins = "gamma==1.8", "delta==1.0", "epsilon==1.0"
    exit_code, answer = verify("import gamma\n1 / gamma.value()", *pins)
    assert (exit_code, answer["verified"], answer["install"]) == (0, True, ["gamma==1.3"])


def test_a_command_that_was_stopped_is_not_said_to_work(verify):
    _, answer = verify("import time; time.sleep(600)", "alpha==1.8", flags=("--json", "--for=1"))
    assert answer["why"].startswith("The command runs for 1 s with no error")


def test_the_users_own_bug_gets_no_fix(verify):
    exit_code, answer = verify("import alpha\nprint(rate)", "alpha==1.8")
    assert (exit_code, answer["verified"], answer["install"]) == (1, False, [])
    assert answer["findings"][0]["kind"] == "code"


def test_what_the_machine_lacks_ends_the_search(verify):
    code = "import alpha\nalpha.old()\nraise OSError('Cannot find MuJoCo library')"
    exit_code, answer = verify(code, "alpha==1.8")
    assert exit_code == 1
    assert "after alpha==1.2" in answer["why"]
    assert "MuJoCo's own binaries" in answer["why"]


def test_a_rule_of_the_users_says_what_supplies_the_lack(verify, tmp_path):
    rule = """
[[rules]]
id = "no-fuel"
kind = "setup"
signature = ["out of fuel"]
supply = { conda = ["fuel<2"], env = { FUEL = "on" }, prefix = ["with-fuel", "-a"] }
explanation = "This machine has no fuel."
source = "its manual"
"""
    write_own_rule(tmp_path, rule)
    why = verify("raise OSError('out of fuel')", "alpha==1.8")[1]["why"]
    assert "`conda install -c conda-forge 'fuel<2'` supplies it, with FUEL=on set" in why
    assert "`with-fuel -a`" in why


def test_two_fixes_that_give_the_same_packages_are_one_try(verify, tmp_path):
    rule = """
[[rules]]
id = "twice"
signature = ["no luck"]
packages = ["alpha"]
fix = ["alpha<1.3", "alpha[more]<1.3", "alpha"]
explanation = "Each of these changes the same, or nothing."
source = "its manual"
"""
    write_own_rule(tmp_path, rule)
    code = "import alpha\nopen('runs', 'a').write('x')\nraise OSError('no luck')"
    answer = verify(code, "alpha==1.8")[1]
    assert [one["install"] for one in answer["tries"]] == [[], ["alpha==1.2"]]
    assert (tmp_path / "runs").read_text() == "xx"
    assert "the one change of version that was tried did not" in answer["why"]


def test_a_command_that_works_needs_nothing(verify):
    exit_code, answer = verify("import alpha", "alpha==1.8")
    assert (exit_code, answer["verified"], answer["install"]) == (0, True, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--verify", "--", "python"], "give --python"),
        (["--python", sys.executable, "--verify"], "give the command"),
        (["--python", sys.executable, "--", "python"], "with --verify"),
        (["--python", sys.executable, "--verify", "--", "nosuch"], "nosuch is not a program"),
        (["--python", sys.executable, "--verify", "--", "./nosuch"], "./nosuch is not a program"),
        (["--network", "--for", "1", "--device", "cpu"], "leave out --for, --network, --device"),
        (["--attempts", "25", "--timeout", "5"], "leave out --timeout, --attempts"),
        (["--python", sys.executable, "--verify", "--for", "nan", "--", "true"], "seconds"),
    ],
)
def test_bad_input(tmp_path, arguments, message):
    done = rlharness("doctor", *arguments, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
