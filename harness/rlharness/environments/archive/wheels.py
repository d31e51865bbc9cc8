"""One wheel for each of a lock's packages."""

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Mapping
from importlib.metadata import Distribution, distributions
from pathlib import Path

from msgspec.structs import replace

from rlharness.environments.install import install_packages
from rlharness.model.locks import Lock, PypiPackage
from rlharness.packages.locked_files import best_wheel, fetch_file, locked_among
from rlharness.registries import indexes
from rlharness.registries.uv import Uv, places_of
from rlharness.system import mirrors
from rlharness.system.files import is_remote

OUTSIDE = "../../../"  # from site-packages to the top of the environment, as a RECORD has it
# An installer puts its interpreter's path into each script.
SHEBANG = re.compile(rb"\A#!(/bin/sh\n'''exec' .*python.*\n' ?'''|.*python.*)")
_OF_THE_INSTALL = {
    *("RECORD", "INSTALLER", "REQUESTED", "direct_url.json"),
    *("uv_build.json", "uv_cache.json"),
}


def wheel_of(package: PypiPackage, lock: Lock, uv: Uv, folder: Path) -> tuple[Path, bool]:
    """A wheel in `folder`, and whether it is the index's own file, with the hash in the lock.

    Any other is made from an install of the package, which uv has checked against the lock.
    """
    if not (package.source or package.url or mirrors.is_offline()):
        listed = indexes.files_anywhere(package.name, places_of(uv.sources, uv.progress))
        if (file := best_wheel(locked_among(listed, package), lock)) and is_remote(file.url):
            fetch_file(file.url, path := folder / Path(file.filename).name, package.sha256)
            return path, True
    prefix = uv.scratch / f"installed-{package.name}"
    install_packages(uv, [replace(package, editable=False)], [f"--prefix={prefix}"])
    (installed,) = distributions(path=[str(lock.site_packages(prefix))])
    return wheel_from(installed, prefix, folder), False


def wheel_from(installed: Distribution, prefix: Path, folder: Path) -> Path:
    """Undo an install: put the package's files back into a wheel."""
    site, files = Path(str(installed.locate_file(""))), {}
    for file in installed.files or []:
        if "__pycache__" not in file.parts:
            path = (site / file).resolve()
            is_outside = file.parts[0] == ".."
            files[f"{OUTSIDE}{path.relative_to(prefix.resolve())}" if is_outside else str(file)] = (
                path
            )
    about = next(
        name.partition("/")[0] for name in files if re.fullmatch(r"[^/]+-info/WHEEL", name)
    )
    wheel = folder / f"{wheel_stem(installed)}-{wheel_tag(installed)}.whl"
    write_wheel(wheel, installed, about, files)
    return wheel


def wheel_stem(installed: Distribution) -> str:
    return f"{re.sub(r'[-_.]+', '_', installed.name)}-{installed.version.replace('-', '_')}"


def wheel_tag(installed: Distribution) -> str:
    """Empty if it was not installed from a wheel."""
    tags = [one.split("-") for one in re.findall(r"Tag: (\S+)", installed.read_text("WHEEL") or "")]
    return "-".join(".".join(dict.fromkeys(part)) for part in zip(*tags, strict=True))


def launchers(installed: Distribution) -> set[str]:
    """The scripts that an installer writes for the package's entry points."""
    groups = ("console_scripts", "gui_scripts")
    return {f"{OUTSIDE}bin/{one.name}" for one in installed.entry_points if one.group in groups}


def write_wheel(
    target: Path, installed: Distribution, about: str, files: Mapping[str, Path]
) -> None:
    """`files` are named as in a RECORD, and those in `about` are the metadata.

    The same files always give the same bytes.
    """
    left_out = launchers(installed) | {f"{about}/{name}" for name in _OF_THE_INSTALL}
    data = about.removesuffix(".dist-info") + ".data"
    record = csv.writer(rows := io.StringIO(), lineterminator="\n")
    with zipfile.ZipFile(target, "w") as wheel:
        for file in sorted(files.keys() - left_out):
            name, content = file.replace(OUTSIDE, f"{data}/data/"), files[file].read_bytes()
            if file.startswith(f"{OUTSIDE}bin/"):
                name = file.replace(f"{OUTSIDE}bin/", f"{data}/scripts/")
                content = SHEBANG.sub(b"#!python", content)
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (
                0o100755 if files[file].stat().st_mode & 0o100 else 0o100644
            ) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=3)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            record.writerow([name, f"sha256={digest.decode()}", len(content)])
        record.writerow([f"{about}/RECORD", "", ""])
        wheel.writestr(zipfile.ZipInfo(f"{about}/RECORD"), rows.getvalue())
