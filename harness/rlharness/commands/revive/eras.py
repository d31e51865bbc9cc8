"""Old interfaces that show in a project's code, though the index of names does not tell them."""

from datetime import date
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from rlharness.packages.project.code import CommandCode


class Era(NamedTuple):
    package: str
    bounds: SpecifierSet
    last_day: date  # on which its newest release was within the bounds
    sign: str


_OLD_GYM = Era("gym", SpecifierSet("<0.26"), date(2022, 9, 5), "unpacks four values from `step`")
_TENSORFLOW_1 = Era(
    "tensorflow", SpecifierSet("<2"), date(2019, 9, 29), "uses TensorFlow 1's names"
)
_ONLY_IN_1 = {"Session", "InteractiveSession", "ConfigProto", "placeholder", "variable_scope"}
_ONLY_IN_1 |= {"get_variable", "global_variables_initializer", "contrib"}
_SIGNS_OF_2 = {"function", "GradientTape", "Module"}


def eras_of(code: CommandCode) -> list[Era]:
    parts = (name.partition("(")[0].split(".") for name in code.names)
    used = {one[1] for one in parts if one[0] == "tensorflow" and one[1:]}
    is_tensorflow_1 = bool(used & _ONLY_IN_1) and not used & _SIGNS_OF_2
    return [_OLD_GYM] * code.has_old_gym_api + [_TENSORFLOW_1] * is_tensorflow_1
