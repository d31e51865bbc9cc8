"""Finding and reading a matrix, and tying its entries together."""

import re
import tomllib
import unicodedata
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from rlharness.matrix.entries import (
    MOST_STACKS,
    StackEntry,
    convert,
    key_path,
    read_smoke,
    read_stacks,
)
from rlharness.matrix.model import Matrix, Rulebook
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.package_lists import combine, inherit
from rlharness.model.stacks import Cuda, Packages, Stack, Table
from rlharness.packages.project_locks import ProjectLock, is_project_lock, read_project_lock
from rlharness.packages.requirements import read_groups, read_requirements
from rlharness.system.files import bundled_folder, read_text

FORMAT = 1
_MOST_ANCESTORS = 50


class _Document(Table, kw_only=True):
    format: int = FORMAT
    default_stack: str | None = None
    rules: list[str] = []
    smokes: dict[str, Any] = {}
    stacks: dict[str, Any] = {}


def read_matrix(path: Path | None, rulebook: Rulebook) -> Matrix:
    """The matrix at `path`; otherwise ./matrix.toml, or else the bundled one."""
    bundled = bundled_folder() / "matrix.toml"
    if path is None:
        path = Path("matrix.toml") if Path("matrix.toml").exists() else bundled
    path = path.absolute()
    text = read_text(path)
    try:
        if path == bundled:
            return _bundled_matrix(rulebook)
        document = _document(text)
        is_bundled = path.resolve() == bundled or text == read_text(bundled)
        parent = None if is_bundled else _bundled_matrix(rulebook)
        return _matrix(path, document, parent, rulebook)
    except BadInput as error:
        raise BadInput(f"{path.name}: {error}") from error


def _bundled_matrix(rulebook: Rulebook) -> Matrix:
    """A copy for the caller, who may change its smokes."""
    return replace(deepcopy(_read_bundled(rulebook)), rulebook=rulebook)


@cache
def _read_bundled(rulebook: Rulebook) -> Matrix:
    path = bundled_folder() / "matrix.toml"
    return _matrix(path, _document(read_text(path)), None, rulebook)


def _document(text: str) -> _Document:
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = ""
        if pasted := re.search("[\u00a0\u201c\u201d]", text):
            line = text.count("\n", 0, pasted.start()) + 1
            hint = f"; line {line} has a {unicodedata.name(pasted[0]).lower()}, so type it again"
        raise BadInput(f"not valid TOML: {error}{hint}") from error
    if table.get("format") == str(FORMAT):
        raise BadInput(f"format is a number, so write it without quotes: format = {FORMAT}")
    if table.get("format", FORMAT) != FORMAT:
        raise BadInput(
            f"format is {table['format']!r}, but this release reads format {FORMAT}: "
            "correct it, or upgrade rlharness"
        )
    return convert(table, _Document, "")


def _matrix(path: Path, document: _Document, bundled: Matrix | None, rulebook: Rulebook) -> Matrix:
    entries: dict[str, StackEntry] = {}
    for template, table in document.stacks.items():
        for stack_id, entry in read_stacks(template, table):
            if stack_id in entries:
                raise BadInput(f"{key_path('stacks', stack_id)} is defined twice")
            entries[stack_id] = entry
        if len(entries) > MOST_STACKS:
            raise BadInput(f"there are more than the limit of {MOST_STACKS} stacks")
    own_smokes = {name: read_smoke(name, table) for name, table in document.smokes.items()}
    matrix = Matrix(
        path=path,
        stacks={},
        smokes=(bundled.smokes if bundled else {}) | own_smokes,
        default_stack=None,
        rulebook=rulebook,
        own_rules={
            name: rule
            for file in document.rules
            for name, rule in rulebook.rules_in(path.parent / file).items()
        },
        bundled=bundled,
    )
    for stack_id in entries:
        _add_stack(matrix, stack_id, entries, ())
    default = document.default_stack or next(iter(entries), None)
    return replace(
        matrix,
        stacks={stack_id: matrix.stacks[stack_id] for stack_id in entries},
        default_stack=default
        and names.choose(default, matrix.known_stacks, "stack", "default-stack"),
    )


def _add_stack(
    matrix: Matrix, stack_id: str, entries: dict[str, StackEntry], descendants: tuple[str, ...]
) -> Stack:
    if stack_id in matrix.stacks:
        return matrix.stacks[stack_id]
    entry, where = entries[stack_id], key_path("stacks", stack_id)
    if stack_id in descendants:
        cycle = " -> ".join((*descendants[descendants.index(stack_id) :], stack_id))
        raise BadInput(f"{where}.extends makes a cycle: {cycle}")
    if len(descendants) > _MOST_ANCESTORS:
        raise BadInput(f"{where}.extends: a stack may have {_MOST_ANCESTORS} ancestors at most")
    parent = None
    if entry.extends is not None:
        bundled = matrix.bundled.stacks if matrix.bundled else {}
        name = names.choose(entry.extends, bundled | entries, "stack", f"{where}.extends")
        if name in bundled and (name == stack_id or name not in entries):
            parent = bundled[name]
        else:
            parent = _add_stack(matrix, name, entries, (*descendants, stack_id))
    matrix.stacks[stack_id] = _stack(matrix, stack_id, entry, parent, where)
    return matrix.stacks[stack_id]


def _stack(
    matrix: Matrix, stack_id: str, entry: StackEntry, parent: Stack | None, where: str
) -> Stack:
    base = parent or Stack(id=stack_id, python="", folder=matrix.folder)
    included, lock = _included(entry, matrix.folder, where)
    python = entry.python or base.python
    python = lock.python_for(python) if lock else python
    if not python:
        raise BadInput(f'{where}: give `python = "3.12"`, or a stack that it `extends`')
    smokes = base.smokes
    if entry.smokes is not None:
        smokes = [names.choose(n, matrix.smokes, "smoke", f"{where}.smokes") for n in entry.smokes]
    expect = {} if entry.expect == {} else {s: r for s, r in base.expect.items() if s in smokes}
    for smoke, rule in (entry.expect or {}).items():
        listed = names.choose(smoke, smokes, "smoke of this stack", f"{where}.expect")
        expect[listed] = matrix.rule(rule, f"{where}.expect").id
    repatched = {patch.file for patch in entry.patches or []}
    patches = [] if entry.patches == [] else [p for p in base.patches if p.file not in repatched]
    return Stack(
        id=stack_id,
        python=python,
        folder=matrix.folder,
        is_bundled=matrix.folder.resolve() == bundled_folder(),
        description=entry.description,
        parent=parent,
        as_of=entry.as_of or base.as_of,
        as_of_packages=base.as_of_packages | entry.as_of_packages,
        glibc=entry.glibc or base.glibc,
        packages=inherit(base.packages, inherit(included, combine(entry))),
        locked=(*base.locked, *(lock.locked if lock else ())),
        patches=patches + (entry.patches or []),
        cuda=_cuda(entry, base, matrix, where),
        smokes=list(dict.fromkeys(smokes)),
        expect=expect,
    )


def _included(entry: StackEntry, folder: Path, where: str) -> tuple[Packages, ProjectLock | None]:
    """What its files and groups ask for, and the lock among those files."""
    lists, lock = [], None
    for path in (folder / file for file in entry.include):
        if not is_project_lock(path):
            lists.append(read_requirements(path, folder))
        elif lock:
            raise BadInput(
                f"{where}.include: {lock.path.name} and {path.name} are both locks: give one"
            )
        else:
            lock = read_project_lock(path, folder, entry.groups)
    groups = [group for group in entry.groups if not (lock and group in lock.groups)]
    lists.append(read_groups(folder / "pyproject.toml", groups))
    return combine(*([lock.packages] if lock else []), *lists), lock


def _cuda(entry: StackEntry, base: Stack, matrix: Matrix, where: str) -> Cuda | None:
    if isinstance(entry.cuda, Cuda):
        if (served := entry.cuda.smokes) is not None:
            place = f"{where}.cuda.smokes"
            entry.cuda.smokes = [names.choose(n, matrix.smokes, "smoke", place) for n in served]
        return entry.cuda
    if entry.cuda and base.cuda is None:
        raise BadInput(f"{where}.cuda: there is none to inherit; give a table with `requirements`")
    # A user who extends a bundled stack pays for a CUDA lock only by asking for one.
    inherits = base.folder == matrix.folder if entry.cuda is None else entry.cuda
    return base.cuda if inherits else None
