"""`env` and `export`."""

import subprocess
import sys
import tomllib

import pytest
import yaml

from rlharness.knowledge.rulebook import load_matrix
from support import (
    PYTHON,
    ROOT,
    own_cache,
    rlharness,
    sdist,
    shell,
    smoke,
    tiny_project,
    wheel,
    write,
)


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
    assert smoke(cwd=tmp_path)[0] == 0

    assert rlharness("env", "tiny", "wheels", cwd=tmp_path).returncode == 2
    assert "quote" in rlharness("env", "tiny", "it's mine", cwd=tmp_path).stderr
    for clash in ("beta==2", "alpha>2"):
        done = rlharness("env", "tiny", "other", "--with", clash, cwd=tmp_path)
        assert (done.returncode, "alpha" in done.stderr, "1.7" in done.stderr) == (1, True, True)
        assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(("form", "file"), [("requirements", "r.txt"), ("pylock", "pylock.toml")])
@pytest.mark.usefixtures("shared_interpreter")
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
    script = f"""
    . base/bin/activate; cp t/beta.py base/lib/python{PYTHON}/site-packages
    sed -n 's/^# PATCH: //p' {file} | sh -e
    python -c 'import beta; print(beta.VERSION)'
    """
    assert shell(script, tmp_path) == ["9"]


def test_a_conda_export_pins_every_build(tmp_path):
    stack = load_matrix(ROOT / "matrix.toml").stack("3.12-jax0.11.2")
    done = rlharness("export", stack.id, "--format", "conda", cwd=tmp_path)
    *from_conda, _, from_pypi = yaml.safe_load(done.stdout)["dependencies"]
    locked = tomllib.loads(stack.lock_path("cpu").read_text())
    files = [package["file"].partition("/")[2] for package in locked["conda"]]
    assert [f"{spec.replace('=', '-')}.conda" for spec in from_conda] == files
    assert "jax==0.11.2" in from_pypi["pip"]
    assert "the hashes" in done.stderr


def test_a_clone_works_without_activate_and_without_the_cache(tmp_path):
    script = {"alpha-2.9.dist-info/entry_points.txt": "[console_scripts]\nhello = alpha:main\n"}
    main = """
    import ctypes, ssl, sys, sysconfig
    def main():
        ctypes.CDLL("libpython%d.%d.so.1.0" % sys.version_info[:2])
        certificates = ssl.get_default_verify_paths().openssl_cafile
        places = sys.prefix, sysconfig.get_config_var("prefix"), certificates
        print(*(place.startswith(sys.argv[1]) for place in places))
    """
    wheel(tmp_path / "wheels", "alpha", "2.9", {"alpha/__init__.py": main} | script)
    tiny_project(tmp_path)
    env = own_cache(tmp_path / ".c")
    folder = tmp_path / ("a longer path " * 8).strip()
    assert rlharness("env", "tiny", folder, cwd=tmp_path, env=env).returncode == 0
    assert rlharness("clean", cwd=tmp_path, env=env).returncode == 0
    write(tmp_path / f".local/lib/python{PYTHON}/site-packages/alpha.py", "1/0")
    assert shell(f"'{folder}/bin/hello' '{folder}'", tmp_path) == ["True"] * 3
    write(tmp_path / "tools/deactivate", "#!/bin/sh\nexit 1\n").chmod(0o755)
    script = f"""
    PATH="$PWD/tools:$PATH"; before=$PATH
    . '{folder}/bin/activate'; . '{folder}/bin/activate'; deactivate
    test "$PATH" = "$before" && echo restored
    """
    assert shell(script, tmp_path) == ["restored"]


def test_env_again_adds_and_removes_packages_and_a_colleague_rebuilds_it(tmp_path):
    for name, needs in (("alpha", []), ("beta", ["gamma"]), ("gamma", []), ("delta", [])):
        wheel(tmp_path / "wheels", name, "2.8", requires=needs)
    patch = 'patches = [{ file = "alpha/__init__.py", old = "2.8", new = "9", reason = "r" }]'
    tiny_project(tmp_path, stack=patch)

    def env(*arguments, folder="mine"):
        done = rlharness("env", *arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        found = (tmp_path / folder).glob("lib/*/site-packages/*a/__init__.py")
        return {path.parent.name: path.read_text().split("'")[1] for path in found}

    assert env("tiny", "mine", "--with", "beta").keys() == {"alpha", "beta", "gamma"}
    notes = write(tmp_path / "mine/notes.txt", "mine")
    assert env("tiny", "mine", "--with", "delta").keys() == {"alpha", "beta", "gamma", "delta"}
    assert env("tiny", "mine", "--without", "beta") == {"alpha": "9", "delta": "2.8"}
    assert rlharness("env", "tiny", "mine", "--without", "alpha", cwd=tmp_path).returncode == 2
    assert "delta==2.8" in rlharness("export", "mine", "--format=requirements", cwd=tmp_path).stdout
    wheel(tmp_path / "wheels", "delta", "3")
    assert env("mine/lock.toml", "theirs", folder="theirs") == {"alpha": "9", "delta": "2.8"}
    assert notes.read_text() == "mine"
