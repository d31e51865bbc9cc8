"""Source packages whose metadata uv refuses, such as gym 0.21.0."""

import re
import tempfile
import zipfile
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from rlharness.model.errors import BuildFailed
from rlharness.registries.uv import Uv


def build_repaired_wheel(uv: Uv, fetch: list[str], build: list[str]) -> tuple[Path, str]:
    """A wheel of a source package with invalid metadata, and what building it printed.

    `uv pip install` with the arguments `fetch` checks its hash and unpacks it before refusing it.
    `uv build`, with the arguments `build`, does not read the metadata.
    """
    place, doing = Path(tempfile.mkdtemp(dir=uv.scratch)), "build a package with invalid metadata"
    try:
        uv.run(doing, "install", f"--cache-dir={place}/cache", f"--target={place}/no", *fetch)
    except BuildFailed as error:
        if not re.search(r"has invalid metadata|Failed to parse metadata", error.output):
            raise
    if (source := next(place.glob("cache/sdists-*/**/src"), None)) is None:
        raise BuildFailed(f"cannot {doing}: it has no source archive")
    printed = uv.build(doing, "--wheel", "--verbose", source, f"--out-dir={place}/built", *build)
    (built,) = place.glob("built/*.whl")
    with zipfile.ZipFile(built) as old, zipfile.ZipFile(wheel := place / built.name, "w") as new:
        for entry in old.infolist():
            content = old.read(entry)
            if re.fullmatch(r"[^/]+\.dist-info/METADATA", entry.filename):
                content = re.sub(rb"(?m)^(Requires-Dist:) *(.*)\n", _repair_line, content)
            elif re.fullmatch(r"[^/]+\.dist-info/RECORD", entry.filename):
                content = re.sub(rb"(\.dist-info/METADATA),.*", rb"\1,,", content)
            new.writestr(entry, content)
    return wheel, printed


def _repair_line(line: re.Match[bytes]) -> bytes:
    try:
        return f"Requires-Dist: {Requirement(repair_requirement(line[2].decode()))}\n".encode()
    except InvalidRequirement:
        name = re.sub(rb"[(<>=!~][^;]*", b"", line[2], count=1)  # the bounds are past mending
        return b"Requires-Dist: " + name + b"\n"


def repair_requirement(text: str) -> str:
    """Turn bounds that only old tools accept, such as `>=3.` and `>=3.6.*`, into valid ones."""
    text = text.strip().replace("git+git://", "git+https://")  # uv refuses git's own protocol
    text = re.sub(r"([<>]=?\s*[\d.]*\d)\.\*", r"\1", text)
    return re.sub(r"([<>=]\s*[\d.]*\d)\.(?![\w*])", r"\1", text)
