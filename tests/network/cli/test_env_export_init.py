"""`env`, `export` and `init`."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from rlharness.matrix.read import load_matrix
from support import PYTHON, ROOT, rlharness, sdist, smoke, tiny_project, wheel, write


def shell(script, folder):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_an_environment_is_activated_and_changed_without_harm_to_the_cache(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "1.7")
    later = wheel(tmp_path / "later", "gamma", "1")
    tiny_project(tmp_path, code="import alpha; assert alpha.VERSION == '1.7'")
    assert rlharness("lock", cwd=tmp_path).returncode == 0
    wheel(tmp_path / "wheels", "alpha", "2.7")
    wheel(tmp_path / "wheels", "beta", "1", requires=["alpha"])
    wheel(tmp_path / "wheels", "beta", "2", requires=["alpha>2"])
    done = rlharness("env", "tiny", "my env", "--with", "beta", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    script = f"""
    . "./my env/bin/activate"
    pip install -q --no-index {later}
    python -c 'import alpha, beta, gamma; print(alpha.VERSION, beta.VERSION)'
    python -c 'import ctypes; ctypes.CDLL("libpython{PYTHON}.so.1.0")'
    python -c 'import alpha; open(alpha.__file__, "w").write("broken")'
    deactivate
    echo "$PATH" "${{LD_LIBRARY_PATH-unset}}"
    """
    assert shell(script, tmp_path) == ["1.7", "1", "/usr/bin:/bin", "unset"]
    files = [p for p in (tmp_path / "my env").rglob("*") if p.is_file() and not p.is_symlink()]
    assert {path.stat().st_nlink for path in files} == {1}
    assert smoke(cwd=tmp_path)[0] == 0

    assert rlharness("env", "tiny", "my env", cwd=tmp_path).returncode == 2
    assert "quote" in rlharness("env", "tiny", "it's mine", cwd=tmp_path).stderr
    for clash in ("beta==2", "alpha>2"):
        done = rlharness("env", "tiny", "other", "--with", clash, cwd=tmp_path)
        assert (done.returncode, "alpha" in done.stderr, "1.7" in done.stderr) == (1, True, True)
        assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(("form", "file"), [("requirements", "r.txt"), ("pylock", "pylock.toml")])
def test_an_export_installs_and_admits_what_it_lacks(tmp_path, form, file):
    wheel(tmp_path / "wheels", "alpha", "1.8")
    sdist(tmp_path / "wheels", "beta", "1.8")
    patch = 'patches = [{ file = "beta.py", old = "1.8", new = "9", reason = "two\\nlines" }]'
    tiny_project(tmp_path, ["alpha", "beta"], stack=patch)
    done = rlharness("export", "tiny", "--format", form, cwd=tmp_path)
    assert "missing from this file: the patch of beta.py" in done.stderr
    assert "# MISSING: the patch of beta.py" in done.stdout
    write(tmp_path / file, done.stdout)
    assert rlharness("env", "tiny", "base", cwd=tmp_path).returncode == 0
    install = ["pip", "install", "--python=base/bin/python", "--require-hashes", "--target=t"]
    subprocess.run([sys.executable, "-m", "uv", *install, "-r", file], cwd=tmp_path, check=True)
    assert (tmp_path / "t/alpha").is_dir()
    assert "1.8" in (tmp_path / "t/beta.py").read_text()


def test_a_conda_export_pins_every_build(tmp_path):
    stack = load_matrix(ROOT / "matrix.toml").stack("3.12-jax0.11.2")
    done = rlharness("export", stack.id, "--format", "conda", cwd=tmp_path)
    *from_conda, _, from_pypi = yaml.safe_load(done.stdout)["dependencies"]
    locked = tomllib.loads(stack.lock_path("cpu").read_text())
    files = [package["file"].partition("/")[2] for package in locked["conda"]]
    assert [f"{spec.replace('=', '-')}.conda" for spec in from_conda] == files
    assert "jax==0.11.2" in from_pypi["pip"]
    assert "the hashes" in done.stderr


def test_init_includes_the_project_and_overwrites_nothing(tmp_path):
    write(tmp_path / "requirements.txt", "jax==0.4.1\noptax\n")
    write(tmp_path / "train_dqn.py", "")
    assert rlharness("init", cwd=tmp_path).stdout.startswith("wrote matrix.toml\nwrote noxfile.py")
    matrix = load_matrix(tmp_path / "matrix.toml")
    assert matrix.smokes["train"].command == ["python", "train_dqn.py"]
    requirements = matrix.stack("3.12-jax0.6.2").packages.requirements
    assert requirements == ["optax", "jax==0.6.2", "jaxlib==0.6.2"]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    sessions = subprocess.run(["nox", "-l"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "smoke-3.12-jax0.11.2" in sessions.stdout
    write(tmp_path / "matrix.toml", "# mine")
    assert "kept matrix.toml" in rlharness("init", cwd=tmp_path).stdout
    assert (tmp_path / "matrix.toml").read_text() == "# mine"
