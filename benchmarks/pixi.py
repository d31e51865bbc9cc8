"""One of our locks as pixi's, so that both install the very same files and neither solves."""

import tomllib
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measure import measure
from rlharness.environments.export import export
from rlharness.environments.install import apply_patches
from rlharness.model.locks import CondaPackage, Lock
from rlharness.registries.conda import channel
from rlharness.registries.sources import Sources
from rlharness.registries.uv import places_of

_MANIFEST = '[workspace]\nchannels = ["{channel}"]\nplatforms = ["linux-64"]\n'
_MANIFEST += '[system-requirements]\nlibc = "{glibc}"\n'


def write_workspace(lock: Lock, sources: Sources, folder: Path) -> None:
    at = channel().base_url.rstrip("/")
    rows = tomllib.loads(export(lock, sources, "pylock").text)["packages"]
    packages = [*(_from_conda(package, at) for package in lock.conda), *map(_from_pypi, rows)]
    environment = {
        "channels": [{"url": f"{at}/"}],
        "indexes": places_of(sources, lambda _: None).indexes,
        "packages": {"linux-64": [dict([next(iter(entry.items()))]) for entry in packages]},
    }
    document = {"version": 6, "environments": {"default": environment}, "packages": packages}
    folder.mkdir()
    (folder / "pixi.toml").write_text(_MANIFEST.format(channel=at, glibc=lock.glibc))
    (folder / "pixi.lock").write_text(yaml.safe_dump(document, sort_keys=False))


def _from_conda(package: CondaPackage, at: str) -> dict[str, Any]:
    return {"conda": f"{at}/{package.file}", "sha256": package.sha256}


def _from_pypi(row: dict[str, Any]) -> dict[str, Any]:
    file = row["wheels"][0] if "wheels" in row else row["sdist"]
    return {"pypi": file["url"], "name": row["name"], "version": row["version"], **file["hashes"]}


def install_and_run(program: str, lock: Lock, folder: Path, arguments: list[str]) -> float:
    """The seconds of both, with an empty cache. The lock's patches are applied off the clock."""
    own = {"PIXI_CACHE_DIR": str(folder / ".cache"), "PIXI_HOME": str(folder / ".home")}
    seconds = measure([program, "install", "--frozen"], folder, own)
    apply_patches(lock, prefix := folder / ".pixi/envs/default")
    variables = {"LD_LIBRARY_PATH": str(prefix / "lib"), "JAX_PLATFORMS": "cpu"}
    return seconds + measure([prefix / "bin/python", *arguments], folder, variables)
