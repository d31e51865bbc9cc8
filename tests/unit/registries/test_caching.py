"""What spares a search from asking, and from compiling, twice."""

import os
import py_compile

import pytest

from rlharness.registries.conda.link import _date_sources_as_compiled
from rlharness.system.mirrors import uv_settings
from support import write


def test_a_users_cache_control_reaches_uv(tmp_path, monkeypatch):
    text = '[[index]]\nurl = "http://m"\ncache-control = { api = "max-age=600" }'
    monkeypatch.setenv("UV_CONFIG_FILE", str(write(tmp_path / "uv.toml", text)))
    assert uv_settings()["index"] == [{"url": "http://m", "cache-control": {"api": "max-age=600"}}]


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
