"""The harness's side of CUDA cells. A script stands in for nvidia-smi."""

import os
import sys

import pytest

from rlharness.model.errors import CannotRun
from rlharness.system.gpus import usable_gpus
from support import own_smoke, rlharness, run_own_smoke, smoke, tiny_project, wheel, write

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


# It lists the processes that have made a file `on-UUID-PID`.
NVIDIA_SMI = """\
#!/bin/sh
case "$1" in
*compute-apps*) cd {folder}; ls on-* | sed -E 's/on-(.*)-([0-9]+)/\\1, \\2, python/'; exit ;;
*compute_cap*) test {reports_capability} = True || exit 2 ;;
esac
{rows}
"""
# A library by the driver's name, loaded as a framework would load it.
LOADS_DRIVER = """
import ctypes, os, shutil, time
(library,) = {line.split()[-1] for line in open("/proc/self/maps") if "/libffi" in line}
ctypes.CDLL(shutil.copy(library, os.environ["TMPDIR"] + "/libcuda.so.1"))
"""
USES_GPU = f"""{LOADS_DRIVER}
open(mark := f"on-{{os.environ['CUDA_VISIBLE_DEVICES']}}-{{os.getpid()}}", "w")
time.sleep(2)
"""
# What the harness asks of PyTorch as a process ends.
TORCH = """
import sys, types
cuda = types.SimpleNamespace(is_initialized=lambda: True, max_memory_reserved=lambda: {reserved})
sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)
"""


def machine(folder, cards=1, driver="580.65.06", visible=None, mode="Default", capability="9.0"):
    each = capability.split() or [""]
    rows = [
        f"echo '{n}, GPU-{n}{n}, Test Card, {driver}, {mode}, {each[n % len(each)]}'"
        for n in range(cards)
    ]
    script = NVIDIA_SMI.format(
        folder=folder, reports_capability=bool(capability), rows="\n".join(rows) or "exit 9"
    )
    write(folder / "bin/nvidia-smi", script).chmod(0o755)
    return {
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(cards))) if visible is None else visible,
        "TMPDIR": str(folder),  # where runs agree on who has which GPU
    }


@pytest.mark.parametrize(
    ("setup", "reason", "remedy"),
    [
        ({"cards": 0}, "no-gpu", "--device cpu"),
        ({"visible": ""}, "no-gpu", "CUDA_VISIBLE_DEVICES"),
        ({"visible": "-1,0"}, "no-gpu", "CUDA_VISIBLE_DEVICES"),
        ({"driver": "535.104.05"}, "driver-too-old", "driver 580 or newer"),
        ({"mode": "Prohibited"}, "no-gpu", "compute mode"),
        ({"capability": "7.0"}, "gpu-too-old", "compute capability 7.5 or more"),
    ],
)
def test_an_unfit_machine_is_found_before_any_download(tmp_path, setup, reason, remedy):
    env = machine(tmp_path, **setup) | {"RLHARNESS_CACHE": str(tmp_path / "cache")}
    exit_code, (cell,) = smoke("qrdqn", "--device", "cuda", cwd=tmp_path, env=env)
    assert (exit_code, cell["outcome"], cell["reason"]) == (3, "not-run", reason)
    assert remedy in cell["detail"]
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("chosen", "capability", "reason", "fitting"),
    [
        (
            ["rllib/apex_torch", "--stack", "3.10-ray2.8.1-torch"],
            "12.0",
            "gpu-too-new",
            "`rllib/dqn_distributed --stack 3.12-ray2.61.0`",
        ),
        (["qrdqn", "--stack", "3.11-jax0.4.38"], "10.0", "gpu-too-new", "`--stack 3.12-jax0.11.2`"),
        (["qrdqn"], "7.0", "gpu-too-old", "`--stack 3.11-jax0.4.38`"),
    ],
)
def test_a_card_out_of_range_gets_a_stack_that_fits(tmp_path, chosen, capability, reason, fitting):
    env = machine(tmp_path, capability=capability) | {"RLHARNESS_CACHE": str(tmp_path / "cache")}
    exit_code, (cell,) = smoke(*chosen, "--device", "cuda", cwd=tmp_path, env=env)
    assert (exit_code, cell["outcome"], cell["reason"]) == (3, "not-run", reason)
    assert fitting in cell["detail"]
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


@pytest.mark.parametrize(
    ("packages", "capability", "usable"),
    [
        ({"nvidia-cudnn-cu12": "9.11.0.98"}, "7.0 7.5", ["GPU-11"]),
        ({"nvidia-cudnn-cu12": "9.6.0.74"}, "7.0 7.5", ["GPU-00", "GPU-11"]),
        ({"nvidia-cuda-runtime": "13.0.1"}, "12.0 6.1", ["GPU-00"]),
        ({"torch": "2.4.0", "nvidia-cuda-runtime-cu12": "12.1.105"}, "12.0 9.0", ["GPU-11"]),
        ({"torch": "2.7.1", "nvidia-cuda-runtime-cu12": "12.8.57"}, "12.0", ["GPU-00", "GPU-11"]),
        ({"nvidia-cuda-runtime": "13.0.1"}, "", ["GPU-00", "GPU-11"]),
        ({"nvidia-cuda-runtime-cu12": "12.2"}, "3.7", []),
    ],
)
def test_only_gpus_that_the_packages_support_are_used(
    tmp_path, monkeypatch, packages, capability, usable
):
    for name, value in machine(tmp_path, 2, capability=capability).items():
        monkeypatch.setenv(name, value)
    if usable:
        assert [gpu.uuid for gpu in usable_gpus(None, packages)] == usable
    else:
        with pytest.raises(CannotRun, match=r"5\.0 or more, and the Test Card has 3\.7"):
            usable_gpus(None, packages)


@pytest.mark.parametrize(
    ("code", "reason", "check"),
    [
        ("print(1)", "wrong-device", "none"),
        (LOADS_DRIVER, "gpu-unconfirmed", "none"),
        (LOADS_DRIVER + "print('No GPU/TPU found, falling back to CPU.')", "wrong-device", "none"),
        (LOADS_DRIVER + "print('Skipping registering GPU devices...')", "wrong-device", "none"),
        (USES_GPU + "print('Skipping registering GPU devices...')", None, "processes"),
        (USES_GPU + TORCH.format(reserved=0), "wrong-device", "none"),
        (USES_GPU + TORCH.format(reserved=512), None, "processes"),
        ("open('on-GPU-00-1', 'w'); import time; time.sleep(1)", "wrong-device", "none"),
    ],
)
def test_a_command_is_judged_by_what_its_own_processes_did(tmp_path, code, reason, check):
    _, cell = run_own_smoke(tmp_path, code, "", "--device", "cuda", env=machine(tmp_path))
    assert (cell["reason"], cell["device_check"]) == (reason, check)


@pytest.mark.usefixtures("shared_interpreter")
def test_tensorflows_notice_does_not_count_against_jax_nor_the_systems_cuda_reach_it(tmp_path):
    wheel(tmp_path / "wheels", "jax", "99")
    write(tmp_path / "bin/ptxas", "#!/bin/sh").chmod(0o755)
    code = f"""{LOADS_DRIVER}
assert "CUDA_ROOT" not in os.environ and not shutil.which("ptxas") and shutil.which("nvidia-smi")
print('Skipping registering GPU devices...')"""
    tiny_project(tmp_path, ["jax==99"], code, "cuda = { driver = 450 }")
    env = machine(tmp_path) | {"CUDA_ROOT": "/opt/cuda"}
    _, (cell,) = smoke("--device", "cuda", cwd=tmp_path, env=env)
    assert (cell["outcome"], cell["reason"]) == ("not-run", "gpu-unconfirmed"), cell["detail"]


def test_an_exclusive_gpu_takes_one_cell_at_a_time_and_none_beside_a_stranger(tmp_path):
    code = f"open('busy', 'x')\n{USES_GPU}os.remove('busy'); os.remove(mark)"
    own_smoke(tmp_path, code)
    env = machine(tmp_path, mode="Exclusive_Process")
    arguments = ["--python", sys.executable, "--device", "cuda", "--seeds", 3, "--jobs", 3]
    assert smoke(*arguments, cwd=tmp_path, env=env)[0] == 0
    (tmp_path / "on-GPU-00-1").touch()
    exit_code, cells = smoke(*arguments[:4], cwd=tmp_path, env=env)
    assert (exit_code, cells[0]["reason"]) == (3, "gpu-busy")


@pytest.mark.parametrize(("kernels", "reason"), [(24, None), (1, "hang")])
def test_compiling_kernels_is_no_hang_and_they_are_kept(tmp_path, kernels, reason):
    code = f"""
import os, time
os.makedirs(os.environ["CUDA_CACHE_PATH"], exist_ok=True)
for number in range({kernels}):
    open(f"{{os.environ['CUDA_CACHE_PATH']}}/{{number}}", "w").write("kernel")
    time.sleep({0.25 if kernels > 1 else 600})
DEVICE, ERROR = "cuda", 0{LEARNER}"""
    env = machine(tmp_path) | {"RLHARNESS_CACHE": str(tmp_path / ".cache")}
    entry = f"stall = {4 if kernels > 1 else 1}\ntimeout = 5"
    _, cell = run_own_smoke(tmp_path, code, entry, "--device", "cuda", module=True, env=env)
    assert cell["reason"] == reason
    assert len(list(tmp_path.glob(".cache/downloads/gpu-kernels/*/*"))) == kernels


def test_cards_are_shared_out_and_not_preallocated(tmp_path):
    code = f"""{USES_GPU}
import glob
assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
open(os.environ["CUDA_VISIBLE_DEVICES"], "w")
while len(glob.glob("GPU-*")) < 2:
    time.sleep(0.01)
"""
    own_smoke(tmp_path, code, "timeout = 60\ncores = 2")
    arguments = ["--python", sys.executable, "--device", "cuda", "--seeds", 2, "--jobs", 4]
    assert smoke(*arguments, cwd=tmp_path, env=machine(tmp_path, 3, visible="2,GPU-00"))[0] == 0
    assert sorted(path.name for path in tmp_path.glob("GPU-*")) == ["GPU-00", "GPU-22"]


@pytest.mark.usefixtures("shared_interpreter")
def test_revive_locks_for_cuda_and_needs_the_command_to_use_the_gpu(tmp_path):
    def revive(code, **setup):
        write(tmp_path / "project/train.py", code.replace('f"on-', f'f"{tmp_path}/on-'))
        arguments = ["revive", "project", "--device=cuda", "--python=3.12", "--", "train.py"]
        return rlharness(*arguments, cwd=tmp_path, env=machine(tmp_path, **setup))

    assert revive(USES_GPU, cards=0).returncode == 3
    assert "did not use the GPU" in revive("import time; time.sleep(2)").stdout
    assert revive(USES_GPU).returncode == 0
    assert rlharness("lock", "--check", cwd=tmp_path / "project-revived").returncode == 0
    assert (tmp_path / "project-revived/lockfiles/3.12-revived.cuda.toml").exists()
