"""What the harness adds to a smoke, and what a smoke adds to its framework's import."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measure import RLHARNESS, ROUNDS, Row, measure
from rlharness import Selection, load_matrix, plan, run_cell
from rlharness.environments.cached import cached_environment
from rlharness.locking.lockfiles import current_lock
from rlharness.model.stacks import Stack
from rlharness.model.targets import CPU
from rlharness.registries.sources import Sources
from rlharness.system.files import bundled_folder

# Each learning smoke, on one of its stacks.
LEARNING = {
    "3.12-jax0.11.2": [
        f"plain_jax/{a}" for a in ("qrdqn", "mogmpo", "apex", "d4pg", "qdagger", "qrdqn_pixels")
    ],
    "3.12-gymnax1.1.0": ["flax_jax/ppo_gymnax"],
    "3.12-brax0.14.2": ["brax/ppo"],
    "3.12-jax0.11.2-torch": ["sb3/qrdqn", "jax_torch/qrdqn_pixels"],
    "3.12-dopamine4.1.2": ["dopamine_jax/qrdqn"],
    "3.9-jax0.3.25": [
        *("acme_jax/qrdqn", "acme_jax/qrdqn_launchpad", "acme_jax/qrdqn_launchpad_processes"),
        *("acme_jax/mogmpo", "acme_tf/d4pg", "dopamine_jax/qdagger"),
    ],
    "3.10-ray2.8.1": ["rllib/apex", "rllib/apex_local"],
    "3.10-ray2.8.1-torch": ["rllib/apex_torch"],
    "3.12-ray2.61.0": ["rllib/dqn_distributed"],
}


def _bare(stack: Stack, folder: Path, *arguments: str) -> float:
    with cached_environment(current_lock(stack, CPU), Sources.of(stack, "cpu")) as interpreter:
        variables = {"PYTHONPATH": str(bundled_folder()), "JAX_PLATFORMS": "cpu"}
        variables |= interpreter.variables
        return measure([interpreter.executable, *arguments], folder, variables)


def overhead(folder: Path) -> Iterator[Row]:
    """The whole command, from its start to its written reports."""
    matrix = load_matrix(bundled_folder() / "matrix.toml")
    stack = matrix.stack("3.12-jax0.11.2")
    rounds = [
        (
            measure([*RLHARNESS, "smoke", "qrdqn"], folder),
            _bare(stack, folder, "-m", "smoke.plain_jax.qrdqn"),
        )
        for _ in range(ROUNDS + 1)
    ]
    ours, bare = map(median, zip(*rounds[1:], strict=True))
    yield Row(
        "a cell whose environment exists / the bare script", ours, bare, max(1.05, 1 + 0.5 / bare)
    )


def against_imports(folder: Path) -> Iterator[Row]:
    matrix = load_matrix(bundled_folder() / "matrix.toml")
    for stack_id, smokes in LEARNING.items():
        imports: dict[str, float] = {}
        for cell in plan(matrix, Selection(names=smokes, stacks=[stack_id])):
            statement = f"import {', '.join(cell.smoke.imports)}"
            if statement not in imports:
                # The faster of two, since the first may have compiled the bytecode.
                timed = (_bare(matrix.stack(stack_id), folder, "-c", statement) for _ in range(2))
                imports[statement] = min(timed)
            result = run_cell(cell, folder)
            if result.outcome != "pass":
                raise SystemExit(f"{cell.label}: {result.detail}")
            took = result.seconds.startup + result.seconds.train
            yield Row(f"{cell.smoke.name} / its import", took, imports[statement], 10)
