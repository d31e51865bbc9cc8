"""From a stack to its lock: conda-forge first, then PyPI under that interpreter."""

import json
import os
import re
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from datetime import timedelta
from importlib.metadata import PathDistribution, distributions
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from packaging.requirements import Requirement

from rlharness.errors import BadInput, BuildFailed
from rlharness.files import read_text
from rlharness.matrix.inherit import packages_on
from rlharness.matrix.model import Device, Stack
from rlharness.matrix.requirements import package_name
from rlharness.privacy import without_credentials
from rlharness.progress import Progress, silent
from rlharness.stacks import cache
from rlharness.stacks.host import require_supported_platform
from rlharness.stacks.lockfile import FORMAT, Lock, PypiPackage, toml_value
from rlharness.stacks.uv import Sources, Uv

_INVALID = re.compile(r"`([\w.-]+)==(\S+)` has invalid metadata")
_CHATTER = re.compile(r"^(DEBUG|TRACE|WARN|INFO) .*\n", re.MULTILINE)


def resolve(
    stack: Stack,
    device: Device = "cpu",
    *,
    like: Sequence[Lock] = (),
    exactly: Mapping[str, str] | None = None,
    versions_only: bool = False,
    progress: Progress = silent,
) -> Lock:
    """Lock a stack. Versions in `like` hold where they can, the later first; `exactly` must.

    With `versions_only` no source package is built, so the lock cannot be installed.
    """
    from rlharness.stacks import conda

    require_supported_platform(stack.glibc)
    packages = packages_on(stack, device)
    held = {package.name: package for lock in like for package in lock.conda}
    with cache.workbench() as scratch:
        from_conda = conda.solve(
            stack.python, packages.conda, stack.glibc, [*held.values()], progress
        )
        conda.install(from_conda, scratch / "python", progress)
        uv = Uv(
            scratch / "python/bin/python", stack.glibc, Sources.of(stack, device), scratch, progress
        )
        provided, their_needs = _conda_python_packages(scratch / "python")
        excluded = {*map(package_name, packages.exclude), *provided}
        resolver = _Resolver(uv, stack, like, packages.build_constraints)
        from_pypi = resolver.compile(
            [r for r in packages.requirements + their_needs if package_name(r) not in excluded],
            preferred=[package for lock in like for package in lock.pypi],
            overrides=packages.overrides,
            excludes=sorted(excluded),
            constraints=[f"{name}=={version}" for name, version in (exactly or {}).items()],
            needed_extras=stack.cuda.requirements if stack.cuda and device == "cuda" else [],
        )
        if not versions_only:
            from_pypi = [resolver.with_build_requirements(p) if p.source else p for p in from_pypi]
    return Lock(
        format=FORMAT,
        stack=stack.id,
        device=device,
        inputs="",
        python=next(package.version for package in from_conda if package.name == "python"),
        glibc=stack.glibc,
        find_links=list(map(without_credentials, packages.find_links)),
        indexes=list(map(without_credentials, packages.indexes)),
        patches=stack.patches,
        conda=from_conda,
        pypi=from_pypi,
    )


def _conda_python_packages(prefix: Path) -> tuple[list[str], list[str]]:
    """Their names on PyPI, and what they require of it."""
    found = list(distributions(path=list(map(str, prefix.glob("lib/python3.*/site-packages")))))
    needs = [need for one in found for need in one.requires or [] if "extra" not in need]
    return [package_name(one.name) for one in found], needs


class _Resolver:
    def __init__(self, uv: Uv, stack: Stack, like: Sequence[Lock], build_tools: list[str]) -> None:
        self.uv, self.stack, self.like, self.build_tools = uv, stack, like, build_tools
        day_after = stack.as_of and stack.as_of + timedelta(days=1)
        self.options = [f"--exclude-newer={day_after}T00:00:00Z"] if day_after else []
        self.options.append(f"--build-constraints={uv.file('tools.txt', build_tools).name}")
        self.mended: dict[str, str] = {}  # what each one's build printed, by its pin
        self.metadata: list[str] = []
        self.tools: dict[str, list[PypiPackage]] = {}  # most source packages need the same ones

    def compile(
        self,
        requirements: list[str],
        preferred: Sequence[PypiPackage] = (),
        needed_extras: Sequence[str] = (),
        **lists: list[str],
    ) -> list[PypiPackage]:
        if not requirements:
            return []
        # uv prefers the versions and commits that its output file already holds.
        output = self.uv.file("pylock.toml", _as_pylock(preferred))
        printed = self._compile(
            output,
            self.uv.file("requirements.in", requirements).name,
            *("--no-header", "--generate-hashes"),
            *(f"--{key}={self.uv.file(f'{key}.txt', v).name}" for key, v in lists.items() if v),
        )
        for name, extra in re.findall(
            r"`(\S+?)==\S+` does not have an extra named `(.+?)`", printed
        ):
            if any(package_name(need) == name and extra in need for need in needed_extras):
                raise BuildFailed(f"{self.stack.id}: this {name} has no extra {extra!r} for CUDA")
        rows = tomllib.loads(output.read_text(encoding="utf-8")).get("packages", [])
        return [self._package(row) for row in rows]

    def _compile(self, output: Path, *arguments: str) -> str:
        """uv passes over a release with invalid metadata, and says so only in its verbose log."""
        preferred, doing = output.read_bytes(), f"resolve {self.stack.id}"
        arguments = (*arguments, f"--output-file={output.name}")
        while True:
            output.write_bytes(preferred)
            failure = None
            try:
                printed = self.uv.run(doing, "compile", "--verbose", *arguments, *self.options)
            except BuildFailed as error:
                failure, printed = error, error.output
                error.output = _CHATTER.sub("", printed)
            # Of each package only the one that uv tried first: the others were its retreat.
            invalid = dict(reversed(_INVALID.findall(printed))).items()
            if pins := {f"{name}=={version}" for name, version in invalid} - self.mended.keys():
                for pin in sorted(pins):
                    self._mend(pin)
            elif failure:
                raise failure
            else:
                return printed

    def _mend(self, pin: str) -> None:
        from rlharness.stacks.mend import mended_wheel

        try:
            fetch = ["--no-deps", pin, *self.options]
            wheel, self.mended[pin] = mended_wheel(self.uv, fetch, self.options)
        except BuildFailed:
            self.mended[pin] = ""  # it stays passed over
            return
        folder = next(p for p in zipfile.Path(wheel).iterdir() if p.name.endswith(".dist-info"))
        found, (name, version) = PathDistribution(folder), pin.split("==")
        self.metadata += [
            f'[[dependency-metadata]]\nname = "{name}"\nversion = "{version}"',
            f"requires-dist = {json.dumps(found.requires or [])}",
            f"provides-extras = {json.dumps(found.metadata.get_all('Provides-Extra', []))}",
        ]
        # uv adds the uv.toml of its folder to the user's, unless it is told to look no further.
        chosen = os.environ.get("UV_CONFIG_FILE")
        self.uv.file("uv.toml", [read_text(Path(chosen)) if chosen else "", *self.metadata])
        if chosen or os.environ.get("UV_NO_CONFIG"):
            self.options = list(dict.fromkeys([*self.options, "--config-file=uv.toml"]))

    def _package(self, row: dict[str, Any]) -> PypiPackage:
        package = PypiPackage(name=row["name"], version=row.get("version", "0"))
        if git := row.get("vcs"):
            inside = f"#subdirectory={git['subdirectory']}" if "subdirectory" in git else ""
            url = f"git+{without_credentials(git['url'])}@{git['commit-id']}{inside}"
            return replace(package, url=url, revision=git.get("requested-revision"), source=True)
        if "directory" in row:
            raise BadInput(
                f"{self.stack.id}: {package.name} is a folder, which has no hash to lock; "
                "give a wheel or a git URL"
            )
        if archive := row.get("archive"):
            url = archive.get("url") or (self.uv.scratch / archive["path"]).resolve().as_uri()
            package = replace(package, url=without_credentials(url))
            files, source = [archive], not url.partition("#")[0].endswith(".whl")
        else:
            files, source = row.get("wheels") or [row["sdist"]], not row.get("wheels")
        digests = {file.get("hashes", {}).get("sha256") for file in files}
        if None in digests:
            raise BuildFailed(f"{self.stack.id}: the source of {package.name} gives no sha256")
        mended = bool(self.mended.get(package.pin))
        return replace(package, sha256=sorted(digests), source=source, mended=mended)

    def with_build_requirements(self, package: PypiPackage) -> PypiPackage:
        for lock in reversed(self.like):
            for known in lock.pypi:
                same_python = lock.python.startswith(f"{self.stack.python}.")
                if same_python and replace(known, build=[]) == package and self._allowed(known):
                    return known
        # Only a real build shows them all: a backend may ask for more once it runs.
        printed = self.mended.get(package.pin) or self.uv.run(
            f"build {package.name} from source",
            "install",
            *("--no-deps", "--no-cache", "--verbose", f"--target=built-{package.name}"),
            f"--requirements={self.uv.file('source.txt', [package.pin]).name}",
            *self.options,
        )
        lines = re.findall(r"Installing build requirements?: (.+)", printed)
        needs = sorted(set(re.findall(r"\S+==[^\s,]+", " ".join(lines))))
        if (key := " ".join(needs)) not in self.tools:
            self.tools[key] = self.compile(needs)
        return replace(package, build=self.tools[key])

    def _allowed(self, known: PypiPackage) -> bool:
        return all(
            Requirement(constraint).specifier.contains(tool.version, prereleases=True)
            for constraint in self.build_tools
            for tool in known.build
            if tool.name == package_name(constraint)
        )


def _as_pylock(packages: Sequence[PypiPackage]) -> list[str]:
    rows = []
    for package in {package.name: package for package in packages}.values():
        row: dict[str, Any] = {"name": package.name, "version": package.version}
        if package.url and package.is_git:
            url, _, commit = package.url.removeprefix("git+").partition("#")[0].rpartition("@")
            revision = {"requested-revision": package.revision} if package.revision else {}
            row["vcs"] = {"type": "git", "url": url, "commit-id": commit, **revision}
        rows.append(row)
    return ['lock-version = "1.0"', 'created-by = "rlharness"', f"packages = {toml_value(rows)}"]
