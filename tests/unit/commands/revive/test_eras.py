from datetime import date

import pytest
from packaging.requirements import Requirement

from rlharness.commands.revive.project import Project, initial_recipes
from rlharness.packages.project.code import command_code
from rlharness.packages.project.dependencies import Dependencies
from support import write

SESSION = "import tensorflow as tf\ntf.Session(config=None)\n"


class EmptyRegistry:
    def look_up(self, names): ...

    def matching(self, name, bounds):
        return []


def first_recipe(folder, code, listed=(), day=None):
    write(folder / "train.py", code)
    declared = Dependencies(requirements=list(map(Requirement, listed)))
    project = Project(folder, declared, command_code(folder, ["python", "train.py"]))
    return next(initial_recipes(project, EmptyRegistry(), day, None))


@pytest.mark.parametrize(
    ("code", "listed", "required"),
    [
        (SESSION, [], "tensorflow<2"),
        (SESSION, ["tensorflow-gpu>=1.4"], "tensorflow<2,>=1.4"),
        (SESSION, ["tensorflow>=2.1"], "tensorflow>=2.1"),
        (SESSION + "tf.GradientTape()", [], "tensorflow"),
        ("import tensorflow.compat.v1 as tf\ntf.Session()", [], "tensorflow"),
        ("import gym\ns, r, done, info = gym.make('A').step(0)", [], "gym<0.26"),
    ],
)
def test_code_for_an_old_interface_gets_a_release_that_has_it(tmp_path, code, listed, required):
    recipe = first_recipe(tmp_path, code, listed, date(2023, 1, 1))
    assert list(recipe.requirements.values()) == [Requirement(required)]


def test_undated_code_is_dated_by_its_old_interface(tmp_path):
    recipe = first_recipe(tmp_path, SESSION + "import numpy\nnumpy.zeros(1)")
    assert (recipe.as_of, recipe.python) == (date(2019, 9, 29), "3.7")
