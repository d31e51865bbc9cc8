"""Taking an environment that we built from one lock to the next, as a search does between runs.

Deleting one and building another takes tens of seconds, and most attempts move one package.
"""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from rlharness.environments.drift import record_baseline
from rlharness.environments.file_owners import owned_files
from rlharness.environments.furnish import furnish
from rlharness.environments.install import add_display_script, install_over, refill_loader_folder
from rlharness.model.locks import CondaPackage, Lock
from rlharness.model.progress import Progress
from rlharness.registries import conda
from rlharness.registries.sources import Sources
from rlharness.system.output import BOOKKEEPING
from rlharness.system.seal import entries_under, is_bytecode

Stamps = dict[str, tuple[int, int]]


def stamps_of(prefix: Path) -> Stamps:
    """They differ once any file but bytecode has been added, deleted or written to."""
    stamps = {}
    for name, entry in entries_under(prefix):
        if not (is_bytecode(name) or name.startswith(f"{BOOKKEEPING}/")):
            status = entry.stat(follow_symlinks=False)
            stamps[name] = status.st_ino, status.st_ctime_ns
    return stamps


def can_change(prefix: Path, old: Lock, new: Lock) -> bool:
    """Whether `change_in_place` would leave the files that a build of `new` has."""
    if (_python(old), old.patches) != (_python(new), new.patches):
        return False
    if old.patches and old.conda != new.conda:
        return False
    leaving = {package.name for package in old.pypi if package.path or package not in new.pypi}
    leaving |= {f"conda's {package.name}" for package in old.conda if package not in new.conda}
    # A package takes with it even the files that another has too, such as a namespace's.
    fates = defaultdict(set)
    for owner, file, _ in owned_files(prefix, old.site_packages(prefix)) if leaving else ():
        fates[file].add(owner in leaving)
    return all(len(fate) == 1 for fate in fates.values())


def change_in_place(
    prefix: Path, old: Lock, new: Lock, sources: Sources, progress: Progress
) -> None:
    """A project is always installed again, since its folder is fresh."""
    added = [package for package in new.pypi if package.path or package not in old.pypi]
    staying = {package.name for package in new.pypi}
    removed = [package for package in old.pypi if package.name not in staying]
    if old.conda != new.conda:
        install_over(new, prefix, [], removed, sources, progress)  # conda may bring one of them
        conda.install(new.conda, prefix, progress, copy=True)
        _drop_bytecode_without_source(new.site_packages(prefix))
        add_display_script(prefix)
        record_baseline(prefix, new, only=[x.name for x in new.conda if x not in old.conda])
        removed = []
    if added or removed:
        install_over(new, prefix, added, removed, sources, progress)
    refill_loader_folder(prefix, new)
    furnish(prefix, new)


def _python(lock: Lock) -> list[CondaPackage]:
    return [package for package in lock.conda if package.name == "python"]


def _drop_bytecode_without_source(site_packages: Path) -> None:
    """A folder that holds nothing else could still be imported, as a namespace."""
    for name, entry in list(entries_under(site_packages)):
        if is_bytecode(name) and name.endswith(".pyc"):
            bytecode = Path(entry)
            if not bytecode.parent.with_name(f"{entry.name.partition('.')[0]}.py").exists():
                bytecode.unlink()
                with suppress(OSError):
                    for folder in Path(name).parents[:-1]:
                        (site_packages / folder).rmdir()
