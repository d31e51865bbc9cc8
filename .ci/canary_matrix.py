"""Print a matrix that holds the stack named, with every bound on its requirements taken off.

It keeps the stack's id, so that a report can compare the two. It does not extend the stack, since
a child keeps its parent's locked versions.
"""

import json
import sys

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from rlharness.knowledge.rulebook import load_matrix

stack = load_matrix().stack(sys.argv[1])
requirements = [Requirement(text) for text in stack.packages.requirements]
for requirement in requirements:
    requirement.specifier = SpecifierSet()
entry = {
    "python": stack.python,
    "requirements": list(map(str, requirements)),
    "exclude": stack.packages.exclude,
    "smokes": stack.smokes,
}
print(f"[stacks.{json.dumps(stack.id)}]")
for key, value in entry.items():
    print(f"{key} = {json.dumps(value)}")
