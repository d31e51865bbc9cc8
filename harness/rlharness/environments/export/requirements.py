"""A requirements file, for pip or uv."""

from rlharness.environments.export.common import Export, missing_from_pypi_formats, source_options
from rlharness.model.locks import Lock
from rlharness.registries.sources import Sources


def export(lock: Lock, sources: Sources, *, hashed: bool = True) -> Export:
    missing = missing_from_pypi_formats(lock)
    pins = [package.hashed_pin.replace(" --hash", " \\\n    --hash") for package in lock.pypi]
    if not hashed or any(package.is_git or package.path for package in lock.pypi):
        pins = [package.pin for package in lock.pypi]
        missing += ["the hashes, which pip refuses beside git or a folder"] if hashed else []
    body = "".join(f"{line}\n" for line in [*source_options(sources), *pins])
    # Without --no-deps, pip would bring back what the stack overrides or excludes.
    return Export(lock, sources, "pip install --no-deps -r FILE", body, missing)
