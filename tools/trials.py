"""A throwaway environment, in which the index and the proofs try real releases."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from rlharness.environments.existing import inspect_interpreter
from rlharness.locking.scratch import scratch_uv
from rlharness.model.locks import CondaPackage
from rlharness.model.package_lists import package_name
from rlharness.model.progress import silent
from rlharness.model.targets import DEFAULT_GLIBC, uv_platform
from rlharness.process.supervised import Supervised
from rlharness.registries import conda
from rlharness.registries.uv import Sources, Uv
from rlharness.system.cache import scratch_folder

_SECONDS = 900


class Run(NamedTuple):
    exit_code: int | None  # None if it ran out of time
    output: str


@dataclass(frozen=True)
class Trial:
    uv: Uv

    def install(self, requirements: Sequence[str], as_of: date | None = None) -> None:
        """With their dependencies. They win over those dependencies' own bounds."""
        pins = self.uv.file("pins.txt", requirements)
        cut_off = [f"--exclude-newer={as_of + timedelta(days=1)}T00:00:00Z"] if as_of else []
        # Some old releases were uploaded again years later, so the day binds only dependencies.
        cut_off += [
            f"--exclude-newer-package={package_name(one)}=2999-01-01" for one in requirements
        ]
        self.uv.run("install", "install", f"--requirements={pins}", f"--overrides={pins}", *cut_off)

    def swap(self, requirements: Sequence[str]) -> None:
        """These, and no other change."""
        self.uv.run("install", "install", "--no-deps", *requirements)

    def versions(self) -> dict[str, str]:
        seen = inspect_interpreter(self.uv.python, variables={})
        return {"python": seen.version, **seen.packages}

    def run(self, code: str) -> Run:
        """Run a script, in a folder of its own and with no network."""
        with scratch_folder() as scratch:
            (scratch / "main.py").write_text(code, encoding="utf-8")
            variables = {"PATH": os.defpath, "HOME": str(scratch), "LANG": "C.UTF-8"}
            command: list[str | Path] = [self.uv.python, scratch / "main.py"]
            output, end = b"", monotonic() + _SECONDS
            with Supervised(command, variables=variables, folder=scratch, isolate=True) as process:
                for chunk in process.output():
                    output += chunk
                    if monotonic() > end:
                        break
        return Run(process.exit_code, output.decode(errors="replace"))


@cache
def _solve(python: str, specs: tuple[str, ...]) -> list[CondaPackage]:
    return conda.solve(python, specs, DEFAULT_GLIBC, [], silent)


@contextmanager
def trial(python: str, from_conda: Sequence[str] = ()) -> Iterator[Trial]:
    with scratch_uv(_solve(python, tuple(from_conda)), uv_platform(), Sources(Path.cwd())) as uv:
        yield Trial(uv)
