import pytest

from rlharness.registries.invalid_metadata import repair_requirement


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("opencv-python>=3.", "opencv-python>=3"),
        ("torch>=1.6.*", "torch>=1.6"),
        ("rlax @ git+git://example.org/rlax.git", "rlax @ git+https://example.org/rlax.git"),
    ],
)
def test_what_only_old_tools_accept_is_put_right(old, new):
    assert repair_requirement(old) == new
