"""What to try when the command fails, going by the findings of `doctor`."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from datetime import timedelta
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.diagnosis.failure import analyse
from rlharness.diagnosis.installation import Installation
from rlharness.experiments.revive.history import url_as_of
from rlharness.experiments.revive.recipe import Recipe
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.rules import load_rules
from rlharness.logs.missing import missing_in
from rlharness.logs.tracebacks import Failure
from rlharness.model.results import CellResult, Finding
from rlharness.packages.catalogue import matching
from rlharness.packages.project.code import OLDEST_PYTHON
from rlharness.packages.registry import Registry

_NEEDS_PYTHON = {
    r"'(type|ABCMeta)' object is not subscriptable|has no attribute 'remove(pre|suf)fix'": 9,
    r"unsupported operand type\(s\) for \|: '\w*(type|Alias|Meta)'": 10,
    r"cannot import name '(Literal|Protocol|TypedDict|Final|cached_property)' from '(typ|fun)": 8,
}
_NOT_IN_A_LOCK = {
    r"Unable to find (the )?game|ROM is missing for": "Atari's ROMs",
    r"You appear to be missing (MuJoCo|a License Key)": "MuJoCo's own binaries",
}
_STALE_BINDING = re.compile(
    r"Configurable '(?:[\w.]*\.)?(\w+)' doesn't have a parameter named '(\w+)'"
)


def missing_module(cause: Failure | None) -> str | None:
    missing = cause and missing_in(cause)
    return missing.dotted if missing and missing.kind == "module" else None


def own_bug(result: CellResult, cause: Failure | None, files: Sequence[Path]) -> str | None:
    """Why no other versions can help, if that is so."""
    if result.findings and (best := result.findings[0]).kind == "code":
        if best.maybe_unreleased:
            repository = f"--with '{best.packages[0]} @ git+URL'"
            return f"{best.explanation} If so, {repository} takes that day's commit."
        return best.explanation
    if cause and (binding := _STALE_BINDING.match(cause.message)):
        definition = re.compile(rb"^(?:class|def) %b\b" % binding[1].encode(), re.MULTILINE)
        if any(definition.search(path.read_bytes()) for path in files):
            return f"A gin file sets {binding[2]}, which your own {binding[1]} does not take."
    last = analyse(cause, Knowledge()).frames[-1:] if cause and not result.findings else []
    if cause and last and last[0].package is None and last[0].frame.source.startswith("raise "):
        frame = last[0].frame
        return f"Your own code raised this {cause.type}, at {frame.path}, line {frame.number}."
    return None


def beyond_packages(cause: Failure | None) -> str | None:
    """What is missing, if that is something which no lock holds."""
    for pattern, thing in _NOT_IN_A_LOCK.items():
        if cause and re.search(pattern, cause.message):
            return thing
    return None


def jax_of_own_code(result: CellResult | None) -> str | None:
    """The one fix that was found, if it is about jax and no other package is involved."""
    fixes = [fix for finding in (result.findings if result else []) for fix in finding.fix]
    alone = result and all(finding.packages == ["jax"] for finding in result.findings)
    return fixes[0] if alone and len(fixes) == 1 else None


def newer_python(recipe: Recipe, cause: Failure | None) -> Recipe | None:
    for pattern, minor in _NEEDS_PYTHON.items():
        if cause and re.search(pattern, cause.message) and int(recipe.python[2:]) < minor:
            note = f"took Python 3.{minor}, after {cause.line}"
            return recipe.changed(note, python=f"3.{minor}", pairing=None, like=None)
    return None


def fixes(recipe: Recipe, result: CellResult, registry: Registry) -> Iterator[Recipe]:
    """A recipe for each fix of each finding. Those that keep the project's pins come first."""
    installed = Installation.of(result.packages, result.python)
    for finding in result.findings:
        yield from _earlier_commit(recipe, finding)
        options = [_fixed(recipe, fix, finding, installed, registry) for fix in finding.fix]
        yield from (one for _, one in sorted(filter(None, options), key=lambda pair: pair[0]))
    if "libGL.so" in (result.detail or "") and (version := result.packages.get("opencv-python")):
        note = "took opencv-python-headless for opencv-python, which needs a display's libraries"
        headless = recipe.excluding("opencv-python", note)
        yield headless.requiring("opencv-python-headless", f"=={version}", None)


def _earlier_commit(recipe: Recipe, finding: Finding) -> Iterator[Recipe]:
    rule = load_rules().get(finding.rule or "")
    if rule and rule.committed and (asked := recipe.requirements.get(rule.packages[0])):
        day, moved = rule.committed - timedelta(days=1), copy(asked)
        moved.url = asked.url and url_as_of(asked.url, day, move_a_pin=True)
        if moved.url and moved.url != asked.url:
            note = f"took {asked.name} from git as it stood on {day}: {finding.explanation}"
            yield recipe.changed(note, requirements=recipe.requirements | {asked.name: moved})


def _fixed(
    recipe: Recipe, fix: str, finding: Finding, installed: Installation, registry: Registry
) -> tuple[bool, Recipe] | None:
    """Whether it goes against a requirement, and the recipe. None if it cannot be met."""
    wanted = Requirement(fix)
    name = installed.name_of(canonicalize_name(wanted.name)) or canonicalize_name(wanted.name)
    note = f"required {fix}, as doctor says: {finding.explanation}"
    if name == "python":
        now = int(recipe.python[2:])
        fit = [n for n in range(OLDEST_PYTHON, now + 4) if f"3.{n}.0" in wanted.specifier]
        python = f"3.{min(fit, key=lambda minor: abs(minor - now), default=now)}"
        return True, recipe.changed(note, python=python, pairing=None, like=None)
    if name in recipe.requirements and recipe.requirements[name].url:
        return None  # whoever asked for unreleased code needs what no release has
    bounds = wanted.specifier & recipe.bounds.get(name, SpecifierSet())
    is_paired = name in ("jax", "jaxlib")
    # The catalogue has the releases of these two that the registry has deleted.
    can_be_met = matching(name, bounds) if is_paired else registry.matching(name, bounds)
    if name in recipe.exclude or not can_be_met:
        return None
    before = recipe.requirements[name].specifier if name in recipe.requirements else SpecifierSet()
    is_against = bool(before) and not registry.matching(name, before & bounds)
    recipe = recipe.requiring(name, bounds if is_against else before & bounds, note)
    recipe.requirements[name].extras |= wanted.extras
    return is_against, recipe.changed(
        None,
        bounds=recipe.bounds | {name: bounds},
        overrides={other: text for other, text in recipe.overrides.items() if other != name},
        pairing=None if is_paired else recipe.pairing,
    )
