"""The user's files that a job needs, sent with it, since the nodes need not share a disk."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from rlharness.execution.inputs import project_files
from rlharness.execution.job import Job
from rlharness.model.errors import BadInput, CannotRun
from rlharness.model.package_lists import VARIABLE
from rlharness.model.progress import Progress
from rlharness.packages.local_projects import source_of
from rlharness.system import cache
from rlharness.system.files import MIB, digest_of, file_digest, local_path
from rlharness.system.project_files import MOST_PROJECT_FILES, files_under
from rlharness.system.variables import PROJECT_ROOT

MOST_BYTES = 512 * MIB


class Parcel(NamedTuple):
    digest: str
    files: dict[Path, tuple[bytes, int]]  # each one's content and mode, by the driver's path


def files_to_run(job: Job) -> list[Path]:
    """A command's project, with hidden files such as .env. A module's source is in the job."""
    if job.smoke.module:
        return []
    own = files_under([job.project], job.project, hidden=True)
    return _checked([*own, *project_files(job.project, job.smoke).values()])


def files_to_install(job: Job) -> list[Path]:
    """The local wheels and projects of its lock."""
    assert job.lock and job.sources
    folder = job.sources.folder
    wheels = [path for links in job.sources.local_folders() for path in links.glob("*")]
    own = [url for url in job.sources.direct_urls if PROJECT_ROOT in VARIABLE.findall(url)]
    wheels += filter(None, map(job.sources.local_path, own))
    projects = [folder / (project.path or "") for project in job.lock.projects]
    return _checked([*wheels, *(path for project in projects for path in source_of(project))])


def _checked(paths: list[Path]) -> list[Path]:
    files = sorted({_plain(path) for path in paths if path.is_file()})
    if len(files) > MOST_PROJECT_FILES or sum(x.stat().st_size for x in files) > MOST_BYTES:
        raise BadInput(
            f"a job can take {MOST_PROJECT_FILES:,} files and {MOST_BYTES // MIB} MiB to another "
            "node, and this project has more: move its data to a folder that the nodes can read"
        )
    return files


def digest_of_files(files: list[Path]) -> str:
    return digest_of([(str(path), file_digest(path)) for path in files])


def pack(files: list[Path], digest: str) -> Parcel:
    return Parcel(digest, {path: (path.read_bytes(), path.stat().st_mode) for path in files})


@contextmanager
def unpacked(job: Job, to_run: Parcel, to_install: Parcel, progress: Progress) -> Iterator[Job]:
    """The job with this node's paths. Each run has a copy of its own to write in."""
    assert job.lock and job.sources
    for url in job.sources.direct_urls:
        if url.startswith("file:") and not (VARIABLE.search(url) or local_path(url).exists()):
            raise CannotRun("system", f"a node has no {url}: name its folder in `find-links`")
    with cache.scratch_folder(progress) as scratch:
        # What is installed keeps one path, so that its environment is built once.
        kept = cache.cache_folder() / cache.DOWNLOADS / "parcels" / to_install.digest
        with cache.locked(cache.lock_file(f"{kept.name}.parcel"), "another copy", progress):
            if not kept.exists():
                kept.parent.mkdir(exist_ok=True)
                _write(to_install, draft := Path(tempfile.mkdtemp(dir=scratch)))
                shutil.move(draft, kept)
        _write(to_run, scratch)
        links = [
            str(_under(kept, path)) if (path := job.sources.local_path(link)) else link
            for link in job.sources.find_links
        ]
        sources = replace(job.sources, folder=_under(kept, job.sources.folder), find_links=links)
        project = _under(scratch, job.project)
        for folder in (project, sources.folder):
            folder.mkdir(parents=True, exist_ok=True)
        yield structs.replace(job, project=project, sources=sources)


def _write(parcel: Parcel, root: Path) -> None:
    for path, (content, mode) in parcel.files.items():
        (copy := _under(root, path)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
        copy.chmod(mode)


def _under(root: Path, path: Path) -> Path:
    """The whole path is kept, so that `../shared` still leads to the same files."""
    return root.joinpath(*_plain(path).parts[1:])


def _plain(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps the name that the job uses)
