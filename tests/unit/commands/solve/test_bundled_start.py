"""Which bundled stack `solve` may start from."""

import pytest

from rlharness.commands.solve.stacks import stack_that_fits
from rlharness.knowledge.atlas.choices import Chooser, released_pythons
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.stacks import Packages
from rlharness.search.delivery import write_matrix


def fitting(*asked, bounds=(), python=None):
    return stack_that_fits(
        Chooser(Atlas(), asked, bounds), [python] if python else released_pythons()
    )


def test_the_stack_with_the_newest_release_comes_whole_and_says_what_it_changes():
    newest, older = fitting("dopamine-rl"), fitting("Dopamine_RL", bounds=["jax<0.5"])
    assert (newest.stack.id, older.stack.id) == ("3.12-dopamine4.1.2", "3.10-jax0.4.13")
    assert newest.is_newer_than(older.lock) and not newest.is_newer_than(newest.lock)
    recipe = newest.recipe(Packages(requirements=["dopamine-rl"]))
    assert recipe.stack("solved", newest.stack.folder).patches == newest.stack.patches != []
    assert all(x in recipe.notes[0] for x in ("leaves out opencv-python", "It patches dopamine/"))


@pytest.mark.parametrize(
    ("asked", "python"),
    [
        (["dopamine-rl==4.0.1"], None),
        (["dopamine-rl", "a-package-that-no-stack-has"], None),
        (["dopamine-rl @ https://example.org/dopamine_rl-4.1.2.tar.gz"], None),
        (["dopamine-rl"], "3.8"),
        (["six"], None),  # many stacks hold it, and none is about it
    ],
)
def test_no_stack_is_offered_that_breaks_the_request(asked, python):
    assert fitting(*asked, python=python) is None


def test_the_matrix_that_is_handed_over_keeps_the_stacks_patches(tmp_path):
    found = fitting("dopamine-rl")
    stack = found.recipe(Packages(requirements=["dopamine-rl"])).stack("solved", tmp_path)
    (environment := tmp_path / ".venv").mkdir()
    matrix, _ = write_matrix(tmp_path, stack, found.lock, [], environment)
    assert load_matrix(matrix).stacks["solved"].patches == found.stack.patches
