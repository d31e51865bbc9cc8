import os
import shutil
from pathlib import Path

import pytest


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


def pytest_sessionfinish(session):
    # pytest keeps its last runs' folders, and this one holds gigabytes.
    factory = session.config._tmp_path_factory
    if "PYTEST_XDIST_WORKER" not in os.environ and factory._basetemp:
        shutil.rmtree(Path(factory._basetemp, "cache"), ignore_errors=True)
