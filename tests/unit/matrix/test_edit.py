"""Setting one stack's keys in a user's matrix."""

import random
import tomllib

import pytest

from rlharness.knowledge.rulebook import RULEBOOK
from rlharness.matrix.edit import preview, with_stack
from rlharness.model.errors import BadInput

KEYS = {"python": "3.12.4", "extends": None, "requirements": ["alpha==2", "gamma==1"]}
ADDED = '\n[stacks.mine]\npython = "3.12.4"\nrequirements = ["alpha==2", "gamma==1"]\n'
MATRIX = '# Café\n[stacks.other]\npython = "3.11"  # keep me\n'


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_new_stack_goes_at_the_end_in_the_style_of_the_file(tmp_path, encoding, line_end):
    def saved(text):
        return text.replace("\n", line_end).encode(encoding)

    edited = with_stack(saved(MATRIX.removesuffix("\n")), "mine", KEYS)
    assert edited == saved(MATRIX + ADDED)
    assert list(preview(tmp_path / "matrix.toml", edited, RULEBOOK).stacks) == ["other", "mine"]
    assert list(tmp_path.iterdir()) == []


def test_a_stack_that_is_there_keeps_its_other_keys_and_the_comment_beside_a_package():
    old = (
        '[stacks.mine]  # for the paper\nextends = "other"\nPython = "3.11"\n'
        'description = "Mine."\nrequirements = [\n    "alpha==1",  # do not move\n'
        '    "beta==1",\n]\n\n'
    )
    edited = with_stack((old + MATRIX).encode(), "mine", KEYS).decode()
    assert edited == (
        '[stacks.mine]  # for the paper\nPython = "3.12.4"\ndescription = "Mine."\n'
        'requirements = [\n    "alpha==2",  # do not move\n    "gamma==1",\n]\n\n' + MATRIX
    )


def test_whatever_the_layout_only_that_stack_changes():
    rng = random.Random(0)
    layouts = [
        '[stacks.{}]\npython = "3.9"\n',
        '[stacks."{}"]  # a note\nrequirements = [\n  "beta",  # why\n]\n',
        '[stacks.{0}]\npython = "3.9"\n[stacks.{0}.cuda]\ndriver = 525\n',
        '[smokes.{}]\ncommand = ["python", "a # b"]\n',
    ]
    for _ in range(200):
        names = rng.sample(["mine", "a", "b", "c"], rng.randint(1, 4))
        text = "\n".join(rng.choice(layouts).format(name) for name in names)
        keys = KEYS | {"description": rng.choice(['"', "\\", "é\N{SNAKE}", "a\nb", "\x7f"])}
        expected = tomllib.loads(text)
        stack = expected.setdefault("stacks", {}).setdefault("mine", {})
        stack |= {key: value for key, value in keys.items() if value}
        edited = with_stack(text.encode(), "mine", keys).decode()
        assert tomllib.loads(edited) == expected
        assert edited.count("# a note") == text.count("# a note")


def test_a_stack_is_added_to_an_inline_table():
    edited = with_stack(b'stacks = { a = { python = "3.9" } }\n', "3.12-x", {"python": "3.12"})
    stacks = {"a": {"python": "3.9"}, "3.12-x": {"python": "3.12"}}
    assert tomllib.loads(edited.decode()) == {"stacks": stacks}


def test_an_edit_that_breaks_the_matrix_is_refused(tmp_path):
    edited = with_stack(MATRIX.encode(), "mine", {"python": "3.12", "smokes": ["absent"]})
    with pytest.raises(BadInput, match=r"would not be valid.*absent"):
        preview(tmp_path / "matrix.toml", edited, RULEBOOK)
