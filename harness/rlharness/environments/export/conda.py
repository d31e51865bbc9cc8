"""A conda environment file."""

import yaml

from rlharness.environments.export.common import Export, missing_from_all_formats, source_options
from rlharness.model.locks import Lock
from rlharness.registries.conda import CHANNEL, channel
from rlharness.registries.sources import Sources


def export(lock: Lock, sources: Sources) -> Export:
    import rattler

    at = channel().base_url
    is_mirrored = at != rattler.Channel(CHANNEL).base_url
    pip = [*source_options(sources), *(package.pin for package in lock.pypi)]
    document = {
        "name": f"rlharness-{lock.stack}",
        "channels": [at.rstrip("/") if is_mirrored else CHANNEL, "nodefaults"],
        "dependencies": [
            *(f"{p.name}={p.version}={p.build}" for p in lock.conda),
            *(["pip", {"pip": pip}] if lock.pypi else []),
        ],
    }
    missing = [
        "the hashes: this format pins versions and builds alone",
        *missing_from_all_formats(lock),
    ]
    if from_conda := [package.name for package in lock.conda if package.python_package]:
        missing.append(
            f"one owner for each file: conda adds its own builds of what {', '.join(from_conda)} "
            "needs, such as numpy, and pip then replaces them"
        )
    body = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
    return Export(lock, sources, "PIP_NO_DEPS=1 conda env create -f FILE", body, missing)
