import re

import pytest

from rlharness.cells.examples import implemented_elsewhere, write_examples
from rlharness.knowledge.rulebook import load_matrix
from rlharness.system.files import bundled_folder


@pytest.fixture(scope="module")
def matrix():
    return load_matrix(bundled_folder() / "matrix.toml")


def test_acmes_agent_comes_free_of_the_smokes_and_keeps_the_users_edits(matrix, tmp_path):
    smokes, script = [matrix.smokes["acme_jax/mogmpo"]], tmp_path / "mogmpo/train.py"
    lines = write_examples(smokes, matrix.folder, tmp_path)
    assert lines[1] == f"mogmpo on your own task: edit and run {script}"
    assert (tmp_path / "smoke/acme_jax/mogmpo_starter/mogmpo.py").exists()
    assert not re.search(r"(from|import) smoke", (tmp_path / "mogmpo/mogmpo.py").read_text())

    manual = (bundled_folder() / "docs/how-to/get-an-environment.md").read_text()
    assert script.read_text().partition("\n\n")[2] in manual

    script.write_text("mine")
    write_examples(smokes, matrix.folder, tmp_path)
    assert script.read_text() == "mine"


def test_an_agents_other_frameworks_are_named(matrix):
    here = [matrix.smokes["plain_jax/mogmpo"]]
    assert implemented_elsewhere(matrix, "MoGMPO", here) == ["acme_jax/mogmpo"]
    assert implemented_elsewhere(matrix, "3.12-jax0.11.2", here) == []
