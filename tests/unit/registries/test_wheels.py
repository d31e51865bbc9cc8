"""Reading a release from an index that gives no sizes."""

import random
import tarfile
import zipfile
from contextlib import suppress

import pytest
from pypi_simple import DistributionPackage, Link

from rlharness.registries import indexes, wheels
from support import Handler, serving, wheel


@pytest.mark.parametrize("says_length", [True, False])
@pytest.mark.parametrize(("padding", "is_read"), [(0, True), (2**20, True), (indexes.SMALL, False)])
def test_the_limit_holds_without_a_listed_size(tmp_path, padding, is_read, says_length):
    path = wheel(tmp_path, "alpha", "1")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("alpha/data", bytes(padding))

    class NoRanges(Handler):
        def do_GET(self):
            self.send_response(200)
            if says_length:
                self.send_header("Content-Length", str(path.stat().st_size))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(path.read_bytes() * (self.command == "GET"))

    with serving(NoRanges) as url:
        file = DistributionPackage.from_link(Link(path.name, f"{url}/{path.name}", {}), "alpha")
        assert file.size is None
        for read in wheels.members, wheels.whole_members:
            assert ("alpha/__init__.py" in [one.path for one in read(file)]) == is_read


@pytest.mark.parametrize("is_within", [True, False])
def test_a_source_archive_is_read_as_it_arrives_up_to_its_limit(tmp_path, monkeypatch, is_within):
    (tmp_path / "assets").write_bytes(random.Random(0).randbytes(2**18))
    (tmp_path / "code").write_text("x = 1")
    with tarfile.open(path := tmp_path / "alpha-1.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "assets", "alpha-1/assets")
        archive.add(tmp_path / "code", "alpha-1/src/alpha.py")
    monkeypatch.setattr(wheels, "LARGEST_SOURCE", 2**19 if is_within else 2**17)
    file, heard = DistributionPackage.from_link(Link(path.name, path.as_uri(), {}), "alpha"), []
    found = wheels.source_members(file, lambda: heard.append(True))
    assert [(x.path, x.read()) for x in found] == [("alpha.py", b"x = 1")] * is_within
    assert len(heard) > 1
