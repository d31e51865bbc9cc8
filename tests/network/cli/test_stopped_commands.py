"""Every command that writes, stopped at random moments beside files of the user's."""

import random
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil
import pytest

from support import (
    PYTHON,
    RLHARNESS,
    index,
    is_alive,
    own_smoke,
    rlharness,
    tiny_project,
    wait_until,
    wheel,
    write,
)

# It counts its writes and its child processes, and pauses itself at the one that is given.
HARNESS = """
import atexit, itertools, os, signal, sys
from rlharness.cli import main

steps, pause_at, here = itertools.count(), int(sys.argv.pop(1)), os.getcwd()

def hook(event, arguments):
    opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    changes = opens or (event in ("os.rename", "os.mkdir", "os.remove") and arguments[-1] == -1)
    is_named = changes and not isinstance(arguments[0], int)
    is_here = is_named and os.path.abspath(os.fsdecode(arguments[0])).startswith(here + "/")
    if (is_here or event == "subprocess.Popen") and next(steps) == pause_at:
        os.kill(os.getpid(), signal.SIGSTOP)

sys.addaudithook(hook)
atexit.register(lambda: print("steps", next(steps), file=sys.stderr))
main()
"""
TRAIN = """
import alpha, os, sys
if sys.argv[1:]:
    open(os.environ["RLHARNESS_CHECKPOINT"] + "/weights", {"save": "w", "load": "r"}[sys.argv[1]])
    open(os.environ["RLHARNESS_OUTPUTS"], "w").write("[1.0]")
assert alpha.VERSION == "1.0"
print("return:", 1 + int(os.environ.get("RLHARNESS_SEED", 0)))
"""
ENTRY = """\
command = ["python", "train.py"]
save = ["python", "train.py", "save"]
load = ["python", "train.py", "load"]
metric = { pattern = 'return: (\\S+)', at-least = 1 }
"""
LIBRARY = '[libraries]\nlib = { against = ["alpha"], probe = "atlas/lib.py" }'
RUN = "-- python train.py"


class Case(NamedTuple):
    command: str
    makes: str  # a file that a whole run leaves
    out: str = "."  # where the user's files go
    mark: str = ""  # for a folder that must be new: the sign that the command has taken it
    once: bool = False  # it refuses to replace what a whole run made


CASES = {
    "smoke": Case("smoke --all --out out", "out/index.html", "out"),
    "seeds": Case("seeds train --seeds 2 --controls 0 --out out", "out/index.html", "out"),
    "compare": Case("compare tiny tiny --seeds 2 --out out", "out/comparison.json", "out"),
    "checkpoints": Case("checkpoints train --all --out out", "out/index.html", "out"),
    "report": Case("report ../earlier --out out", "out/index.html", "out"),
    "bisect": Case(
        f"bisect alpha --good 1.0 --bad 2.0 --stack tiny --out out {RUN}", "out/bisect.json", "out"
    ),
    "solve": Case(
        f"solve alpha==1.0 --python {PYTHON} --out out {RUN}",
        *("out/requirements.txt", "out", ".solve/unfinished", True),
    ),
    "revive": Case(
        f"revive old --python {PYTHON} --out out {RUN}",
        *("out/matrix.toml", "out", ".revive/unfinished", True),
    ),
    "atlas": Case("atlas measure lib", "atlas/squares/lib+alpha.jsonl", "atlas"),
    "env": Case("env tiny out", "out/bin/activate", "out", ".rlharness/unfinished"),
    "restore": Case("env ../a.zip out", "out/bin/activate", "out", ".rlharness/unfinished", True),
    "pack": Case("pack tiny tiny.zip", "tiny.zip", once=True),
    "freeze": Case(
        "freeze --python ../env --exclude pip", "lockfiles/frozen.cpu.toml", "lockfiles", once=True
    ),
    "lock": Case("lock --upgrade", "lockfiles/tiny.cpu.toml", "lockfiles"),
    "init": Case("init", "noxfile.py"),
    "doctor": Case(f"doctor --python ../env --verify {RUN}", "train.py"),
}
NEEDS = {
    "report": "smoke --all --out ../earlier",
    "restore": "pack tiny ../a.zip",
    "freeze": "env tiny ../env",
    "doctor": "env tiny ../env",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tiny_project(tmp_path / "project", ["alpha==1.0"], TRAIN)
    matrix = (folder / "matrix.toml").read_text()
    write(folder / "matrix.toml", matrix.replace('command = ["python", "train.py"]\n', ENTRY))
    write(folder / "old/train.py", TRAIN)
    write(folder / "old/requirements.txt", "alpha==1.0")
    wheels = [wheel(folder / "wheels", "alpha", version) for version in ("1.0", "2.0")]
    wheels.append(wheel(folder / "wheels", "lib", "1.0", requires=["alpha"]))
    with index(folder / "wheels", dates={x.name: "2025-01-10" for x in wheels}) as url:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        assert rlharness("lock", cwd=folder).returncode == 0
        yield folder


def begin(case, folder, pause_at=-1):
    command = [sys.executable, "-P", "-c", HARNESS, str(pause_at), *case.command.split()]
    with (folder.parent / "printed").open("w") as printed:
        return psutil.Popen(command, cwd=folder, stdout=printed, stderr=printed)


def steps_in(printed):
    return int(re.findall(r"^steps (\d+)", printed, re.MULTILINE)[-1])


def plant(case, folder, name):
    if case.mark and not (folder / case.out / case.mark).exists():
        return []
    return [write(folder / case.out / place / name, name) for place in (".", "logs", "badges")]


def working_in(folder):
    """The processes that name the folder, in their command or as their working folder."""
    everyone = psutil.process_iter(["cmdline", "cwd"])
    return [x for x in everyone if f"{folder}/" in f"{x.info['cwd']}/ {x.info['cmdline']}"]


def stop_and_run_again(case, folder, step, delay, number):
    """None if the signal stopped the command, or else the number of its steps."""
    process = begin(case, folder, step)
    wait_until(lambda: process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE), 600)
    mine, children = plant(case, folder, "during.log"), process.children(recursive=True)
    process.send_signal(signal.SIGCONT)
    time.sleep(delay)
    with suppress(psutil.Error):
        children += process.children(recursive=True)
        process.send_signal(number)
    exit_code = process.wait(600)
    printed = (folder.parent / "printed").read_text()
    assert exit_code in (0, 128 + number, -number), printed
    assert "Traceback" not in printed, printed
    wait_until(lambda: not working_in(folder) and not any(is_alive(x.pid) for x in children))
    is_whole = (folder / case.makes).exists()
    if exit_code == 128 + number and not is_whole:
        assert not [*folder.glob("out/bin"), *folder.glob("out/.venv"), *folder.glob(".*.draft")]
    mine += plant(case, folder, "after.log")

    again = rlharness(*case.command.split(), cwd=folder)
    assert again.returncode in ((0, 2) if case.once and is_whole else (0,)), again.stderr
    assert (folder / case.makes).exists()
    assert not list(folder.glob(".*.draft"))
    assert [path.read_text() for path in mine] == [path.name for path in mine]
    for python in [*folder.glob("out/bin/python"), *folder.glob("out/.venv/bin/python")]:
        subprocess.run([python, "-c", "import alpha"], check=True)
    if case.out == "lockfiles":
        assert rlharness("lock", "--check", cwd=folder).returncode == 0
    return None if exit_code else steps_in(printed)


@pytest.mark.parametrize(
    ("name", "kills"),
    [("smoke", 2), *(pytest.param(name, 7, marks=pytest.mark.slow) for name in CASES)],
)
def test_no_file_of_the_users_is_lost_and_the_next_run_works(project, name, kills):
    case, chance = CASES[name], random.Random(f"{name} {kills}")
    if name in NEEDS:
        assert rlharness(*NEEDS[name].split(), cwd=project).returncode == 0
    if name == "atlas":
        write(project / "atlas/lib.py", "import lib")
        write(project / "atlas/libraries.toml", LIBRARY)
    if name == "init":
        (project / "matrix.toml").unlink()
    whole = shutil.copytree(project, project.with_name("whole"))
    exit_code, printed = begin(case, whole).wait(600), project.with_name("printed").read_text()
    assert exit_code == 0, printed
    steps = steps_in(printed)
    for trial in range(10 * kills):
        # Every third time, the folder holds what an earlier run wrote.
        start = whole if trial % 3 == 2 and not (case.once or case.mark) else project
        folder = shutil.copytree(start, project.with_name(f"trial-{trial}"))
        step = int(steps * chance.random() ** 2)  # most steps come late, as files are copied
        number = (signal.SIGKILL, signal.SIGTERM)[kills % 2]
        print(f"trial {trial}: {number.name} after step {step} of {steps}")
        ended = stop_and_run_again(case, folder, step, chance.choice([0, 0, 0.01, 0.1]), number)
        steps, kills = ended or steps, kills - (ended is None)  # a warm cache makes a run shorter
        shutil.rmtree(folder)
        if not kills:
            break
    assert not kills


@pytest.mark.parametrize("under_nohup", [False, True])
def test_a_closed_terminal_stops_a_run_unless_it_is_under_nohup(tmp_path, under_nohup):
    waiting = "import os, time\nopen('began', 'w')\nwhile not os.path.exists('go'): time.sleep(.05)"
    own_smoke(tmp_path, waiting)
    command = [*["nohup"] * under_nohup, *RLHARNESS, "smoke", "--python", sys.executable]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        wait_until((tmp_path / "began").exists)
        process.send_signal(signal.SIGHUP)
        if under_nohup:
            (tmp_path / "go").touch()
    assert process.returncode == (0 if under_nohup else 128 + signal.SIGHUP)
