import math
import random

import pytest

from rlharness.logs.numbers import read_number

FORMS = ["{}", " {},", "{}.", "tensor({})", "tensor([{}],", "np.float32({})", "'{}'}}", "{}%"]


@pytest.mark.parametrize("seed", range(20))
def test_a_number_is_read_however_a_framework_prints_it(seed):
    rng = random.Random(seed)
    value = rng.choice([rng.randint(-999, 999), rng.gauss(0, 1) * 10.0 ** rng.randint(-20, 20)])
    assert [read_number(form.format(value)) for form in FORMS] == [value] * len(FORMS)


@pytest.mark.parametrize("text", ["", "none", "9,5", "1,234", "1.2.3", "[1 2]", "9/10", "5k", "v2"])
def test_what_could_mean_two_things_is_not_read(text):
    assert read_number(text) is None


def test_a_number_need_not_be_finite():
    assert math.isnan(read_number("tensor(NaN)"))
    assert read_number("-inf") == -math.inf
