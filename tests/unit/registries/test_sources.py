"""Between the addresses that a matrix has and those that a lock holds."""

import base64
import hashlib
from pathlib import Path

import pytest

from rlharness.model.errors import CannotRun
from rlharness.registries.sources import Sources
from rlharness.registries.uv import hide_secrets_of_origins
from support import write

TOKEN = "Zx81kQp0Lm3vTr7w"


@pytest.mark.parametrize(
    ("written", "locked_by_the_first_release"),
    [
        ("https://me:pw@host/a.whl", "https://host/a.whl"),
        (f"https://host/{TOKEN}/a.whl", "https://host/***/a.whl"),
        (f"https://host/t/{TOKEN}/a.whl", "https://host/a.whl"),
        (f"https://host/a.whl?id=2&token={TOKEN}", "https://host/a.whl?id=2"),
        ("https://me:pw@host/k9x2/a.whl", "https://host/k9x2/a.whl"),
    ],
)
def test_a_locks_address_gets_its_secrets_back(written, locked_by_the_first_release):
    sources = Sources(Path(), direct_urls=["https://host/other.whl?id=1", written])
    locked = sources.as_locked(written)
    assert not any(secret in locked for secret in ("pw", TOKEN, "k9x2"))
    for one in (locked, locked_by_the_first_release):
        assert sources.with_credentials(f"a @ {one}#x --hash=1") == f"a @ {written}#x --hash=1"


def test_a_repositorys_variables_stay_in_the_lock(monkeypatch):
    for name, value in {"PAT": "swordfish", "TEAM": "inner", "BRANCH": "hush"}.items():
        monkeypatch.setenv(name, value)
    sources = Sources(Path(), direct_urls=["git+https://${PAT}@host/${TEAM}/a.git@${BRANCH}#egg=a"])
    locked = sources.as_locked("git+https://host/inner/a.git")
    assert locked == "git+https://${PAT}@host/${TEAM}/a.git"
    assert sources.revision_as_written("hush") == "${BRANCH}"
    assert (
        sources.with_credentials(f"{locked}@12ab") == "git+https://swordfish@host/inner/a.git@12ab"
    )
    monkeypatch.delenv("TEAM")
    with pytest.raises(CannotRun, match="needs the variable TEAM"):
        sources.with_credentials(locked)


def test_an_installed_package_keeps_no_token_and_its_record_stays_true(tmp_path):
    def row():
        digest = base64.urlsafe_b64encode(hashlib.sha256(origin.read_bytes()).digest()).decode()
        return f"direct_url.json,sha256={digest.rstrip('=')},{origin.stat().st_size}"

    origin = write(tmp_path / "a-1.dist-info/direct_url.json", '{"url":"https://h/k9x2/a.whl"}')
    record = write(origin.with_name("RECORD"), row())
    hide_secrets_of_origins(tmp_path)
    assert (origin.read_text(), record.read_text()) == ('{"url": "https://h/***/a.whl"}', row())
