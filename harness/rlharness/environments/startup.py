"""What `activate` would do, for a Python that is started without it, as a Jupyter kernel is.

rlharness copies this file into an environment, where it runs at each start of Python 3.7 or later.
"""

import os
import site
import sys

LOADER_FOLDER = os.path.join(sys.base_prefix, "lib", "rlharness")
LIBRARIES = sorted(os.listdir(LOADER_FOLDER)) if os.path.isdir(LOADER_FOLDER) else []
COMPILER = os.path.join(os.path.dirname(__file__), "nvidia", "cuda_nvcc")


def load_libraries(start: str) -> None:
    """Load them ahead of their users, since the loader reads its path only as a process starts."""
    import _ctypes

    for name in LIBRARIES:
        if name.startswith(start):
            try:
                _ctypes.dlopen(os.path.join(LOADER_FOLDER, name), os.RTLD_LOCAL)
            except OSError:
                pass  # whatever needs it will say so


class BeforeTensorFlow:
    """An import hook that finds nothing. Old TensorFlow looks for CUDA's libraries by name."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "tensorflow":
            load_libraries("lib")


if site.USER_SITE in sys.path:
    sys.path.remove(site.USER_SITE)
# TensorFlow and JAX 0.4 would otherwise prefer the ptxas and libdevice in /usr/local/cuda.
if os.path.isdir(COMPILER) and "cuda_data_dir" not in os.environ.get("XLA_FLAGS", ""):
    flags = os.environ.get("XLA_FLAGS", "")
    os.environ["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir='{COMPILER}' {flags}".strip()
load_libraries("libpython")
if not all(name.startswith("libpython") for name in LIBRARIES):
    sys.meta_path.insert(0, BeforeTensorFlow())
