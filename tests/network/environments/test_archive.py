"""`pack`, and restoring what it wrote."""

import hashlib
import json
import signal
import subprocess
import sys
import zipfile

import psutil
import pytest

from support import (
    RLHARNESS,
    index,
    is_alive,
    needs_namespaces,
    rlharness,
    sdist,
    shell,
    smoke,
    tiny_project,
    wait_until,
    wheel,
    write,
)

CHECK = "import alpha, beta, mine, sqlite3, ssl; print(alpha.VERSION, beta.VERSION)"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    original = wheel(folder / "public", "alpha", "8.1")
    sdist(folder / "wheels", "beta", "8.1")
    setup = "import setuptools; setuptools.setup(name='mine', py_modules=['mine'], scripts=['hi'])"
    write(folder / "mine/setup.py", setup)
    write(folder / "mine/mine.py", "")
    write(folder / "mine/hi", "#!/usr/bin/env python\nimport mine; print('hi')\n")
    with index(folder / "public", password="hunter22") as url:
        private = url.replace("//", "//user:hunter22@")
        patch = 'patches = [{ file = "beta.py", old = "8.1", new = "9", reason = "a test" }]'
        stack = f'indexes = ["{private}"]\n{patch}'
        tiny_project(folder, ["alpha", "beta", "-e ./mine"], CHECK, stack)
        assert smoke(cwd=folder)[0] == 0
        (folder / "reports/local/results.json").rename(folder / "reports/results.json")
        write(folder / "reports/local/results.json", '{"accuracy": 0.9}')  # another program's
        done = rlharness("pack", "tiny", "tiny.zip", cwd=folder)
    assert (done.returncode, "with 1 result" in done.stdout) == (0, True), done.stderr
    assert rlharness("pack", "tiny", "tiny.zip", cwd=folder).returncode == 2
    (folder / "mine/mine.py").unlink()
    with zipfile.ZipFile(folder / "tiny.zip") as packed:
        assert packed.read(f"wheels/{original.name}") == original.read_bytes()
        private = (b"hunter22", bytes(folder.parent))
        names = [x for x in packed.namelist() if not x.startswith("base/lib/python")]
        assert [x for x in names if any(word in packed.read(x) for word in private)] == []
    return folder / "tiny.zip"


@needs_namespaces
@pytest.mark.slow
def test_it_restores_with_no_network_and_no_cache_and_refuses_damage(archive, tmp_path):
    """One test, so that one worker packs."""
    env = {"RLHARNESS_CACHE": str(tmp_path / "empty")}
    for command in ([*RLHARNESS, "env"], [sys.executable, "-I", "-S"]):
        folder = tmp_path / f"an environment {len(command)}"
        done = subprocess.run(
            ["unshare", "-rn", *command, archive, folder], env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        script = f". '{folder}/bin/activate'; python -c '{CHECK}'; hi; pip freeze | wc -l"
        assert shell(script, tmp_path) == ["8.1", "9", "hi", "3"]

    stopped = tmp_path / "stopped"
    assert stop_restoring(archive, stopped, signal.SIGTERM) == []
    assert not stopped.exists()
    assert stop_restoring(archive, stopped, signal.SIGTERM, "lib/mine.txt") == ["lib/mine.txt"]
    stop_restoring(archive, stopped, signal.SIGKILL)
    subprocess.run([sys.executable, archive, stopped], check=True)
    assert shell(f"bin/python -c '{CHECK}'; cat lib/mine.txt", stopped) == ["8.1", "9", "mine"]
    assert not (stopped / ".rlharness").exists()

    content = archive.read_bytes()
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    for damaged in (content[:middle], flipped, b""):
        (tmp_path / "bad.zip").write_bytes(damaged)
        assert "damaged" in refusal(tmp_path)

    with zipfile.ZipFile(archive) as packed:
        lock, manifest = packed.read("lock.toml"), json.loads(packed.read("manifest.json"))
    for files, changes in (
        (["base/../escaped"], {}),
        ([str(tmp_path / "escaped")], {}),
        ([], {"links": {"bin/up": "../.."}}),
        ([], {"links": {"here": ".", "here/up": ".."}}),
        ([], {"links": {"here": ".", "up": "here/.."}}),
        ([], {"patches": [{"file": "../escaped", "old": "a", "new": "b"}]}),
    ):
        contents = {"lock.toml": lock} | dict.fromkeys(files, b"")
        hashes = {name: hashlib.sha256(one).hexdigest() for name, one in contents.items()}
        with zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
            for name, one in contents.items():
                bad.writestr(name, one)
            bare = {"files": hashes, "links": {}, "patches": []}
            bad.writestr("manifest.json", json.dumps(manifest | bare | changes))
        assert "its folder" in refusal(tmp_path)
        assert not (tmp_path / "escaped").exists()


def stop_restoring(archive, folder, how, planted=None):
    """Stop the script while its pip runs. Returns the files that are left."""
    with subprocess.Popen([sys.executable, archive, folder]) as process:
        [pip] = wait_until(psutil.Process(process.pid).children)
        if planted:
            write(folder / planted, "mine")
        process.send_signal(how)
    wait_until(lambda: not is_alive(pip.pid))
    return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]


def refusal(folder):
    done = rlharness("env", "bad.zip", "new", cwd=folder)
    assert (done.returncode, (folder / "new").exists()) == (2, False), done.stderr
    return done.stderr
