import pytest
from packaging.requirements import Requirement

from rlharness.commands.revive.project import Project
from rlharness.packages.project.code import CommandCode, command_code
from rlharness.packages.project.dependencies import Dependencies
from support import write


def test_only_what_the_command_surely_loads_counts(tmp_path):
    write(
        tmp_path / "scripts/train.py",
        """\
        import os, yaml
        import helper
        from agents import dqn
        try:
            import wandb
        except ImportError:
            pass
        def plot():
            import seaborn
        """,
    )
    write(tmp_path / "scripts/helper.py", "import tqdm")
    write(tmp_path / "src/agents/__init__.py", "")
    write(tmp_path / "src/agents/dqn.py", "from . import nets")
    write(tmp_path / "src/agents/nets.py", "import haiku as hk\nif n := 1: pass")
    write(tmp_path / "src/agents/unused.py", "import torch")
    found = command_code(tmp_path, ["python", "scripts/train.py"])
    assert sorted(found.modules) == ["haiku", "tqdm", "yaml"]
    assert found.least_python == 8
    assert command_code(tmp_path, ["python", "-m", "agents.unused"]).modules == ["torch"]
    assert command_code(tmp_path, ["python", "-c", "import agents.unused"]).modules == ["torch"]


def test_an_import_is_provided_only_by_what_is_known_or_named_by_the_project(tmp_path):
    optional = [Requirement("tensorflow-cpu==2.8.0"), Requirement("my-maze==1")]
    project = Project(tmp_path, Dependencies(optional=optional), command_code(tmp_path, ["true"]))
    modules = ["cv2", "google.protobuf.text_format", "tensorflow.keras", "my_maze", "utils"]
    assert [str(project.provider(module)) for module in modules] == [
        *("opencv-python", "protobuf", "tensorflow-cpu==2.8.0", "my-maze==1", "None")
    ]


@pytest.mark.parametrize("extra", [["gym==0.25.0", "gym[atari]"], ["gym[atari]", "gym==0.25.0"]])
def test_an_import_takes_the_pin_that_an_extra_has_for_it(tmp_path, extra):
    declared = Dependencies(optional=list(map(Requirement, extra)))
    assert str(Project(tmp_path, declared, CommandCode()).provider("gym.spaces")) == "gym==0.25.0"
