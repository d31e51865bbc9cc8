"""What ships: the matrix, its locks, the smokes on real frameworks, and the wheel."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

import rlharness as public
from rlharness.environments.cached import cached_environment
from rlharness.locking.lockfiles import current_lock, in_locking_order
from rlharness.model.targets import CPU, Target
from rlharness.process.supervised import Supervised
from rlharness.registries.sources import Sources
from support import ROOT, rlharness, smoke

MATRIX = public.load_matrix(ROOT / "matrix.toml")


def test_every_lock_is_current_fully_hashed_and_names_no_registry():
    assert rlharness("lock", "--check", cwd=ROOT).returncode == 0
    paths = {s.lock_path(t): (s, t) for s, t in in_locking_order(MATRIX, [], writing=False)}
    assert set(ROOT.glob("lockfiles/*")) == set(paths)
    for path, (stack, target) in paths.items():
        assert "://" not in path.read_text()
        for package in current_lock(stack, target).pypi:
            assert package.sha256, (path.name, package.name)
            assert bool(package.build) == package.source, (path.name, package.name)


def test_a_stack_holds_the_versions_that_its_id_names():
    packages = {"tfp": "tensorflow-probability", "reverb": "dm-reverb"}
    packages |= {"dopamine": "dopamine-rl", "sb3-": "sb3-contrib"}
    for stack in MATRIX.stacks.values():
        for device in stack.devices:
            lock = current_lock(stack, Target(device=device))
            assert stack.id.startswith(f"{lock.python_minor}-")
            for name, version in re.findall(r"-(sb3-|[a-z]+)([\d.]+)", stack.id):
                assert f"{lock.versions[packages.get(name, name)]}.".startswith(f"{version}.")


def test_no_lock_holds_an_opencv_that_needs_a_desktop():
    for stack in MATRIX.stacks.values():
        for device in stack.devices:
            versions = current_lock(stack, Target(device=device)).versions
            assert not {"opencv-python", "opencv-contrib-python"} & versions.keys(), stack.id


def test_no_cpu_lock_downloads_cuda():
    for stack in MATRIX.stacks.values():
        lock = current_lock(stack, CPU)
        names = [one.name for one in lock.pypi] + [one.file for one in lock.conda]
        assert not [name for name in names if re.search("nvidia|cuda|cudnn|triton", name)], stack.id


def test_every_smoke_is_a_file_that_some_stack_runs_and_never_imports_the_harness():
    assert {name for stack in MATRIX.stacks.values() for name in stack.smokes} == set(MATRIX.smokes)
    for entry in MATRIX.smokes.values():
        assert (ROOT / f"{entry.module.replace('.', '/')}.py").is_file()
        for _, _, module, _ in filter(None, (entry.save, entry.load)):
            assert (ROOT / f"{module.replace('.', '/')}.py").is_file()
    for path in ROOT.glob("smoke/**/*.py"):
        assert not re.search(r"(import|from) rlharness", path.read_text())


def test_the_default_stack_learns_and_does_not_when_frozen(tmp_path):
    (cell,) = public.plan(MATRIX, public.Selection(names=["QR-DQN"]))
    result = public.run_cell(cell, tmp_path)
    assert (result.outcome, result.proof) == ("pass", "learned"), result.detail
    assert result.packages == current_lock(cell.stack, CPU).versions
    exit_code, (frozen,) = smoke("qrdqn", "--control", "frozen", cwd=tmp_path)
    assert (exit_code, frozen["reason"]) == (1, "no-learning")
    assert frozen["updates"] > 0
    assert frozen["return_after"] < frozen["threshold"]


@pytest.mark.parametrize(
    ("stack", "files"),
    [
        ("3.12-jax0.11.2", "plain"),
        ("3.9-jax0.3.25", "acme"),
        ("3.9-simulators", "balloon"),
        ("3.12-sb3-2.9.2", "torch"),
    ],
)
@pytest.mark.slow
def test_the_smokes_own_tests_pass_in_their_stack(tmp_path, stack, files):
    stack = MATRIX.stack(stack)
    with cached_environment(current_lock(stack, CPU), Sources.of(stack, "cpu")) as interpreter:
        command = [interpreter.executable, "-m", "unittest", "discover", "-s", "tests/in_stack"]
        variables = interpreter.variables | {"HOME": str(tmp_path), "JAX_PLATFORMS": "cpu"}
        with Supervised(
            [*command, "-p", f"test_{files}_*.py"], variables=variables, folder=ROOT, isolate=True
        ) as process:
            output = b"".join(process.output()).decode()
    assert process.exit_code == 0, output
    assert re.search(r"Ran [1-9]", output)


@pytest.mark.slow
def test_a_jupyter_kernel_imports_reverb_and_the_example_without_activate(tmp_path):
    done = rlharness("env", "3.9-jax0.3.25", "e", "--with", "ipykernel", cwd=tmp_path)
    assert "example of qrdqn: cd e/examples && python -m smoke.acme_jax.qrdqn" in done.stdout
    code = """
from jupyter_client.manager import run_kernel
with run_kernel(startup_timeout=300) as client:
    reply = client.execute_interactive("import reverb, smoke.acme_jax.qrdqn", timeout=300)
assert reply["content"]["status"] == "ok"
"""
    with Supervised(
        [tmp_path / "e/bin/python", "-c", code],
        variables={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"},
        folder=tmp_path / "e/examples",
        isolate=True,
    ) as process:
        output = b"".join(process.output()).decode()
    assert process.exit_code == 0, output
    shutil.rmtree(tmp_path / "e")


@pytest.mark.slow
def test_the_stacks_need_no_library_that_a_server_lacks():
    command = [sys.executable, "tools/system_libraries.py", "3.12-jax0.11.2", "3.9-jax0.3.25"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(re.findall(r"cpu: 0 of [1-9]\d* needs", done.stdout)) == 2


def test_the_wheel_works_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.partition("/")[0].partition("-")[0] for name in wheel.namelist()} == {
            "rlharness"
        }
        wheel.extractall(tmp_path / "site")
    bundled = tmp_path / "site/rlharness/bundled"
    assert (bundled / "smoke/dopamine_jax/qdagger.gin").is_file()
    (bundled / "lockfiles/3.7-jax0.3.25.cpu.toml").unlink()  # to see that it reads its own
    env = {"PYTHONPATH": str(tmp_path / "site")}
    checked = rlharness("lock", "--check", cwd=tmp_path, env=env).stderr
    assert re.findall(r"(\S+): (?:missing|stale)", checked) == ["lockfiles/3.7-jax0.3.25.cpu.toml"]


def test_the_nightly_has_one_job_for_each_stack():
    done = subprocess.run(
        [sys.executable, ".ci/nightly_plan.py"],
        cwd=ROOT,
        check=True,
        capture_output=True,
        text=True,
    )
    outputs = dict(line.split("=", 1) for line in done.stdout.splitlines())
    for device in ("cpu", "cuda"):
        expected = [stack.id for stack in MATRIX.stacks.values() if device in stack.devices]
        assert sorted(job["stack"] for job in json.loads(outputs[device])) == sorted(expected)
    assert outputs["newest"].startswith("3.13-jax")


def test_the_cpu_image_holds_every_agent_on_its_real_framework():
    baked = re.search(r'ARG STACKS="(.*)"', (ROOT / "Dockerfile.cpu").read_text())[1].split()
    stacks = [MATRIX.stack(name) for name in baked]
    assert MATRIX.default_stack in baked
    assert {name for stack in stacks for name in stack.smokes if name not in stack.expect} >= {
        *("acme_jax/qrdqn", "acme_jax/mogmpo", "acme_tf/d4pg"),
        *("dopamine_jax/qdagger", "rllib/apex"),
    }


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_an_images_stack_layer_gets_the_installer_and_no_other_code(tmp_path, device):
    stage = (
        (ROOT / f"Dockerfile.{device}").read_text().partition("AS stacks")[2].partition("RUN")[0]
    )
    (package := tmp_path / "rlharness").mkdir()
    (package / "__init__.py").touch()  # so that it hides the installed one
    for name in re.findall(r"harness/rlharness/(\S+)", stage):
        (package / name).symlink_to(ROOT / "harness/rlharness" / name)
    assert not {"cells", "cli", "diagnosis", "reports", "knowledge"} & {
        p.name for p in package.iterdir()
    }
    modules = ", ".join(
        f"rlharness.environments.{n}" for n in ("prebuild", "install", "existing", "bytecode")
    )
    subprocess.run([sys.executable, "-c", f"import {modules}"], cwd=tmp_path, check=True)
