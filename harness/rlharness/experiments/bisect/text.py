"""A search in words: each probe as it ends, and then the answer."""

import math

import click

from rlharness.cli.display import Display
from rlharness.experiments.bisect.answer import Answer, Change, Probe, changes
from rlharness.experiments.bisect.boundary import WrongEnds
from rlharness.experiments.bisect.setting import ALL, Setting
from rlharness.experiments.bisect.trials import Trials

_COLOURS = {"good": "green", "bad": "red"}
_SKIPPED_BECAUSE = {
    "different": "fails in another way",
    "uninstallable": "cannot be installed",
    "flaky": "does not do the same twice",
}


class Watcher:
    def __init__(self, display: Display) -> None:
        self._display, self._label, self._prefix = display, "bisect", ""
        self._held: dict[str, str] = {}
        self._package = ALL

    def progress(self, status: str) -> None:
        self._display.update(self._label, status)

    def begin(self, answer: Answer, setting: Setting) -> None:
        self._package = answer.package
        if answer.package != ALL:
            self._prefix = f"{answer.package} "
            self._held = setting.lock.versions if setting.lock else {}
        most = math.ceil(math.log2(answer.candidates)) + 2 * setting.request.runs
        self._display.finish(
            self._label,
            f"{_candidates(answer)} on Python {answer.python}: about {most} probes. "
            f"Logs and locks go to {setting.work}",
        )

    def start(self, candidate: str) -> None:
        self._label = self._prefix + candidate

    def end(self, probe: Probe) -> None:
        word = probe.verdict if probe.verdict in _COLOURS else "skipped"
        remarks = [
            _SKIPPED_BECAUSE.get(probe.verdict),
            probe.seed and f"run {probe.seed + 1}",
            probe.resumed and "from before the interruption",
            probe.same_as and f"the same packages as {probe.same_as}",
            *probe.notes,
        ]
        said = "; ".join(remark for remark in remarks if isinstance(remark, str))
        lines = [self._prefix + probe.candidate + (f" ({said})" if said else "")]
        lines += [probe.detail[:400]] if probe.detail and not probe.same_as else []
        if self._prefix and probe.verdict == "good":
            self._held = self._held or probe.packages
        if self._held and probe.packages and not probe.seed:
            moved = [c for c in changes(self._held, probe.packages) if c.package != self._package]
            lines += [f"also moved: {_listed(moved)}"] if moved else []
        head = click.style(f"{word:8}", fg=_COLOURS.get(word, "yellow"), bold=True)
        self._display.finish(self._label, head + f"\n{'':8}".join(map(_printable, lines)))


def wrong_ends(ends: WrongEnds, good: str, bad: str, trials: Trials) -> str:
    def told(name: str, option: str, verdict: str) -> str:
        runs = [probe for probe in trials.history if probe.candidate == name]
        failed = next((probe for probe in runs if probe.detail), runs[0])
        did = {"good": "works", "bad": "fails", "different": "fails"}.get(verdict)
        if verdict == "different" and option == "--bad" and trials.rule:
            did = f"fails, but not by {trials.rule.id}"
        cause = f": {failed.detail}" if failed.detail else ""
        log = f" (log: {failed.log})" if failed.detail and failed.log else ""
        return f"{option} {name} {did or _SKIPPED_BECAUSE[verdict]}{cause}{log}"

    said = [told(good, "--good", ends.good)] if ends.good != "good" else []
    said += [told(bad, "--bad", ends.bad)] if ends.bad != "bad" else []
    if (ends.good, ends.bad) == ("bad", "good"):
        said.append("swap them: --good is the one that works, be it the older or the newer")
    if any(probe.same_as for probe in trials.history[:2]):
        said.append("both ends give the same packages: is everything pinned?")
    return "; ".join(said)


def as_text(answer: Answer) -> str:
    if answer.problem:
        return _printable(f"Nothing found: {answer.problem}")
    older, newer = answer.last_good, answer.first_bad
    if answer.direction == "fixed":
        older, newer = newer, older
    did, was = ("broke", "works") if answer.direction == "broke" else ("fixed", "fails")
    kind, at = ("day", "as of") if answer.package == ALL else ("release", f"with {answer.package}")
    if answer.undecided:
        lines = [f"It {was} {at} {older}; a later {kind}, up to {newer}, {did} it."]
    else:
        what = "A release on" if answer.package == ALL else answer.package
        lines = [f"{what} {newer} {did} it; it {was} {at} {older}."]
    if answer.package == ALL:
        lines.append(f"Narrowed to, good -> bad: {_listed(answer.culprits)}")
    lines.append(f"Failure: {answer.failure}")
    if answer.moved:
        lines.append(f"What had to move with it, good -> bad: {_listed(answer.moved)}")
    for verdict, because in _SKIPPED_BECAUSE.items():
        if skipped := [one.candidate for one in answer.skipped if one.verdict == verdict]:
            more = f" and {len(skipped) - 12} more" if len(skipped) > 12 else ""
            lines.append(f"Skipped, as it {because}: {', '.join(skipped[:12])}{more}")
    lines.append(f"{answer.probes} probes for {_candidates(answer)}, on Python {answer.python}.")
    if answer.known_rule:
        lines.append(f"`doctor` knows this failure as {answer.known_rule}.")
    if answer.rule is None:
        lines.append("No rule: nothing in the logs tells every bad run from every good one.")
    text = "\n".join(map(_printable, lines))
    return f"{text}\n\n{answer.rule.rstrip()}" if answer.rule else text


def _candidates(answer: Answer) -> str:
    kind = "days" if answer.package == ALL else f"releases of {answer.package}"
    return f"{answer.candidates} {kind}"


def _listed(moved: list[Change]) -> str:
    groups = {
        "": [f"{c.package} {c.good} -> {c.bad}" for c in moved if c.good and c.bad],
        "added ": [c.package for c in moved if not c.good],
        "dropped ": [c.package for c in moved if not c.bad],
    }
    return "; ".join(word + ", ".join(names) for word, names in groups.items() if names)


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else " " for character in line)
