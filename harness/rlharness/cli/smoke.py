import re
import sys
from pathlib import Path
from typing import Any

import click

from rlharness.cli.options import PATH, json_option, matrix_option, selection_options
from rlharness.model.results import Shard
from rlharness.system.stored import encode_results


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> Shard | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("give I/N with I from 1 to N, such as 1/3")
    return Shard(index=int(match[1]), count=int(match[2]))


@click.command("smoke")
@selection_options
@click.option("--shard", callback=_shard, metavar="I/N", help="This machine's part of the cells.")
@click.option("--since", metavar="REVISION", help="Only cells that differ from this git revision.")
@click.option("--changed", is_flag=True, help="Reuse results in --out that are as expected.")
@click.option("--resume", is_flag=True, help="Reuse every finished result in --out.")
@click.option("--out", type=PATH, metavar="DIR", help="Default: reports/local.")
@json_option
@matrix_option
def command(
    jobs: int | None,
    shard: Shard | None,
    since: str | None,
    changed: bool,
    resume: bool,
    out: Path | None,
    as_json: bool,
    matrix_path: Path | None,
    **chosen: Any,
) -> None:
    """Build stacks from their locks, train in them, and give a verdict."""
    from rlharness.cells.plan import Selection, plan
    from rlharness.cells.schedule import cells_of_shard
    from rlharness.cli.run_cells import run_and_record
    from rlharness.matrix.read import load_matrix

    cells = plan(load_matrix(matrix_path), Selection(**chosen))
    if since is not None:
        from rlharness.cells.changes import touched_since

        cells = touched_since(cells, since)
    if shard:
        cells = cells_of_shard(cells, shard)
    results = run_and_record(cells, out, jobs=jobs, shard=shard, changed=changed, resume=resume)
    if as_json:
        click.echo(encode_results(results), nl=False)
    sys.exit(results.exit_code)
