"""A conda environment file. Of conda's channels, a stack can take only from conda-forge."""

import re
from pathlib import Path

from msgspec.structs import replace
from rattler import MatchSpec

from rlharness.model.errors import BadInput
from rlharness.model.package_lists import combine, inherit, local_project, package_name
from rlharness.model.stacks import Packages
from rlharness.packages.companions import companions
from rlharness.packages.pip_files import warn
from rlharness.packages.project.dependencies import Dependencies, conda_spec, parse, pinned
from rlharness.packages.project.lists import read_conda_file
from rlharness.packages.project_locks.pins import Pin, ProjectLock, Wanted
from rlharness.packages.requirements import anchored, read_requirements

_FORGE = re.compile(r"(.*/)?conda-forge/?")


def read(path: Path, folder: Path, wanted: Wanted) -> ProjectLock:
    wanted.among((), ())
    channels, texts, pip_text = read_conda_file(path)
    from_pip = read_requirements(path, path.parent, pip_text)
    if folder.resolve() != path.parent.resolve():
        from_pip = anchored(from_pip, path.parent)
    lines = (x for x in from_pip.requirements if not (local_project(x) or x.startswith("-e ")))
    asked = [parse(line, path.name) for line in lines if "${" not in line]
    # What pip installed is PyPI's build, and stays so.
    from_pip.only_binary += [
        x.name for x in asked if pinned(x) and x.name in companions().cpu_builds
    ]
    translated, specs = Dependencies(), [conda_spec(text, path.name) for text in texts]
    for text in texts:
        translated.add_conda(text, path.name)
    on_pypi = Packages(requirements=list(map(str, translated.requirements)))
    if _is_from_conda_forge(channels, specs):
        packages = Packages(conda=[_spelled(x) for x in specs if x.build or _name(x) != "pip"])
    else:
        packages = _from_other_channels(path, specs, on_pypi, translated.skipped)
    by_name = {requirement.name: requirement for requirement in (*translated.requirements, *asked)}
    pins = [Pin(x.name, pinned(x) or "", str(x.marker or "")) for x in by_name.values()]
    if not (specs or from_pip.requirements):
        raise BadInput(f"{path} lists no package")
    return ProjectLock(
        path,
        inherit(packages, from_pip),
        inherit(on_pypi, from_pip),
        translated.python,
        pins,
        is_complete=False,
    )


def _name(spec: MatchSpec) -> str:
    return spec.name.normalized


def _is_from_conda_forge(channels: list[str], specs: list[MatchSpec]) -> bool:
    """conda adds `defaults` to most exports, so there the build of Python must tell."""
    channels = [*channels, *(spec.channel.name or "" for spec in specs if spec.channel)]
    others = {name for name in channels if not _FORGE.fullmatch(name)} - {"nodefaults"}
    builds = [spec.build for spec in specs if _name(spec) == "python" and spec.build]
    is_own_python = all(re.search(r"_(cpython|cp3\d+t?)$", build) for build in builds)
    has_it = any(map(_FORGE.fullmatch, channels))
    return has_it and (not others or (others == {"defaults"} and is_own_python))


def _spelled(spec: MatchSpec) -> str:
    """Without its channel, and one build as `name=version=build`."""
    version = spec.version or "*"
    if spec.build and (exact := re.fullmatch(r"(?:==)?([\w.+!]+?)(?:\.\*)?", version)):
        return f"{_name(spec)}={exact[1]}={spec.build}"
    return " ".join(filter(None, [_name(spec), version, spec.build])).removesuffix(" *")


def _from_other_channels(
    path: Path, specs: list[MatchSpec], on_pypi: Packages, skipped: dict[str, list[str]]
) -> Packages:
    """PyPI has the same releases. An unknown name is never asked of it, as it may be anyone's."""
    unknown = {name for names in skipped.values() for name in names} - {"pip", "wheel"}
    rest = [spec for spec in specs if package_name(_name(spec)) in unknown]
    exact = (
        x for x in rest if re.fullmatch(r"(==)?\d+(\.\d+)+(\.\*)?", x.version or "") and x.build
    )
    # Most of an export is what its libraries brought, and those get their versions back.
    bounds = [
        f"{_name(spec)}=={(spec.version or '').strip('=.*')}"
        for spec in exact
        if (spec.build or "").startswith("py")
    ]
    listed = ", ".join(map(_name, rest))
    left_out = f" These are left out, unless a package needs them: {listed}." if rest else ""
    warn(
        f"{path.name} takes packages from other channels than conda-forge, so the stack has the "
        f"same releases from PyPI, and not the same builds.{left_out}"
    )
    return replace(combine(on_pypi), constraints=bounds)
