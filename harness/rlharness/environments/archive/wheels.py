"""One wheel for each of a lock's packages."""

import base64
import csv
import hashlib
import io
import re
import zipfile
from importlib.metadata import Distribution, distributions
from pathlib import Path

from msgspec.structs import replace

from rlharness.environments.install import install_packages
from rlharness.model.locks import Lock, PypiPackage
from rlharness.packages.locked_files import best_wheel, fetch_file, locked_among
from rlharness.registries import indexes
from rlharness.registries.uv import Uv
from rlharness.system import mirrors
from rlharness.system.files import is_remote

_OF_THE_INSTALL = {"RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_build.json"}


def wheel_of(package: PypiPackage, lock: Lock, uv: Uv, folder: Path) -> tuple[Path, bool]:
    """A wheel in `folder`, and whether it is the index's own file, with the hash in the lock.

    Any other is made from an install of the package, which uv has checked against the lock.
    """
    if not (package.source or package.url or mirrors.is_offline()):
        listed = indexes.files_of(package.name, indexes.places_of(uv.sources, uv.progress))
        if (file := best_wheel(locked_among(listed, package), lock)) and is_remote(file.url):
            fetch_file(file.url, path := folder / Path(file.filename).name, package.sha256)
            return path, True
    prefix = uv.scratch / f"installed-{package.name}"
    install_packages(uv, [replace(package, editable=False)], [f"--prefix={prefix}"])
    (installed,) = distributions(path=[str(lock.site_packages(prefix))])
    return wheel_from(installed, prefix, folder), False


def wheel_from(installed: Distribution, prefix: Path, folder: Path) -> Path:
    """Undo an install: put the package's files back into a wheel."""
    files = [one for one in installed.files or [] if "__pycache__" not in one.parts]
    about = next(
        one.parent.name for one in files if one.match("*.dist-info/WHEEL") and len(one.parts) == 2
    )
    stem = f"{re.sub(r'[-_.]+', '_', installed.name)}-{installed.version.replace('-', '_')}"
    data = about.removesuffix(".dist-info") + ".data"
    generated = {f"bin/{one.name}" for one in installed.entry_points if "scripts" in one.group}
    contents = {}
    for file in files:
        path = Path(str(file.locate())).resolve()
        if file.parent.name == about and (file.name in _OF_THE_INSTALL or "uv_cache" in file.name):
            continue
        if file.parts[0] != "..":
            contents[str(file)] = path
        elif (name := path.relative_to(prefix.resolve()).as_posix()) not in generated:
            inner = f"scripts/{path.name}" if name.startswith("bin/") else f"data/{name}"
            contents[f"{data}/{inner}"] = path
    its_tags = [
        tag.split("-") for tag in re.findall(r"Tag: (\S+)", installed.read_text("WHEEL") or "")
    ]
    tag = "-".join(".".join(dict.fromkeys(part)) for part in zip(*its_tags, strict=True))
    _write_wheel(wheel := folder / f"{stem}-{tag}.whl", contents, about)
    return wheel


def _write_wheel(target: Path, contents: dict[str, Path], about: str) -> None:
    record = csv.writer(rows := io.StringIO(), lineterminator="\n")
    with zipfile.ZipFile(target, "w") as wheel:
        for name, path in contents.items():
            content = path.read_bytes()
            if ".data/scripts/" in name:  # an installer put its interpreter's path there
                first = rb"\A#!(/bin/sh\n'''exec' .*python.*\n' '''|.*python.*)"
                content = re.sub(first, b"#!python", content)
            entry = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=3)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            record.writerow([name, f"sha256={digest.decode()}", len(content)])
        record.writerow([f"{about}/RECORD", "", ""])
        wheel.writestr(f"{about}/RECORD", rows.getvalue())
