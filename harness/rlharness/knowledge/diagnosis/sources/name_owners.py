"""Decides which indexed package a missing name belongs to."""

from rlharness.knowledge.api_history import NameHistory
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.logs.missing import Missing
from rlharness.packages.catalogue import catalogue, owner_of


def find_name(
    missing: Missing, failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> NameHistory | None:
    """The history of the missing name, or None if no indexed package clearly owns it."""
    if missing.kind not in ("name", "module"):
        return _most_likely(missing, failure, installation, knowledge) if missing.name else None
    history = knowledge.history(owner_of(missing.dotted) or "")
    if not history.is_indexed or not owner_of(missing.scope):  # the package itself may be missing
        return None
    return history.find_in_modules(
        missing, history.release_set(installation.version(history.package))
    )


def _most_likely(
    missing: Missing, failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> NameHistory | None:
    """An error names a class or a function without its module, so other clues must decide."""
    caller = failure.caller.package if failure.caller else None
    if missing.kind == "arguments" and not caller:
        return None  # the user may simply have left the argument out
    named = owner_of((missing.is_call and missing.module_in_source) or missing.scope)
    candidates = []
    for package in [named] if named else catalogue():
        history = knowledge.history(package)
        find = history.find_in_functions if missing.is_call else history.find_in_classes
        for found in find(missing):
            installed = history.release_set(installation.version(package))
            if installed and not installed & found.absent:
                continue
            was_removed = found.absent.bit_length() > found.present.bit_length()
            if not installed and missing.kind == "member" and not was_removed:
                continue  # an object can lack an attribute of its class for many reasons
            is_used = bool(caller and knowledge.history(caller).spellings_of(missing, package))
            is_in_traceback = any(frame.package == package for frame in failure.frames)
            clues = (package == named, is_used, bool(installed), is_in_traceback)  # strongest first
            # Many classes have a method of the same name, so a bare one needs more clues.
            is_bare = missing.is_call and "." not in missing.scope
            is_ambiguous = is_bare and (missing.kind == "arguments" or "." in found.name)
            clues_needed = (2 if caller else 1) if is_ambiguous else 0
            # A keyword of several words is seldom another package's.
            if missing.kind == "keyword" and "_" in missing.name and not installation.is_complete:
                clues_needed = 0
            if package == named or is_used or (package != caller and sum(clues) >= clues_needed):
                candidates.append((clues, found))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None
