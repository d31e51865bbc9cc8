"""The fingerprints' files: those that ship, and over them a user's own.

atlas/fingerprints.toml            what is measured, and by which script
atlas/fingerprints/<name>.jsonl    one line for each release that was tried
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from packaging.version import Version

from rlharness.knowledge.fingerprints.history import History, histories
from rlharness.knowledge.fingerprints.records import Era, Fingerprint, Fingerprints, Step
from rlharness.model.errors import BadInput
from rlharness.model.package_lists import package_name
from rlharness.model.progress import silent
from rlharness.system.cache import lock_file, locked
from rlharness.system.files import (
    MIB,
    bundled_folder,
    digest_of,
    read_bytes,
    read_text,
    replace_file,
)

RECORDER = "smoke/fingerprints/recording.py"  # every script may import it


class FingerprintStore:
    """`project` is the folder of a user's matrix. New evidence is written to its `atlas` folder."""

    def __init__(self, project: Path | None = None) -> None:
        self._roots = list(
            dict.fromkeys([bundled_folder(), (project or bundled_folder()).resolve()])
        )
        self.project = self._roots[-1]
        self.entries: dict[str, Fingerprint] = {}
        self._eras: dict[str, list[Era]] = {}
        self._root_of: dict[str, Path] = {}
        self._steps: dict[str, list[Step]] = {}
        self._histories: dict[tuple[str, ...], dict[str, History]] = {}
        for root in self._roots:
            if (path := root / "atlas/fingerprints.toml").exists():
                listed = _read_entries(path, self._eras)
                self._eras |= listed.eras
                for name, entry in listed.fingerprints.items():
                    self.entries[name], self._root_of[name] = entry, root

    def of_package(self, package: str) -> list[str]:
        return [name for name, entry in self.entries.items() if entry.package == package]

    def eras(self, name: str) -> list[Era]:
        """Oldest first."""
        return sorted(self._eras.get(self.entries[name].eras or "", []), key=lambda x: x.as_of)

    def files(self, name: str) -> dict[str, Path]:
        """What the script needs beside it, by the path at which it looks for each."""
        entry, root = self.entries[name], self._root_of[name]
        files = {RECORDER: bundled_folder() / RECORDER, "fingerprint.py": root / entry.script}
        return files | {file: root / file for file in entry.files}

    def digest(self, name: str) -> str | None:
        """Of all that decides the numbers, but not of comments. None if a file is missing."""
        entry, files = self.entries[name], self.files(name).values()
        if not all(map(Path.is_file, files)):
            return None
        lines = (line.rstrip() for file in files for line in read_bytes(file, MIB).splitlines())
        code = [line.hex() for line in lines if line and not line.lstrip().startswith(b"#")]
        return digest_of(
            [code, entry.package, entry.args, entry.env, entry.requirements, entry.conda]
        )

    def steps(self, name: str) -> list[Step]:
        """Oldest first. What another script than today's has measured counts for nothing."""
        if name not in self._steps:
            self._steps[name] = self._current(name, self._roots)
        return self._steps[name]

    def histories(self, names: Sequence[str]) -> dict[str, History]:
        if (key := tuple(names)) not in self._histories:
            self._histories[key] = histories(map(self.steps, names))
        return self._histories[key]

    def add(self, name: str, steps: Iterable[Step]) -> None:
        with locked(lock_file("atlas"), "another `atlas measure`", silent):
            every = _by_version([*self._current(name, [self.project]), *steps])
            content = b"".join(msgspec.json.encode(step) + b"\n" for step in every)
            replace_file(_evidence_file(self.project, name), content)
        self._steps.pop(name, None)
        self._histories.clear()

    def _current(self, name: str, roots: Iterable[Path]) -> list[Step]:
        today = self.digest(name)
        stored = (step for root in roots for step in _read_steps(_evidence_file(root, name)))
        return _by_version(step for step in stored if today in (None, step.script))


def _evidence_file(root: Path, name: str) -> Path:
    return root / "atlas/fingerprints" / f"{name}.jsonl"


def _by_version(steps: Iterable[Step]) -> list[Step]:
    latest = {Version(step.version): step for step in steps}
    return [latest[version] for version in sorted(latest)]


def _read_entries(path: Path, known_eras: Iterable[str]) -> Fingerprints:
    try:
        listed = msgspec.toml.decode(read_text(path), type=Fingerprints)
    except msgspec.DecodeError as error:
        raise BadInput(f"{path} is not a valid list of fingerprints: {error}") from error
    for entry in listed.fingerprints.values():
        entry.package = package_name(entry.package)
        entry.in_step = list(map(package_name, entry.in_step))
        if entry.eras is not None and entry.eras not in (eras := [*known_eras, *listed.eras]):
            raise BadInput(f"In {path}, eras = {entry.eras!r} is none of {', '.join(eras)}.")
        for file in map(Path, entry.files):
            if file.is_absolute() or ".." in file.parts:
                raise BadInput(f"In {path}, {file} must lie inside {path.parents[1]}.")
    return listed


def _read_steps(path: Path) -> list[Step]:
    steps = []
    for number, line in enumerate(read_text(path).split("\n") if path.exists() else [], 1):
        try:
            steps += [msgspec.json.decode(line, type=Step)] if line.strip() else []
        except msgspec.DecodeError as error:
            message = f"Line {number} of {path} is damaged ({error}). Delete that line."
            raise BadInput(message) from error
    return steps
