"""What decides a run's numbers beside its packages and its seed: recording it, and fixing it."""

import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rlharness.model.numbers import DETERMINISTIC_XLA
from rlharness.model.results import Numerics
from rlharness.model.stacks import Smoke, with_variables
from rlharness.system.files import MIB
from rlharness.system.host import cpu_features, visible_threads
from rlharness.system.privacy import Scrubber

_DECIDES_NUMBERS = re.compile(
    r"XLA_FLAGS|JAX_(?!PLATFORMS)\w+|TF_(?!FORCE_GPU|CPP_)\w+|\w+_NUM_THREADS|MKL_CBWR"
    r"|CUBLAS_WORKSPACE_CONFIG|NVIDIA_TF32_OVERRIDE|(ONEDNN|DNNL)_\w+|NPY_\w+_CPU_FEATURES"
)
_DETERMINISTIC = {
    "TF_DETERMINISTIC_OPS": "1",
    "TF_CUDNN_DETERMINISTIC": "1",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "XLA_FLAGS": DETERMINISTIC_XLA,
}


def deterministic(smoke: Smoke) -> Smoke:
    """The smoke with the variables that make a GPU add its numbers in one order."""
    return replace(smoke, env=with_variables(smoke.env, _DETERMINISTIC.items()))


def stage_recorder(scratch: Path) -> Path:
    """The folder to put first on PYTHONPATH."""
    (folder := scratch / "recorder").mkdir()
    shutil.copy(Path(__file__).with_name("record_settings.py"), folder / "sitecustomize.py")
    shutil.copy(Path(__file__).with_name("record_accesses.py"), folder / "rlharness_accesses.py")
    return folder


def read_numerics(scratch: Path, variables: Mapping[str, str], scrub: Scrubber) -> Numerics:
    settings = {name: text for name, text in variables.items() if _DECIDES_NUMBERS.fullmatch(name)}
    with suppress(OSError, msgspec.DecodeError), (scratch / "recorder/settings").open("rb") as file:
        for line in file.readlines(MIB):  # the main process ends last
            settings |= msgspec.json.decode(line, type=dict[str, str])
    return Numerics(
        settings={name: scrub(text)[:1000] for name, text in sorted(settings.items())},
        threads=visible_threads(),
        cpu_features=cpu_features(),
        reads_seed=(scratch / "recorder/seed-was-read").exists(),
    )
