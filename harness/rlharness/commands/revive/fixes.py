"""What to try when the command fails, going by the findings of `doctor`."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from datetime import timedelta
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.commands.revive.history import url_as_of
from rlharness.commands.revive.project import Project
from rlharness.commands.revive.recipe import Recipe
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import analyse
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.rules import load_rules
from rlharness.logs.missing import missing_in
from rlharness.logs.tracebacks import Failure
from rlharness.model.results import CellResult, Finding
from rlharness.packages.catalogue import matching
from rlharness.packages.registry import Registry
from rlharness.search.repairs import A_WHILE

_NEEDS_PYTHON = {
    r"'(type|ABCMeta)' object is not subscriptable|has no attribute 'remove(pre|suf)fix'": 9,
    r"unsupported operand type\(s\) for \|: '\w*(type|Alias|Meta)'": 10,
    r"cannot import name '(Literal|Protocol|TypedDict|Final|cached_property)' from '(typ|fun)": 8,
}
_OF_AN_INTERFACE = ("AttributeError", "TypeError", "ImportError", "KeyError")
_LINES_OF_A_CHECK = 4
_STALE_BINDING = re.compile(
    r"Configurable '(?:[\w.]*\.)?(\w+)' doesn't have a parameter named '(\w+)'"
)


def missing_module(cause: Failure | None) -> str | None:
    missing = cause and missing_in(cause)
    return missing.dotted if missing and missing.kind == "module" else None


def own_bug(result: CellResult, cause: Failure | None, files: Sequence[Path]) -> str | None:
    """Why no other versions can help, if that is so."""
    if _checks_a_version(cause, files):
        return None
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


def _checks_a_version(cause: Failure | None, files: Sequence[Path]) -> bool:
    """Whether the project's own `raise` or `assert` follows a look at a version."""
    if not (cause and cause.frames):
        return False
    frame = cause.frames[-1]
    if not (frame.source.startswith(("raise ", "assert ")) and frame.number.isdigit()):
        return False
    near = slice(max(0, int(frame.number) - 1 - _LINES_OF_A_CHECK), int(frame.number))
    own = (path for path in files if path.name == Path(frame.path).name)
    return any(b"version" in b"".join(x.read_bytes().splitlines()[near]).lower() for x in own)


def may_be_drift(result: CellResult, cause: Failure | None, files: Sequence[Path]) -> bool:
    """Whether doctor suspects a clash, a library raised the error, or it is about an interface."""
    if any(x.kind == "drift" for x in result.findings) or _checks_a_version(cause, files):
        return True
    if cause is None:  # compiled code that does not fit dies without a word
        return result.reason == "crash"
    return cause.type in _OF_AN_INTERFACE or bool(analyse(cause, Knowledge()).raised_by)


def jax_of_own_code(result: CellResult | None) -> str | None:
    """The one fix that was found, if it is about jax and no other package is involved."""
    fixes = [fix for finding in (result.findings if result else []) for fix in finding.fix]
    alone = result and all(finding.packages == ["jax"] for finding in result.findings)
    return fixes[0] if alone and len(fixes) == 1 else None


def newer_python(recipe: Recipe, cause: Failure | None, project: Project) -> Recipe | None:
    for pattern, minor in _NEEDS_PYTHON.items():
        is_lacking = cause and re.search(pattern, cause.message) and int(recipe.python[2:]) < minor
        if cause and is_lacking and not project.excludes(f"3.{minor}"):
            note = f"took Python 3.{minor}, after {cause.line}"
            return recipe.changed(note, python=f"3.{minor}", pairing=None, like=None)
    return None


def fixes(
    recipe: Recipe, result: CellResult, project: Project, registry: Registry
) -> Iterator[Recipe]:
    """A recipe for each fix of each finding. Those that keep the project's pins come first."""
    installed = Installation.of(result.packages, result.python)
    for finding in result.findings:
        yield from _earlier_commit(recipe, finding)
        options = [
            _fixed(recipe, fix, finding, installed, project, registry) for fix in finding.fix
        ]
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
    recipe: Recipe,
    fix: str,
    finding: Finding,
    installed: Installation,
    project: Project,
    registry: Registry,
) -> tuple[bool, Recipe] | None:
    """Whether it goes against a requirement, and the recipe. None if it cannot be met."""
    wanted = Requirement(fix)
    name = installed.name_of(canonicalize_name(wanted.name)) or canonicalize_name(wanted.name)
    note = f"required {fix}, as doctor says: {finding.explanation}"
    pythons = [f"3.{minor}" for minor in project.pythons if not project.excludes(f"3.{minor}")]
    pythons.sort(key=lambda python: abs(int(python[2:]) - int(recipe.python[2:])))
    if name == "python":
        python = next((one for one in pythons if f"{one}.0" in wanted.specifier), recipe.python)
        return True, recipe.changed(note, python=python, pairing=None, like=None)
    if name in recipe.requirements and recipe.requirements[name].url:
        return None  # whoever asked for unreleased code needs what no release has
    bounds = wanted.specifier & recipe.bounds.get(name, SpecifierSet())
    is_paired = name in ("jax", "jaxlib")
    # The catalogue has the releases of these two that the registry has deleted.
    can_be_met = matching(name, bounds) if is_paired else registry.matching(name, bounds)
    if name in recipe.exclude or not can_be_met:
        return None
    is_moved = not is_paired and not any(one.is_built_for(recipe.python) for one in can_be_met)
    if is_moved:  # compiling an old release for a new Python takes long, and then fails
        built = (x for x in pythons if any(one.is_built_for(x) for one in can_be_met))
        if not (python := next(built, "")):
            return None
        last = max(one.day or recipe.as_of for one in can_be_met if one.is_built_for(python))
        day = min(recipe.as_of, last + A_WHILE)
        why = f"took Python {python} and the packages of {day}, for a wheel of {fix}"
        recipe = recipe.changed(why, python=python, as_of=day, pairing=None, like=None)
    before = recipe.requirements[name].specifier if name in recipe.requirements else SpecifierSet()
    is_against = bool(before) and not registry.matching(name, before & bounds)
    recipe = recipe.requiring(name, bounds if is_against else before & bounds, note)
    recipe.requirements[name].extras |= wanted.extras
    return is_against or is_moved, recipe.changed(
        None,
        bounds=recipe.bounds | {name: bounds},
        overrides={other: text for other, text in recipe.overrides.items() if other != name},
        pairing=None if is_paired else recipe.pairing,
    )


def keeping(proven: Recipe, recipe: Recipe, registry: Registry) -> Recipe:
    """A recipe for another day, with what has already been shown to cure an error."""
    kept = {name: getattr(proven, name) for name in ("conda", "env", "prefix", "installs")}
    recipe = recipe.changed(None, build_constraints=proven.build_constraints, **kept)
    for name, bounds in proven.bounds.items() - recipe.bounds.items():
        found = matching(name, bounds) or registry.matching(name, bounds)
        # A minimum that lies after that day was needed by packages which are now older too.
        if any(one.day and one.day <= recipe.as_of for one in found):
            asked = recipe.requirements.get(name)
            both = bounds & asked.specifier if asked else bounds
            both = both if any(one.version in both for one in found) else bounds
            note = f"kept {name}{bounds}, which cured an error of an earlier attempt"
            recipe = recipe.requiring(name, both, note).changed(
                None, bounds=recipe.bounds | {name: bounds}
            )
    return recipe
