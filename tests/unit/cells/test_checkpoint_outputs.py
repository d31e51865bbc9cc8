"""Reading a policy's outputs, comparing them, and choosing the cells that save."""

import math

import pytest

from rlharness import load_matrix
from rlharness.commands.checkpoints.plan import plan_savers
from rlharness.commands.checkpoints.steps import difference, read_outputs
from rlharness.model.errors import BadInput
from support import ROOT, write

MATRIX = load_matrix(ROOT / "matrix.toml")


@pytest.mark.parametrize("text", ["1.5 -2e-3\n4\n", "[[1.5, -0.002], [4]]", "1.5,-.002,4."])
def test_the_file_wins_over_the_metric(tmp_path, text):
    assert read_outputs(write(tmp_path / "outputs", text), "9") == [1.5, -0.002, 4]


def test_without_a_file_the_metric_is_the_output(tmp_path):
    assert read_outputs(tmp_path / "absent", "tensor(9.)") == [9]


@pytest.mark.parametrize(
    ("text", "message"), [("", "no outputs"), ("1 ... 3", "'...', which"), ("\x93NUMPY", "NUMPY")]
)
def test_what_is_not_numbers_is_refused(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        read_outputs(write(tmp_path / "outputs", text), "9")


@pytest.mark.parametrize(
    ("loaded", "found"),
    [
        ([10.0005, 0.0], None),
        ([10.0, 2e-6], None),
        ([10.0, 1e-3], "1 of 2 outputs changed; number 2 was 0 when saved, and is 0.001"),
        ([10.01, 1e-3], "2 of 2 outputs changed; number 1 was 10 when saved, and is 10.01"),
        ([11.0, math.nan], "2 of 2 outputs changed; number 2 was 0 when saved, and is nan"),
        ([10.0], "the count of outputs was 2 when saved, and is 1"),
    ],
)
def test_only_rounding_is_the_same(loaded, found):
    assert difference([10.0, 0.0], loaded) == found


def test_a_stack_that_cannot_train_the_smoke_is_tried_only_if_named():
    def stacks(*ids):
        return [cell.stack_id for cell in plan_savers(MATRIX, ["Ape-X"], ids, not ids)]

    assert stacks() == ["3.10-ray2.2.0", "3.10-ray2.4.0", "3.10-ray2.8.1"]
    assert stacks("3.10-ray2.9.0") == ["3.10-ray2.9.0"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("d4pg", "add them in matrix"), ("apex", "try --stack with 3.10-ray"), ("apx", "'apex'")],
)
def test_a_choice_with_nothing_to_save_is_explained(name, message):
    with pytest.raises(BadInput, match=message):
        plan_savers(MATRIX, [name], [], False)


def test_neither_a_huge_output_nor_tiny_ones_hide_a_change():
    assert difference([-1e9, 0.25, 0.75], [-1e9, 0.75, 0.25])
    assert difference([1e-9, 2e-9], [2e-9, 1e-9])
