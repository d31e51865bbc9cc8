"""Calling uv with the user's mirrors, and with none of their other settings."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from rlharness.model.errors import CannotRun
from rlharness.model.locks import toml_value
from rlharness.model.progress import Progress
from rlharness.model.targets import uv_platform
from rlharness.process.supervised import Supervised
from rlharness.registries.faults import unexplained
from rlharness.registries.sources import Places, Sources
from rlharness.system import privacy
from rlharness.system.cache import cache_folder, scratch_folder
from rlharness.system.files import replace_file
from rlharness.system.mirrors import uv_settings, uv_variables

# Finding uv reads these. In Python 3.11, a second thread can see them while they are half filled.
sysconfig.get_config_vars()

FOR_FOLDERS = {"PYTHONPATH": str(Path(__file__).with_name("for_builds"))}
_WORTH_SHOWING = re.compile(r"^\s*((?:Downloading|Building|Updating) \S+(?: \(\S+\))?)", re.M)


@dataclass(frozen=True)
class Uv:
    """`uv pip`, for one interpreter."""

    python: Path
    platform: str  # that of the packages, in uv's spelling
    sources: Sources
    scratch: Path
    progress: Progress
    packages: Sequence[str] = ()  # those in play: an index that lists one is known to work
    settings: dict[str, Any] = field(default_factory=dict)  # ours, as in a uv.toml
    variables: dict[str, str] = field(default_factory=dict)  # for the source builds

    def file(self, name: str, lines: Sequence[str]) -> Path:
        path = self.scratch / name
        text = self.sources.with_credentials("\n".join(map(self.sources.absolute, lines)))
        path.write_text(text + "\n", encoding="utf-8")
        return path

    def run(self, doing: str, verb: str, *arguments: str | Path) -> str:
        """Run `uv pip VERB` and return its output. Raises BuildFailed or CannotRun."""
        return self._checked(doing, *self.attempt(doing, verb, *arguments))

    def attempt(self, doing: str, verb: str, *arguments: str | Path) -> tuple[bool, str]:
        """Run `uv pip VERB`, and return whether it worked and what it printed."""
        return self._call(doing, ["pip", verb, f"--python-platform={self.platform}"], arguments)

    def build(self, doing: str, *arguments: str | Path) -> str:
        """As `run`, for `uv build`."""
        return self._checked(doing, *self._call(doing, ["build"], arguments))

    def building_apart(self) -> "Uv":
        """For a user's folder. setuptools would leave a `build` there, and reuse its old files."""
        build = Path(tempfile.mkdtemp(dir=self.scratch))
        config = self.file(
            f"{build.name}.cfg", ["[build]", f"build_base = {str(build).replace('%', '%%')}"]
        )
        return replace(self, variables={**FOR_FOLDERS, "DIST_EXTRA_CONFIG": str(config)})

    def uninstall(self, names: Sequence[str]) -> None:
        doing = "remove the packages"
        self._checked(doing, *self._call(doing, ["pip", "uninstall"], ["--", *names]))

    def _checked(self, doing: str, worked: bool, printed: str) -> str:
        if not worked:
            from rlharness.registries.uv_errors import explain_failure

            find_places = partial(places_of, self.sources, self.progress)
            raise explain_failure(doing, printed, self.sources, self.packages, find_places)
        return printed

    def _call(
        self, doing: str, verbs: list[str], arguments: Sequence[str | Path]
    ) -> tuple[bool, str]:
        from uv import find_uv_bin

        # Given a file of settings, uv reads no other.
        settings = (uv_settings() | self.settings).items()
        text = "".join(f"{key} = {toml_value(value)}\n" for key, value in settings)
        replace_file(config := self.scratch / "settings.toml", text)
        command: list[str | Path] = [
            *(find_uv_bin(), *verbs, "--color=never", "--no-python-downloads"),
            *(f"--config-file={config}", f"--python={self.python}"),
            *([] if "uninstall" in verbs else self.sources.arguments()),
            *arguments,
        ]
        # Where hashes decide, no stranger's file can get in, so any index may serve a pin.
        if {"--require-hashes", "--require-build-hashes"} & set(arguments):
            command.insert(len(verbs) + 1, "--index-strategy=unsafe-first-match")
        output, status, variables = "", doing, uv_variables() | self.variables
        # A source build may need a program, such as swig, that the lock takes from conda-forge.
        if (self.python.parents[1] / "conda-meta").is_dir():
            variables["PATH"] = os.pathsep.join(
                [variables.get("PATH", ""), str(self.python.parent)]
            )
        with Supervised(command, variables=variables, folder=self.scratch) as process:
            for chunk in process.output():
                output += (text := chunk.decode(errors="replace"))
                if steps := _WORTH_SHOWING.findall(text):
                    status = f"{doing}: {privacy.without_credentials(steps[-1]).lower()}"
                self.progress(status)
        return process.exit_code == 0, output


_known_places: dict[str, Places] = {}
_asking_uv = threading.Lock()


def places_of(sources: Sources, progress: Progress) -> Places:
    """Where uv looks for packages, given the user's mirrors and the stack's own sources."""
    from rlharness.registries.indexes import private_first  # `requests` is slow to import

    sources = replace(private_first(sources), direct_urls=[])
    key = repr([sources, uv_settings(), uv_variables()])
    with _asking_uv:
        if key not in _known_places:
            _known_places[key] = _ask_uv(sources, progress)
        return _known_places[key]


def _ask_uv(sources: Sources, progress: Progress) -> Places:
    doing = "read uv's settings"
    with scratch_folder(progress) as scratch:
        uv = Uv(Path(sys.executable), uv_platform(), sources, scratch, progress)
        nothing = uv.file("nothing.in", []).name
        worked, printed = uv.attempt(
            doing, "compile", nothing, "--emit-index-url", "--emit-find-links"
        )
    if not worked:
        raise unexplained(doing, sources.without_secrets(printed))
    extra, default, links = (
        re.findall(rf"^--{option} (.+)", printed, re.MULTILINE)
        for option in ("extra-index-url", "index-url", "find-links")
    )
    return Places(list(dict.fromkeys(extra + default)), links)


def evict_from_cache(names: Sequence[str]) -> None:
    """Drop these packages from uv's cache. It waits for other uv processes to finish."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "cache", "clean", "--quiet", "--no-config", "--", *names]
    if subprocess.run(command, env=uv_variables(), cwd=cache_folder(), check=False).returncode:
        raise CannotRun(
            "damaged-cache", f"the files of {', '.join(names)} stay damaged: run `rlharness clean`"
        )


def hide_secrets_of_origins(site_packages: Path) -> None:
    """uv notes the address of each file that it installs by URL, with any token in it."""
    for path in site_packages.glob("*.dist-info/direct_url.json"):
        origin = json.loads(old := path.read_bytes())
        if (shown := privacy.without_credentials(origin["url"])) != origin["url"]:
            replace_file(path, new := json.dumps(origin | {"url": shown}).encode())
            record = path.with_name("RECORD")
            replace_file(record, record.read_bytes().replace(_as_recorded(old), _as_recorded(new)))


def _as_recorded(content: bytes) -> bytes:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
    return b"sha256=%b,%d" % (digest, len(content))
