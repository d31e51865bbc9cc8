"""Installing from uv's cache, whose files an edit to any of their hard links may have changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from rlharness.environments.file_owners import owner_of, read_record
from rlharness.model.errors import CannotRun
from rlharness.model.progress import Progress
from rlharness.registries import uv
from rlharness.system import cache
from rlharness.system.files import digest_of, replace_file
from rlharness.system.mirrors import uv_variables
from rlharness.system.seal import file_digests, is_bytecode


def uv_cache() -> Path:
    return Path(uv_variables()["UV_CACHE_DIR"])


def unpacked_wheels() -> set[Path]:
    """The .dist-info folder of each wheel in uv's cache."""
    return set(uv_cache().glob("archive-v*/*/*.dist-info"))


def install_checked(
    install: Callable[[list[str]], object], place: Path, progress: Progress
) -> None:
    """Call `install` with further options for uv, until what it put in `place` is as published.

    `place` is an environment, or the folder that uv's --prefix or --target names.
    """
    if damaged := _install_and_check(install, [], place):
        progress(f"fetch {', '.join(damaged)} again, since cached files do not match their hashes")
        uv.evict_from_cache(damaged)
        if _install_and_check(install, [f"--reinstall-package={x}" for x in damaged], place):
            message = f"the files of {', '.join(damaged)} stay damaged: run `rlharness clean`"
            raise CannotRun("damaged-cache", message)


def _install_and_check(
    install: Callable[[list[str]], object], options: list[str], place: Path
) -> list[str]:
    """Returns the packages whose files are damaged."""
    wheels_before, records_before = unpacked_wheels(), _records(place)
    install(options)
    fetched = unpacked_wheels() - wheels_before
    cache.note_growth(wheel.parent for wheel in fetched)
    damaged = []
    installed = [record.parent for record, _ in _records(place) - records_before]
    for package, mismatches in _mismatches(installed).items():
        # Some wheels misstate their own files. One that was just unpacked has passed its hash.
        note = cache.downloads_folder() / "misstated" / digest_of([package.name, mismatches])
        if package.name in {wheel.name for wheel in fetched}:
            replace_file(note, "")
        elif not note.exists():
            damaged.append(owner_of(package))
    return sorted(damaged)


def _records(place: Path) -> set[tuple[Path, tuple[int, int]]]:
    found = [*place.glob("*.dist-info/RECORD"), *place.glob("lib/*/site-packages/*-info/RECORD")]
    return {(x.resolve(), (x.stat().st_ino, x.stat().st_mtime_ns)) for x in found}


def _mismatches(packages: Iterable[Path]) -> dict[Path, dict[str, str]]:
    """For each .dist-info folder, the real digests of the files that its RECORD has otherwise."""
    records = {package: read_record(package) for package in packages}
    accepted = defaultdict(set)  # two packages may both have a file that nothing imports
    for record in records.values():
        for file, digest in record.items():
            if not (is_bytecode(file) or file.endswith(".dist-info/RECORD")):
                accepted[file].add(digest)
    real = file_digests(next(iter(records)).parent, list(accepted)) if records else {}
    wrong = {file for file, digest in real.items() if digest not in accepted[file]}
    return {
        package: {file: real[file] for file in wrong & record.keys()}
        for package, record in records.items()
        if not wrong.isdisjoint(record)
    }
