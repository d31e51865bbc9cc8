"""The probes of a search that has not ended, kept so that it can go on after an interruption."""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from rlharness.execution.inputs import project_files
from rlharness.execution.job import source_files
from rlharness.experiments.bisect.answer import Probe
from rlharness.experiments.bisect.setting import Setting
from rlharness.system.files import file_digest, replace_file

_CODE = (".py", ".sh", ".gin", ".toml", ".yaml", ".yml", ".cfg", ".ini")


class _Saved(Struct):
    search: str
    probes: list[Probe]


class Journal:
    def __init__(self, setting: Setting) -> None:
        self._path, self._search = setting.work / "unfinished.json", _identity(setting)
        self._probes = [] if setting.request.restart else self._read()

    def _read(self) -> list[Probe]:
        try:
            saved = msgspec.json.decode(self._path.read_bytes(), type=_Saved)
        except (FileNotFoundError, msgspec.DecodeError):
            return []
        whole = all(Path(probe.log).is_file() for probe in saved.probes if probe.log)
        usable = saved.probes if whole and saved.search == self._search else []
        return [structs.replace(probe, resumed=True) for probe in usable]

    def find(self, candidate: str, seed: int) -> Probe | None:
        return next((p for p in self._probes if (p.candidate, p.seed) == (candidate, seed)), None)

    def add(self, probe: Probe) -> None:
        self._probes.append(probe)
        replace_file(self._path, msgspec.json.encode(_Saved(self._search, self._probes)))

    def close(self) -> None:
        self._path.unlink(missing_ok=True)


def _identity(setting: Setting) -> str:
    """All that a verdict depends on. Of a project only the code: a training writes other files."""
    request, stack, smoke, project = setting.request, setting.stack, setting.smoke, setting.project
    if smoke.module:
        files = list(source_files(smoke, project).values())
    else:
        named = {project / word for word in smoke.command}
        files = [p for p in project_files(project).values() if p.suffix in _CODE or p in named]
    work = setting.work.absolute()
    recipe = [
        (setting.package, request.good, request.bad, request.device, request.any_failure),
        (stack.python, stack.as_of, stack.glibc, stack.packages, stack.patches),
        (setting.lock and setting.lock.content_digest, smoke, setting.rule),
        {ascii(p): file_digest(p) for p in files if work / "lockfiles" not in p.parents},
    ]
    return hashlib.sha256(ascii(msgspec.to_builtins(recipe, order="sorted")).encode()).hexdigest()
