"""What spares a search from asking, and from compiling, twice."""

import os
import py_compile

import pytest

from rlharness.registries.conda.link import _date_sources_as_compiled
from rlharness.system.mirrors import with_pypis_caching
from support import write


@pytest.mark.parametrize(
    "settings",
    [{"index-url": "http://m"}, {"index": [{"url": "http://m", "default": True}]}, {"no-index": 1}],
)
def test_a_mirror_keeps_its_place(settings):
    assert with_pypis_caching(settings) == settings


def test_pypi_comes_after_the_users_indexes(monkeypatch):
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    own, pypi = with_pypis_caching({"index": [{"url": "http://m"}]})["index"]
    assert (own, pypi["cache-control"]["api"]) == ({"url": "http://m"}, "max-age=600")
    monkeypatch.setenv("UV_INDEX_URL", "http://m")
    assert with_pypis_caching({}) == {}


@pytest.mark.parametrize(
    ("text", "later", "expected"), [("a = 1", 1, 1000), ("a = 12", 1, 1001), ("a = 2", 9, 1009)]
)
def test_only_a_rounded_time_is_put_back(tmp_path, text, later, expected):
    os.utime(source := write(tmp_path / "lib/module.py", "a = 1"), (1000, 1000.6))
    bytecode = tmp_path / "lib/__pycache__/module.cpython-311.pyc"
    py_compile.compile(source, bytecode, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    os.utime(write(source, text), (1000, 1000 + later))
    _date_sources_as_compiled(tmp_path)
    assert source.stat().st_mtime == expected
