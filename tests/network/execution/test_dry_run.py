"""Dry runs of real CUDA locks, sound and broken on purpose. Each slow one takes gigabytes."""

import json
import sys

import pytest

from support import rlharness, run_own_smoke, smoke, write

DRY = ("--device", "cuda", "--dry-run")
# The callback cannot be saved, so the dry run has to take the loop inside.
JAX_UPDATE = """
import jax, jax.numpy as jnp

@jax.jit
def train(weights):
    step = lambda w, _: (w - jax.grad(lambda w: jnp.tanh(w @ w).sum())(w), None)
    weights, _ = jax.lax.scan(step, weights, None, length=3)
    jax.debug.print("{}", weights.sum())
    return weights

@jax.jit
def simulate(state):  # it is larger, and takes a gradient too
    state = jax.grad(jnp.sum)(state)
    for _ in range(100):
        state = jnp.sin(state)
    return state

simulate(train(jnp.ones((8, 8))))
"""


def dry_run(folder, base, cuda, *flags, code=JAX_UPDATE):
    write(folder / "train.py", code)
    stack = f'[stacks.mine]\nextends = "{base}"\nsmokes = ["train"]\ncuda = {cuda}\n'
    write(folder / "matrix.toml", f'[smokes.train]\ncommand = ["python", "train.py"]\n{stack}')
    exit_code, (cell,) = smoke(*DRY, *flags, cwd=folder, env={"CUDA_VISIBLE_DEVICES": ""})
    assert cell["outcome"] == "not-run"
    return exit_code, cell


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dry-run"], "add --device cuda"),
        (["--device", "cuda", "--card", "v100"], "needs --dry-run"),
        ([*DRY, "--card", "sm_90"], "give a compute capability such as 8.6"),
    ],
)
def test_flags_that_do_not_fit_are_refused(tmp_path, flags, message):
    done = rlharness("smoke", "qrdqn", *flags, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_command_that_uses_no_framework_proves_nothing(tmp_path):
    exit_code, cell = run_own_smoke(tmp_path, "print(1)", "", *DRY)
    assert (exit_code, cell["reason"], cell["dry_run"]) == (3, "dry-run-incomplete", None)


def test_doctor_imports_a_framework_only_where_a_gpu_is_wanted(tmp_path):
    write(tmp_path / "site/torch.py", "raise ImportError('libcudnn.so.9: cannot open')")

    def doctor(*flags):
        env = {"PYTHONPATH": str(tmp_path / "site"), "PATH": str(tmp_path)}
        arguments = ["--python", sys.executable, "--offline", "--json", *flags]
        return json.loads(rlharness("doctor", *arguments, cwd=tmp_path, env=env).stdout)

    assert "cuda" not in doctor()
    broken, absent = [x["explanation"] for x in doctor("--device", "cuda")["findings"][-2:]]
    assert broken == "PyTorch does not load: ImportError: libcudnn.so.9: cannot open."
    assert absent.startswith("no NVIDIA GPU was found")


@pytest.mark.slow
def test_cuda_13_compiles_for_blackwell_and_not_for_a_v100(tmp_path):
    exit_code, cell = dry_run(tmp_path, "3.12-jax0.11.2", "true")
    assert (exit_code, cell["dry_run"]["update"]) == (0, "train"), cell["detail"]
    assert cell["dry_run"]["compiled_for"] == ["7.5", "8.0", "9.0", "10.0", "12.0"]
    exit_code, cell = dry_run(tmp_path, "3.12-jax0.11.2", "true", "--card", "V100")
    assert exit_code == 1
    assert "has no code for 7.0 (V100)" in cell["detail"]


@pytest.mark.slow
def test_pytorchs_cuda_12_1_fails_for_blackwell(tmp_path):
    base, code = "3.10-ray2.8.1-torch", "import torch"
    exit_code, cell = dry_run(tmp_path, base, "true", "--card", "12.0", code=code)
    assert (exit_code, cell["dry_run"]["compiled_for"]) == (1, ["7.5", "8.0", "9.0"])
    assert "torch==2.1.2 has no code for 12.0 (RTX 5090)" in cell["detail"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ('overrides = ["nvidia-cudnn-cu12==9.6.0.74"]', "built for cuDNN 9.8, and 9.6.0 is loaded"),
        ('exclude = ["nvidia-cufft-cu12"]', "cannot load libcufft.so.11"),
        ('exclude = ["nvidia-cuda-nvcc-cu12"]', "ptxas"),  # it finds none, or the system's
    ],
)
def test_a_broken_lock_fails_though_it_trains_on_the_cpu(tmp_path, damage, problem):
    cuda = f'{{ requirements = ["jax[cuda12]"], {damage} }}'
    exit_code, cell = dry_run(tmp_path, "3.12-jax0.6.2", cuda)
    assert (exit_code, cell["dry_run"]["on_cpu"]) == (1, "pass"), cell["detail"]
    assert cell["dry_run"]["update"] in ("train", None)
    assert problem in cell["detail"]
