"""A stack that `revive` may try, with a note on each change that led to it."""

from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from rlharness.model.locks import Lock
from rlharness.model.package_lists import combine, package_name
from rlharness.model.stacks import Cuda, Packages, Stack
from rlharness.model.targets import Device
from rlharness.packages.distributions import name_table

SMOKE = "revived"


class Pairing(NamedTuple):
    jax: str
    jaxlib: str
    from_conda: bool


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Each method returns a changed copy, and `stack` turns one into a stack to lock."""

    python: str
    as_of: date
    requirements: dict[str, Requirement] = field(default_factory=dict)
    bounds: dict[str, SpecifierSet] = field(default_factory=dict)  # from a diagnosis; kept
    overrides: dict[str, str] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()
    build_constraints: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()  # what the machine lacks
    env: dict[str, str] = field(default_factory=dict)  # what makes the command use that
    prefix: tuple[str, ...] = ()  # words that go before the command
    # If the project itself is installed: the names of its own requirements, which ours replace.
    installs: tuple[str, ...] | None = None
    constrained: tuple[str, ...] = ()  # each constraint is applied once, so a repair may undo it
    device: Device = "cpu"
    pairing: Pairing | None = None
    forces_pairing: bool = False  # the pairing overrides a dependency's pin of jax
    keeps_date: bool = False  # a pin that is newer than `as_of` is dropped; the date stays
    like: Lock | None = None  # its versions hold where they can
    notes: tuple[str, ...] = ()

    def changed(self, note: str | None, **changes: Any) -> "Recipe":
        return replace(self, notes=(*self.notes, note) if note else self.notes, **changes)

    def requiring(self, name: str, bounds: object, note: str | None) -> "Recipe":
        extras = ",".join(self.requirements[name].extras if name in self.requirements else ())
        requirement = Requirement(f"{name}[{extras}]{bounds}")
        return self.changed(note, requirements=self.requirements | {name: requirement})

    def without(self, name: str, note: str | None) -> "Recipe":
        kept = {other: one for other, one in self.requirements.items() if other != name}
        return self.changed(note, requirements=kept)

    def excluding(self, name: str, note: str | None) -> "Recipe":
        return self.without(name, note).changed(None, exclude=(*self.exclude, name))

    def overriding(self, name: str, bounds: object, note: str | None) -> "Recipe":
        return self.changed(note, overrides=self.overrides | {name: f"{name}{bounds}"})

    def not_before(self, day: date | None, why: str) -> "Recipe":
        if day is None or day <= self.as_of:
            return self
        held = "; what was locked before holds" if self.like else ""
        return self.changed(f"moved the date to {day}, {why}{held}", as_of=day)

    def stack(self, folder: Path, sources: Packages) -> Stack:
        recipe, conda = self.without("jaxlib", None), list(self.conda)
        forced = []
        if pairing := self.pairing:
            if not ("jax" in recipe.requirements and recipe.requirements["jax"].url):
                recipe = recipe.requiring("jax", f"=={pairing.jax}", None)
            if pairing.from_conda:
                conda.append(f"jaxlib={pairing.jaxlib}")
            else:
                recipe = recipe.requiring("jaxlib", f"=={pairing.jaxlib}", None)
            if self.forces_pairing:
                paired = ("jax", "jaxlib")
                forced = [str(one) for name, one in recipe.requirements.items() if name in paired]
        packages = Packages(
            requirements=[str(one) for one in recipe.requirements.values()],
            overrides=[*self.overrides.values(), *forced],
            build_constraints=list(self.build_constraints),
            conda=conda,
            exclude=list(self.exclude),
            only_binary=name_table().slow_to_compile,
        )
        packages = combine(packages, sources)
        if self.installs is not None:
            packages.requirements.append("-e .")
            overridden = set(map(package_name, packages.overrides))
            for name in (one for one in self.installs if one not in overridden):
                if name in recipe.requirements:
                    packages.overrides.append(str(recipe.requirements[name]))
                elif name not in packages.exclude:
                    packages.exclude.append(name)
        return Stack(
            id=f"{self.python}-revived",
            python=self.python,
            folder=folder,
            as_of=self.as_of,
            packages=packages,
            cuda=Cuda(requirements=self._cuda_builds()) if self.device == "cuda" else None,
            smokes=[SMOKE],
        )

    def _cuda_builds(self) -> list[str]:
        """PyPI's torch is a CUDA build already."""
        builds = ["jax[cuda12]"] if self.pairing else []
        return builds + ["tensorflow[and-cuda]"] * ("tensorflow" in self.requirements)
