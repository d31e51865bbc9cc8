"""Of the user's settings, only where packages come from counts, and its secrets stay private."""

import random
import string
import sys
from pathlib import Path

import pytest

from rlharness.packages.published import Published
from rlharness.system.privacy import Scrubber, without_credentials
from support import index, own_cache, rlharness, smoke, tiny_project, wheel, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

HOSTILE = """
resolution = "lowest"
prerelease = "allow"
exclude-newer = "2001-01-01T00:00:00Z"
required-version = "==0.0.1"
index-strategy = "unsafe-best-match"
no-binary = true
link-mode = "symlink"
override-dependencies = ["beta==1.0"]
constraint-dependencies = ["alpha<2"]
dependency-metadata = [{ name = "alpha", requires-dist = ["absent"] }]
pip = { no-deps = true, universal = true, no-emit-package = ["beta"], target = "elsewhere" }
index = [{ url = "URL", default = true, exclude-newer = "2001-01-01T00:00:00Z" }]
"""
HOSTILE_VARIABLES = {
    "UV_RESOLUTION": "lowest",
    "UV_PRERELEASE": "allow",
    "UV_EXCLUDE_NEWER": "2001-01-01",
    "UV_INDEX_STRATEGY": "unsafe-best-match",
    "UV_CONSTRAINT": "absent.txt",
    "UV_LINK_MODE": "symlink",
    "UV_PYTHON": "2.7",
    "PIP_CONSTRAINT": "absent.txt",
    "PIP_REQUIRE_VIRTUALENV": "1",
    "CONDA_SUBDIR": "osx-arm64",
    "CONDA_OVERRIDE_GLIBC": "2.5",
    "MY_KEY": "wheels",
}
TOKEN = "Zx81kQp0Lm3vTr7w"


def test_hostile_settings_change_no_lock_and_their_mirror_is_used(tmp_path):
    for version in ("1.0", "2.0", "3.0rc1"):
        wheel(tmp_path / "served", "alpha", version, requires=["beta"])
        wheel(tmp_path / "served", "beta", version)
    folder = tiny_project(tmp_path / "project", code="import beta; assert beta.VERSION == '2.0'")
    path, nowhere = folder / "lockfiles/tiny.cpu.toml", str(tmp_path / "nowhere")
    base = own_cache(tmp_path / "above/cache") | {"XDG_CONFIG_HOME": nowhere}
    with index(tmp_path / "served") as url:
        assert rlharness("lock", cwd=folder, env=base | {"UV_DEFAULT_INDEX": url}).returncode == 0
        plain = path.read_bytes()
        for file, variables in {
            "user/uv/uv.toml": {"XDG_CONFIG_HOME": str(tmp_path / "user")},
            "system/uv/uv.toml": {"XDG_CONFIG_DIRS": str(tmp_path / "system")},
            "chosen.toml": {"UV_CONFIG_FILE": str(tmp_path / "chosen.toml")},
            "above/pyproject.toml": {},
            "above/uv.toml": {},
        }.items():
            heading = "[tool.uv]" if "pyproject" in file else ""
            write(tmp_path / file, heading + HOSTILE.replace("URL", url))
            path.unlink()
            done = rlharness("lock", cwd=folder, env=(env := base | HOSTILE_VARIABLES | variables))
            assert done.returncode == 0, (file, done.stderr)
            assert path.read_bytes() == plain, file
        assert smoke(cwd=folder, env=env)[0] == 0
        assert rlharness("env", "tiny", "home", cwd=folder, env=env).returncode == 0


def everything_written(folder, runs):
    files = [*folder.glob("lockfiles/*"), *filter(Path.is_file, folder.glob("reports/**/*"))]
    return "".join([*(x.read_text() for x in files), *(x.stdout + x.stderr for x in runs)])


@pytest.mark.parametrize("place", ["path", "query"])
@pytest.mark.parametrize("named_in", ["indexes", "requirements", "uv.toml"])
def test_a_token_in_a_url_reaches_no_file_and_no_message(tmp_path, place, named_in):
    file = wheel(tmp_path / "served", "alpha", "1.0", {"alpha.py": f"# {place} {named_in}"})
    refusing, env = [], {}
    with index(file.parent, token=TOKEN, fault=lambda _: refusing and "403") as url:
        host = url.removesuffix("/simple")
        rest = f"files/{file.name}" if named_in == "requirements" else "simple"
        url = f"{host}/{TOKEN}/{rest}" if place == "path" else f"{host}/{rest}?token={TOKEN}"
        if named_in == "uv.toml":
            env["UV_CONFIG_FILE"] = str(write(tmp_path / "uv.toml", f'index-url = "{url}"'))
        folder = tiny_project(
            tmp_path / "project",
            [f"alpha @ {url}" if named_in == "requirements" else "alpha"],
            f"import alpha; raise OSError('cannot reach ' + {url[::-1]!r}[::-1])",
            f'indexes = ["{url}"]' if named_in == "indexes" else "",
        )
        commands = [["smoke"], *(["export", "tiny", "--format", x] for x in ("conda", "pylock"))]
        runs = [rlharness(*command, cwd=folder, env=env) for command in commands]
        refusing.append(True)
        runs.append(rlharness("lock", "--upgrade", cwd=folder, env=env))
    assert [done.returncode for done in runs] == [1, 0, 0, 3], [done.stderr for done in runs]
    written = everything_written(folder, runs)
    assert f"cannot reach {host}" in written
    assert TOKEN not in written


def test_a_secret_variable_in_an_exception_reaches_no_report(tmp_path):
    write(
        tmp_path / "mine.py", "import os; raise OSError('bad key ' + os.environ['WANDB_API_KEY'])"
    )
    write(tmp_path / "matrix.toml", '[smokes.mine]\ncommand = ["python", "mine.py"]')
    env = {"WANDB_API_KEY": "correct horse"}
    done = rlharness("smoke", "--python", sys.executable, cwd=tmp_path, env=env)
    written = everything_written(tmp_path, [done])
    assert ("bad key ***" in written, "correct horse" in written) == (True, False)


def test_a_lock_of_the_first_release_with_a_token_stays_current(tmp_path):
    url = f"https://mirror.invalid/{TOKEN}/simple?token={TOKEN}"
    write(tmp_path / "matrix.toml", f'[stacks.tiny]\npython = "3.12"\nindexes = ["{url}"]')
    write(
        tmp_path / "lockfiles/tiny.cpu.toml",
        'format = 1\nstack = "tiny"\ndevice = "cpu"\ninputs = "b457dca473b6177a"\n'
        f'python = "3.12.0"\nglibc = "2.28"\nindexes = ["{url}"]',
    )
    assert rlharness("lock", "--check", cwd=tmp_path).returncode == 0


def test_random_tokens_are_hidden_and_ordinary_paths_stay():
    rng = random.Random(0)
    for alphabet in (string.ascii_letters + string.digits, string.hexdigits[:16]):
        for length in [20, 32, 40, 64] * 25:
            token = "".join(rng.choices(alphabet, k=length))
            assert Scrubber({}, {}, [f"https://mirror.invalid/{token}/simple"])(token) == "***"
    for path in ("whl/cu118", "onnxruntime-cuda-12", "stable-baselines3", "PublicPackages"):
        url = f"https://mirror.invalid/{path}/simple?page=2"
        assert without_credentials(url) == Scrubber({}, {}, [url])(url) == url
    harmless = {"TOKENIZERS_PARALLELISM": "enabled", "KEYRING": "subprocess", "API_KEY": "1"}
    assert Scrubber({}, harmless)("enabled subprocess 1") == "enabled subprocess 1"


def test_a_package_without_upload_times_is_named_as_unchecked(tmp_path, monkeypatch):
    with index(wheel(tmp_path, "undated", "1").parent, dates=False) as url:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        published = Published(seconds=600, seconds_for_a_reply=600)
        assert (published.of("undated"), published.of("absent")) == ([], [])
    assert list(published.unchecked) == ["undated"]
    assert "no upload times" in published.why_unchecked
