from datetime import date

from rlharness.system.git import url_as_of
from support import commit, write


def test_a_variable_in_a_git_address_is_used_and_stays_a_variable(tmp_path, monkeypatch):
    made = commit(write(tmp_path / "private/setup.py", "").parent)
    monkeypatch.setenv("PLACE", "private")
    url = f"git+file://{tmp_path}/${{PLACE}}"
    assert url_as_of(url, date(2099, 1, 1)) == f"{url}@{made}"
