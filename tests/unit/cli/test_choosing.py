"""Which stack a name means, what `list` shows, and what `clean` asks."""

import json
import os
import pty
import subprocess

import pytest

from rlharness import load_matrix
from rlharness.cli.choose import named_stack
from rlharness.model.targets import CPU, Target
from support import RLHARNESS, ROOT, rlharness, write

MATRIX = load_matrix(ROOT / "matrix.toml")


@pytest.mark.parametrize(
    ("name", "stack"),
    [
        ("QR-DQN", MATRIX.default_stack),
        ("acme_jax/qrdqn", "3.10-jax0.6.2"),
        ("rllib/apex", "3.10-ray2.8.1"),
        ("acme_tf/d4pg", "3.9-jax0.4.13"),
        ("3.9-reverb0.7.2", "3.9-reverb0.7.2"),
    ],
)
def test_an_agent_gets_its_best_stack(name, stack):
    assert named_stack(MATRIX, name, CPU).id == stack


def test_a_smoke_that_needs_linux_gives_the_container_command():
    with pytest.raises(Exception, match=r"docker run .* smoke --stack 3\.10-jax0\.6\.2") as raised:
        named_stack(MATRIX, "acme_jax/qrdqn", Target("macos-arm64"))
    assert raised.value.exit_code == 3


def test_list_filters(tmp_path):
    def listed(*arguments):
        return json.loads(rlharness("list", "--json", *arguments, cwd=tmp_path).stdout)

    cells = listed("d4pg", "--working", "--device=cuda")["cells"]
    assert {(x["agent"], x["device"], x["expect"]) for x in cells} == {("d4pg", "cuda", None)}
    stacks = listed("--platform=macos-arm64")["stacks"]
    assert MATRIX.default_stack in [one["id"] for one in stacks]
    assert all("macos-arm64" in one["platforms"] for one in stacks)
    assert len(stacks) < len(MATRIX.stacks)


@pytest.mark.parametrize(("answer", "is_kept"), [(b"n\n", True), (b"\n", True), (b"y\n", False)])
def test_clean_asks_on_a_terminal(tmp_path, answer, is_kept):
    download = write(tmp_path / "downloads/uv/file", "")
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    env = os.environ | {"RLHARNESS_CACHE": str(tmp_path)}
    subprocess.run(
        [*RLHARNESS, "clean"], stdin=theirs, stdout=theirs, stderr=theirs, env=env, check=True
    )
    assert (b"Free it?" in os.read(ours, 9999), download.exists()) == (True, is_kept)
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [(["doctor"], 0), (["constraints", "optax"], 0), (["smoke"], 3), (["solve", "optax"], 3)],
)
def test_without_posix_modules_a_command_works_or_names_wsl(tmp_path, arguments, exit_code):
    write(tmp_path / "sitecustomize.py", "import sys; sys.modules.update(fcntl=None)")
    env = {"PYTHONPATH": str(tmp_path)}
    done = rlharness(*arguments, cwd=tmp_path, env=env, input="NameError: name 'x' is not defined")
    assert (done.returncode, "WSL" in done.stderr) == (exit_code, exit_code == 3), done.stderr
