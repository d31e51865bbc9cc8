"""Runs inside a stack as `sitecustomize`. As a process ends, it notes beside itself the settings
that decide the numbers, of whichever frameworks the process has loaded. It also notes whether
the process asks for its seed."""

import atexit
import os
import sys

_FOLDER = os.path.dirname(__file__)
_SEED = sys.intern("RLHARNESS_SEED")
_EXPRESSIONS = {
    "jax": {
        "jax_default_prng_impl": lambda jax: jax.config.jax_default_prng_impl,
        "jax_threefry_partitionable": lambda jax: jax.config.jax_threefry_partitionable,
        "jax_enable_x64": lambda jax: jax.config.jax_enable_x64,
        "jax_default_matmul_precision": lambda jax: jax.config.jax_default_matmul_precision,
    },
    "tensorflow": {
        "tensorflow_tf32": lambda tf: tf.config.experimental.tensor_float_32_execution_enabled(),
        "tensorflow_threads": lambda tf: tf.config.threading.get_intra_op_parallelism_threads(),
    },
    "torch": {
        "torch_default_dtype": lambda torch: torch.get_default_dtype(),
        "torch_matmul_precision": lambda torch: torch.get_float32_matmul_precision(),
        "torch_cudnn_benchmark": lambda torch: torch.backends.cudnn.benchmark,
        "torch_deterministic": lambda torch: torch.are_deterministic_algorithms_enabled(),
        "torch_threads": lambda torch: torch.get_num_threads(),
    },
}
# Their threads and processes hand over data in the order in which it happens to arrive.
_ASYNCHRONOUS = {"launchpad", "ray", "reverb"}
_ALSO_USE_A_GPU = {"tensorflow", "cupy", "numba", "warp", "pycuda", "onnxruntime"}


def _record() -> None:
    loaded = ", ".join(sorted(_ASYNCHRONOUS & sys.modules.keys()))
    settings = {"asynchronous": loaded} if loaded else {}
    for framework in _EXPRESSIONS.keys() & sys.modules.keys():
        for name, read in _EXPRESSIONS[framework].items():
            try:
                settings[name] = str(read(sys.modules[framework]))  # type: ignore[no-untyped-call]
            except Exception:  # this release has no such setting
                continue
    if settings:
        import json

        # A script may set these itself, before it imports its framework.
        flags = {name: os.environ[name] for name in ["XLA_FLAGS"] if name in os.environ}
        try:
            with open(os.path.join(_FOLDER, "settings"), "ab", buffering=0) as file:
                file.write(json.dumps({**settings, **flags}).encode() + b"\n")
        except OSError:
            pass


def _has_used_gpu_memory() -> bool:
    used = False
    torch, bridge = sys.modules.get("torch"), sys.modules.get("jax._src.xla_bridge")
    if torch and torch.cuda.is_initialized():
        used = torch.cuda.max_memory_reserved() > 0
    if bridge:
        backend = bridge._backends.get("cuda")  # asking jax itself would start it
        devices = backend.local_devices() if backend else []
        used = used or any(device.memory_stats()["num_allocs"] for device in devices)
    return used


def _note_an_idle_gpu() -> None:
    """The driver lists a process that has only opened the card. JAX and PyTorch know better."""
    if any(not thread.daemon for thread in sys.modules["threading"].enumerate()[1:]):
        return  # the training may still be under way
    if {"jax", "torch"} & sys.modules.keys() and not _ALSO_USE_A_GPU & sys.modules.keys():
        try:
            if not _has_used_gpu_memory():
                os.mkdir(os.path.join(_FOLDER, f"idle-{os.getpid()}"))
        except Exception:  # this release or allocator keeps no count
            pass


def _watch_seed() -> None:
    look_up = type(os.environ).__getitem__

    def noting(environ: "os._Environ[str]", name: str) -> str:
        # A name in a program's text is interned. One that comes from copying all variables is not.
        if name is _SEED:
            try:
                os.mkdir(os.path.join(_FOLDER, "seed-was-read"))
            except OSError:
                pass
        return look_up(environ, name)

    type(os.environ).__getitem__ = noting  # type: ignore[method-assign]


def _stand_aside() -> None:
    """Leave the import path as it was, and run the `sitecustomize` that this one hides."""
    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        pass
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    atexit.register(_record)
    if os.environ.get("RLHARNESS_DEVICE") == "cuda":
        # Unlike atexit's, these run before jax clears its backends. Python has them from 3.9 on.
        getattr(__import__("threading"), "_register_atexit", id)(_note_an_idle_gpu)
    _watch_seed()
    __import__("rlharness_accesses").watch()
    if os.path.exists(os.path.join(_FOLDER, "rlharness_update.py")):  # in a dry run
        __import__("rlharness_update").watch()
    _stand_aside()
