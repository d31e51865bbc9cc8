"""From a stack to its lock: conda-forge first, then PyPI under that interpreter."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path

from rlharness.matrix.inherit import packages_on
from rlharness.matrix.model import Device, Stack
from rlharness.matrix.requirements import package_name
from rlharness.progress import Progress, silent
from rlharness.stacks import cache
from rlharness.stacks.host import require_supported_platform
from rlharness.stacks.local_files import with_local_hashes
from rlharness.stacks.lockfile import FORMAT, Lock
from rlharness.stacks.resolver import Resolver
from rlharness.stacks.uv import Sources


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
    from rlharness.stacks.scratch import scratch_uv

    require_supported_platform(stack.glibc)
    packages = packages_on(stack, device)
    held = {package.name: package for lock in like for package in lock.conda}
    with cache.workbench(progress):
        from_conda = conda.solve(
            stack.python, packages.conda, stack.glibc, [*held.values()], progress
        )
    sources = Sources.of(stack, device)
    with scratch_uv(from_conda, stack.glibc, sources, progress) as bare:
        uv = replace(bare, packages=list(map(package_name, packages.requirements)))
        provided, their_needs = _conda_python_packages(uv.python.parents[1])
        excluded = {*map(package_name, packages.exclude), *provided}
        resolver = Resolver(uv, stack, like, packages.build_constraints)
        from_pypi = resolver.compile(
            [r for r in packages.requirements + their_needs if package_name(r) not in excluded],
            preferred=[package for lock in like for package in lock.pypi],
            overrides=packages.overrides,
            excludes=sorted(excluded),
            constraints=[
                *(f"{name}=={version}" for name, version in (exactly or {}).items()),
                *packages.constraints,
                *(f"--only-binary {name}" for name in packages.only_binary),
            ],
            needed_extras=stack.cuda.requirements if stack.cuda and device == "cuda" else [],
        )
        if not versions_only:
            from_pypi = resolver.with_build_requirements(from_pypi)
    lock = Lock(
        format=FORMAT,
        stack=stack.id,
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


def _conda_python_packages(prefix: Path) -> tuple[list[str], list[str]]:
    """Their names on PyPI, and what they require of it."""
    found = list(distributions(path=list(map(str, prefix.glob("lib/python3.*/site-packages")))))
    needs = [need for one in found for need in one.requires or [] if "extra" not in need]
    return [package_name(one.name) for one in found], needs
