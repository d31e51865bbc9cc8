"""`list` and `report` on ten times the matrix."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks.measure import ROUNDS, Row, measure
from rlharness import load_matrix, read_results
from rlharness.model.results import Results
from rlharness.system.files import bundled_folder
from rlharness.system.stored import write_results

# The child reads its own peak, since the one that its parent is told includes the parent's.
_WITH_PEAK = """
import atexit, shutil
atexit.register(shutil.copyfile, "/proc/self/status", "status")
import rlharness.__main__
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def _cost(folder: Path, *arguments: str) -> Cost:
    seconds = measure([sys.executable, "-c", _WITH_PEAK, *arguments], folder)
    peak = (folder / "status").read_text().partition("VmHWM:")[2].split()[0]
    return Cost(seconds, int(peak) / 1024)


def _costs(folder: Path, times: int) -> dict[str, Cost]:
    folder.mkdir()
    stacks = load_matrix(bundled_folder() / "matrix.toml").stacks
    entries = [
        f'[stacks."{s}-{n}"]\nextends = {json.dumps(s)}\n' for s in stacks for n in range(times)
    ]
    (folder / "matrix.toml").write_text("".join(entries))
    cells = read_results(bundled_folder() / "reports/results.json").cells
    for n in range(times):
        copies = [replace(c, stack=f"{c.stack}-{n}") for c in cells if c.outcome != "not-run"]
        write_results(Results(cells=copies), folder / f"runs/{n}/results.json")
    return {
        name: min(_cost(folder, name, argument) for _ in range(ROUNDS))
        for name, argument in (("list", "--json"), ("report", "runs"))
    }


def tenfold(folder: Path) -> Iterator[Row]:
    small, large = _costs(folder / "small", 1), _costs(folder / "large", 10)
    for name in small:
        work = f"`{name}` at ten times the matrix / at one"
        yield Row(work, large[name].seconds, small[name].seconds, 12)
        yield Row("  its memory", large[name].megabytes, small[name].megabytes, 12, "MB")
