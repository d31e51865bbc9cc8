import random
from pathlib import Path

from rlharness.environments.archive.restore import LONGEST_PATH, relocated, whole_path


def test_a_binary_keeps_its_layout_through_any_moves():
    chance = random.Random(0)

    def binary(prefix):
        """As conda writes it: each string is padded to the length that it was compiled with."""
        strings = [f"{prefix}/lib:{prefix}/ssl", "other", f"-I{prefix}"]
        rooms = [2 * 255 + 10, 6, 255 + 3]
        return b"".join(x.encode().ljust(n, b"\0") for x, n in zip(strings, rooms, strict=True))

    prefix = "/start"
    for _ in range(200):
        new = "/" + "".join(chance.choices("ab. +(", k=chance.randrange(8, LONGEST_PATH)))
        assert relocated(binary(prefix), prefix, new) == binary(new)
        prefix = new


def test_an_environments_path_does_not_lead_through_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    assert whole_path(Path("../env")) == tmp_path / "env"
    assert whole_path(Path("env")) == tmp_path / "project/env"
