"""What the machine lacks, and how a lock can bring it. The rules of kind `setup` know both."""

import os
import re
import shutil
from pathlib import Path

from rlharness.commands.revive.recipe import Recipe
from rlharness.knowledge.rules import load_rules
from rlharness.logs.signatures import shows_in
from rlharness.model.results import CellResult
from rlharness.model.rules import Rule

_IN_THE_EMPTY_HOME = re.compile(r"<scratch>/home/([\w.-]+)")


def with_users_home(recipe: Recipe, output: str) -> Recipe | None:
    """For a command that failed as it looked in its empty home for what the user's has."""
    home = Path.home()
    missed = [x for x in _IN_THE_EMPTY_HOME.findall(output) if os.path.lexists(home / x)]
    if not missed or "HOME" in recipe.env:
        return None
    variables = {"HOME": str(home)}
    places = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    if libraries := [x for x in places if Path(x).is_relative_to(home / missed[0])]:
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(libraries)  # mujoco-py demands its own
    note = f"gave the command your home folder, since it reads ~/{missed[0]}, which is not locked"
    return recipe.changed(note, env=recipe.env | variables)


def lack_found_in(result: CellResult) -> Rule | None:
    """The rule that explains the failure, if it is one that no version of a package cures."""
    rule = load_rules().get(result.findings[0].rule or "") if result.findings else None
    if not rule or rule.kind != "setup" or rule.warning or rule.packages or rule.fix:
        return None
    # revive has a fix of its own for this one: OpenCV's build without windows.
    return None if rule.id == "no-libgl" and "opencv-python" in result.packages else rule


def lack_shown_in(output: str) -> Rule | None:
    """For a build that failed."""
    return next((x for x in load_rules().values() if x.supply and shows_in(x, output)), None)


def supplied(recipe: Recipe, rule: Rule) -> Recipe | None:
    """None if nothing can supply it, or if the recipe has tried that."""
    if not (supply := rule.supply):
        return None
    if supply.prefix and not recipe.prefix and shutil.which(supply.prefix[0]):
        note = (
            f"ran the command under {supply.prefix[0]}, which is this machine's and is not locked"
        )
        return recipe.changed(note, prefix=tuple(supply.prefix))
    if set(supply.conda) <= set(recipe.conda):
        return None
    note = f"took {', '.join(supply.conda)} from conda-forge, as this machine lacks it"
    return recipe.changed(note, conda=(*recipe.conda, *supply.conda), env=recipe.env | supply.env)
