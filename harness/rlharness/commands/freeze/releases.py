"""Pinning the packages that came as a wheel or a source archive."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_version
from pypi_simple import DistributionPackage

from rlharness.commands.freeze.plan import Plan, Project
from rlharness.commands.freeze.search import (
    Found,
    Likeness,
    Source,
    chosen_file,
    is_on_server,
    search,
)
from rlharness.locking.local_files import KEPT_FILES
from rlharness.locking.resolve import conda_builds
from rlharness.model.errors import CannotRun, Unresolvable
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress
from rlharness.packages.companions import companions
from rlharness.packages.installed import Installed, sha256_of
from rlharness.process.workers import Workers
from rlharness.registries import conda, indexes
from rlharness.registries.sources import Places
from rlharness.system.files import is_remote, local_path
from rlharness.system.git import is_ignored

_AT_ONCE = 8
_ADVICE = "name its place with --find-links or --index"


def pin_releases(
    plan: Plan,
    packages: Sequence[Installed],
    sources: Sequence[Source],
    project: Project,
    like: Lock,
    progress: Progress,
) -> None:
    """`sources` are tried after the user's usual index. `like` says which wheels fit."""
    usual = Source(project.usual, is_guess=False)
    for package in (one for one in packages if not _has_valid_pin(one)):
        plan.leave_out(
            package, "not-found", "its name or version is not one that an index can hold"
        )
    packages = list(filter(_has_valid_pin, packages))
    with Workers(_AT_ONCE) as pool:
        report = pool.watched(progress)

        def look_up(package: Installed) -> Found | None:
            report(f"find the packages: {package.name}")
            return search(package, [usual, *_beside_its_file(package), *sources], like)

        results = list(pool.map(look_up, packages))
    if not all(results):  # a wrong address would make every package seem absent
        indexes.require_working(project.usual, [package.name for package in packages])
    from_index: dict[str, list[Installed]] = {}
    for package, found in zip(packages, results, strict=True):
        is_same = found is not None and found.likeness == Likeness.SAME
        if not is_same and _pin_url(plan, package, project):
            continue
        if found is None or found.likeness == Likeness.UNRELATED:
            _pin_missing(plan, package, found, like, progress)
        elif _pin_found(plan, package, found, project, like) and found.source is not usual:
            for index in filter(is_on_server, found.source.places.indexes):
                from_index.setdefault(index, []).append(package)
    for index, served in from_index.items():
        _add_index(plan, index, served, [x for x in packages if x not in served], like)


def _has_valid_pin(package: Installed) -> bool:
    try:
        return Requirement(package.pin).name == package.name
    except InvalidRequirement:
        return False


def _beside_its_file(package: Installed) -> list[Source]:
    url = package.origin.url if package.origin else ""
    return [Source.link(local_path(url).parent)] if url.startswith("file:") else []


def _pin_url(plan: Plan, package: Installed, project: Project) -> bool:
    """Pin the URL that it was installed from, if that answers without credentials in it."""
    origin = package.origin
    if not (origin and origin.archive_info and is_remote(origin.url)):
        return False
    if (url := project.public(origin.url)) is None:
        return False
    with suppress(CannotRun), indexes.get(url, "*/*"):
        ending = f"#subdirectory={origin.subdirectory}" if origin.subdirectory else ""
        plan.requirements[package.name] = f"{package.name} @ {url}{ending}"
        return True
    return False


def _pin_missing(
    plan: Plan, package: Installed, unrelated: Found | None, like: Lock, progress: Progress
) -> None:
    if package.name in companions().deleted_from_pypi:
        spec = f"{package.name}=={package.version.partition('+')[0]}"
        with suppress(Unresolvable):
            conda_builds(like.python, [*plan.conda, spec], like.glibc, [], progress, like.platform)
            plan.conda.append(spec)
            plan.from_conda.add(package.name)
            detail = f"PyPI has deleted it, so the lock has {conda.CHANNEL}'s build"
            plan.differs(package, "other-build", f"{detail}; if you have the wheel, {_ADVICE}")
            return
    detail = "no index has a file of this release that fits this Python"
    if unrelated:
        detail = f"{unrelated.file.filename} has none of its code, and may be a stranger's"
    elif package.origin and package.origin.archive_info:
        detail = "the file that it was installed from is gone, or its address needs a secret"
    plan.leave_out(package, "not-found", f"{detail}: {_ADVICE}")


def _pin_found(plan: Plan, package: Installed, found: Found, project: Project, like: Lock) -> bool:
    """Returns whether a stack can say where the file is."""
    file, is_usual = found.file, found.source.places == project.usual
    rival = None  # the usual index's file of the same release. Another index would hide it
    if not (is_usual or found.source.places.indexes):
        rival = chosen_file(indexes.files_of(package.name, project.usual), file.version or "", like)
    if not is_remote(file.url):
        _pin_local_file(plan, package, local_path(file.url).resolve(), project, rival)
    elif not is_usual:
        place = [*found.source.places.indexes, *found.source.places.find_links][0]
        if not project.may_name_index(place):
            detail = "the address of its index holds a secret, or names your registry's server"
            plan.leave_out(package, "not-found", f"{detail}: add that index to your uv.toml")
            return False
        plan.find_links += found.source.places.find_links
    elif "+" in (file.version or "") or _is_on_extra_index(package.name, project.usual):
        plan.notes.append(f"{package.pin} comes from an index of your settings, which others need")
    is_other_version = canonicalize_version(file.version or "") != canonicalize_version(
        package.version
    )
    version = package.version.partition("+")[0] if is_other_version else package.version
    plan.requirements[package.name] = f"{package.name}=={version}"
    if file.is_yanked:
        plan.notes.append(
            f"{package.pin} has been yanked from its index, and is pinned all the same"
        )
    if is_other_version:
        plan.differs(package, "other-build", f"the lock has the plain {version}: {_ADVICE}")
    return True


def _is_on_extra_index(name: str, usual: Places) -> bool:
    return bool(Source(Places(usual.indexes[:-1], usual.find_links)).files(name))


def _pin_local_file(
    plan: Plan, package: Installed, path: Path, project: Project, rival: DistributionPackage | None
) -> None:
    if rival and rival.digests.get("sha256") == sha256_of(path):
        return
    is_committed = project.holds(path) and not is_ignored(project.folder, project.relative(path))
    if is_committed and not rival and path.parent.suffix != KEPT_FILES:
        plan.find_links.append(project.relative(path.parent).removeprefix("./"))
    else:
        plan.files[package.name] = path


def _add_index(
    plan: Plan, index: str, served: list[Installed], others: list[Installed], like: Lock
) -> None:
    """An index hides the usual one for each name that it has. If that harms, link to its pages."""
    for package in (one for one in others if plan.requirements.get(one.name) == one.pin):
        files = Source.index(index).files(package.name)
        if files and not chosen_file(files, package.version, like):
            plan.find_links += [f"{index.rstrip('/')}/{one.name}/" for one in served]
            return
    plan.indexes.append(index)
