"""From a stack to its lock: the interpreter from conda-forge, and then the packages from PyPI."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from rlharness.locking.cpu_builds import lock_for_cpu, replaceable
from rlharness.locking.file_options import within_hashes
from rlharness.locking.local_files import with_local_hashes
from rlharness.locking.pypi import Resolver
from rlharness.model.errors import Unresolvable
from rlharness.model.locks import LOCK_FORMAT, CondaPackage, Lock, PypiPackage
from rlharness.model.package_lists import local_project, package_name, packages_on
from rlharness.model.progress import Progress, silent
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import CPU, PLATFORMS, Target, uv_platform
from rlharness.packages.companions import companions
from rlharness.packages.local_projects import project_name
from rlharness.packages.registry import CondaForge
from rlharness.registries import conda
from rlharness.registries.indexes import private_first
from rlharness.registries.sources import Sources
from rlharness.registries.uv import FOR_FOLDERS, Uv
from rlharness.system import cache
from rlharness.system.host import host_platform, require_platform


def resolve(
    stack: Stack,
    target: Target = CPU,
    *,
    like: Sequence[Lock] = (),
    exactly: Mapping[str, str] | None = None,
    versions_only: bool = False,
    cpu_builds: bool = False,
    progress: Progress = silent,
) -> Lock:
    """Lock a stack. Versions in `like` are preferred, the later first; `exactly` is required.

    With `versions_only` no source package is built, so the lock cannot be installed. With
    `cpu_builds` no CUDA is taken for a CPU where that can be helped, as `cpu_builds.py` decides.
    """
    platform, device = target
    if (host := host_platform()) not in PLATFORMS:
        require_platform(platform, stack.glibc)
    packages = packages_on(stack, device)
    folders = {project.name for lock in like for project in lock.projects}
    exactly = {name: one for name, one in (exactly or {}).items() if name not in folders}
    held = {package.name: package for lock in like for package in lock.conda}
    with cache.scratch_folder(progress):
        from_conda = conda_builds(
            stack.python, packages.conda, stack.glibc, [*held.values()], progress, platform
        )
        # uv runs a Python to build source packages. That one is this machine's, of that version.
        for_host = from_conda
        if platform != host:
            for_host = conda.solve(stack.python, [], stack.glibc, [], progress, host)
    sources = Sources.of(stack, device)
    ordered = private_first(sources)
    with _scratch_uv(for_host, uv_platform(platform, stack.glibc), ordered, progress) as bare:
        uv = replace(bare, packages=list(map(package_name, packages.requirements)))
        if any(local_project(x) or "file:" in x for x in packages.requirements):
            uv = replace(uv, variables=FOR_FOLDERS)
        prefix = uv.python.parents[1]
        if platform != host and packages.conda:  # unpacked to be read, and never run
            prefix = conda.shared_prefix(from_conda, progress)
        provided, their_needs = _conda_python_packages(prefix)
        excluded = {*map(package_name, packages.exclude), *provided}
        resolver = Resolver(uv, stack, like, packages)
        from_pypi = resolver.choose(
            [r for r in packages.requirements + their_needs if package_name(r) not in excluded],
            preferred=[package for lock in like for package in _as_on_pypi(lock)],
            overrides=_overrides(packages, stack.folder),
            excludes=sorted(excluded),
            constraints=[
                *(f"{name}=={version}" for name, version in exactly.items()),
                *packages.constraints,
            ],
            needed_extras=stack.cuda.requirements if stack.cuda and device == "cuda" else [],
        )
        if cpu_builds and (versions := replaceable(stack, target, from_pypi)):
            again = partial(
                resolve,
                target=target,
                like=like,
                exactly=exactly,
                versions_only=versions_only,
                progress=progress,
            )
            if for_cpu := lock_for_cpu(
                stack, from_pypi, versions, CondaForge(progress, platform), again
            ):
                return for_cpu
        from_pypi = [within_hashes(package, packages) for package in from_pypi]
        if not versions_only:
            from_pypi = resolver.with_build_requirements(from_pypi)
    lock = Lock(
        format=LOCK_FORMAT,
        stack=stack.id,
        platform=platform,
        device=device,
        inputs="",
        python=next(package.version for package in from_conda if package.name == "python"),
        glibc=stack.glibc,
        find_links=list(map(sources.public, packages.find_links)),
        indexes=list(map(sources.public, packages.indexes)),
        patches=stack.patches,
        conda=from_conda,
        pypi=from_pypi,
    )
    return with_local_hashes(lock, sources)


def _as_on_pypi(lock: Lock) -> list[PypiPackage]:
    """A CPU build's version is preferred too, whichever build the new lock gets."""
    listed = companions().cpu_builds.keys() & lock.versions.keys()
    return [*(PypiPackage(name=x, version=lock.versions[x]) for x in sorted(listed)), *lock.pypi]


def _overrides(packages: Packages, folder: Path) -> list[str]:
    """The bare name of one of the stack's folders means that folder, and never a release."""
    folders = {
        package_name(name): requirement
        for requirement in packages.requirements
        if (project := local_project(requirement)) and (name := project_name(folder / project.path))
    }
    return [folders.get(canonicalize_name(one), one) for one in packages.overrides]


def _conda_python_packages(prefix: Path) -> tuple[list[str], list[str]]:
    """The Python packages that conda put in `prefix`, and what they require from PyPI."""
    found = list(distributions(path=list(map(str, prefix.glob("lib/python3.*/site-packages")))))
    needs = [need for one in found for need in one.requires or [] if "extra" not in need]
    return [package_name(one.name) for one in found], needs


@contextmanager
def _scratch_uv(
    packages: Sequence[CondaPackage], platform: str, sources: Sources, progress: Progress = silent
) -> Iterator[Uv]:
    with cache.scratch_folder(progress) as scratch:
        python = conda.shared_prefix(packages, progress) / "bin/python"
        yield Uv(python, platform, sources, scratch, progress)


def conda_builds(
    python: str,
    specs: Sequence[str],
    glibc: str,
    held: Sequence[CondaPackage],
    progress: Progress,
    platform: str,
) -> list[CondaPackage]:
    """As `conda.solve`, but a list that names every build, and Python's too, is never refused.

    Such a list is a frozen environment. The solver would refuse one that needs a GPU, one that was
    installed by force, and one whose packages conda-forge has given tighter bounds since.
    """
    try:
        return conda.solve(python, specs, glibc, held, progress, platform)
    except Unresolvable:
        if not any(spec.startswith((f"python={python}=", f"python={python}.")) for spec in specs):
            raise
        found = conda.exact_builds(specs, progress, platform)
        if found.keys() != set(specs):
            raise
        return sorted(found.values(), key=lambda package: package.name)
