"""Runs inside a stack: `record_cuda.py REQUEST ANSWER`. It loads CUDA as each framework would, and
compiles JAX's update for cards that are not there. It reports facts, and the harness judges them.

The answer is written anew after each step, so a crash loses only what was under way.
"""

from __future__ import annotations

import ctypes
import glob
import json
import os
import pickle
import re
import shutil
import sys
from importlib import import_module
from typing import Any

_DRIVER = re.compile(r"libcuda\.so|libnvidia-")
_RTLD_DI_SERINFO, _RTLD_DI_SERINFOSIZE = 4, 5
_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
# What XLA needs to know of a card. The sizes are the least that any since Volta has: they guide
# its choice of kernels, and only the capability decides what the compiler must support.
_CARD = """
gpu_device_info {{
  cuda_compute_capability {{ major: {0} minor: {1} }}
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 1024
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 65536
  shared_memory_per_core: 65536
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  core_count: 40  fpus_per_core: 64  clock_rate_ghz: 1.5
  l2_cache_size: 4194304  memory_bandwidth: 320000000000  device_memory_size: 16000000000
}}
platform_name: "CUDA"
dnn_version_info {{ major: {2} minor: {3} }}
device_description_str: "sm_{0}{1}"
"""


class _SearchFolder(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("flags", ctypes.c_uint)]


class _SearchInfo(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("count", ctypes.c_uint), ("first", _SearchFolder)]


def _folders_searched_by(library: str) -> list[str]:
    """Where the dynamic loader looks, before its cache, when `library` opens another by name."""
    dlinfo, handle = ctypes.CDLL("libdl.so.2").dlinfo, ctypes.CDLL(library)._handle
    sizes = _SearchInfo()
    dlinfo(ctypes.c_void_p(handle), _RTLD_DI_SERINFOSIZE, ctypes.byref(sizes))
    space = ctypes.create_string_buffer(bytes(sizes), max(sizes.size, ctypes.sizeof(sizes)))
    dlinfo(ctypes.c_void_p(handle), _RTLD_DI_SERINFO, space)
    folders = (_SearchFolder * sizes.count).from_buffer(space, _SearchInfo.first.offset)
    return [os.fsdecode(folder.name) for folder in folders]


def _open(name: str, folders: list[str]) -> None:
    try:
        ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError:
        paths = (os.path.join(folder, name) for folder in folders)
        ctypes.CDLL(next(filter(os.path.exists, paths), name))


def _mapped_files() -> list[str]:
    with open("/proc/self/maps") as maps:
        rows = [line.rstrip("\n").split(None, 5) for line in maps]
    return sorted({row[5] for row in rows if len(row) == 6 and ".so" in row[5]})


def _own_version(name: str, path: str) -> str | None:
    """NVIDIA's mathematical libraries tell theirs without a driver."""
    try:
        get_property = getattr(ctypes.CDLL(path), f"{name}GetProperty")
    except (AttributeError, OSError):
        return None
    parts = [ctypes.c_int() for _ in range(3)]
    failed = [get_property(kind, ctypes.byref(part)) for kind, part in enumerate(parts)]
    return None if any(failed) else ".".join(str(part.value) for part in parts)


def _cudnn_release(number: int) -> str:
    """8902 is 8.9, and 91200 is 9.12."""
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return f"{major}.{rest // 100}"


def _one_line(error: BaseException) -> str:
    return " ".join(f"{error}".split())[:600] or type(error).__name__


def _first_file(paths: list[str | None]) -> str | None:
    return next((os.path.realpath(path) for path in paths if path and os.path.isfile(path)), None)


def _xla_folders() -> list[str]:
    named = re.findall(r"--xla_gpu_cuda_data_dir=('.*?'|\S+)", os.environ.get("XLA_FLAGS", ""))
    return [folder.strip("'\"") for folder in named[-1:]]


class _WithoutDriver:
    """JAX's module of versions, less the questions that only a driver can answer."""

    def __init__(self, versions: Any) -> None:
        self._versions = versions
        self.cuda_device_count = lambda: 0
        self.cupti_get_version = versions.cupti_build_version

    def __getattr__(self, name: str) -> Any:
        return getattr(self._versions, name)

    def cuda_runtime_get_version(self) -> Any:
        try:
            return self._versions.cuda_runtime_get_version()
        except RuntimeError:  # some releases of the runtime start the driver first
            return self._versions.cuda_runtime_build_version()


def _describe_jax(build: dict[str, Any]) -> None:
    jax = import_module("jax")
    jax.devices()  # this loads the plugins
    plugins = [module for name, module in sys.modules.items() if _is_plugin(name)]
    checkers: list[Any] = [*plugins, import_module("jax._src.xla_bridge")]
    checker = next((module for module in checkers if getattr(module, "cuda_versions", None)), None)
    if checker is None:
        if plugins:
            build["refusal"] = "its CUDA plugin does not load beside this jaxlib"
        return
    versions = checker.cuda_versions
    build["cuda"] = "{}.{}".format(*divmod(versions.cuda_runtime_build_version() // 10, 100))
    build["cudnn"] = _cudnn_release(versions.cudnn_build_version())
    inside_jaxlib = os.path.join(import_module("jaxlib").__path__[0], "xla_extension.so")
    paths = [str(plugin._get_library_path()) for plugin in plugins]
    build["binary"] = _first_file([*paths, inside_jaxlib])
    checker.cuda_versions = _WithoutDriver(versions)
    try:
        checker._check_cuda_versions(raise_on_first_error=True)
    except RuntimeError as error:
        build["refusal"] = _one_line(error)
    wheel = getattr(import_module("jax._src.lib"), "cuda_path", None)
    roots = [*_xla_folders(), *filter(None, [wheel]), "/usr/local/cuda"]
    build["ptxas"] = _first_file([*(f"{root}/bin/ptxas" for root in roots), shutil.which("ptxas")])
    build["libdevice"] = _first_file([f"{root}/{_LIBDEVICE}" for root in roots])


def _is_plugin(module: str) -> bool:
    return re.fullmatch(r"jax_plugins\.xla_cuda\d+", module) is not None


def _describe_torch(build: dict[str, Any]) -> None:
    torch = import_module("torch")
    if torch.version.cuda:
        build["cuda"] = torch.version.cuda
        build["cudnn"] = "{}.{}".format(*torch._C._cudnn.getCompileVersion())
        build["targets"] = torch._C._cuda_getArchFlags().split()
        build["binary"] = _first_file([f"{torch.__path__[0]}/lib/libtorch_cuda.so"])


def _describe_tensorflow(build: dict[str, Any]) -> None:
    tensorflow = import_module("tensorflow")
    facts, folder = tensorflow.sysconfig.get_build_info(), tensorflow.sysconfig.get_lib()
    if not facts.get("is_cuda_build"):
        return
    build["cuda"], build["cudnn"] = facts["cuda_version"], facts["cudnn_version"]
    for metadata in glob.glob(f"{glob.escape(folder)}-*.dist-info/METADATA"):
        with open(metadata, encoding="utf-8") as file:  # only its `and-cuda` extra tells the minor
            pinned = re.search(r"nvidia-cudnn-cu\d+ ?\(?[^;\n]*?[=>]=(\d+\.\d+)", file.read())
        build["cudnn"] = pinned[1] if pinned else build["cudnn"]
    targets = facts["cuda_compute_capabilities"]  # `compute_80` here stands for kernels and PTX
    build["targets"] = [*targets, *(target.replace("compute", "sm") for target in targets)]
    build["binary"] = _first_file([f"{folder}/libtensorflow_framework.so.2"])
    roots = [*_xla_folders(), f"/usr/local/cuda-{build['cuda']}", "/usr/local/cuda"]
    if float(build["cuda"]) >= 12:  # earlier builds do not look for the wheel
        roots.append(f"{folder}/../nvidia/cuda_nvcc")
    build["ptxas"] = _first_file([shutil.which("ptxas"), *(f"{root}/bin/ptxas" for root in roots)])
    build["libdevice"] = _first_file([f"{root}/{_LIBDEVICE}" for root in roots])


_DESCRIBE = {"torch": _describe_torch, "jax": _describe_jax, "tensorflow": _describe_tensorflow}


def _load_libraries(build: dict[str, Any], names: list[str]) -> None:
    """Those that the framework opens by name once it has a card, and the parts of cuDNN."""
    folders = _folders_searched_by(build["binary"])

    def load(name: str) -> None:
        try:
            _open(name, folders)
        except OSError as error:
            if not _DRIVER.match(str(error)):
                build.setdefault("unloadable", {})[os.path.basename(name)] = _one_line(error)

    cudnn = f"libcudnn.so.{build['cudnn'].partition('.')[0]}"
    for name in [*names, cudnn]:
        load(name)
    for path in _mapped_files():
        if os.path.basename(path).startswith(cudnn):
            parts = os.path.join(glob.escape(os.path.dirname(path)), cudnn.replace(".", "_*.", 1))
            for part in sorted(glob.glob(parts)):
                load(part)


def _libraries(pattern: str) -> list[dict[str, Any]]:
    named = ((re.match(pattern, os.path.basename(path)), path) for path in _mapped_files())
    return [
        {"name": match[1], "path": path, "version": _own_version(match[1], path)}
        for match, path in named
        if match
    ]


def _compile(exported: Any, card: str, cudnn: str) -> str | None:
    """Why it failed, if it did."""
    jax, topologies = import_module("jax"), import_module("jax.experimental.topologies")
    description = _CARD.format(*card.split("."), *cudnn.split("."))
    try:
        topology = topologies.get_topology_desc(
            platform="cuda", target_config=description, topology="1x1x1"
        )
        there = jax.sharding.SingleDeviceSharding(topology.devices[0])
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=there) for x in exported.in_avals]
        jax.jit(exported.call, out_shardings=there).lower(*shapes).compile()
    except Exception as error:
        return _one_line(error)
    return None


def _assembler(ptxas: str) -> dict[str, Any]:
    import subprocess

    def output(flag: str) -> str:
        return subprocess.run([ptxas, flag], capture_output=True, text=True, check=False).stdout

    version = re.search(r", V([\d.]+)", output("--version"))
    targets = sorted(set(re.findall(r"'(sm_\d+)'", output("--help"))))
    return {"ptxas_version": version and version[1], "ptxas_targets": targets}


def main(request_file: str, answer_file: str) -> None:
    with open(request_file, encoding="utf-8") as file:
        request = json.load(file)
    answer: dict[str, Any] = {"builds": {}, "compiled": {}}

    def save() -> None:
        with open(answer_file, "w", encoding="utf-8") as file:
            json.dump(answer, file)

    for framework in request["frameworks"]:
        build: dict[str, Any] = answer["builds"].setdefault(framework, {})
        try:
            _DESCRIBE[framework](build)
        except Exception as error:
            import_module("traceback").print_exc()
            build["error"] = f"{type(error).__name__}: {_one_line(error)}"
        if build.get("binary"):
            names = request["opens"][framework].get(build["cuda"].partition(".")[0], [])
            _load_libraries(build, names)
        if build.get("ptxas"):
            build.update(_assembler(build["ptxas"]))
    answer["libraries"] = _libraries(request["library_names"])
    save()
    jax = answer["builds"].get("jax", {})
    if request["update"] and jax.get("ptxas_targets"):
        with open(request["update"], "rb") as saved:
            answer["update"], exported = saved.readline().decode().strip(), pickle.load(saved)
        for card in request["cards"]:
            if f"sm_{card.replace('.', '')}" in jax["ptxas_targets"]:
                print(f"compiling {answer['update']} for compute capability {card}")
                answer["compiled"][card] = _compile(exported, card, jax["cudnn"])
                save()
        answer["libraries"] = _libraries(request["library_names"])
    answer["is_complete"] = True
    save()


if __name__ == "__main__":
    main(*sys.argv[1:])
