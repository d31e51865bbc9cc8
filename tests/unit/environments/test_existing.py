import sys

import pytest

from rlharness.environments.existing import inspect_interpreter


@pytest.mark.parametrize("program", ["bin/python", "Scripts/python.exe", "python.exe"])
def test_a_folder_stands_for_its_python_in_each_systems_layout(tmp_path, program):
    (tmp_path / program).parent.mkdir(exist_ok=True)
    (tmp_path / program).symlink_to(sys.executable)
    assert inspect_interpreter(tmp_path).executable == tmp_path / program
