"""How often `solve`, plain uv and `uv --exclude-newer` give a working environment.

    python -m benchmarks.solve RECORD [SEED]

Each request is one pin that is over a year old, and one to three unpinned libraries. RECORD gets a
line of JSON for each, and a run goes on from the lines that are there. All three sides get the same
Python, and are judged by running the probe of each library in the request.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from uv import find_uv_bin

from benchmarks.measure import RLHARNESS, VARIABLES
from rlharness.knowledge.atlas.records import AxisRelease, choose_python
from rlharness.knowledge.atlas.store import Atlas

REQUESTS = 30
HUB = "jax"
ATLAS = Atlas()


class Request(NamedTuple):
    pinned: str
    release: AxisRelease
    unpinned: list[str]

    @property
    def requirements(self) -> list[str]:
        return [f"{self.pinned}=={self.release.version}", *self.unpinned]

    @property
    def libraries(self) -> list[str]:
        return [name for name in (self.pinned, *self.unpinned) if name != HUB]


def draw(random: Random) -> Request:
    libraries = [name for name in ATLAS.spokes[HUB] if not ATLAS.entry(name).standalone]
    pinned = random.choice([HUB, *libraries])
    old_by = ATLAS.releases(HUB)[-1].day - timedelta(days=365)
    release = random.choice([one for one in ATLAS.releases(pinned) if one.day < old_by])
    others = [name for name in libraries if name != pinned]
    return Request(pinned, release, random.sample(others, random.randint(1, 3)))


def run(folder: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, env=VARIABLES, capture_output=True, text=True)


def judge(request: Request, environment: Path) -> str:
    """`works`, or the last line of the first probe that fails."""
    for library in request.libraries:
        script = shutil.copy(ATLAS.entry(library).probe, environment.parent / "probe.py")
        isolated = ("unshare", "--map-root-user", "--net", environment / "bin/python")
        if (done := run(environment.parent, *isolated, script, HUB)).returncode:
            return "".join(done.stderr.strip().splitlines()[-1:])[:200]
    return "works"


def solve(folder: Path, *arguments: str) -> dict[str, Any]:
    done = run(folder, *RLHARNESS, "solve", "--json", *arguments)
    if not done.stdout:
        return {
            "solved": False,
            "attempts": 0,
            "runs": [],
            "clash": None,
            "error": done.stderr[-300:],
        }
    return dict(json.loads(done.stdout))


def with_uv(request: Request, python: Path, folder: Path, as_of: date | None) -> str:
    options = [f"--exclude-newer={as_of + timedelta(days=1)}"] if as_of else []
    shutil.rmtree(environment := folder / "peer", ignore_errors=True)
    run(folder, find_uv_bin(), "venv", "--python", python, environment).check_returncode()
    # jax did not always require jaxlib, which a user would know to add.
    install = [
        "pip",
        "install",
        f"--python={environment}",
        *options,
        *request.requirements,
        "jaxlib",
    ]
    if run(folder, find_uv_bin(), *install).returncode:
        return "not installed"
    return judge(request, environment)


def compare(request: Request, folder: Path) -> dict[str, Any]:
    answer = solve(folder, *request.requirements)
    if answer["solved"]:
        environment = Path(answer["environment"])
        outcome = judge(request, environment)
    else:
        python = choose_python(request.release.pythons)
        environment = Path(solve(folder, "six", "--python", python)["environment"])
        outcome = "no such set" if answer["clash"] else f"not solved: {answer['error']}"
    interpreter = environment / "bin/python"
    return {
        "request": request.requirements,
        "solve": outcome,
        "attempts": answer["attempts"],
        "learned": [one["learned"] for one in answer["runs"] if one["learned"]],
        "clash": answer["clash"],
        "uv": with_uv(request, interpreter, folder, None),
        "uv --exclude-newer": with_uv(request, interpreter, folder, request.release.day),
    }


def main(record: Path, seed: str = "0") -> None:
    random = Random(seed)
    requests = [draw(random) for _ in range(REQUESTS)]
    record.touch()
    for request in requests[len(record.read_text("utf-8").splitlines()) :]:
        with tempfile.TemporaryDirectory(prefix="rlh-bench-") as folder:
            line = json.dumps(compare(request, Path(folder)))
        with record.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
    rows = list(map(json.loads, record.read_text("utf-8").splitlines()))
    for side in ("solve", "uv", "uv --exclude-newer"):
        print(f"{side:20} works {sum(row[side] == 'works' for row in rows)} of {len(rows)}")
    builds = Counter(row["attempts"] for row in rows if row["solve"] == "works")
    print(f"solve's builds: {dict(sorted(builds.items()))}")
    print(f"solve said `no such set` {sum(bool(row['clash']) for row in rows)} times")


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *sys.argv[2:])
