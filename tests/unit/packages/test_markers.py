import pytest
from packaging.requirements import Requirement

from rlharness.model.interpreter import PythonVersion
from rlharness.packages.requirements import applies


@pytest.mark.parametrize(
    ("marker", "python", "extras", "expected"),
    [
        ('python_full_version >= "3.9.2"', "3.9", [], True),
        ('python_full_version < "3.9.2"', "3.9", [], False),
        ('python_full_version >= "3.9.2"', "3.9.1", [], False),
        ('implementation_version < "3.10"', "3.9", [], True),
        ('python_version < "3.10"', "3.9.18", [], True),
        ('python_version == "3.9"', "3.10", [], False),
        ('extra == "cuda"', "3.9", [], False),
        ('extra == "cuda"', "3.9", ["tpu", "cuda"], True),
        ('extra == "cuda" and python_version > "3.9"', "3.9", ["cuda"], False),
        ('os_name ~= "posix"', "3.9", [], True),
    ],
)
def test_a_marker_is_evaluated_for_the_python_that_gets_installed(marker, python, extras, expected):
    assert applies(Requirement(f"jax; {marker}"), python, extras) is expected


def test_pythons_sort_by_number():
    pythons = sorted(map(PythonVersion, ["3.10.4", "3.9", "3.13.0rc1"]))
    assert [python.series for python in pythons] == ["3.9", "3.10", "3.13"]
