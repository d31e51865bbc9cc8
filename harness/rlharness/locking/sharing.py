"""A stack and its lock as they are handed to others: in another folder, and with no secret."""

import os
import re
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from rlharness.model.locks import Lock
from rlharness.model.package_lists import VARIABLE, dotted, local_project
from rlharness.model.stacks import Packages, Stack
from rlharness.registries.sources import Sources
from rlharness.system.files import local_path

_FILE_URL = re.compile(r"(-e )?(file://[^\[\s]+)(\[.*\])?")


def moved(stack: Stack, lock: Lock, project: Path, folder: Path) -> tuple[Stack, Lock]:
    """For a matrix in `folder`, which holds a copy of `project` or is that folder itself.

    A folder of the user's that the stack names by its address gets a relative path.
    """

    def from_folder(path: Path) -> str:
        return dotted(os.path.relpath(path.resolve(), folder.resolve()))

    def requirement(line: str) -> str:
        found = _FILE_URL.fullmatch(line)
        if found and (path := local_path(found[2])).is_dir():
            return f"{found[1] or ''}{from_folder(path)}{found[3] or ''}"
        return line

    def link(place: str) -> str:
        if "://" in place or VARIABLE.match(place):
            return place
        path = (stack.folder / place).resolve()
        return str(path.relative_to(project) if path.is_relative_to(project) else path)

    own = stack.packages
    packages = structs.replace(
        own,
        requirements=list(map(requirement, own.requirements)),
        find_links=list(map(link, own.find_links)),
        only_binary=[name for name in own.only_binary if name in (*lock.versions, ":all:")],
        hashes=[],  # the lock has them
    )
    relative = {one.path for one in map(local_project, own.requirements) if one}
    pypi = [
        structs.replace(one, path=from_folder(stack.folder / one.path))
        if one.path and one.path not in relative
        else one
        for one in lock.pypi
    ]
    stack = replace(stack, folder=folder, packages=packages)
    public = shared_packages(stack)
    return stack, structs.replace(
        lock, pypi=pypi, find_links=public.find_links, indexes=public.indexes
    )


def shared_packages(stack: Stack) -> Packages:
    """Its lists without logins, and with a variable in place of each token."""
    public = Sources.of(stack, "cpu").public
    lists = structs.asdict(stack.packages).items()
    return structs.replace(
        stack.packages, **{key: list(map(public, x)) for key, x in lists if isinstance(x, list)}
    )


def advice_on_secrets(stack: Stack) -> list[str]:
    """What the reader of `shared_packages` must supply."""
    sources = Sources.of(stack, "cpu")
    own, shared = " ".join(sources.addresses), " ".join(map(sources.public, sources.addresses))
    added = dict.fromkeys(x for x in VARIABLE.findall(shared) if x not in VARIABLE.findall(own))
    advice = [
        f"Set the variable {name} to the part of the address that it hides." for name in added
    ]
    if own.count("@") > shared.count("@"):
        advice.append("The login of an address is left out: put it in ~/.netrc.")
    return advice
