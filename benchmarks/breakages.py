"""Break real environments by moving one random package, and let `doctor --verify` repair each.

`python -m benchmarks.breakages FOLDER` keeps its environments and results there, and resumes.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from rlharness.commands.doctor.trials import copy_environment
from rlharness.environments.existing import inspect_interpreter
from rlharness.environments.standalone import create_environment
from rlharness.knowledge.atlas.store import Atlas
from rlharness.locking.resolve import resolve
from rlharness.model.stacks import Packages, Stack
from rlharness.packages.distributions import base_name
from rlharness.packages.installed import OnDisk
from rlharness.packages.published import Published
from rlharness.registries.sources import Sources
from rlharness.system.host import target_here

SETTINGS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
COUNT = 30
_MOST_OF_A_PACKAGE = 2
_PRINT_LOADED = """
import sys
print("\\n", *{".".join(name.split(".")[:2]) for name in list(sys.modules)})
"""


def working_environment(name: str, folder: Path) -> list[str]:
    """Build it if need be, and return the packages that its code loads."""
    settings, loaded, place = SETTINGS[name], folder / f"{name}.txt", folder / name
    if not (built := folder / f"{name}.built").exists():
        packages = Packages(requirements=settings["requirements"])
        stack = Stack(
            id=name,
            python=settings["python"],
            folder=folder,
            as_of=settings["as-of"],
            packages=packages,
        )
        shutil.rmtree(place, ignore_errors=True)
        create_environment(resolve(stack, target_here()), Sources(folder), place)
        built.touch()
    if not loaded.exists():
        command = [str(place / "bin/python"), "-c", settings["code"] + _PRINT_LOADED]
        # This run leaves bytecode, without which every later one takes several times as long.
        output = subprocess.check_output(command, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""})
        on_disk = OnDisk(inspect_interpreter(place).path)
        providers = set(map(on_disk.provider, output.splitlines()[-1].decode().split()))
        loaded.write_text(" ".join(sorted(filter(None, providers))))
    return loaded.read_text().split()


def install(environment: Path, *words: str) -> bool:
    command = [sys.executable, "-m", "uv", "pip", "install", "-q", "-p", str(environment), *words]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def works(name: str, environment: Path) -> bool:
    command = [str(environment / "bin/python"), "-c", SETTINGS[name]["code"]]
    done = subprocess.run(command, cwd=environment, capture_output=True, check=False, timeout=900)
    return done.returncode == 0


def draw_breakages(folder: Path, seed: int) -> Iterator[dict[str, Any]]:
    """Moves that break a command, in turn of a package in the atlas and of one outside it."""
    record = folder / f"breakages-{seed}.json"
    found: list[dict[str, Any]] = json.loads(record.read_text()) if record.exists() else []
    in_atlas = {name for pair in Atlas().pairs for name in pair}
    published = Published(seconds=10**6, seconds_for_a_reply=600)
    yield from found
    while len(found) < COUNT:
        generator, is_inside = random.Random(f"{seed} {len(found)}"), len(found) % 2 == 0
        used = [one["package"] for one in found]
        while len(found) == len(used):
            name = generator.choice(sorted(SETTINGS))
            loaded = [
                x
                for x in working_environment(name, folder)
                if (base_name(x) in in_atlas) == is_inside
            ]
            if not loaded or used.count(package := generator.choice(loaded)) == _MOST_OF_A_PACKAGE:
                continue
            python = SETTINGS[name]["python"]
            releases = published.of(package)
            if package in published.unchecked:
                sys.exit(f"cannot list the releases of {package}: {published.why_unchecked}")
            versions = [
                str(x.version) for x in releases if x.is_ordinary and x.is_built_for(python)
            ]
            move = {"environment": name, "package": package, "in_atlas": is_inside}
            move["version"] = generator.choice(versions or [""])
            if move not in found and (broken := moved(move, folder)) and not works(name, broken):
                record.write_text(json.dumps(found := [*found, move]))
        yield found[-1]


def moved(move: dict[str, Any], folder: Path) -> Path | None:
    copy = folder / f"{move['environment']}-broken"
    copy_environment(inspect_interpreter(folder / move["environment"]), copy)
    pin = f"{move['package']}=={move['version']}"
    return copy if install(copy, "--no-deps", "--only-binary=:all:", pin) else None


def repair(move: dict[str, Any], folder: Path) -> dict[str, Any]:
    """It counts only if the printed requirements, installed by hand, make the command work."""
    broken, begun = moved(move, folder), time.monotonic()
    assert broken
    (project := folder / "project").mkdir(exist_ok=True)
    (project / "train.py").write_text(SETTINGS[move["environment"]]["code"])
    command = [sys.executable, "-m", "rlharness", "doctor", "--json", "--python", str(broken)]
    done = subprocess.run(
        [*command, "--verify", "--", "python", "train.py"],
        cwd=project,
        capture_output=True,
        check=False,
    )
    answer = json.loads(done.stdout or "{}")
    seconds = round(time.monotonic() - begun)
    pins = answer.get("install", [])
    repaired = bool(pins) and install(broken, *pins) and works(move["environment"], broken)
    tries = answer.get("tries") or [{"error": done.stderr.decode()[-1000:]}]
    return move | {"repaired": repaired, "install": pins, "seconds": seconds, "tries": tries}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draw", action="store_true", help="only find the moves that break")
    asked = parser.parse_args()
    (folder := asked.folder.resolve()).mkdir(parents=True, exist_ok=True)
    moves, record = draw_breakages(folder, asked.seed), folder / f"repairs-{asked.seed}.json"
    results = json.loads(record.read_text()) if record.exists() else []
    for move in islice(moves, len(results), None):
        if asked.draw:
            continue
        record.write_text(json.dumps(results := [*results, repair(move, folder)]))
        print(results[-1] | {"tries": len(results[-1]["tries"]) - 1}, flush=True)
    for is_inside in (True, False):
        repaired = [one["repaired"] for one in results if one["in_atlas"] == is_inside]
        print(f"{'in' if is_inside else 'outside'} the atlas: {sum(repaired)} of {len(repaired)}")


if __name__ == "__main__":
    main()
