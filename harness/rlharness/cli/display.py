"""What a person sees while cells run, and when each ends. It all goes to standard error."""

import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import click

from rlharness.logs.lines import printable_line
from rlharness.model.numbers import REMEDY, describe_copies, distinct
from rlharness.model.results import CellResult
from rlharness.model.stacks import Smoke

EXPOSED = (
    "warning: this system allows no network namespace, so smokes run with the network in reach, "
    "and the ports that Reverb and Ray open can be reached from it"
)
_QUIET_FOR = 15  # seconds between lines about the same work, where lines cannot be redrawn
_LONGEST_SILENCE = 30
_COLOURS = {"pass": "green", "known-bad": "yellow", "fail": "red", "fixed": "red"}


class Display:
    """A line for each piece of work under way: redrawn on a terminal, printed rarely elsewhere."""

    def __init__(self, *, redraw: bool = True) -> None:
        self._lock = threading.Lock()
        self._printed: dict[str, tuple[str, float]] = {}
        self._has_warned = False
        self._under_way: dict[str, str] = {}  # the last status of each, the latest last
        self._last_line = time.monotonic()
        self._ended = threading.Event()
        self._bars = None
        if redraw and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bars = progress.Progress(
                progress.SpinnerColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}: {task.fields[status]}", markup=False),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )

    def __enter__(self) -> Self:
        if self._bars:
            self._bars.start()
        else:
            threading.Thread(target=self._break_silences, daemon=True).start()
        return self

    def _break_silences(self) -> None:
        """Some work cannot report as it goes, such as a slow disk's or a server's."""
        while not self._ended.wait(_LONGEST_SILENCE / 6):
            with self._lock:
                if time.monotonic() - self._last_line > _LONGEST_SILENCE:
                    for label, status in [*self._under_way.items()][-1:]:
                        self._print(f"... {label}: {status}")

    def _print(self, line: str) -> None:
        self._last_line = time.monotonic()
        click.echo(line, err=True)

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._bars:
            self._bars.stop()

    def update(self, label: str, status: str) -> None:
        with self._lock:
            if self._bars:
                tasks = [task.id for task in self._bars.tasks if task.description == label]
                task = tasks[0] if tasks else self._bars.add_task(label, status=status)
                self._bars.update(task, status=status)
                return
            phase, now = status.replace(",", ":").partition(":")[0], time.monotonic()
            self._under_way.pop(label, None)
            self._under_way[label] = status
            last_phase, last_time = self._printed.get(label, ("", 0))
            if phase != last_phase or (now - last_time > _QUIET_FOR and phase[:4] != "wait"):
                self._printed[label] = phase, now
                self._print(f"... {label}: {status}")

    def warn_if_exposed(self, exposed: bool) -> None:
        """Once, however many runs had the network in reach."""
        if exposed and not self._has_warned:
            self._has_warned = True
            self.finish("", EXPOSED)

    def finish(self, label: str, text: str) -> None:
        with self._lock:
            if self._bars is None:
                self._under_way.pop(label, None)
                self._print(text)
                return
            from rich.text import Text

            for task in self._bars.tasks:
                if task.description == label:
                    self._bars.remove_task(task.id)
            self._bars.console.print(Text.from_ansi(text), soft_wrap=True)


def describe(label: str, result: CellResult, out: Path) -> str:
    """The verdict; and for a failure its cause, its fix and its log."""
    outcome = click.style(f"{result.outcome:9}", fg=_COLOURS.get(result.outcome), bold=True)
    lines = [f"{_summary(result)} ({_timing(result)})"]
    if result.outcome == "fixed":
        lines.append(f"it was expected to fail by {result.expect}: take that out of `expect`")
    if result.outcome == "fail" or (result.dry_run and not result.dry_run.passed):
        if result.expect and result.outcome == "fail":
            lines.append(f"it was expected to fail, but by {result.expect}")
        for finding in [one for one in result.findings if one.explains][:1]:
            lines.append(f"{finding.kind}, {finding.confidence}: {finding.explanation}")
            lines += [f"fix: {' or '.join(finding.fix)}"] if finding.fix else []
        lines.append(f"log: {out / (result.log or '')}")
    lines += [f"patched {patch.file}: {patch.reason}" for patch in result.patches]
    if nearest := result.nearest_lock:
        count = len(nearest.differences)
        lines.append(
            f"not a run of a lock; the nearest is {nearest.stack}, and {count} packages differ"
        )
    printable = (printable_line(line) for line in lines)
    return f"{outcome} {label}: " + f"\n{'':10}".join(printable)


def _summary(result: CellResult) -> str:
    if result.outcome == "known-bad":
        return f"failed as expected, by {result.rule}"
    if result.dry_run:
        return f"dry run {result.detail}"
    if result.reason:
        return f"{result.reason}: {result.detail}"
    if result.proof == "learned":
        returns = f"{result.return_before:.4g} -> {result.return_after:.4g}"
        return f"return {returns}, threshold {result.threshold:g}, {result.updates} updates"
    if result.proof == "metric":
        return f"metric {result.return_after:.4g}, target {result.threshold:g}"
    if result.proof == "ran":
        return "ran, unproven"
    return f"updates only: {result.updates}" if result.proof == "updates" else "exit code 0"


def _timing(result: CellResult) -> str:
    if result.reused and result.finished:
        return f"reused from {result.finished:%Y-%m-%d %H:%M} UTC"
    return f"{result.seconds.total:.1f} s"


def _outcome_in_words(run: CellResult) -> str:
    if run.dry_run and run.outcome == "not-run":
        return f"not-run (dry run {'passed' if run.dry_run.passed else 'failed'})"
    return run.outcome


def tally(results: Iterable[CellResult]) -> str:
    """How many runs had each outcome. Copies of one run count once, with a warning above."""
    cells = defaultdict(list)
    for run in results:
        cells[run.run_key._replace(seed=0), run.outcome == "not-run"].append(run)
    counts: Counter[str] = Counter()
    warnings = []
    for (key, was_skipped), runs in cells.items():
        kept = runs if was_skipped or key.control else distinct(runs)
        counts.update(map(_outcome_in_words, kept))
        if len(kept) < len(runs):
            name = f"{key.stack} {key.smoke} {key.target.device}"
            copies = describe_copies(len(runs), len(kept), has_numbers=bool(kept[0].curve))
            warnings.append(f"warning: {name}: {copies}. {REMEDY}")
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    return "\n".join([*warnings, summary or "no cells to run"])


def was_exposed(smoke: Smoke, result: CellResult) -> bool:
    """Whether it ran with the network in reach, without having asked for it."""
    outcome = result.dry_run.on_cpu if result.dry_run else result.outcome
    ran = outcome != "not-run" and result.reason != "build"
    return ran and not result.isolated and not smoke.network
