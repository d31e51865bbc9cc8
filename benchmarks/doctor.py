"""`rlharness doctor` against `pip --version`, and its time as a log grows to 50 MB.

Run it with a Python that has rlharness and pip: python -m benchmarks.doctor [--cpu]
`--cpu` counts processor time, for a machine that is not quiet.
It exits with 1 if an answer takes more than three times as long as pip's.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.measure import RLHARNESS, VARIABLES, processor_seconds
from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking.lockfiles import current_lock
from rlharness.model.targets import CPU

ROUNDS = 9
MOST = 3.0
DOCTOR = [*RLHARNESS, "doctor", "--offline"]


def traceback(path: str, error: str) -> str:
    frame = f'  File "/venv/lib/python3.9/site-packages/{path}", line 1, in <module>'
    return f"Traceback (most recent call last):\n{frame}\n{error}\n"


BY_RULE = traceback(
    "haiku/_src/dot.py", "AttributeError: module 'jax' has no attribute 'linear_util'"
)
BY_INDEX = traceback("flax/core/lift.py", "AttributeError: module 'jax' has no attribute 'tree'")
UNKNOWN = traceback("acme/core.py", "AttributeError: 'Actor' object has no attribute 'seed'")


def clock() -> float:
    return processor_seconds() if "--cpu" in sys.argv else time.perf_counter()


def seconds(command: list[str]) -> float:
    start = clock()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=VARIABLES)
    return clock() - start


def write(folder: Path, name: str, text: str) -> str:
    (folder / name).write_text(text, encoding="utf-8")
    return str(folder / name)


def answers(folder: Path) -> float:
    """Returns the worst ratio."""
    locks = [current_lock(stack, CPU) for stack in load_matrix().stacks.values()]
    versions = max((lock.versions for lock in locks), key=len) | {"jax": "0.4.24"}
    listing = write(folder, "list", "\n".join(map("==".join, versions.items())))
    commands = {"pip --version": [sys.executable, "-m", "pip", "--version"]}
    for name, log in {"rule": BY_RULE, "index": BY_INDEX, "unknown": UNKNOWN}.items():
        path = write(folder, name, log)
        commands[f"{name}, log alone"] = [*DOCTOR, "--log", path]
        commands[f"{name}, with the list"] = [*DOCTOR, "--log", path, "--packages", listing]
    commands[f"a broken list of {len(versions)}"] = [*DOCTOR, "--packages", listing]
    rounds = [[seconds(command) for command in commands.values()] for _ in range(ROUNDS)]
    times: list[float] = [median(column) for column in zip(*rounds, strict=True)]
    for name, taken in zip(commands, times, strict=True):
        print(f"{name:26} {taken:6.3f} s {taken / times[0]:5.2f}×")
    return max(times) / times[0]


def growth(folder: Path) -> None:
    for megabytes in (5, 50):
        line = "\x1b[36m(Worker pid=7)\x1b[0m step {0:9} | loss 0.{0:09} | return 19.5 | fps 2000\n"
        noise = "".join(map(line.format, range(megabytes * 10**6 // len(line.format(0)))))
        taken = seconds([*DOCTOR, "--log", write(folder, "long", noise + BY_RULE)])
        print(f"{f'a log of {megabytes} MB':26} {taken:6.3f} s {taken / megabytes:5.2f} s a MB")


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        worst = answers(Path(folder))
        growth(Path(folder))
    return int(worst > MOST)


if __name__ == "__main__":
    sys.exit(main())
