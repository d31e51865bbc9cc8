import pytest

from rlharness.model.stacks import Packages
from rlharness.search.pinning import conda_pin, conda_spec


@pytest.mark.parametrize(
    ("spec", "name", "expected"),
    [
        ("pytorch ==2.13.0 cpu_generic*", "torch", "pytorch==1.2 cpu_generic*"),
        ("pytorch=2.13.0=cpu*", "torch", "pytorch==1.2 cpu*"),
        ("pytorch 2.13.0 *", "torch", "pytorch==1.2"),
        ("pytorch >>>", "torch", "pytorch==1.2"),
        ("jaxlib=0.3.20", "jaxlib", "jaxlib==1.2"),
        ("pytorch ==2.13.0 cpu_generic*", "jaxlib", "jaxlib==1.2"),
    ],
)
def test_a_pin_keeps_condas_name_and_the_kind_of_build(spec, name, expected):
    assert conda_pin(conda_spec(name, Packages(conda=["swig", spec])), "1.2") == expected
