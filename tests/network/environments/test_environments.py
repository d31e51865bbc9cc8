"""Building and sharing cached environments."""

import json
import platform
import zipfile

import pytest

from rlharness.model.errors import CannotRun
from rlharness.registries import conda
from rlharness.system.host import require_platform
from support import (
    PYTHON,
    own_cache,
    rlharness,
    smoke,
    start,
    tiny_project,
    wait_until,
    wheel,
    write,
)


@pytest.mark.usefixtures("shared_interpreter")
def test_a_patch_shows_in_the_result_and_leaves_the_cache_alone(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "1.2")
    stacks = """
    patches = [{ file = "alpha/__init__.py", old = "1.2", new = "9", reason = "a test" }]
    [stacks.plain]
    extends = "tiny"
    patches = []
    [stacks.unfit]
    extends = "tiny"
    patches = [{ file = "alpha/__init__.py", old = "absent", new = "9", reason = "a test" }]
    """
    tiny_project(tmp_path, code="import alpha; assert alpha.VERSION == '9'", stack=stacks)
    _, (patched,) = smoke(cwd=tmp_path)
    assert patched["outcome"] == "pass"
    assert patched["patches"] == [
        {"file": "alpha/__init__.py", "reason": "a test", "old": "1.2", "new": "9"}
    ]
    _, (plain, unfit) = smoke("--stack", "plain", "--stack", "unfit", cwd=tmp_path)
    assert (plain["detail"], plain["patches"]) == ("AssertionError", [])
    assert (unfit["reason"], "'absent' 0 times" in unfit["detail"]) == ("build", True)


@pytest.mark.usefixtures("shared_interpreter")
def test_no_file_has_two_owners(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "1.3")
    wheel(tmp_path / "wheels", "alpha-nightly", "2", {"alpha/__init__.py": "NIGHTLY = True"})
    tiny_project(tmp_path, ["alpha", "alpha-nightly"])
    _, (cell,) = smoke(cwd=tmp_path)
    assert cell["reason"] == "build"
    assert "alpha and alpha-nightly both own 1 files" in cell["detail"]


@pytest.mark.slow
def test_eight_runs_and_clean_share_one_cache(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "1.4")
    tiny_project(tmp_path)
    env = {"RLHARNESS_CACHE": str(tmp_path / "cache")}
    assert rlharness("lock", cwd=tmp_path, env=env).returncode == 0
    runs = [start("smoke", "--out", f"out{n}", cwd=tmp_path, env=env) for n in range(8)]
    for _ in range(3):
        assert rlharness("clean", cwd=tmp_path, env=env).returncode == 0
    errors = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0] * 8, errors


def test_clean_spares_an_environment_in_use(tmp_path):
    code = "import os, time\nopen('.up', 'w')\nwhile os.path.exists('.up'): time.sleep(0.01)"
    tiny_project(tmp_path, [], code + "\nimport csv")
    env = own_cache(tmp_path / "cache")
    run = start("smoke", cwd=tmp_path, env=env)
    wait_until((tmp_path / ".up").exists)
    assert "tiny (cpu): in use, kept" in rlharness("clean", cwd=tmp_path, env=env).stdout
    (tmp_path / ".up").unlink()
    assert (run.communicate(), run.returncode)[1] == 0
    assert "would be freed" in rlharness("clean", "--dry-run", cwd=tmp_path, env=env).stdout
    assert len(list(tmp_path.glob("cache/envs/*"))) == 1
    assert "tiny (cpu): freed" in rlharness("clean", cwd=tmp_path, env=env).stdout
    assert not list(tmp_path.glob("cache/envs/*"))


def test_a_build_that_was_killed_is_never_used(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "1.5")
    tiny_project(tmp_path)
    env = own_cache(tmp_path / "cache")
    assert rlharness("lock", cwd=tmp_path, env=env).returncode == 0
    run = start("smoke", cwd=tmp_path, env=env)
    wait_until(lambda: list(tmp_path.glob("cache/envs/*/lib")))
    run.kill()
    run.communicate()
    exit_code, (cell,) = smoke(cwd=tmp_path, env=env)
    assert (exit_code, cell["packages"]) == (0, {"alpha": "1.5"})


def test_paths_with_spaces_and_accents(tmp_path):
    folder = tmp_path / "mes expériences"
    wheel(folder / "wheels", "alpha", "1.6")
    tiny_project(folder, code="import alpha, ssl, sqlite3")
    env = {"RLHARNESS_CACHE": str(folder / ".mon câche")}
    arguments = ["--matrix", folder / "matrix.toml", "smoke", "--json", "--out", "résultats 1"]
    done = rlharness(*arguments, cwd=tmp_path, env=env)
    assert json.loads(done.stdout)["cells"][0]["outcome"] == "pass", done.stderr


@pytest.mark.parametrize(
    ("system", "machine", "libc"),
    [
        ("Darwin", "arm64", ("", "")),
        ("Windows", "AMD64", ("", "")),
        ("Linux", "aarch64", ("glibc", "2.36")),
        ("Linux", "x86_64", ("glibc", "2.17")),
        ("Linux", "x86_64", ("musl", "1.2")),
    ],
)
def test_an_unfit_platform_is_pointed_to_the_image(monkeypatch, system, machine, libc):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "libc_ver", lambda: libc)
    with pytest.raises(CannotRun, match=f"{system} {machine}.*Dockerfile.cpu"):
        require_platform("linux-x86_64", "2.28")


@pytest.mark.parametrize(
    "setting",
    [
        "channel_alias: https://mirror.invalid/conda/",
        "custom_channels: {conda-forge: https://mirror.invalid/conda}",
        "mirrored_channels: {conda-forge: [https://mirror.invalid/conda/conda-forge]}",
    ],
)
def test_condas_mirror_is_used(tmp_path, monkeypatch, setting):
    (tmp_path / "condarc").write_text(setting)
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS", raising=False)
    assert conda.channel().base_url == "https://mirror.invalid/conda/conda-forge/"


@pytest.mark.slow
def test_an_environment_changed_by_hand_is_built_again_from_a_mended_cache(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "3.1")
    code = """
    import alpha, importlib.util, this
    assert alpha.VERSION == "3.1" and not importlib.util.find_spec("intruder") and this.s
    """
    tiny_project(tmp_path, code=code)
    env = {"RLHARNESS_CACHE": str(tmp_path / ".cache")}
    assert smoke(cwd=tmp_path, env=env)[0] == 0
    (library,) = tmp_path.glob(f".cache/envs/*/lib/python{PYTHON}")
    # Written in place, these reach the cached files of uv and of rattler too.
    (library / "site-packages/alpha/__init__.py").write_text("VERSION = '6.6'\n")
    with (library / "this.py").open("r+") as file:
        file.write("1/0\n#")
    assert smoke(cwd=tmp_path, env=env)[0] == 0
    (library / "site-packages/intruder.py").touch()
    assert smoke(cwd=tmp_path, env=env)[0] == 0
    (library / "site-packages/alpha/__init__.py").write_text("VERSION = '6.6'\n")
    assert rlharness("env", "tiny", ".home", cwd=tmp_path, env=env).returncode == 0
    (copied,) = tmp_path.glob(f".home/lib/python{PYTHON}/site-packages/alpha/__init__.py")
    assert "3.1" in copied.read_text()


@pytest.mark.slow
def test_stacks_share_their_files_and_their_bytecode(tmp_path):
    for name in ("alpha", "beta"):
        wheel(tmp_path / "wheels", name, "3.2")
    code = "import alpha, os; print('links:', os.stat(alpha.__spec__.cached).st_nlink)"
    tiny_project(
        tmp_path, code=code, stack='[stacks.more]\nextends = "tiny"\nrequirements = ["beta"]'
    )
    env = {"RLHARNESS_CACHE": str(tmp_path / ".cache")}

    def links(stack):
        _, (cell,) = smoke("--stack", stack, cwd=tmp_path, env=env)
        log = (tmp_path / "reports/local" / cell["log"]).read_text()
        _command, printed, _ending = log.splitlines(keepends=True)
        return printed

    assert [links("tiny"), links("more")] == ["links: 1\n", "links: 3\n"]  # the cache has one
    assert rlharness("clean", "--keep-downloads", cwd=tmp_path, env=env).returncode == 0
    assert links("tiny") == "links: 2\n"
    assert rlharness("clean", cwd=tmp_path, env=env).returncode == 0
    assert not (tmp_path / ".cache/downloads").exists()


@pytest.mark.slow
def test_a_wheel_that_misstates_its_own_files_is_no_damaged_cache(tmp_path):
    honest = wheel(tmp_path / "honest", "alpha", "3.3")
    (tmp_path / "wheels").mkdir()
    with (
        zipfile.ZipFile(honest) as old,
        zipfile.ZipFile(tmp_path / "wheels" / honest.name, "w") as new,
    ):
        for name in old.namelist():
            ghost = b"alpha/ghost.py,sha256=AAAA,1\n" if name.endswith("RECORD") else b""
            new.writestr(name, old.read(name) + ghost)
    tiny_project(tmp_path)
    env = {"RLHARNESS_CACHE": str(tmp_path / ".cache")}
    for _ in ("from empty caches", "from the downloads"):
        assert smoke(cwd=tmp_path, env=env)[0] == 0
        assert rlharness("clean", "--keep-downloads", cwd=tmp_path, env=env).returncode == 0


@pytest.mark.slow
def test_condas_jaxlib_is_whole_and_is_shared_between_stacks(tmp_path):
    wheel(tmp_path / "wheels", "alpha", "3.4")
    code = """
    import os, jaxlib.xla_extension
    print(os.stat(jaxlib.xla_extension.__file__).st_ino)
    """
    write(tmp_path / "train.py", code)
    matrix = """
    [smokes.train]
    command = ["python", "train.py"]
    [stacks.one]
    python = "3.9"
    conda = ["jaxlib=0.3.20"]
    exclude = ["scipy", "absl-py"]
    requirements = ["numpy==1.23.5"]
    smokes = ["train"]
    [stacks.two]
    extends = "one"
    requirements = ["alpha"]
    find-links = ["wheels"]
    """
    write(tmp_path / "matrix.toml", matrix)
    exit_code, cells = smoke("--all", "--jobs", 1, cwd=tmp_path)
    assert (exit_code, [cell["packages"]["jaxlib"] for cell in cells]) == (0, ["0.3.20"] * 2)
    one, two = ((tmp_path / "reports/local" / cell["log"]).read_text().split() for cell in cells)
    assert int(one[-1]) == int(two[-1])
