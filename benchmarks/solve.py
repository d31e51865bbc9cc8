"""How often `solve`, plain uv and `uv --exclude-newer` give an environment in which a script runs.

    python -m benchmarks.solve RECORD

The requests are in requests.toml, and `solve` is not shown their scripts. RECORD gets a line of
JSON for each, and a run goes on from the lines that are there. All three sides get the same Python.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from uv import find_uv_bin

from benchmarks.measure import RLHARNESS, VARIABLES
from rlharness.knowledge.atlas.records import PYTHONS, choose_python
from rlharness.packages.registry import Registry
from rlharness.packages.releases import Release
from rlharness.process.supervised import Supervised
from rlharness.registries.sources import Sources

HERE = Path(__file__).resolve().parent
LONGEST_SCRIPT = 600  # seconds


class Request(NamedTuple):
    install: list[str]
    scripts: list[str]

    def pinned(self) -> Release:
        pin = Requirement(self.install[0])
        return Registry(Sources(HERE)).matching(pin.name, pin.specifier)[0]


def run(folder: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, env=VARIABLES, capture_output=True, text=True)


def judge(request: Request, environment: Path) -> str:
    """`works`, or the last line of the first script that fails."""
    for name in request.scripts:
        script, printed = HERE / "quick_starts" / f"{name}.py", b""
        command = [
            "bash",
            "-c",
            '. "$0/bin/activate" && python "$1"',
            str(environment),
            str(script),
        ]
        deadline = time.monotonic() + LONGEST_SCRIPT
        with tempfile.TemporaryDirectory(prefix="rlh-") as home:
            variables = VARIABLES | {"HOME": home}
            with Supervised(command, variables=variables, folder=Path(home), isolate=True) as ran:
                for chunk in ran.output():
                    printed += chunk
                    if time.monotonic() > deadline:
                        ran.stop()
        if ran.exit_code != 0:
            lines = printed.decode(errors="replace").strip().splitlines()
            return f"{name}: {next((x for x in lines[::-1] if 'Error' in x), lines[-1:])}"[:300]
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
    install = [find_uv_bin(), "pip", "install", f"--python={environment}", *options]
    failed = run(folder, *install, *request.install).returncode
    if not failed and any(environment.glob("lib/*/site-packages/jax")):
        # jax did not always require jaxlib, which a user would know to add.
        failed = run(folder, *install, *request.install, "jaxlib").returncode
    return "not installed" if failed else judge(request, environment)


def compare(request: Request, folder: Path) -> dict[str, Any]:
    answer, pinned = solve(folder, *request.install), request.pinned()
    if answer["solved"]:
        environment = Path(answer["environment"])
        outcome = judge(request, environment)
    else:
        python = choose_python(filter(pinned.is_built_for, PYTHONS))
        environment = Path(solve(folder, "six", "--python", python)["environment"])
        outcome = "no such set" if answer["clash"] else f"not solved: {answer['error']}"
    interpreter = environment / "bin/python"
    return {
        "request": request.install,
        "solve": outcome,
        "attempts": answer["attempts"],
        "learned": [build["learned"] for build in answer["runs"] if build["learned"]],
        "packages": answer.get("packages"),
        "clash": answer["clash"],
        "uv": with_uv(request, interpreter, folder, None),
        "uv --exclude-newer": with_uv(request, interpreter, folder, pinned.day),
    }


def main(record: Path) -> None:
    listed = tomllib.loads((HERE / "requests.toml").read_text("utf-8"))["requests"]
    requests = [Request(**request) for request in listed]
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
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
