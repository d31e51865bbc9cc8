"""Reading a release from an index that gives no sizes."""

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
