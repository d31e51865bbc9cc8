"""The files that `rlharness init` gives a project."""

import json
import os
import shlex
from pathlib import Path
from typing import NamedTuple

import msgspec
import tomlkit

from rlharness.commands.init.flags import flags_of
from rlharness.commands.init.stacks import propose_stacks
from rlharness.commands.init.trial import Proposal, in_earlier_logs, try_smoke
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.errors import BadInput, HarnessError
from rlharness.model.progress import Progress, silent
from rlharness.model.stacks import SEED
from rlharness.system.files import bundled_folder, create_file, replace_file

_MATRIX = """\
format = 1

# A smoke is a command, run in this folder. It passes if it exits with 0.
{smokes}
# {why}
{stacks}
# Or start from a stack that is known to train, and add your packages to it.
# [stacks.mine]
# extends = "{default}"
# requirements = ["tqdm"]
# smokes = {names}
"""
_METRIC = """\
# Better, demand that it learns: the last number that the pattern finds must reach a bound.
# metric = { pattern = 'return: (\\S+)', at-least = 150 }
"""
_UNTRIED = "an earlier run's logs; if the command writes those, remove the # before it"
_MOST_SCRIPTS = 30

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


class Request(NamedTuple):
    command: tuple[str, ...] = ()  # the training, if it is not to be guessed
    versions: int | None = None
    seconds: float = 30  # of the short run; with 0 there is none


class Starter(NamedTuple):
    files: dict[str, bool]  # whether each was written. One that exists is left as it is.
    findings: list[str]


def write_starter(folder: Path, request: Request, progress: Progress = silent) -> Starter:
    path = folder / "matrix.toml"
    if path.is_file() and not path.is_symlink() and not path.stat().st_size:
        path.unlink()  # it holds nothing to keep, and no command can use it
    if os.path.lexists(path) and (request.command or request.versions):
        raise BadInput("matrix.toml exists, and init overwrites nothing: edit it, or move it away")
    findings: list[str] = []
    text = "" if os.path.lexists(path) else _matrix(folder, request, findings)
    files = {"matrix.toml": text, "noxfile.py": _NOXFILE}
    written = {name: create_file(folder / name, text.encode()) for name, text in files.items()}
    if _METRIC in text:
        proposal = _find_metric(path, request, findings, progress)
        if proposal and path.read_bytes() == text.encode():
            replace_file(path, text.replace(_METRIC, _metric_lines(proposal)))
    return Starter(written, findings)


def _find_metric(
    path: Path, request: Request, findings: list[str], progress: Progress
) -> Proposal | None:
    """A script is run only if the user named it, or its seed flag shows it to be a training."""
    proposal = None
    try:
        matrix = load_matrix(path)
        smoke, stack = matrix.smokes["train"], next(iter(matrix.stacks.values()))
        if request.seconds and (request.command or SEED in smoke.placeholders):
            proposal, problem, was_stopped = try_smoke(smoke, stack, request.seconds, progress)
            if problem:
                findings.append(f"a short run in the stack {stack.id} failed: {problem}")
                findings.append("`rlharness smoke` will look for the cause, and show the log")
            elif was_stopped:
                findings.append(
                    f"it was still running after {request.seconds:g} s: if it would pass its "
                    "`timeout`, give the command fewer steps"
                )
            if not (proposal or problem):
                findings.append("a short run logged nothing that looks like a return")
    except HarnessError as error:
        findings.append(f"there was no short run: {error}")
    if proposal := proposal or in_earlier_logs(path.parent.absolute()):
        whence = "a short run; raise its bound" if proposal.is_tried else _UNTRIED
        name = proposal.metric.name or "a printed number"
        findings.append(
            f"metric: {name}, which went from {proposal.first:.4g} to {proposal.score:.4g} in "
            f"{whence}"
        )
    return proposal


def _metric_lines(proposal: Proposal) -> str:
    table = tomlkit.inline_table()
    for key, value in msgspec.to_builtins(proposal.metric).items():
        table[key] = tomlkit.string(value, literal=True) if key == "pattern" else value
    keys = table.as_string()[1:-1].strip()
    others = f"# It also logs {', '.join(map(ascii, proposal.others))}.\n" * bool(proposal.others)
    return (
        "# The bound is only the lowest value that was seen. Raise it, to demand that it learns.\n"
        f"{others}{'' if proposal.is_tried else '# '}metric = {{ {keys} }}\n"
    )


def _matrix(folder: Path, request: Request, findings: list[str]) -> str:
    commands = _commands(folder, request.command)
    if "train" in commands:
        flags = flags_of(folder.absolute(), commands["train"])
        commands["train"] = flags.added_to(commands["train"])
        findings.append(f"command: {shlex.join(commands['train'])}")
        if not any(SEED in word for word in commands["train"]):
            findings.append(f"found no seed flag: put {SEED} where the command takes its seed")
    why, stacks = propose_stacks(folder, request.versions, has_tests="tests" in commands)
    findings += why
    return _MATRIX.format(
        smokes="\n".join(
            _table(f"smokes.{name}", {"command": command, "timeout": 300})
            + _METRIC * (name == "train")
            for name, command in commands.items()
        ),
        why="\n# ".join(why),
        stacks="\n".join(
            _table(f'stacks."{name}"', keys | {"smokes": list(commands)})
            for name, keys in stacks.items()
        ),
        default=load_matrix(bundled_folder() / "matrix.toml").default_stack,
        names=json.dumps(list(commands)),
    )


def _table(name: str, keys: dict[str, object]) -> str:
    def text(value: object) -> str:
        is_long = len(str(value)) > 80 and not name.startswith("smokes")
        indent = 4 if is_long else None
        return json.dumps(value, ensure_ascii=False, indent=indent)

    return f"[{name}]\n" + "".join(f"{key} = {text(x)}\n" for key, x in keys.items() if x)


def _commands(folder: Path, given: tuple[str, ...]) -> dict[str, list[str]]:
    """A smoke for the training script, and one for the tests. If one is given, only that."""
    if given:
        for word in given[:2]:
            if word.endswith(".py") and not (folder / word).is_file():
                raise BadInput(f"there is no {word} here: run init in the project's folder")
        return {"train": ["python"] * given[0].endswith(".py") + list(given)}
    patterns = ("train.py", "main.py", "*train*.py", "scripts/train*.py", "examples/train*.py")
    named = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
    others = sorted(folder.glob("*.py"))[:_MOST_SCRIPTS] + sorted(folder.glob("[!.]*/train.py"))
    scripts = [
        path.relative_to(folder).as_posix()
        for path in (*named, *others)
        if not {"test", "eval", "enjoy", "plot"} & set(path.stem.split("_"))
    ]
    seeded = (script for script in scripts if flags_of(folder.absolute(), [script]).seed)
    script = next((x for x in scripts[:1] if folder / x in named), None) or next(seeded, None)
    tests = ("test_*.py", "*_test.py", "test*/**/*.py", "[!.]*/test_*.py", "[!.]*/*_test.py")
    commands = {}
    if any(next(folder.glob(pattern), None) for pattern in tests):
        commands["tests"] = ["python", "-m", "pytest", "-x", "-q"]
    if script or not commands:
        commands = {"train": ["python", script or "train.py"], **commands}
    return commands
