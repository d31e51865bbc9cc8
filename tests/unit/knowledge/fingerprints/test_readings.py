"""Telling a change from rounding."""

import math
import random
import struct

import pytest

from rlharness.knowledge.fingerprints.readings import behaviour, compare, parse_reading


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


@pytest.mark.parametrize(
    ("precision", "noise", "real"), [(float, 1e-12, 1e-5), (single, 1e-6, 1e-3)]
)
def test_rounding_is_no_change_at_any_scale_and_one_moved_number_is(precision, noise, real):
    draw = random.Random(0)
    for scale in (1e-4, 1, 1e6):
        old = [precision(scale * draw.uniform(-1, 1)) for _ in range(200)]
        noisy = [precision(x + scale * noise * draw.uniform(-1, 1)) for x in old]
        assert 0 < compare({"step": old}, {"step": noisy}) <= 2 * scale * noise
        noisy[7] = precision(noisy[7] + scale * real)
        found = compare({"step": old}, {"step": noisy})
        assert found.size == pytest.approx(scale * real, rel=0.01)
        assert found.aspects["step"].startswith("1 of 200 values")
        assert found.before != found.after


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (1_000_000_000, 1_000_000_001, "1000000000 -> 1000000001"),
        (1e-8, 1e-7, "1e-08 -> 1e-07"),
        (None, 256, "None -> 256"),
        ("auto", "fixed", "auto -> fixed"),
        (0.5, math.nan, "0.5 -> nan"),
        (math.inf, 4.8, "inf -> 4.8"),
        ([False, False], [False, True], "1 of 2 values"),
        ([[1.0, 2.0]], [[1.0, 2.0, 3.0]], "2 values -> 3"),
    ],
)
def test_what_is_not_a_computed_number_must_be_equal(old, new, shown):
    assert compare({"x": old}, {"x": new}).aspects == {"x": shown}


def test_these_are_the_same():
    old = {"nan": [math.nan, math.inf], "whole": 1000000, "zero": -0.0, "gone": 1}
    new = {"nan": [float("nan"), math.inf], "whole": 1e6, "zero": 0.0, "added": 2}
    assert compare(old, new) == 0
    assert behaviour({"x": [0.3, -0.0]}) == behaviour({"x": [0.1 + 0.2, 1e-17]})


def test_a_reading_is_found_among_other_output():
    reading = parse_reading(
        "a warning about a fingerprint {}\n"
        'fingerprint {"subject": "a", "values": {"x": NaN}}\r\n'
        'fingerprint {"subject": "a", "switch": "s", "values": {"x": 2}}\n'
        'fingerprint {"subject": "a", "switch": "t", "error": "no such switch"}\n'
        'fingerprint {"subject": "b", "error": "gone"}\n'
    )
    assert (list(reading.values), reading.errors) == (["a"], {"b": "gone"})
    assert reading.switched == {"s": {"a": {"x": 2}}}
    with pytest.raises(ValueError, match="subject"):
        parse_reading('fingerprint {"values": {}}')
