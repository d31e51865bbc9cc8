import sys
from contextlib import closing
from pathlib import Path

import click

from rlharness.cli.display import Display
from rlharness.cli.options import PATH, jobs_option, json_option, matrix_option, offline_option
from rlharness.commands.checkpoints.plan import pairs_of, plan_savers, unfinished
from rlharness.commands.checkpoints.run import PairRecording, reusable, run_pairs
from rlharness.execution.local import local_executor
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.results import PairResult, Results
from rlharness.reports.checkpoints import PairTable, build_pair_tables, explanation, summary
from rlharness.reports.text import counted, one_line
from rlharness.system.output import DEFAULT_OUT, REPORT_FILES, claim_output
from rlharness.system.stored import encode_results

_COLOURS = {"same": "green", "differs": "yellow", "fails": "red"}


@click.command("checkpoints")
@click.argument("names", nargs=-1, metavar="[AGENT|SMOKE]...")
@click.option("--stack", "ids", multiple=True, metavar="ID", help="May be repeated.")
@click.option("--all", "all_stacks", is_flag=True, help="Every stack that has the smoke.")
@jobs_option
@click.option("--resume", is_flag=True, help="Reuse the checkpoints and finished pairs in --out.")
@click.option(
    "--out", type=PATH, default=DEFAULT_OUT / "checkpoints", metavar="DIR", show_default=True
)
@offline_option
@json_option
@matrix_option
def command(
    names: tuple[str, ...],
    ids: tuple[str, ...],
    all_stacks: bool,
    jobs: int | None,
    resume: bool,
    out: Path,
    as_json: bool,
    matrix_path: Path | None,
) -> None:
    """Save a checkpoint in each stack, and load each one in every stack.

    The exit code is 1 if a pair differs or fails, or else 3 if one was not run.
    """
    cells = plan_savers(load_matrix(matrix_path), names, ids, all_stacks)
    with claim_output(out, REPORT_FILES), Display() as display, local_executor(jobs) as executor:
        recording = PairRecording([unfinished(*pair) for pair in pairs_of(cells)], out)
        reused = reusable(cells, out, recording.earlier.checkpoints) if resume else []
        recording.add(*reused)
        if resume:
            display.finish("", f"reusing {counted(len(reused), 'pair')}")
        running = run_pairs(
            cells, out, executor, reused, lambda pair, text: display.update(_label(pair), text)
        )
        private = {cell.smoke.name for cell in cells if not cell.smoke.network}
        with closing(running):
            for pair in running:
                recording.add(pair)
                display.finish(_label(pair), _describe(pair, out))
                display.warn_if_exposed(pair.isolated is False and pair.smoke in private)
    pairs = recording.pairs
    tables = build_pair_tables(pairs)
    if as_json:
        click.echo(encode_results(Results(cells=[], checkpoints=pairs)), nl=False)
    else:
        click.echo("\n".join(map(_drawn, tables)))
    click.echo(f"{summary(tables)} Report: {out / 'index.html'}", err=True)
    if not all_stacks and all(pair.is_own for pair in pairs):
        click.echo("To load across stacks, give --all, or --stack twice or more.", err=True)
    outcomes = {pair.outcome for pair in pairs}
    sys.exit(1 if outcomes & {"differs", "fails"} else 3 if "not-run" in outcomes else 0)


def _label(pair: PairResult) -> str:
    return f"{pair.smoke} {pair.saver} -> {pair.loader}"


def _describe(pair: PairResult, out: Path) -> str:
    outcome = click.style(f"{pair.outcome:9}", fg=_COLOURS.get(pair.outcome), bold=True)
    if pair.outcome == "same":
        return f"{outcome} {_label(pair)}: {counted(pair.outputs, 'output')}"
    log = f"\n{'':10}log: {out / pair.log}" if pair.log else ""
    return f"{outcome} {_label(pair)}: {one_line(explanation(pair))}{log}"


def _drawn(table: PairTable) -> str:
    rows = [["saved in \\ loaded in", *table.stacks]]
    rows += [[a, *(table.mark(a, b) for b in table.stacks)] for a in table.stacks]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [f"({note.number}) {one_line(note.text)}" for note in table.notes]
    return "\n".join([click.style(table.title, bold=True), *lines, ""])
