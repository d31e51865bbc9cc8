"""Resolving PyPI's packages with uv, and finding what their source archives need to be built."""

import dataclasses
import os
import re
import tomllib
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from packaging.requirements import Requirement

from rlharness.locking.file_options import hashes_of_pins, preferring_wheels, uv_options
from rlharness.locking.merged_indexes import MergedIndexes
from rlharness.model.errors import BuildFailed
from rlharness.model.locks import Lock, PypiPackage, toml_value
from rlharness.model.package_lists import VARIABLE, dotted, local_project, package_name
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import uv_platform
from rlharness.process.workers import Workers
from rlharness.registries.uv import Uv
from rlharness.system.cache import downloads_folder
from rlharness.system.files import digest_of, replace_file
from rlharness.system.host import host_platform
from rlharness.system.mirrors import index_variables, uv_settings
from rlharness.system.resources import usable_cores
from rlharness.system.variables import expanded_where_set

_INVALID = re.compile(r"`([\w.-]+)==(\S+)` has invalid metadata")
_CHATTER = re.compile(r"^(DEBUG|TRACE|WARN|INFO) .*\n", re.MULTILINE)
_MOST_BUILDS = 8
# A search locks such a release many times, and its metadata takes a whole build to read.
_repaired: dict[str, dict[str, dict[str, Any]]] = {}


def _date_options(stack: Stack) -> list[str]:
    def end_of(day: date) -> str:
        return f"{day + timedelta(days=1)}T00:00:00Z"

    if not stack.as_of:
        return []
    later = {name: day for name, day in stack.as_of_packages.items() if day > stack.as_of}
    options = (f"--exclude-newer-package={name}={end_of(day)}" for name, day in later.items())
    return [f"--exclude-newer={end_of(stack.as_of)}", *options]


class Resolver:
    def __init__(self, uv: Uv, stack: Stack, like: Sequence[Lock], asked: Packages) -> None:
        self.indexes = MergedIndexes(uv)
        self.uv, self.stack, self.like, self.asked = uv, stack, like, asked
        self.build_tools = build_tools = asked.build_constraints
        self.options = _date_options(stack)
        self.options.append(f"--build-constraints={uv.file('tools.txt', build_tools).name}")
        self.mended: dict[str, bool] = {}  # by each invalid pin, whether it could be repaired
        self._printed: dict[str, str] = {}  # by the builds of those
        self._repaired = _repaired.setdefault(repr([uv.python, uv.sources, build_tools]), {})
        for pin in list(self._repaired):
            self._repair_metadata(pin)

    def choose(
        self,
        requirements: list[str],
        preferred: Sequence[PypiPackage],
        needed_extras: Sequence[str],
        **lists: list[str],
    ) -> list[PypiPackage]:
        """The stack's own packages, under its options. Those do not apply to build tools.

        A project's lock is taken as it is, unless something was added to it. Even then, what its
        folders require is not read: the lock has that, and their pins must not hold back a change.
        """
        self.uv = self.indexes.held_to(hashes_of_pins(requirements, self.asked))
        locked = set(self.stack.locked)
        if locked and locked.issuperset([*requirements, *self.asked.overrides]):
            options = [*uv_options(self.asked), "--no-deps"]
            return self.compile(requirements, preferred, needed_extras, options, **lists)
        folders = [line for line in requirements if line in locked and local_project(line)]
        projects = self.compile(folders, options=["--no-deps"])
        requirements = [line for line in requirements if line not in folders]
        lists["excludes"] = [*lists.get("excludes", ()), *(project.name for project in projects)]

        def with_wheels_of(names: list[str]) -> list[PypiPackage]:
            asked = replace(self.asked, only_binary=[*self.asked.only_binary, *names])
            return self.compile(requirements, preferred, needed_extras, uv_options(asked), **lists)

        if self.asked.prefer_binary:
            chosen = preferring_wheels(with_wheels_of, self.asked)
        else:
            chosen = with_wheels_of([])
        return (
            sorted([*chosen, *projects], key=lambda package: package.name) if projects else chosen
        )

    def compile(
        self,
        requirements: list[str],
        preferred: Sequence[PypiPackage] = (),
        needed_extras: Sequence[str] = (),
        options: Iterable[str] = (),
        **lists: list[str],
    ) -> list[PypiPackage]:
        if not requirements:
            return []
        # uv prefers the versions and commits that its output file already holds.
        output = self.uv.file("pylock.toml", as_pylock(preferred))
        printed = self._compile(
            output,
            self.uv.file("requirements.in", requirements).name,
            *("--no-header", "--generate-hashes", *options),
            *(f"--{key}={self.uv.file(f'{key}.txt', v).name}" for key, v in lists.items() if v),
        )
        for name, extra in re.findall(
            r"`(\S+?)==\S+` does not have an extra named `(.+?)`", printed
        ):
            if any(package_name(need) == name and extra in need for need in needed_extras):
                raise BuildFailed(f"{self.stack.id}: this {name} has no extra {extra!r} for CUDA")
        rows = tomllib.loads(output.read_text(encoding="utf-8")).get("packages", [])
        packages = [package_of(row, self.stack.id, self.uv) for row in rows]
        return [replace(one, mended=self.mended.get(one.pin, False)) for one in packages]

    def _compile(self, output: Path, *arguments: str) -> str:
        """Run uv's resolver, again while it misses a release that is invalid or hidden."""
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
                    self._repair_metadata(pin)
            elif self.indexes.reveal(printed, failed=failure is not None):
                self.uv = self.indexes.uv
            elif failure:
                raise failure
            else:
                return printed

    def _repair_metadata(self, pin: str) -> None:
        with suppress(BuildFailed):  # then it stays passed over
            self._repaired[pin] = self._repaired.get(pin) or self._build_repaired(pin)
        self.mended[pin] = pin in self._repaired
        if self.mended[pin]:
            self.uv.settings.setdefault("dependency-metadata", []).append(self._repaired[pin])

    def _build_repaired(self, pin: str) -> dict[str, Any]:
        """Its metadata, as uv takes it."""
        from rlharness.registries.invalid_metadata import build_repaired_wheel

        fetch = ["--no-deps", pin, *self.options]
        wheel, self._printed[pin] = build_repaired_wheel(self.uv, fetch, self.options)
        folder = next(p for p in zipfile.Path(wheel).iterdir() if p.name.endswith(".dist-info"))
        found, (name, version) = PathDistribution(folder), pin.split("==")
        return {
            "name": name,
            "version": version,
            "requires-dist": found.requires or [],
            "provides-extras": found.metadata.get_all("Provides-Extra", []),
        }

    def with_build_requirements(self, packages: list[PypiPackage]) -> list[PypiPackage]:
        known = {one.name: self._as_locked_before(one) if one.source else one for one in packages}
        unknown = [one for one in packages if known[one.name] is None]
        with Workers(min(usable_cores(), _MOST_BUILDS)) as pool:
            status = f"build {', '.join(one.name for one in unknown)} from source"
            report = pool.watched(lambda _: self.uv.progress(status))
            uv = dataclasses.replace(
                self.uv, platform=uv_platform(host_platform(), self.stack.glibc), progress=report
            )
            needs = list(pool.map(partial(self._build_requirements, uv), unknown))
        # Most need the same ones.
        tools = {pins: self.compile(list(pins)) for pins in dict.fromkeys(needs)}
        built = {x.name: replace(x, build=tools[n]) for x, n in zip(unknown, needs, strict=True)}
        return [known[one.name] or built[one.name] for one in packages]

    def _as_locked_before(self, package: PypiPackage) -> PypiPackage | None:
        for lock in reversed(self.like):
            # One with no tools was never built, and a folder may have changed its own.
            for known in (one for one in lock.pypi if one.build and not one.path):
                same_python = f"{lock.python}.".startswith(f"{self.stack.python}.")
                if same_python and replace(known, build=[]) == package and self._allowed(known):
                    return known
        return None

    def _build_requirements(self, uv: Uv, package: PypiPackage) -> tuple[str, ...]:
        """What a release needed as of a day that is over, it will always need, so that is kept."""
        is_settled = self.stack.as_of and self.stack.as_of < date.today() - timedelta(days=1)
        if not is_settled or package.path or uv.sources.find_links or uv.sources.indexes:
            return self._tools_of_a_build(uv, package)
        question = package.hashed_pin, str(uv.python), self.options, self.build_tools
        kept = (
            downloads_folder() / "solved" / digest_of([question, uv_settings(), index_variables()])
        )
        with suppress(FileNotFoundError):
            return tuple(kept.read_text("utf-8").split())
        replace_file(kept, "\n".join(tools := self._tools_of_a_build(uv, package)))
        return tools

    def _tools_of_a_build(self, uv: Uv, package: PypiPackage) -> tuple[str, ...]:
        """Build a source package to learn its tools: a back end may ask for more as it runs."""
        if package.mended and package.pin not in self._printed:
            self._build_repaired(package.pin)
        printed = self._printed.get(package.pin) or uv.building_apart().run(
            f"build {package.name} from source",
            "install",
            *("--no-deps", "--no-cache", "--verbose", f"--target=built-{package.name}"),
            f"--requirements={uv.file(f'source-{package.name}.txt', [package.pin]).name}",
            *self.options,
            *([f"--no-binary={package.name}"] if self.asked.no_binary else []),
        )
        lines = re.findall(r"Installing build requirements?: (.+)", printed)
        return tuple(sorted(set(re.findall(r"\S+==[^\s,]+", " ".join(lines)))))

    def _allowed(self, known: PypiPackage) -> bool:
        return all(
            Requirement(constraint).specifier.contains(tool.version, prereleases=True)
            for constraint in self.build_tools
            for tool in known.build
            if tool.name == package_name(constraint)
        )


def package_of(row: dict[str, Any], stack_id: str, uv: Uv) -> PypiPackage:
    """A lock's entry for one row of a pylock.toml that `uv` wrote."""
    package = PypiPackage(name=row["name"], version=row.get("version", "0"))
    if git := row.get("vcs"):
        inside = f"#subdirectory={git['subdirectory']}" if "subdirectory" in git else ""
        url = f"{uv.sources.as_locked('git+' + git['url'])}@{git['commit-id']}{inside}"
        revision = uv.sources.revision_as_written(git.get("requested-revision"))
        return replace(package, url=url, revision=revision, source=True)
    if folder := row.get("directory"):
        place = (uv.scratch / folder["path"]).resolve()
        path = dotted(os.path.relpath(place, uv.sources.folder.resolve()))
        editable = folder.get("editable", False)
        return replace(package, path=path, editable=editable, source=True)
    if archive := row.get("archive"):
        url = archive.get("url") or (uv.scratch / archive["path"]).resolve().as_uri()
        package = replace(package, url=uv.sources.as_locked(url))
        files, source = [archive], not url.partition("#")[0].endswith(".whl")
    else:
        files, source = row.get("wheels") or [row["sdist"]], not row.get("wheels")
    digests = {file.get("hashes", {}).get("sha256") for file in files}
    if None in digests:
        raise BuildFailed(f"{stack_id}: the source of {package.name} gives no sha256")
    return replace(package, sha256=sorted(digests), source=source)


def as_pylock(packages: Sequence[PypiPackage]) -> list[str]:
    rows = []
    for package in {package.name: package for package in packages if not package.path}.values():
        row: dict[str, Any] = {"name": package.name, "version": package.version}
        if package.url and package.is_git:
            url, _, commit = package.url.removeprefix("git+").partition("#")[0].rpartition("@")
            revision = {"requested-revision": package.revision} if package.revision else {}
            row["vcs"] = {"type": "git", "url": url, "commit-id": commit, **revision}
            if VARIABLE.search(expanded_where_set(str(row))):  # the stack no longer needs it
                continue
        rows.append(row)
    return ['lock-version = "1.0"', 'created-by = "rlharness"', f"packages = {toml_value(rows)}"]
