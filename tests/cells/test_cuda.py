"""The harness's side of CUDA cells. A script stands in for nvidia-smi."""

import os
import sys

import pytest

from support import own_smoke, run_own_smoke, smoke, write

LEARNER = """
import numpy as np
from smoke.events import Run
run = Run(None)
for weight in (1, 2):
    run.parameters([np.full(2, weight)], [DEVICE])
run.updates(1, 0.5)
if ERROR is not None:
    run.agreement((1.0, [np.ones(3) * (1 + ERROR)]), (1.0, [np.ones(3)]))
"""


def machine(folder, cards=1, driver="580.65.06", visible=None):
    rows = "".join(f"echo '{n}, GPU-{n}{n}, Test Card, {driver}'\n" for n in range(cards))
    write(folder / "bin/nvidia-smi", f"#!/bin/sh\n{rows or 'exit 9'}").chmod(0o755)
    visible = ",".join(map(str, range(cards))) if visible is None else visible
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": visible}


@pytest.mark.parametrize(
    ("setup", "reason", "remedy"),
    [
        ({"cards": 0}, "no-gpu", "--device cpu"),
        ({"visible": ""}, "no-gpu", "CUDA_VISIBLE_DEVICES"),
        ({"visible": "-1,0"}, "no-gpu", "CUDA_VISIBLE_DEVICES"),
        ({"driver": "535.104.05"}, "driver-too-old", "driver 580 or newer"),
    ],
)
def test_an_unfit_machine_is_found_before_any_download(tmp_path, setup, reason, remedy):
    env = machine(tmp_path, **setup) | {"RLHARNESS_CACHE": str(tmp_path / "cache")}
    exit_code, (cell,) = smoke("qrdqn", "--device", "cuda", cwd=tmp_path, env=env)
    assert (exit_code, cell["outcome"], cell["reason"]) == (3, "not-run", reason)
    assert remedy in cell["detail"]
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("device", "error", "detail"),
    [
        ("cuda", 1e-6, None),
        ("cpu", 0, "the parameters lived on cpu, not on cuda"),
        ("cuda", 0.01, "the gradient differs from the CPU's by 1.0e-02, over 1e-03"),
        ("cuda", "float('nan')", "the gradient differs from the CPU's by nan, over 1e-03"),
        ("cuda", None, "it did not compare a loss and gradient with the CPU's"),
    ],
)
def test_a_cuda_pass_needs_placement_and_agreement(tmp_path, device, error, detail):
    code = f"DEVICE, ERROR = {device!r}, {error}{LEARNER}"
    env = machine(tmp_path)
    _, cell = run_own_smoke(tmp_path, code, "", "--device", "cuda", module=True, env=env)
    assert (cell["reason"], cell["detail"]) == (detail and "wrong-device", detail)
    assert (cell["hardware"]["gpu"], cell["hardware"]["driver"]) == ("Test Card", "580.65.06")


def test_a_command_that_falls_back_is_on_the_wrong_device(tmp_path):
    code = "print('WARNING: No GPU/TPU found, falling back to CPU.')"
    _, cell = run_own_smoke(tmp_path, code, "", "--device", "cuda", env=machine(tmp_path))
    assert cell["reason"] == "wrong-device"


def test_cards_are_shared_out_and_not_preallocated(tmp_path):
    code = """
    import glob, os, time
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    open(os.environ["CUDA_VISIBLE_DEVICES"], "w")
    while len(glob.glob("GPU-*")) < 2:
        time.sleep(0.01)
    """
    own_smoke(tmp_path, code, "timeout = 60")
    arguments = ["--python", sys.executable, "--device", "cuda", "--seeds", 2, "--jobs", 2]
    assert smoke(*arguments, cwd=tmp_path, env=machine(tmp_path, 3, visible="2,GPU-00"))[0] == 0
    assert sorted(path.name for path in tmp_path.glob("GPU-*")) == ["GPU-00", "GPU-22"]
