"""`list` and `report` on ten times the matrix."""

import json
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchmarks.measure import RLHARNESS, Cost, Row, measure
from rlharness import load_matrix, read_results
from rlharness.paths import bundled_folder
from rlharness.results import Results, write_results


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
        name: min(measure([*RLHARNESS, name, argument], folder) for _ in range(3))
        for name, argument in (("list", "--json"), ("report", "runs"))
    }


def tenfold(folder: Path) -> Iterator[Row]:
    small, large = _costs(folder / "small", 1), _costs(folder / "large", 10)
    for name in small:
        work = f"`{name}` at ten times the matrix / at one"
        yield Row(work, large[name].seconds, small[name].seconds, 12)
        yield Row("  its memory", large[name].megabytes, small[name].megabytes, 12, "MB")
