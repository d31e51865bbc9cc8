"""Putting locked conda packages into a folder."""

import json
import os
import shutil
import struct
import tempfile
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from pathlib import Path

import rattler

from rlharness.model.errors import BadInput, CannotRun, HashMismatch
from rlharness.model.locks import CondaPackage
from rlharness.model.progress import Progress, silent
from rlharness.process.workers import Workers
from rlharness.registries.conda.access import CHANNEL, channel, client, downloads, wait
from rlharness.registries.conda.query import with_other_hashes
from rlharness.registries.download_size import announce_download, size_of_files
from rlharness.system.cache import lock_file, locked, note_growth
from rlharness.system.files import digest_of
from rlharness.system.seal import entries_under, intact_copy, seal


def shared_prefix(packages: Sequence[CondaPackage], progress: Progress) -> Path:
    """A folder among the downloads that holds these packages. Its users must add nothing to it."""
    parent = downloads("interpreters")
    stem = parent / digest_of([str(parent), packages])  # conda writes the path into files
    prefix, is_there = intact_copy(stem)
    if not is_there:
        with locked(lock_file(f"interpreter-{stem.name}"), "another build", progress):
            prefix, is_there = intact_copy(stem)
            if not is_there:
                shutil.rmtree(prefix, ignore_errors=True)
                # Each build moves the ctime of linked files, which the seal must then read again.
                is_small = not any(package.python_package for package in packages)
                install(packages, prefix, progress, copy=is_small)
                seal(prefix)
                note_growth([prefix], linked=False)
    return prefix


def install(
    packages: Sequence[CondaPackage], prefix: Path, progress: Progress, *, copy: bool = False
) -> None:
    with installing(packages, prefix, progress, copy=copy):
        pass


@contextmanager
def installing(
    packages: Sequence[CondaPackage], prefix: Path, progress: Progress, *, copy: bool = False
) -> Iterator[None]:
    """Install into `prefix`. The block can use the interpreter, and the rest follows by its end.

    An old jaxlib takes longer to unpack than all the rest, so that goes on beside the block.
    Of what the folder holds already, these packages stay and any others go.
    """
    # conda writes the path into Python's own source as it is, and PATH splits at colons.
    if set(str(prefix)) & set("'\"\\:\n"):
        raise BadInput(f"Python cannot live in {prefix}: choose a path with no quote, \\ or :")
    there = {record.stem for record in prefix.glob("conda-meta/*.json")}
    absent = [package for package in packages if _stem(package) not in there]
    late = [p for p in absent if p.python_package and not p.file.startswith("noarch/")]
    early = [package for package in packages if package not in late]
    names = ", ".join(package.name for package in late)
    at = channel()
    folders = {
        _url(x, at): downloads("conda-python" if x in late else "conda") / _stem(x) for x in absent
    }
    new = {url: folder for url, folder in folders.items() if not folder.exists()}
    size = size_of_files(list(new))
    progress = announce_download(size, downloads("conda"), progress)
    prefix.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix, ignore_cleanup_errors=True) as aside:
        with Workers(1) as pool:
            # In a cache of their own, since rattler lets one installer at a time use a cache.
            unpacking = pool.submit(
                _link, names, late, "conda-python", Path(aside), prefix, copy, pool.watched(silent)
            )
            _link("the interpreter", early, "conda", prefix, prefix, copy, progress)
            yield
            while futures.wait([unpacking], timeout=0.1).not_done:
                progress(f"install {names} from {CHANNEL}")
            unpacking.result()
        _move_in(Path(aside), prefix)
    note_growth(new.values())
    if not copy:
        _share_jaxlib(prefix)


def _link(
    what: str,
    packages: Sequence[CondaPackage],
    cache: str,
    folder: Path,
    prefix: Path,
    copy: bool,
    progress: Progress,
) -> None:
    """Install packages into `folder`, with the paths in them set for `prefix`."""
    if not packages:
        return
    at = channel()
    # Checked in full, so that a damaged file in the cache is fetched again.
    packages_cache = rattler.PackageCache.new_layered(
        [downloads(cache)], validation_mode=rattler.ValidationMode.full()
    )

    async def run() -> None:
        await rattler.install(
            [_record(package, at) for package in packages],
            folder,
            alternative_target_prefix=prefix,
            package_cache=packages_cache,
            client=client(),
            show_progress=False,
            config=rattler.Config.from_toml(f"allow-hard-links = {str(not copy).lower()}"),
        )

    try:
        wait(run, f"install {what} from {CHANNEL}", progress)
    except CannotRun as error:
        # A login page has the wrong hash too, so only the channel's own list can tell.
        if "hash mismatch" in str(error.__cause__).lower():
            for package in with_other_hashes(packages, progress):
                message = f"a file does not match its hash in the lock: {package.file}"
                raise HashMismatch(message, package=package.name) from error
        raise
    _date_sources_as_compiled(folder)


def _date_sources_as_compiled(folder: Path) -> None:
    """An archive rounds a file's time, which can put it a second past the one in its bytecode.

    Python would then compile half of torch, and of its own library, again in each environment.
    """
    for name, bytecode in entries_under(folder, "lib"):
        package, _, file = name.partition("/__pycache__/")
        if file.endswith(".pyc"):
            source = f"{folder}/{package}/{file.partition('.')[0]}.py"
            with suppress(OSError, struct.error), open(bytecode, "rb", buffering=0) as header:  # noqa: PTH123
                flags, time, size = struct.unpack("<4x3I", header.read(16))
                status = os.stat(source)  # noqa: PTH116
                if (flags, time + 1, size) == (0, int(status.st_mtime), status.st_size):
                    os.utime(source, (status.st_atime, time))


def _stem(package: CondaPackage) -> str:
    return f"{package.name}-{package.version}-{package.build}"


def _record(package: CondaPackage, at: rattler.Channel) -> rattler.RepoDataRecord:
    subdir, file_name = package.file.split("/")
    record = rattler.PackageRecord(
        package.name,
        package.version,
        rattler.BuildString(package.build),
        0,
        subdir,
        noarch="python" if subdir == "noarch" and package.python_package else None,
        sha256=bytes.fromhex(package.sha256),
    )
    return rattler.RepoDataRecord(record, file_name, _url(package, at), at.base_url)


def _url(package: CondaPackage, at: rattler.Channel) -> str:
    return f"{at.base_url.rstrip('/')}/{package.file}"


def _move_in(aside: Path, prefix: Path) -> None:
    for record in aside.glob("conda-meta/*.json"):
        for file in [*json.loads(record.read_bytes())["files"], record.relative_to(aside)]:
            (prefix / file).parent.mkdir(parents=True, exist_ok=True)
            (aside / file).replace(prefix / file)


def _share_jaxlib(prefix: Path) -> None:
    """Link jaxlib's 140 MB library to the cache. conda copies it only for paths in its asserts."""
    for path in prefix.glob("conda-meta/jaxlib-*-cpu_*.json"):
        record = json.loads(path.read_bytes())
        for file in (file for file in record["files"] if file.endswith("/xla_extension.so")):
            with suppress(OSError):  # the cache is on another disk
                (link := prefix / f"{file}.link").hardlink_to(
                    Path(record["extracted_package_dir"], file)
                )
                (prefix / file).unlink()
                link.rename(prefix / file)
