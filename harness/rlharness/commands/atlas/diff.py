"""`atlas diff`: reading its two sides, and its answer in words. No registry is asked."""

import re
import shutil
import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from rlharness.knowledge.fingerprints.diff import Compared, Diff, Versions
from rlharness.logs.listings import read_listing
from rlharness.matrix.model import Matrix
from rlharness.model.changes import SilentChange
from rlharness.model.errors import BadInput
from rlharness.model.package_lists import package_name
from rlharness.packages.catalogue import main_names
from rlharness.packages.pip_files import as_one_list
from rlharness.packages.project_locks import is_project_lock, read_project_lock
from rlharness.packages.releases import version_of
from rlharness.reports.text import counted, one_line, printable
from rlharness.system.files import MIB, read_text
from rlharness.system.stored import parse_lock

_PIN = re.compile(r"\s*(?P<name>\w[\w.-]*)(\[[\w, -]*\])?\s*==\s*(?P<version>\S*)\s*")
_OUR_LOCK = re.compile(r"^inputs = ", re.MULTILINE)
_LARGEST_LIST = 16 * MIB
_WIDTH = 100


def read_sides(old: str, new: str, matrix: Callable[[], Matrix]) -> tuple[Versions, Versions]:
    """A single release stands for the other side with just that package moved."""
    pins = _pin(old), _pin(new)
    before, after = (pin or _read_side(x, matrix) for pin, x in zip(pins, (old, new), strict=True))
    if not ("python" in before and "python" in after):  # many lists do not name it
        before, after = (
            {x: v for x, v in side.items() if x != "python"} for side in (before, after)
        )
    if all(pins) or not any(pins):
        return before, after
    whole, its_name, pin = (after, new, before) if pins[0] else (before, old, after)
    if missing := pin.keys() - whole.keys():
        raise BadInput(f"{its_name} has no {min(missing)}, so there is nothing to compare")
    return {**whole, **before}, {**whole, **after}


def _pin(text: str) -> Versions | None:
    if not (found := _PIN.fullmatch(text)) or Path(text).exists():
        return None
    if not version_of(found["version"]):
        raise BadInput(f"{text} is not one release: give an exact version, as in mujoco==3.5.0")
    return {canonicalize_name(found["name"]): found["version"]}


def _read_side(text: str, matrix: Callable[[], Matrix]) -> Versions:
    path = Path(text).expanduser()
    if is_project_lock(path):
        lock = read_project_lock(path)
        loose = [] if lock.is_complete else list(map(package_name, lock.on_pypi.requirements))
        unpinned = dict.fromkeys([*loose, *(pin.name for pin in lock.pins if not pin.version)], "")
        return _with_python(unpinned | lock.versions(), lock.named_python())
    if text and path.exists() and not path.is_dir() and not _is_python(path):
        return _in_file(path)
    if text and (path.exists() or (_is_python(path) and shutil.which(text))):
        from rlharness.environments.existing import inspect_interpreter

        interpreter = inspect_interpreter(path)
        return _with_python(interpreter.packages, interpreter.version)
    if not text or re.search(r"[/<>=~]|\.(txt|lock|toml|ya?ml|json)$", text):
        raise BadInput(f"{text!r} is not a file, an environment, a stack or NAME==VERSION")
    from rlharness.locking.lockfiles import require_not_stale, stored_lock
    from rlharness.model.targets import Target

    stack = matrix().stack(text)
    require_not_stale(stack, Target())
    if (stored := stored_lock(stack, Target())) is None:
        raise BadInput(f"{stack.id} has no lock yet: run `rlharness lock {stack.id}`")
    return _with_python(stored.versions, stored.python)


def _is_python(path: Path) -> bool:
    return bool(re.fullmatch(r"python[\d.]*t?(\.exe)?", path.name))


def _with_python(packages: Versions, python: str | None) -> Versions:
    return {**packages, "python": python} if python else packages


def _in_file(path: Path) -> Versions:
    text = read_text(path, _LARGEST_LIST)
    if path.suffix.lower() == ".toml" and _OUR_LOCK.search(text):
        lock = parse_lock(text, str(path))
        return _with_python(lock.versions, lock.python)
    return _with_python(*read_listing(as_one_list(path, text), str(path), main_names()))


def diff_text(found: Diff) -> str:
    lines = [headline(found)]
    for compared in found.packages:
        changes = [change for change in found.changes if change.package == compared.package]
        lines += ["", f"{compared.package} {compared.old} -> {compared.new}"]
        lines += _real_changes([change for change in changes if change.kind != "rounding"])
        lines += _the_rest(compared, [change for change in changes if change.kind == "rounding"])
    if found.unmeasured:
        lines += ["", _wrapped(f"Not measured: {', '.join(found.unmeasured)}", 0)]
    return printable("\n".join(lines))


def headline(found: Diff) -> str:
    if not (found.packages or found.unmeasured):
        return "The two sides have the same versions."
    partly = sum(bool(x.not_run or x.not_compared or x.same_around) for x in found.packages)
    gaps = [
        f"{counted(count, 'package')} {how}"
        for count, how in ((len(found.unmeasured), "not measured"), (partly, "measured in part"))
        if count
    ]
    subjects = {(change.package, change.subject) for change in found.real_changes}
    agreeing = len(found.changes) + sum(len(x.unchanged + x.changed_back) for x in found.packages)
    if subjects:
        sure = all(change.basis == "measured" for change in found.real_changes)
        start = (
            f"{counted(len(subjects), 'subject')} {'changed' if sure else 'changed, or may have'}"
        )
    elif agreeing:
        start = f"Of {counted(agreeing, 'measured subject')}, none changed by more than rounding"
    else:
        start = "It is not known whether anything changed"
    return "; ".join([start, *gaps]) + "."


def _real_changes(changes: Sequence[SilentChange]) -> Iterator[str]:
    for release, group in groupby(sorted(changes, key=_place), _where):
        yield _wrapped(f"{release}:", 2)
        for change in group:
            stops = "stops working. " if change.kind == "stops-working" else ""
            yield _wrapped(f"{change.subject}: {stops}{change.detail}", 4)
            if change.switch:
                yield _wrapped(f"`{change.switch}` restores it in {change.switch_tried_in}", 6)


def _place(change: SilentChange) -> tuple[Version, str]:
    return Version(change.release), _where(change)


def _where(change: SilentChange) -> str:
    where = f"After {change.after}, by {change.release}" if change.after else f"In {change.release}"
    if change.basis == "inferred":
        where += ", which may not apply between your two"
    if change.company and change.kind == "stops-working":
        where += ", tried with {} {}".format(*next(iter(change.company.items())))
    moved = ", ".join(change.alongside)
    return one_line(where + f", together with other releases of {moved}" * bool(moved))


def _the_rest(compared: Compared, rounded: Sequence[SilentChange]) -> Iterator[str]:
    largest = max((change.size or 0 for change in rounded), default=0)
    lists = {
        f"Only rounding, up to {largest:.0e}": [change.subject for change in rounded],
        "Unchanged": compared.unchanged,
        "Changed on the way, and changed back": compared.changed_back,
        f"Recorded only in {compared.new}": compared.only_in_new,
        "Releases that were not run": compared.not_run,
        "Alike in the nearest releases around yours": compared.same_around,
        "Not compared all the way": compared.not_compared,
    }
    for title, subjects in lists.items():
        if subjects:
            yield _wrapped(f"{title}: {', '.join(subjects)}", 2)
    yield from (_wrapped(f"Recorded: {covers}.", 2) for covers in compared.covers)


def _wrapped(text: str, indent: int) -> str:
    first, later = " " * indent, " " * (indent + 4)
    return textwrap.fill(
        one_line(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_on_hyphens=False,
    )
