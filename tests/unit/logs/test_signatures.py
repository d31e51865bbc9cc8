import random
import re

import pytest

from rlharness.logs.signatures import may_match

PIECES = [*"aab|()*?+.^$", "(?:", "(?!", "[a|]", "[]b]", r"\(", r"\x61", r"\b", "{0,2}", "(?i:A)"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_shortcut_never_hides_a_match():
    chance, spared = random.Random(0), 0
    for _ in range(5000):
        pattern = "".join(chance.choices(PIECES, k=chance.randint(1, 7)))
        text = "".join(chance.choices("ab(|", k=chance.randint(0, 5)))
        try:
            matches = re.search(pattern, text)
        except re.error:
            continue
        assert may_match(pattern, text) or not matches, (pattern, text)
        spared += not may_match(pattern, text)
    assert spared > 100
    assert may_match("(?i)ERROR", "error")
