"""What a job's process starts with: a scratch home, a copy of the smoke, its PATH and variables."""

import os
import re
import shutil
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rlharness.execution.job import Job
from rlharness.execution.numerics import stage_recorder
from rlharness.model.errors import NotInStack
from rlharness.model.interpreter import Interpreter
from rlharness.model.stacks import filled, with_variables
from rlharness.system.gpus import Gpu

# These would change what runs, or hand the smoke a registry's credentials.
_LEFT_OUT = (
    *("PYTHON", "PYTEST_", "VIRTUAL_ENV", "CONDA", "MAMBA_", "PIP_", "UV_", "XDG_", "LD_"),
    *("JAX_", "XLA_", "TF_", "RAY_", "RLHARNESS_"),
)
# These point at the machine's own CUDA, or change how it computes. An interpreter of the user's
# may need them, and a lock brings its own.
_SYSTEM_CUDA = re.compile(r"CUDA_(?!MPS_)|CUDNN_|CUBLAS_|NCCL_|NVIDIA_TF32|TRITON_|PYTORCH_")
_THIS_MACHINE = ("localhost", "127.0.0.1", "0.0.0.0", "::1")


class Launch(NamedTuple):
    command: list[str]
    folder: Path
    variables: dict[str, str]
    events: Path


def inherited_variables(*, is_locked: bool) -> dict[str, str]:
    """The user's variables that reach a run."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_LEFT_OUT) and not (is_locked and _SYSTEM_CUDA.match(name))
    }


def prepare_launch(job: Job, interpreter: Interpreter, gpu: Gpu | None, scratch: Path) -> Launch:
    smoke, home, events = job.smoke, scratch / "home", scratch / "events"
    home.mkdir()
    (out := scratch / "out").mkdir()
    is_locked = job.lock is not None
    variables = inherited_variables(is_locked=is_locked)
    variables |= interpreter.variables | {
        "HOME": str(home),
        "TMPDIR": str(scratch),
        "PATH": smoke.env.get("PATH")
        or search_path(interpreter.executable, scratch, hide_cuda=is_locked),
        "PYTHONNOUSERSITE": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONFAULTHANDLER": "1",
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "PYTHONHASHSEED": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RLHARNESS_SEED": str(job.seed),
        "RLHARNESS_DEVICE": job.target.device,
        "RLHARNESS_CONTROL": job.control or "",
    }
    if smoke.cores != "all":
        variables |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(smoke.cores))
    variables |= _device_variables(gpu, interpreter)
    command = ["python", "-m", smoke.module] if smoke.module else smoke.command
    command = [filled(word, job.seed, out) for word in (*command, *smoke.args)]
    folder = job.project
    if smoke.module or job.files:  # a module's `save` and `load` are commands that import it
        for name, content in job.files.items():
            (copy := scratch / "staged" / name).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        variables["PYTHONPATH"] = _joined(str(scratch / "staged"), variables.get("PYTHONPATH"))
        variables["RLHARNESS_EVENTS"] = str(events)
        folder = home
    if command[0] in ("python", "python3"):
        command = [str(interpreter.executable), *command[1:]]
    if any(source.wandb for source in smoke.logs):
        variables |= {} if smoke.network else {"WANDB_MODE": "offline"}
        variables.pop("WANDB_DIR", None)  # the user's lies where a run's files are not looked for
    own = ((name, filled(value, job.seed, out)) for name, value in smoke.env.items())
    variables = with_variables(variables, own)
    variables |= _proxy_exceptions(variables)
    variables["PYTHONPATH"] = _joined(str(stage_recorder(scratch)), variables.get("PYTHONPATH"))
    _require_in_stack(command[0], folder, variables["PATH"], interpreter)
    return Launch(command, folder, variables, events)


def _require_in_stack(name: str, folder: Path, path: str, interpreter: Interpreter) -> None:
    program = folder / name if "/" in name else shutil.which(name, path=path)
    if program is None:
        raise NotInStack(
            f"{name} is not installed in this stack: add the package that provides it to the "
            "stack's requirements"
        )
    if runs_another_python(Path(program), interpreter.executable):
        raise NotInStack(
            f"{name} would run another Python than the stack's: start the command with `python`"
        )


def _device_variables(gpu: Gpu | None, interpreter: Interpreter) -> dict[str, str]:
    if gpu is None:
        return {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    # Containers put the driver on the loader's path. A system CUDA there would hide the lock's.
    loader_path = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    driver = [entry for entry in loader_path if entry and Path(entry, "libcuda.so.1").exists()]
    return {
        "CUDA_VISIBLE_DEVICES": gpu.uuid,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "LD_LIBRARY_PATH": _joined(interpreter.variables.get("LD_LIBRARY_PATH"), *driver),
    }


def _proxy_exceptions(variables: dict[str, str]) -> dict[str, str]:
    """gRPC would send even a call to this machine, such as Reverb's, to the user's proxy."""
    if not any(name.lower().endswith("_proxy") for name in variables):
        return {}
    listed = variables.get("no_proxy") or variables.get("NO_PROXY", "")
    return {
        name: ",".join(filter(None, [hosts, *_THIS_MACHINE, socket.gethostname()]))
        for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy")
        # To gRPC, `*` is only a host's name. To the rest it means all hosts, but only alone.
        if (hosts := variables.get(name) or listed) != "*" or name == "no_grpc_proxy"
    }


def _joined(*entries: str | None) -> str:
    return os.pathsep.join(filter(None, entries))


_STARTS_ANOTHER_PYTHON = re.compile(r"(python|pypy)[\d.]*t?|uvx?|pixi|(micro)?mamba")
_CUDA_COMPILERS = {"ptxas", "nvlink", "nvcc"}
# A shebang; pip's form for long paths; and the shims of pyenv and asdf.
_PYTHON_SCRIPT = re.compile(
    rb"#! ?(?!/usr/bin/env python3?\s)(?:/usr/bin/env )?(?P<python>\S*python\S*)"
    rb"|#!/bin/sh\n'''exec' ['\"]?(?P<quoted>[^'\"\n]*python[\d.]*)"
    rb"|#!(?s:.*)(?:PYENV_DEBUG|asdf-plugin: python)"
)


def runs_another_python(program: Path, python: Path) -> bool:
    """Whether this executable is, or starts, a Python other than `python`."""
    if program.parent == python.parent:
        return False
    if _STARTS_ANOTHER_PYTHON.fullmatch(program.name):
        return True
    with suppress(OSError):
        if program.is_file():
            with program.open("rb", buffering=0) as file:
                script = _PYTHON_SCRIPT.match(file.read(300))
            named = script and (script["python"] or script["quoted"] or b"")
            return named is not None and Path(os.fsdecode(named)).parent != python.parent
    return False


def search_path(python: Path, scratch: Path, *, hide_cuda: bool) -> str:
    """The value of PATH. A folder with a program to hide is replaced by links to its others."""
    folders = [python.parent]
    entries = filter(os.path.isabs, os.environ.get("PATH", os.defpath).split(os.pathsep))
    for folder in dict.fromkeys(Path(entry).resolve() for entry in entries):
        if folder == python.parent.resolve():
            continue
        if (kept := _programs_to_keep(folder, python, hide_cuda)) is not None:
            (links := scratch / "path" / str(len(folders))).mkdir(parents=True)
            for name in kept:
                (links / name).symlink_to(folder / name)
            folder = links
        folders.append(folder)
    return os.pathsep.join(map(str, folders))


@cache
def _programs_to_keep(folder: Path, python: Path, hide_cuda: bool) -> list[str] | None:
    """None if nothing in the folder is to be hidden."""
    try:
        programs = list(folder.iterdir())
    except OSError:
        return None
    kept = [
        program.name
        for program in programs
        if not (hide_cuda and program.name in _CUDA_COMPILERS)
        and not runs_another_python(program, python)
    ]
    return kept if len(kept) < len(programs) else None
