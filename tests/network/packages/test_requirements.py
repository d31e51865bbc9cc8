"""Requirements files: what both readers take from them, and what they do to a lock."""

import hashlib
import json
import os
import random
import subprocess
import sys

import pytest

from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking.lockfiles import state, write_lock
from rlharness.model.errors import BadInput, BuildFailed, Unresolvable
from rlharness.model.targets import CPU
from rlharness.packages.project.lists import read_list
from rlharness.packages.requirements import read_requirements
from rlharness.system.files import read_text
from support import PYTHON, index, sdist, smoke, tiny_project, wheel, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")


@pytest.mark.parametrize(
    "text",
    [
        "six # ✓",
        '-r "my base.txt"',
        "--requirement='my base.txt'",
        "-r my base.txt",
        "--pre\nsix",
        "--prefer-binary --trusted-host example.invalid\nsix",
        "--only-binary=:all:\n--no-binary gym,box2d\nsix",
        "--require-hashes\nsix --hash=sha256:00",
        "six --no-binary six",
        "-c bounds.txt\nsix",
    ],
)
def test_both_readers_take_pips_options(tmp_path, text):
    write(tmp_path / "my base.txt", "six")
    write(tmp_path / "bounds.txt", "numpy<2")
    path = write(tmp_path / "r.txt", f"-i https://example.invalid/simple --pre\n{text}\n")
    for found in read_requirements(path), read_list(path):
        assert list(map(str, found.requirements)) == ["six"]
        assert found.indexes == ["https://example.invalid/simple"]


@pytest.mark.parametrize("read", [read_requirements, read_list])
@pytest.mark.parametrize(
    ("text", "message"),
    [("-c r.txt", "includes itself"), ("-c https://example.invalid/c.txt", "Save a copy")],
)
def test_both_readers_refuse_alike(tmp_path, read, text, message):
    with pytest.raises(BadInput, match=message):
        read(write(tmp_path / "r.txt", text))


def test_a_constraint_bounds_what_a_project_to_revive_requires(tmp_path):
    write(tmp_path / "bounds.txt", "Gym==0.18.0\nnumpy<2")
    found = read_list(write(tmp_path / "r.txt", "gym[atari]\n-c bounds.txt"))
    assert list(map(str, found.requirements)) == ["gym[atari]==0.18.0"]


@pytest.mark.parametrize(
    ("text", "own", "locked"),
    [
        ("-c bounds.txt", ["beta"], {"beta": "1"}),
        ("-c bounds.txt", ["beta==2"], {"beta": "2"}),
    ],
)
def test_a_stacks_own_version_wins_over_an_included_constraint(tmp_path, served, text, own, locked):
    assert locked_from(tmp_path, served, text, own) == locked


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Variables for a `PUBLIC` index, and an `EXTRA` one with a copy and a private package."""
    public, extra = tmp_path_factory.mktemp("public"), tmp_path_factory.mktemp("extra")
    wheel(public, "alpha", "2", requires=["beta"])
    wheel(public, "user", "1")
    wheel(public, "user", "2", requires=["copied>=2"])
    for pin in [
        "beta-1",
        "beta-2",
        "beta-3rc1",
        "gamma-1",
        "both-1",
        "pip-1",
        "copied-1",
        "copied-2",
        "idna-3",
    ]:
        wheel(public, *pin.split("-"))
    for name, version in ("gamma", "2"), ("both", "1"), ("unbuilt", "1"):
        sdist(public, name, version, plain_source(name, version))
    for pin in "copied-1", "private-1", "idna-1", "own-1":
        wheel(extra, *pin.split("-"))
    # A stranger's, which must never even be built.
    sdist(public, "private", "99", {"setup.py": "raise SystemExit('the stranger ran')"})
    with index(public) as public_url, index(extra) as extra_url:
        digest = hashlib.sha256((public / "beta-1-py3-none-any.whl").read_bytes()).hexdigest()
        yield {"PUBLIC": public_url, "EXTRA": extra_url, "DIGEST": digest, "ONE": "1"} | {
            "FILES": public_url.replace("simple", "files"),
            "UV_DEFAULT_INDEX": public_url,
            "PIP_INDEX_URL": public_url,
            "PIP_FIND_LINKS": str(tmp_path_factory.mktemp("empty")),
            "PIP_CONFIG_FILE": os.devnull,
        }


def plain_source(name, version, requires=()):
    """A project that builds with no tools. Its module says that it was built."""
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {one}\n" for one in requires)
    about, file = f"{name}-{version}.dist-info", f"{name}-{version}-py3-none-any.whl"
    files = {f"{name}.py": "BUILT = True", f"{about}/METADATA": metadata, f"{about}/RECORD": ""}
    files[f"{about}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    return {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "back"\n'
        'backend-path = ["."]\n',
        "back.py": "import zipfile\ndef build_wheel(folder, *_, **__):\n"
        f"    with zipfile.ZipFile(f'{{folder}}/{file}', 'w') as wheel:\n"
        f"        for entry in {files!r}.items(): wheel.writestr(*entry)\n"
        f"    return {file!r}\nbuild_editable = build_wheel\n",
    }


def project(folder, text, own=(), code=""):
    write(folder / "bounds.txt", "beta<2\ngamma==1")
    write(folder / "through.txt", "-r sub/more.txt")
    write(folder / "sub/more.txt", "-f near\nnearby")
    wheel(folder / "sub/near", "nearby", "1")
    for place, name in (".", "mine"), ("libs/part", "part"):
        for path, content in plain_source(name, "1", ["beta<2"]).items():
            write(folder / place / path, content)
    write(folder / "r.txt", text)
    return tiny_project(folder, own, code, stack='include = ["r.txt"]')


def lock_in(folder, variables):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        stack = load_matrix(folder / "matrix.toml").stacks["tiny"]
        lock = write_lock(stack, CPU)
        assert state(stack, CPU) == "current"
    return lock


def locked_from(folder, variables, text, own=()):
    lock = lock_in(project(folder, text, own), variables)
    return {
        one.name: "folder" if one.path else one.version + " source" * one.source
        for one in lock.pypi
    }


AS_IN_PIP = [
    ("alpha", {"alpha": "2", "beta": "2"}),
    ("-c bounds.txt\nalpha", {"alpha": "2", "beta": "1"}),
    ("-c through.txt", {"nearby": "1"}),
    ("--pre\nalpha", {"alpha": "2", "beta": "3rc1"}),
    ("--all-releases beta\nalpha", {"alpha": "2", "beta": "3rc1"}),
    ("--pre\n--only-final Beta\nalpha", {"alpha": "2", "beta": "2"}),
    ("beta --pre", {"beta": "2"}),
    ("gamma", {"gamma": "2 source"}),
    ("--only-binary :all:\ngamma", {"gamma": "1"}),
    ("--only-binary :all:\n--no-binary both\ngamma\nboth", {"gamma": "1", "both": "1 source"}),
    ("--no-binary :all:\n--only-binary gamma\ngamma\nboth", {"gamma": "1", "both": "1 source"}),
    ("--prefer-binary\ngamma\nunbuilt", {"gamma": "1", "unbuilt": "1 source"}),
    ("-e .\nlibs/part", {"mine": "folder", "part": "folder", "beta": "1"}),
    ("-e file:libs/part", {"part": "folder", "beta": "1"}),
    ("./sub/near/nearby-1-py3-none-any.whl ; python_version > '3'", {"nearby": "1"}),
    ("--no-index\n-fsub/near\nnearby", {"nearby": "1"}),
    ("beta==${ONE} \\\n  --hash sha256:${DIGEST} --hash=sha256:00", {"beta": "1"}),
    ("beta @ ${FILES}/beta-1-py3-none-any.whl", {"beta": "1"}),
    ("${FILES}/beta-1-py3-none-any.whl ; python_version > '3'", {"beta": "1"}),
    ("--extra-index ${EXTRA}\nown\ncopied", {"own": "1", "copied": "2"}),
    ("--extra-index-url ${EXTRA}\nuser", {"user": "2", "copied": "2"}),
    ("--extra-index-url ${EXTRA}\nidna>=2", {"idna": "3"}),
    ("-i ${EXTRA}\ncopied", {"copied": "1"}),
    ("-i ${EXTRA}\nbeta", "beta was not found"),
    ("--extra-index-url ${EXTRA}\n-i ${PUBLIC}\nown", "own was not found"),
    ("--no-index\nbeta", "beta was not found"),
    ("beta==2 --hash=sha256:${DIGEST}", "no --hash that is given for beta==2"),
    ("--require-hashes\nbeta==1", "line 2 has no --hash"),
]


@pytest.mark.parametrize(("text", "expected"), AS_IN_PIP)
def test_a_lock_has_what_pip_installs(tmp_path, served, text, expected):
    if isinstance(expected, str):
        with pytest.raises((BadInput, BuildFailed), match=expected):
            locked_from(tmp_path, served, text)
    else:
        assert locked_from(tmp_path, served, text) == expected
        stored = (tmp_path / "lockfiles/tiny.cpu.toml").read_text()
        assert "127.0.0.1" not in stored
        assert str(tmp_path) not in stored


@pytest.mark.slow
@pytest.mark.parametrize(("text", "expected"), AS_IN_PIP)
def test_pip_itself_agrees(tmp_path, served, text, expected):
    pytest.importorskip("pip", minversion="26.0")
    options = ["--dry-run", "--ignore-installed", "--no-cache-dir", "-q", "--report=-"]
    done = subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "-r", "r.txt"],
        cwd=project(tmp_path, text),
        env=os.environ | served,
        capture_output=True,
    )
    assert (done.returncode != 0) == isinstance(expected, str), done.stderr
    if done.returncode == 0:
        found = {}
        for one in json.loads(done.stdout)["install"]:
            origin, version = one["download_info"], one["metadata"]["version"]
            version += " source" * origin["url"].endswith(".gz")
            found[one["metadata"]["name"]] = "folder" if "dir_info" in origin else version
        assert found == expected


@pytest.mark.parametrize(
    "options",
    [
        "--extra-index-url ${EXTRA}",
        "-i ${EXTRA}\n--extra-index-url ${PUBLIC}",
        "-i ${PUBLIC}\n--extra-index-url ${EXTRA}",
    ],
)
def test_a_stranger_never_gets_a_private_name(tmp_path, served, options):
    found = locked_from(tmp_path, served, f"{options}\nprivate\nidna\ncopied")
    assert found == {"private": "1", "idna": "1", "copied": "2"}
    with pytest.raises(Unresolvable, match="stranger's package of the same name") as refusal:
        locked_from(tmp_path, served, f"{options}\nprivate>1")
    assert "--index-strategy" not in str(refusal.value)


def test_our_own_folders_do_not_stop_a_project_from_building(tmp_path):
    write(tmp_path / "pyproject.toml", '[project]\nname = "flat"\ndynamic = ["version"]')
    write(tmp_path / "flat/__init__.py", "")
    write(tmp_path / "reports/local/logs/old.log", "")
    write(tmp_path / "requirements.txt", "-e .")
    write(
        tmp_path / "matrix.toml",
        f'''
        smokes.own.command = ["python", "-I", "-c", "import flat"]
        stacks.own = {{ python = "{PYTHON}", include = ["requirements.txt"], smokes = ["own"] }}
        ''',
    )
    code, cells = smoke(cwd=tmp_path)
    assert code == 0, cells


def test_what_was_locked_is_installed(tmp_path, served):
    text = "--extra-index-url ${EXTRA}\n--no-binary both\nboth\nidna>2\nown\n-e .\n"
    text += "sub/near/nearby-1-py3-none-any.whl\ngamma @ ${FILES}/gamma-1-py3-none-any.whl"
    code = "import both, idna, own, mine, nearby, gamma; assert both.BUILT and idna.VERSION == '3'"
    lock_in(project(tmp_path / "here", text, code=code), served)
    moved = (tmp_path / "here").rename(tmp_path / "there")
    code, (cell,) = smoke(cwd=moved, env=served | {"EXTRA": ""})
    assert (code, "needs the variable EXTRA" in cell["detail"]) == (3, True)
    code, cells = smoke(cwd=moved, env=served)
    assert code == 0, cells


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("beta==1", "beta==1 --hash=sha256:${DIGEST}\n--require-hashes", "current"),
        ("beta==1", "beta==1 --hash=sha256:00", "stale"),
        ("beta", "beta\n--prefer-binary --trusted-host example.invalid", "current"),
        ("gamma", "gamma\n--prefer-binary", "stale"),
        ("gamma", "gamma\n--no-binary gamma", "current"),
        ("both", "both\n--no-binary both", "stale"),
        ("both\n--no-binary both", "both", "stale"),
        ("beta", "beta\n--pre", "stale"),
        ("beta", "beta\n-e .", "stale"),
        ("own\n--extra-index-url ${EXTRA}", "own\n-i ${EXTRA}", "current"),
    ],
)
def test_an_option_makes_a_lock_stale_only_if_it_can_matter(
    tmp_path, served, monkeypatch, before, after, expected
):
    locked_from(tmp_path, served, before)
    write(tmp_path / "r.txt", after)
    monkeypatch.setenv("DIGEST", served["DIGEST"])
    assert state(load_matrix(tmp_path / "matrix.toml").stacks["tiny"], CPU) == expected


def test_valid_utf_8_is_never_taken_for_anything_else(tmp_path):
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices("six #✓é━漢\n", k=rng.randint(1, 12)))
        (tmp_path / "text").write_bytes(text.encode())
        assert read_text(tmp_path / "text") == text
