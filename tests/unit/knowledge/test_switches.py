import pytest
from packaging.version import Version

from rlharness.knowledge.switches import load_switches, switches_between
from rlharness.model.stacks import with_variables
from rlharness.packages.distributions import base_name

KERAS = {"tensorflow-cpu": "2.16.1", "tf-keras": "2.16.0"}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"jax": "0.4.38"}, {"jax": "0.5.0"}, ["JAX_THREEFRY_PARTITIONABLE"]),
        ({"jax": "0.4.38"}, {"jax": "0.5.0.dev1+local"}, ["JAX_THREEFRY_PARTITIONABLE"]),
        ({"jax": "0.5.0"}, {"jax": "0.6.2"}, []),
        ({"jax": "0.6.2"}, {"jax": "0.4.38"}, []),
        ({"jax": "0.7.0"}, {"jax": "0.9.0"}, ["JAX_PMAP_SHMAP_MERGE"]),
        ({"jax": "0.7.0"}, {"jax": "0.10.0"}, []),
        ({}, {"jax": "0.6.2"}, []),
        ({"jax": "unknown"}, {"jax": "0.6.2"}, []),
        ({"tensorflow": "2.15.1"}, KERAS, ["TF_USE_LEGACY_KERAS"]),
        ({"tensorflow": "2.15.1"}, {"tensorflow": "2.16.1"}, []),
    ],
)
def test_a_switch_applies_to_an_upgrade_across_its_release(before, after, expected):
    assert [name for one in switches_between(before, after) for name in one.variables] == expected


def test_a_switch_keeps_the_xla_flags_that_a_smoke_has():
    merged = with_variables({"XLA_FLAGS": "--a", "X": "1"}, [("XLA_FLAGS", "--b"), ("X", "0")])
    assert merged == {"XLA_FLAGS": "--a --b", "X": "0"}


def test_the_table_is_well_formed():
    for one in load_switches():
        assert one.package == base_name(one.package)
        assert Version(one.release) < Version(one.removed or "999")
        assert one.variables
        assert one.source.startswith("https://")
