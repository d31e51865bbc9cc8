"""A lock in another ecosystem's format. Each format says what it cannot carry."""

import shlex
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from rlharness.model.errors import HashMismatch
from rlharness.model.locks import Lock, PypiPackage, toml_value
from rlharness.model.package_lists import VARIABLE
from rlharness.model.progress import silent
from rlharness.model.stacks import Patch
from rlharness.model.targets import PLATFORMS
from rlharness.registries import conda
from rlharness.registries.conda import CHANNEL, channel
from rlharness.registries.sources import Sources
from rlharness.registries.uv import Uv
from rlharness.system import cache
from rlharness.system.host import host_platform
from rlharness.system.privacy import HIDDEN


@dataclass(frozen=True)
class Export:
    lock: Lock
    sources: Sources
    install_with: str
    body: str
    missing: list[str]

    @property
    def text(self) -> str:
        lock, body = self.lock, self.sources.without_secrets(self.body)
        hidden = [f"the token that belongs in place of {HIDDEN}"] if HIDDEN in body else []
        hidden += [f"the value of ${{{name}}}" for name in dict.fromkeys(VARIABLE.findall(body))]
        notes = [
            f"{lock.stack} on {lock.device}, for Python {lock.python_minor} on "
            f"{PLATFORMS[lock.platform].title}.",
            f"Install with: {self.install_with}",
            *(f"MISSING: {' '.join(gap.split())}" for gap in self.missing + hidden),
            *(
                ["Then, in that environment: sed -n 's/^# PATCH: //p' FILE | sh -e"]
                * bool(lock.patches)
            ),
            *(f"PATCH: {_command_for(patch)}" for patch in lock.patches),
        ]
        return self.sources.without_secrets("".join(f"# {note}\n" for note in notes)) + body


def _command_for(patch: Patch) -> str:
    """One line of shell. It writes a new file, as the old one may be a link to a cache."""
    code = (
        f"import pathlib, sysconfig; old = {patch.old.encode()!r}; "
        f"path = pathlib.Path(sysconfig.get_path('platlib'), {patch.file!a}); "
        "text = path.read_bytes(); assert text.count(old) == 1, 'the patch does not apply'; "
        f"path.unlink(); path.write_bytes(text.replace(old, {patch.new.encode()!r}))"
    )
    return shlex.join(["python", "-c", code])


def missing_from_all_formats(lock: Lock) -> list[str]:
    gaps = [
        f"the patch of {p.file}, where {p.old!r} must become {p.new!r}: {p.reason}"
        for p in lock.patches
    ]
    if built := [package.name for package in lock.pypi if package.build]:
        gaps.append(f"the versions of the tools that build {', '.join(built)} from source")
    if {"dm-reverb", "dm-launchpad"} & lock.versions.keys():
        gaps.append("libpython on LD_LIBRARY_PATH, which Reverb and Launchpad need")
    return gaps


def missing_from_pypi_formats(lock: Lock) -> list[str]:
    from_conda = [package for package in lock.conda if package.python_package]
    gaps = [f"{p.name} {p.version}, which comes from conda-forge" for p in from_conda]
    return gaps + missing_from_all_formats(lock)


def source_options(sources: Sources) -> list[str]:
    """The stack's own sources, as lines of a requirements file."""
    links = [
        x if "://" in x or "${" in x else Path(sources.folder, x).resolve().as_uri()
        for x in sources.find_links
    ]
    return [
        *(f"--extra-index-url {index}" for index in sources.indexes),
        *(f"--find-links {link}" for link in links),
    ]


def as_requirements(lock: Lock, sources: Sources, *, hashed: bool = True) -> Export:
    missing = missing_from_pypi_formats(lock)
    pins = [package.hashed_pin.replace(" --hash", " \\\n    --hash") for package in lock.pypi]
    if not hashed or any(package.is_git or package.path for package in lock.pypi):
        pins = [package.pin for package in lock.pypi]
        missing += ["the hashes, which pip refuses beside git or a folder"] if hashed else []
    body = "".join(f"{line}\n" for line in [*source_options(sources), *pins])
    # Without --no-deps, pip would bring back what the stack overrides or excludes.
    return Export(lock, sources, "pip install --no-deps -r FILE", body, missing)


def as_pylock(lock: Lock, sources: Sources) -> Export:
    with cache.scratch_folder() as scratch:
        python = Path(sys.executable)
        # uv may build a source package to read its metadata.
        if any(package.source for package in lock.pypi) and lock.platform == host_platform():
            conda.install(lock.conda, scratch / "python", silent)
            python = scratch / "python/bin/python"
        uv = Uv(python, lock.uv_platform, sources, scratch, silent, list(lock.versions))
        pins = uv.file("pins.in", [package.pin for package in lock.pypi])
        uv.run(
            "find the packages' addresses",
            *("compile", pins.name, "--no-deps", "--generate-hashes", "--output-file=pylock.toml"),
            f"--python-version={lock.python}",
            "--index-strategy=unsafe-first-match",  # `_as_locked` keeps only the locked files
        )
        rows = tomllib.loads((scratch / "pylock.toml").read_text("utf-8")).get("packages", [])
        by_name = {row["name"]: row for row in rows}
        tables = [_as_locked(by_name[package.name], package, scratch) for package in lock.pypi]
    lines = [
        'lock-version = "1.0"',
        'created-by = "rlharness"',
        f'requires-python = "=={lock.python_minor}.*"',
        *([] if tables else ["packages = []"]),
    ]
    for table in tables:
        lines += ["", "[[packages]]", *(f"{key} = {toml_value(v)}" for key, v in table.items())]
    return Export(
        lock,
        sources,
        "uv pip install -r pylock.toml",
        "\n".join(lines) + "\n",
        missing_from_pypi_formats(lock),
    )


def _as_locked(row: dict[str, Any], package: PypiPackage, scratch: Path) -> dict[str, Any]:
    """A row of pylock.toml, with only the files whose hashes the lock holds."""

    def locked(files: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [
            {"url": f.get("url") or (scratch / f["path"]).resolve().as_uri(), "hashes": f["hashes"]}
            for f in files
            if f.get("hashes", {}).get("sha256") in package.sha256
        ]

    table: dict[str, Any] = {"name": package.name, "version": package.version}
    if package.path:
        return {
            "name": package.name,
            "directory": {"path": package.path, "editable": package.editable},
        }
    if package.is_git:
        return table | {"vcs": row["vcs"]}
    if wheels := locked(row.get("wheels", [])):
        return table | {"wheels": wheels}
    for key in ("sdist", "archive"):
        if single := locked([row.get(key, {})]):
            return table | {key: single[0]}
    message = f"the index has no file of {package.pin} with the hash in the lock"
    raise HashMismatch(message, package=package.name)


def as_conda(lock: Lock, sources: Sources) -> Export:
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


FORMATS: dict[str, Callable[[Lock, Sources], Export]] = {
    "requirements": as_requirements,
    "pylock": as_pylock,
    "conda": as_conda,
}


def export(lock: Lock, sources: Sources, form: str) -> Export:
    return FORMATS[form](lock, sources)
