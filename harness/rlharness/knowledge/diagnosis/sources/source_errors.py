"""Findings from the release in which a library gained the error, or the line that fails."""

import ast
import re
from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure, PackageFrame
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.findings import guessed, inferred
from rlharness.knowledge.diagnosis.sources.source_names import places_to_read
from rlharness.knowledge.source_history import SourceHistory, is_telling
from rlharness.knowledge.source_lookup import ReleaseSource, module_of_file
from rlharness.logs.tracebacks import Frame
from rlharness.model.results import Finding
from rlharness.packages.python_source import parse
from rlharness.packages.releases import DatedRelease

SAYS_IT_CHANGED = re.compile(
    r"deprecated|(?:was|been|were|is) (?:removed|renamed|moved|replaced|dropped)|no longer"
    r"|not supported any ?more|now (?:requires|raises|returns)",
    re.IGNORECASE,
)
_REFUSES = re.compile(r"(?:error|raise)\w*(?:deprec|remov)")
_LEAST_TEXT = 16
_FEW = 5
_NOT_ON_PURPOSE = ("TypeError", "AttributeError")
_RECENT = timedelta(days=180)
_WELL_AFTER = timedelta(days=30)


def explain_by_new_error(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A clash, if the error is newer than the library that meets it, or says that it is new."""
    if not (library := failure.raised_by):
        return None
    outside = failure.last_frame_outside([library])
    caller = outside.package if outside else None
    written = installation.release(caller) if caller else None
    says_so = bool(SAYS_IT_CHANGED.search(failure.message))
    if failure.missing and not says_so:
        return None  # the message would fit any name, so its age says nothing of this one
    installed = installation.release(library)
    # The user's own code has no date, but a check that came only lately may be newer than it.
    since = written.day if written else installed and installed.day - _RECENT
    if not says_so and (not since or (installed and installed.day <= since)):
        return None
    first = first_to_raise(failure, installation, knowledge)
    if not first or (not says_so and since and first.day < since):
        return None
    is_sure = says_so and not _is_a_template(failure, first, knowledge)
    return _new_error(library, first, caller, is_sure, installation)


def _is_a_template(failure: AnalysedFailure, first: DatedRelease, knowledge: Knowledge) -> bool:
    """Whether the name that the message begins with is filled in, so may have come much later."""
    subject = re.match(r"\W*([\w.]*\w_\w+)", failure.message)
    if not subject or not (history := knowledge.sources(failure.raised_by)):
        return False
    source = history.source(history.releases.index(first))
    own = [one.module for one in failure.frames[-3:] if one.package == history.package]
    quoted = re.compile(rf"""["'`][\w.]*{subject[1].rpartition(".")[2]}\b""")
    return not any(quoted.search(source.text_of(module) or "") for module in own)


def first_to_raise(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> DatedRelease | None:
    """The release since which the library that raised the error has had its message."""
    if not (history := knowledge.sources(failure.raised_by)):
        return None
    outside = failure.last_frame_outside([history.package])
    places = places_to_read(history, outside.package if outside else None, installation)
    frames = [one for one in reversed(failure.frames) if one.package == history.package][:3]
    firsts = (_first_in_file(history, x, failure.message, places) for x in frames)
    if not (first := next(filter(None, firsts), None)):
        return None
    # One helper may refuse many things, each since the line that calls it was written.
    calls = (_first_with_line(history, x, places[0]) for x in frames if _calls_a_refuser(x.frame))
    return max([first, *filter(None, calls)])


def _calls_a_refuser(frame: Frame) -> bool:
    return bool(_REFUSES.search(frame.source.partition("(")[0]))


def _first_with_line(
    history: SourceHistory, frame: PackageFrame, place: int
) -> DatedRelease | None:
    def has_line(source: ReleaseSource) -> bool | None:
        code = source.text_of(frame.module)
        return None if code is None else frame.frame.source in code

    return history.start_of_run(history.survey(has_line, [place]), place)


def with_raiser(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> AnalysedFailure:
    """For an error with no frames: a frame in a named or listed package that has its text."""
    phrase = max(re.findall(r"(?:[A-Za-z]+ ){3,5}[A-Za-z]+", failure.message), key=len, default="")
    if failure.frames or failure.missing or not phrase or len(installation.packages) > _FEW:
        return failure
    named = [installation.provider(failure.type)] if "." in failure.type else []
    for history in filter(None, map(knowledge.sources, [*named, *installation.packages])):
        files = history.source(places_to_read(history, None, installation)[0]).files
        for path in (one for one in files.containing(phrase) if "test" not in one):
            frame = PackageFrame(history.package, module_of_file(path), Frame(path, "0", "?"))
            return failure._replace(frames=[frame])
    return failure


def explain_by_new_line(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A guess, if a library stumbles over a line of its own that it has only just gained."""
    frame, installed = failure.caller, installation.release(failure.raised_by or "")
    if (
        not frame
        or not installed
        or not (failure.type in _NOT_ON_PURPOSE or "values to unpack" in failure.message)
        or "NoneType" in failure.message
        or not is_telling(frame.frame)
    ):
        return None
    line, history = frame.frame.source, knowledge.sources(frame.package)
    if not history or frame.package != failure.raised_by or line.startswith(("raise ", "return ")):
        return None
    first = _first_with_line(history, frame, places_to_read(history, None, installation)[0])
    if not first or installed.day - first.day > _RECENT:
        return None
    explanation = f"The line that fails came with {history.package} {first.version}."
    return guessed([history.package], explanation, [f"{history.package}<{first.version}"])


def _first_in_file(
    history: SourceHistory, frame: PackageFrame, message: str, places: list[int]
) -> DatedRelease | None:
    """The release from which this frame's file has had the message's text, other than to warn."""
    message = " ".join(message.split())
    for place in places[:1] + places[-1:]:
        texts = _texts(history.source(place).text_of(frame.module) or "")
        if text := max((one for one in texts if one in message), key=len, default=None):
            break
    else:
        return None
    # A message is often reworded soon after, so a function whose job is to refuse counts too.
    refuser = f"def {frame.frame.function}(" if _REFUSES.search(frame.frame.function) else None

    def raises(source: ReleaseSource) -> bool | None:
        if (code := source.text_of(frame.module)) is None:
            return source.files.has_text(re.escape(text[:40]))
        return any(text in one for one in _texts(code)) or bool(refuser and refuser in code)

    return history.start_of_run(history.survey(raises, [place, *places]), place)


@lru_cache(maxsize=64)
def _texts(code: str) -> list[str]:
    return [text for text in _strings(parse(code)) if len(text) >= _LEAST_TEXT]


def _strings(node: ast.AST | None) -> Iterator[str]:
    """The fixed parts of the strings in some code, apart from those of warnings and docstrings."""
    match node:
        case None | ast.Expr(value=ast.Constant()):
            pass
        case ast.Constant(value=str(text)):
            yield from (
                " ".join(part.split()) for part in re.split(r"\{[^{}]*\}|%[a-z]|\n\n", text)
            )
        case ast.Call(func=called) if _only_warns(called, node):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _strings(child)


def _only_warns(called: ast.expr, call: ast.Call) -> bool:
    name = called.attr if isinstance(called, ast.Attribute) else getattr(called, "id", "")
    is_error = any(x.arg == "error" and getattr(x.value, "value", 1) for x in call.keywords)
    return "warn" in name.lower() and not is_error and not name[0].isupper()


def _new_error(
    library: str, first: DatedRelease, caller: str | None, is_sure: bool, installation: Installation
) -> Finding:
    explanation = f"{library} has raised this error since {first.version}, of {first.day:%B %Y}."
    fix: list[str | None] = [f"{library}<{first.version}"]
    if caller:
        explanation += f" {installation.describe(caller)} was written for an earlier release."
        adapted = installation.first_after(caller, first.day + _WELL_AFTER)
        fix.append(f"{caller}>={adapted.version}" if adapted else None)
    if not is_sure:  # it may only be a better message for a mistake that always failed
        return guessed([caller, library], explanation, fix)
    return inferred("drift", [caller, library], explanation, fix, f"the releases of {library}")
