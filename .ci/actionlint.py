"""Run actionlint and its shellcheck, from conda-forge, out of the folder given."""

import os
import subprocess
import sys
from pathlib import Path

from rlharness.model.progress import silent
from rlharness.registries import conda

tools = Path(sys.argv[1]).absolute()
if not (tools / "bin/actionlint").exists():
    conda.install(
        conda.solve("3.12", ["actionlint", "shellcheck"], "2.28", [], silent), tools, silent
    )
os.environ["PATH"] = f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}"
sys.exit(
    subprocess.run(["actionlint", *map(str, Path(".github/workflows").glob("*.yml"))]).returncode
)
