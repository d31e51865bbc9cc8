"""Requirements files: what both readers take from them, and what they do to a lock."""

import random

import pytest

from rlharness.model.errors import BadInput
from rlharness.packages.project.lists import read_list
from rlharness.packages.requirements import read_requirements
from rlharness.system.files import read_text
from rlharness.system.stored import read_lock
from support import index, rlharness, sdist, tiny_project, wheel, write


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
        ("alpha", [], {"alpha": "2", "beta": "2"}),
        ("-c bounds.txt\nalpha", [], {"alpha": "2", "beta": "1"}),
        ("-c bounds.txt", ["beta"], {"beta": "1"}),
        ("-c bounds.txt", ["beta==2"], {"beta": "2"}),
        ("--pre\nbeta>2", [], {"beta": "3rc1"}),
        ("--only-binary :all:\ngamma", [], {"gamma": "1"}),
    ],
)
def test_the_options_shape_the_lock(tmp_path, text, own, locked):
    tiny_project(tmp_path, own, stack='include = ["r.txt"]')
    wheel(tmp_path / "wheels", "alpha", "2", requires=["beta"])
    for name, version in ("beta", "1"), ("beta", "2"), ("beta", "3rc1"), ("gamma", "1"):
        wheel(tmp_path / "wheels", name, version)
    sdist(tmp_path / "wheels", "gamma", "2")
    write(tmp_path / "bounds.txt", "beta<2\ngamma==1")
    write(tmp_path / "r.txt", text)
    with index(tmp_path / "wheels") as url:
        done = rlharness("lock", cwd=tmp_path, env={"UV_DEFAULT_INDEX": url})
    assert done.returncode == 0, done.stdout + done.stderr
    lock = read_lock(tmp_path / "lockfiles/tiny.cpu.toml")
    assert {package.name: package.version for package in lock.pypi} == locked


def test_valid_utf_8_is_never_taken_for_anything_else(tmp_path):
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices("six #✓é━漢\n", k=rng.randint(1, 12)))
        (tmp_path / "text").write_bytes(text.encode())
        assert read_text(tmp_path / "text") == text
