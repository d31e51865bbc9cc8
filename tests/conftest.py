import os
import shutil
import sys
from pathlib import Path

import pytest

from preloaded import SHARES_INTERPRETER


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """One cache for all the workers of a test run, and never the user's.

    RLHARNESS_TEST_CACHE names one to keep between runs, which spares the downloads.
    """
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        cache = Path(os.environ.get("RLHARNESS_TEST_CACHE", cache))
        patch.setenv("RLHARNESS_CACHE", str(cache))
        yield cache


@pytest.fixture(scope="session", autouse=True)
def path_without_pythons(tmp_path_factory):
    """Hide the machine's Pythons once, or each run would link a thousand programs to do that."""
    from rlharness.execution.launch import search_path

    path = search_path(Path(sys.executable), tmp_path_factory.mktemp("programs"), hide_cuda=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", path)
        yield


@pytest.fixture
def shared_interpreter(shared_cache, monkeypatch):
    """See shared_interpreter.py. Such environments have a cache of their own."""
    from shared_interpreter import installing

    monkeypatch.setenv("RLHARNESS_CACHE", str(shared_cache / "shared-interpreter"))
    monkeypatch.setenv(SHARES_INTERPRETER, "1")
    monkeypatch.setattr("rlharness.registries.conda.installing", installing)


@pytest.fixture
def whole_interpreter(shared_interpreter, shared_cache, monkeypatch):
    """Undoes `shared_interpreter` for one test."""
    from rlharness.registries.conda.link import installing

    monkeypatch.setenv("RLHARNESS_CACHE", str(shared_cache))
    monkeypatch.delenv(SHARES_INTERPRETER)
    monkeypatch.setattr("rlharness.registries.conda.installing", installing)


def pytest_sessionfinish(session):
    # pytest keeps its last runs' folders, and this one holds gigabytes.
    factory = session.config._tmp_path_factory
    if "PYTEST_XDIST_WORKER" not in os.environ and factory._basetemp:
        shutil.rmtree(Path(factory._basetemp, "cache"), ignore_errors=True)
