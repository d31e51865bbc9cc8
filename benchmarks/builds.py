"""From empty caches to a verdict, against pixi and against a plain noxfile with pip or uv."""

import json
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import msgspec

from benchmarks import pixi
from benchmarks.measure import RLHARNESS, ROUNDS, Row, measure, processor_seconds
from rlharness import load_matrix, read_results
from rlharness.environments.export import export
from rlharness.locking.lockfiles import current_lock
from rlharness.model.progress import silent
from rlharness.model.targets import CPU
from rlharness.registries import conda
from rlharness.registries.sources import Sources
from rlharness.system.cache import disk_use
from rlharness.system.files import bundled_folder

ACME, ONE_APART = "3.9-jax0.3.25", "3.9-chex0.1.6"
IMPORT = ["-c", "import acme.agents.jax.dqn"]
FIVE = ["3.12-jax0.11.2", "3.13-jax0.12.1", "3.12-jax0.6.2", "3.11-jax0.4.38", "3.10-jax0.4.3"]
THEIR_SMOKES = ["plain_jax/qrdqn", "plain_jax/d4pg"]


def _checkout(folder: Path) -> Path:
    for name in ("smoke", "lockfiles"):
        shutil.copytree(
            bundled_folder() / name, folder / name, ignore=shutil.ignore_patterns("*.pyc")
        )
    return Path(shutil.copy(bundled_folder() / "matrix.toml", folder))


def _prepare_peers(folder: Path, stacks: list[str], runs: list[list[str]]) -> None:
    """They get the same lock, and their interpreter and jaxlib ready-made."""
    peers = []
    for stack in map(load_matrix(folder / "matrix.toml").stack, stacks):
        lock, ready = current_lock(stack, CPU), folder / ".ready" / stack.id
        conda.install(lock.conda, ready, silent)
        pins = ready / "requirements.txt"
        pins.write_text(export(lock, Sources.of(stack, "cpu"), "requirements").text)
        variables = {"LD_LIBRARY_PATH": str(ready / "lib"), "JAX_PLATFORMS": "cpu"}
        peers.append(
            {"stack": stack.id, "python": str(ready / "bin/python"), "requirements": str(pins)}
            | {"patches": msgspec.to_builtins(lock.patches), "runs": runs, "variables": variables}
        )
    (folder / "peers.json").write_text(json.dumps(peers))
    shutil.copy(Path(__file__).with_name("peer_noxfile.py"), folder / "noxfile.py")


def _peer(folder: Path, backend: str, variables: dict[str, str] | None = None) -> float:
    caches = {"PIP_CACHE_DIR": str(folder / ".pip"), "UV_CACHE_DIR": str(folder / ".uv")}
    return measure(
        [sys.executable, "-m", "nox", "-fb", backend], folder, caches | (variables or {})
    )


def _ours(folder: Path, *arguments: str) -> float:
    caches = {"RLHARNESS_CACHE": str(folder / ".cache")}
    caches["UV_CACHE_DIR"] = str(folder / ".cache/downloads/uv")
    return measure([*RLHARNESS, *arguments], folder, caches)


def _environment(folder: Path, name: str) -> float:
    """`env`, and the first import in what it made."""
    made = _ours(folder, "env", ACME, name)
    return made + measure([folder / name / "bin/python", *IMPORT], folder, {"JAX_PLATFORMS": "cpu"})


def warm_acme(folder: Path) -> Iterator[Row]:
    """The rounds take turns, so that a slow spell of the machine hits every side."""
    _checkout(folder)
    _prepare_peers(folder, [ACME], [IMPORT])
    sides: dict[str, Callable[[], float]] = {
        "ours": lambda: _environment(folder, ".env"),
        "copy": lambda: _peer(folder, "uv", {"UV_LINK_MODE": "copy"}),
        "default": lambda: _peer(folder, "uv"),
    }
    sides["ours"]()
    sides["default"]()
    seconds, work = defaultdict(list), defaultdict(list)
    for _ in range(ROUNDS):
        for side, run in sides.items():
            for made in (".env", ".nox"):
                shutil.rmtree(folder / made, ignore_errors=True)
            before = processor_seconds()
            seconds[side].append(run())
            work[side].append(processor_seconds() - before)
    ours, copy, default = (median(seconds[side]) for side in sides)
    yield Row("`env` of Acme and its import, warm / uv --link-mode=copy", ours, copy, 0.8)
    yield Row("  their processor time", median(work["ours"]), median(work["copy"]), None)
    yield Row("  warm / uv with its default links", ours, default, None)


def acme(folder: Path) -> Iterator[Row]:
    matrix = _checkout(folder)
    _prepare_peers(folder, [ACME], [IMPORT])
    cold, whole = _environment(folder, ".first"), disk_use(folder / ".cache", set())
    text = matrix.read_text().replace(
        'smokes = ["dopamine_jax/qdagger"]', 'smokes = ["dopamine_jax/qdagger", "import"]'
    )
    matrix.write_text(f"{text}\n[smokes.import]\ncommand = {json.dumps(['python', *IMPORT])}\n")
    _ours(folder, "smoke", "import", "--stack", ONE_APART)
    two = disk_use(folder / ".cache", set())
    yield Row(
        "cache with a second stack, one package apart / with one",
        two / 1e6,
        whole / 1e6,
        1.05,
        "MB",
    )
    for backend, name, at_most in (("uv", "uv", 1), ("venv", "pip", None)):
        work = f"`env` of Acme and its import, cold / nox with {name}"
        yield Row(work, cold, _peer(folder, backend), at_most)


def against_pixi(folder: Path) -> Iterator[Row]:
    """Unlike the noxfiles, pixi installs the interpreter and jaxlib too."""
    if not (program := shutil.which("pixi")):
        sys.exit("this benchmark needs pixi on PATH: conda-forge has it")
    stack = load_matrix(_checkout(folder)).stack(ACME)
    lock = current_lock(stack, CPU)
    pixi.write_workspace(lock, Sources.of(stack, "cpu"), workspace := folder / "pixi")
    started = processor_seconds()
    ours, between = _environment(folder, ".env"), processor_seconds()
    theirs = pixi.install_and_run(program, lock, workspace, IMPORT)
    yield Row("`env` of Acme and its import, cold / pixi", ours, theirs, 1)
    yield Row("  their processor time", between - started, processor_seconds() - between, None)


def five_stacks(folder: Path) -> Iterator[Row]:
    _checkout(folder)
    _prepare_peers(
        folder, FIVE, [["-m", f"smoke.{name.replace('/', '.')}"] for name in THEIR_SMOKES]
    )
    run = ["smoke", *THEIR_SMOKES, *(f"--stack={stack}" for stack in FIVE)]
    rounds = []
    for _ in range(ROUNDS):
        for cache in (".cache", ".uv", ".nox"):
            shutil.rmtree(folder / cache, ignore_errors=True)
        before = processor_seconds()
        ours, between = _ours(folder, *run), processor_seconds()
        rounds.append((ours, _peer(folder, "uv"), between - before, processor_seconds() - between))
        yield Row(f"five stacks, round {len(rounds)}", *rounds[-1][:2], None)
    cold, peer, our_work, their_work = map(median, zip(*rounds, strict=True))
    yield Row("five stacks, two smokes each, cold / nox with uv", cold, peer, 0.6)
    yield Row("  their processor time", our_work, their_work, None)
    with (folder / "smoke/plain_jax/qrdqn.py").open("a") as file:
        file.write("# changed\n")
    changed = _ours(folder, *run, "--changed")
    ran = sum(not cell.reused for cell in read_results(folder / "reports/local/results.json").cells)
    yield Row(
        "  --changed after one smoke changed: cells run / touched", ran, len(FIVE), 1, "cells"
    )
    yield Row("  its time / the cold run's", changed, cold, None)
