import json
from pathlib import Path

import click

from rlharness.cells.plan import smokes_of
from rlharness.cli.options import json_option, matrix_option
from rlharness.matrix.model import Matrix
from rlharness.matrix.read import load_matrix


@click.command("list")
@json_option
@matrix_option
def command(as_json: bool, matrix_path: Path | None) -> None:
    """Show the stacks and their cells."""
    matrix = load_matrix(matrix_path)
    if as_json:
        click.echo(json.dumps(_document(matrix), indent=2))
        return
    for stack in matrix.stacks.values():
        marks = [f"Python {stack.python}", *stack.devices]
        marks += ["patched"] * bool(stack.patches) + ["default"] * (
            stack.id == matrix.default_stack
        )
        click.echo(f"{click.style(stack.id, bold=True)}  ({', '.join(marks)})  {stack.description}")
        for name in stack.smokes:
            click.echo(
                f"  {name}" + (f"  known-bad: {stack.expect[name]}" if name in stack.expect else "")
            )


def _document(matrix: Matrix) -> dict[str, object]:
    stacks = matrix.stacks.values()
    return {
        "format": 1,
        "default_stack": matrix.default_stack,
        "stacks": [
            {"id": s.id, "python": s.python, "devices": s.devices, "description": s.description}
            for s in stacks
        ],
        "cells": [
            {
                "stack": stack.id,
                "agent": smoke.agent,
                "smoke": smoke.name,
                "device": device,
                "expect": stack.expect.get(smoke.name),
            }
            for stack in stacks
            for device in stack.devices
            for smoke in smokes_of(matrix, stack, device)
        ],
    }
