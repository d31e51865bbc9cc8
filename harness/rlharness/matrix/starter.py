"""The files that `rlharness init` gives a project."""

import json
from pathlib import Path

from rlharness.matrix.read import load_matrix
from rlharness.model.errors import BadInput
from rlharness.packages.requirements import read_requirements
from rlharness.system.files import bundled_folder

_MATRIX = """\
format = 1

# A smoke is a command, run in this folder. It passes if it exits with 0.
[smokes.train]
command = ["python", {script}]
timeout = 300
# Better, demand that it learns: the last number that the pattern finds must reach a bound.
# metric = {{ pattern = 'return: (\\S+)', at-least = 150 }}

# One stack for each combination of the axes. An entry here wins over an included one.
[stacks."{{python}}-jax{{jax}}"]
axes = {{ python = ["3.12"], jax = ["0.6.2", "0.11.2"] }}
requirements = ["jax=={{jax}}", "jaxlib=={{jax}}"]
{include}
smokes = ["train"]

# Or start from a stack that is known to train, and add your packages to it.
# [stacks.mine]
# extends = "{default}"
# requirements = ["tqdm"]
# smokes = ["train"]
"""

_NOXFILE = '''\
"""One session for each stack of matrix.toml. They call the `rlharness` on your PATH."""

import json
import shutil
import subprocess

import nox

if shutil.which("rlharness") is None:
    raise SystemExit("rlharness is not on PATH: activate the environment that has it")
listing = subprocess.run(["rlharness", "list", "--json"], stdout=subprocess.PIPE, check=False)
if listing.returncode != 0:
    raise SystemExit(listing.returncode)

for stack in (entry["id"] for entry in json.loads(listing.stdout)["stacks"]):

    @nox.session(name=f"smoke-{stack}", python=False)
    def smoke(session: nox.Session, stack: str = stack) -> None:
        """Run this stack's smokes."""
        out = f"reports/local/{stack}"
        session.run("rlharness", "smoke", "--stack", stack, "--out", out, *session.posargs)
'''


def write_starter(folder: Path) -> dict[str, bool]:
    """Each file's name, and whether it was written. One that exists is left as it is."""
    matrix = _MATRIX.format(
        script=json.dumps(_script(folder), ensure_ascii=False),
        include=_include(folder),
        default=load_matrix(bundled_folder() / "matrix.toml").default_stack,
    )
    written = {}
    for name, text in {"matrix.toml": matrix, "noxfile.py": _NOXFILE}.items():
        try:
            with (folder / name).open("x", encoding="utf-8") as file:
                written[name] = bool(file.write(text))
        except FileExistsError:
            written[name] = False
    return written


def _script(folder: Path) -> str:
    scripts = [p for pattern in ("train.py", "main.py", "*train*.py") for p in folder.glob(pattern)]
    return scripts[0].name if scripts else "train.py"


def _include(folder: Path) -> str:
    files = {path.name.lower(): path for path in folder.iterdir()}
    problem = ""
    for path in filter(None, map(files.get, ("requirements.txt", "pyproject.toml"))):
        try:
            read_requirements(path)
        except BadInput as error:
            problem = problem or f"# Not included: {' '.join(str(error).split())}\n"
        else:
            return f'{problem}include = ["{path.name}"]'
    return f'{problem}# include = ["requirements.txt"]'
