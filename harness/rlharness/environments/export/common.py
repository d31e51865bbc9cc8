"""What the formats share."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from rlharness.model.locks import Lock
from rlharness.model.package_lists import VARIABLE
from rlharness.model.stacks import Patch
from rlharness.model.targets import PLATFORMS
from rlharness.registries.sources import Sources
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
