"""Gathering what a CUDA environment shows without a GPU. `assess.py` judges it."""

import csv
import re
import shutil
import time
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from packaging.utils import canonicalize_name

from rlharness.execution.dry_run.card_code import code_in_files, code_of_targets
from rlharness.execution.dry_run.facts import Observed
from rlharness.execution.log import RunLog
from rlharness.model.cards import USUAL_CARDS, in_order
from rlharness.model.interpreter import Interpreter
from rlharness.model.progress import Progress, silent
from rlharness.process.supervised import Supervised
from rlharness.system.card_limits import documented_limits

# PyTorch comes first, as it does in most programs, so its libraries are the ones that JAX gets.
FRAMEWORKS = ("torch", "jax", "tensorflow")
# JAX would refuse its plugin for want of a driver. The checks ask it about the rest.
WITHOUT_DRIVER = {"JAX_PLATFORMS": "cpu", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}
TIMEOUT = 3600
_HERE = Path(__file__).parent
_WATCHER = "recorder/rlharness_update.py"
_COMPILER_STARTED = re.compile(r"initialize program: (.*\b(?:ptxas|nvlink))$", re.MULTILINE)


def library_facts() -> dict[str, Any]:
    return tomllib.loads((_HERE / "libraries.toml").read_text("utf-8"))


def that_compute(frameworks: list[str]) -> list[str]:
    """Beside another, TensorFlow only loads data and writes logs."""
    return [name for name in frameworks if name != "tensorflow"] or frameworks


def stage_watcher(scratch: Path, variables: dict[str, str]) -> None:
    """Prepare a training on the CPU, whose `sitecustomize` starts what lies beside it."""
    shutil.copy(_HERE / "record_update.py", scratch / _WATCHER)
    variables |= WITHOUT_DRIVER


def observe_training(
    scratch: Path,
    interpreter: Interpreter,
    variables: Mapping[str, str],
    cards: Sequence[str],
    log: RunLog,
    progress: Progress,
) -> Observed:
    """Check the frameworks that a training has just used."""
    (scratch / _WATCHER).unlink(missing_ok=True)
    recorder = (scratch / _WATCHER).parent
    used = [name for name in FRAMEWORKS if (recorder / f"loaded-{name}").exists()]
    has_gradient = (recorder / "gradient").exists()
    if used != ["jax"] and not has_gradient:
        used = [name for name in used if name != "jax"]
    used = that_compute(used)
    saved = recorder.glob(f"update-{has_gradient:d}-*") if "jax" in used else []
    update = max(saved, default=None)
    update = update if update and update.stat().st_size else None
    if not used:
        return Observed()
    log.note(f"the training has ended; checking CUDA in {', '.join(used)}")

    def note(output: bytes) -> None:  # as notes, since the training's verdict reads the rest
        log.note(*filter(None, output.decode("utf-8", "replace").splitlines()))

    observed = observe(used, interpreter, variables, scratch, cards, update, note, progress)
    if "jax" in used and update is None:
        with suppress(OSError):
            observed.unsaved = (recorder / "unsaved").read_text("utf-8")[:600]
        observed.unsaved = observed.unsaved or "it was stopped first"
    return observed


def observe(
    frameworks: Sequence[str],
    interpreter: Interpreter,
    variables: Mapping[str, str],
    scratch: Path,
    cards: Sequence[str],
    update: Path | None = None,
    write: Callable[[bytes], None] = lambda _: None,
    progress: Progress = silent,
) -> Observed:
    """`variables` are those of a run on a GPU. What the checks print goes to `write`."""
    facts = library_facts()
    request = {
        "frameworks": frameworks,
        "opens": facts["opens"],
        "library_names": facts["names"],
        "update": update and str(update),
        "cards": in_order([*USUAL_CARDS, *cards]),
    }
    (folder := scratch / "checks").mkdir()
    (folder / "request").write_bytes(msgspec.json.encode(request))
    script = shutil.copy(_HERE / "record_cuda.py", folder)
    variables = {
        **variables,
        **WITHOUT_DRIVER,
        # Tuning would time kernels on the card.
        "XLA_FLAGS": f"{variables.get('XLA_FLAGS', '')} --xla_gpu_autotune_level=0".strip(),
        "LD_DEBUG": "files",
        "LD_DEBUG_OUTPUT": str(folder / "loader"),
    }
    progress("compile for the cards" if update else "load CUDA")
    command = [interpreter.executable, script, "request", "answer"]
    ending = _run(command, variables, folder, write)
    observed = Observed()
    with suppress(OSError, msgspec.DecodeError):
        observed = msgspec.json.decode((folder / "answer").read_bytes(), type=Observed)
    observed.ending = None if observed.is_complete else ending
    observed.prefix, observed.cards = str(interpreter.prefix.resolve()), in_order(cards)
    logs = (path.read_text("utf-8", "replace") for path in folder.glob("loader.*"))
    starts = Counter(program for log in logs for program in _COMPILER_STARTED.findall(log))
    # XLA starts each one that it finds once, to ask for its version.
    observed.compilers = sorted(str(Path(path).resolve()) for path in starts if starts[path] > 1)
    _add_packages(observed, interpreter, facts["with-kernels"])
    in_use = dict(pin.split("==", 1) for pin in observed.code if "==" in pin)
    for limit in documented_limits(in_use):
        observed.dropped |= {card: limit.package for card in cards if limit.is_too_old(card)}
    return observed


def _run(
    command: list[str | Path],
    variables: Mapping[str, str],
    folder: Path,
    write: Callable[[bytes], object],
) -> str:
    """How it ended."""
    deadline = time.monotonic() + TIMEOUT
    with Supervised(command, variables=variables, folder=folder, isolate=True) as process:
        for chunk in process.output(1):
            write(chunk)
            if time.monotonic() > deadline:
                return f"were still running after {TIMEOUT} s"
    code = process.exit_code or 0
    return f"died of signal {-code}" if code < 0 else f"exited with code {code}"


def _add_packages(observed: Observed, interpreter: Interpreter, with_kernels: list[str]) -> None:
    """Complete the libraries' versions, and read which cards each package has code for."""
    owners = _owners(interpreter)
    files: dict[str, list[Path]] = defaultdict(list)
    for library in observed.libraries:
        pin, path = owners.get(library.path), Path(library.path)
        from_nvidia = pin.partition("==")[2] if pin and pin.startswith("nvidia-") else None
        library.version = library.version or from_nvidia or path.name.partition(".so.")[2]
        if family := next(filter(library.name.startswith, with_kernels), None):
            files[pin if pin and from_nvidia else f"lib{family}"].append(path)
    code = {name: code_in_files(paths) for name, paths in files.items()}
    for framework, build in observed.builds.items():
        name = owners.get(build.binary or "", framework)
        if build.targets:
            code[name] = code_of_targets(build.targets)
        elif build.binary:
            code[name] = code_in_files([Path(build.binary)])
        if framework == "jax" and build.ptxas:  # the others bring their kernels ready-made
            code[owners.get(build.ptxas, "ptxas")] = code_of_targets(build.ptxas_targets)
    observed.code = {name: found for name, found in sorted(code.items()) if found.oldest}


def _owners(interpreter: Interpreter) -> dict[str, str]:
    """The pin of the package that each file of the frameworks and of CUDA came with."""
    owners: dict[str, str] = {}
    sites = interpreter.path or interpreter.prefix.glob("lib/python3*/site-packages")
    for site in {Path(entry).resolve() for entry in sites if entry}:
        for record in site.glob("*.dist-info/RECORD"):
            name = canonicalize_name(record.parent.name.partition("-")[0])
            if name.startswith(("nvidia-", *FRAMEWORKS)) and name in interpreter.packages:
                lines = record.read_text("utf-8", "replace").splitlines()
                rows = csv.reader(line for line in lines if ".so" in line or "ptxas" in line)
                pin = f"{name}=={interpreter.packages[name]}"
                owners |= {str((site / row[0]).resolve()): pin for row in rows}
    return owners
