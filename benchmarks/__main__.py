"""`python -m benchmarks [NAME]...` prints each ratio beside its target."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import answers, builds, cells, page, scale

BENCHMARKS = {
    "warm": builds.warm_acme,
    "build": builds.acme,
    "pixi": builds.against_pixi,
    "solve": answers.solve,
    "revive": answers.revive,
    "verify": answers.verify,
    "five": builds.five_stacks,
    "overhead": cells.overhead,
    "smokes": cells.against_imports,
    "scale": scale.tenfold,
    "page": page.ten_thousand,
}

names = sys.argv[1:] or [*BENCHMARKS, "doctor"]
if unknown := set(names) - {*BENCHMARKS, "doctor"}:
    sys.exit(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(BENCHMARKS)}, doctor")
met = True
for name in names:
    if name == "doctor":
        met &= subprocess.run([sys.executable, "-m", "benchmarks.doctor"]).returncode == 0
        continue
    with tempfile.TemporaryDirectory(prefix="rlh-bench-") as folder:
        for row in BENCHMARKS[name](Path(folder)):
            print(row, flush=True)
            met &= row.met
sys.exit(0 if met else 1)
