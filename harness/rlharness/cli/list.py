import json
from pathlib import Path

import click

from rlharness.cells.plan import smokes_of
from rlharness.cli.options import json_option, matrix_option, platform_choice
from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking.lockfiles import locked_platforms
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.stacks import Smoke, Stack
from rlharness.model.targets import Device, Target

Listing = list[tuple[Stack, list[tuple[Device, Smoke]]]]


@click.command("list")
@click.argument("wanted", nargs=-1, metavar="[AGENT|SMOKE]...")
@click.option("--stack", "ids", multiple=True, metavar="ID", help="May be repeated.")
@click.option("--device", type=click.Choice(["cpu", "cuda"], case_sensitive=False))
@click.option("--platform", type=platform_choice, help="Only stacks with a lock for it.")
@click.option("--working", is_flag=True, help="Leave out the cells that are known to fail.")
@json_option
@matrix_option
def command(
    wanted: tuple[str, ...],
    ids: tuple[str, ...],
    device: Device | None,
    platform: str | None,
    working: bool,
    as_json: bool,
    matrix_path: Path | None,
) -> None:
    """Show the stacks and their cells."""
    matrix = load_matrix(matrix_path)
    agents = [smoke.agent for smoke in matrix.smokes.values() if smoke.agent]
    chosen = {names.choose(name, [*matrix.smokes, *agents], "agent or smoke") for name in wanted}
    listing: Listing = []
    for stack in map(matrix.stack, ids) if ids else matrix.stacks.values():
        devices = [
            one
            for one in stack.devices
            if device in (None, one)
            and (not platform or stack.lock_path(Target(platform, one)).exists())
        ]
        cells = [
            (one, smoke)
            for one in devices
            for smoke in smokes_of(matrix, stack, one)
            if not chosen or chosen & {smoke.name, smoke.agent}
            if not (working and smoke.name in stack.expect)
        ]
        if devices and (cells or not (chosen or working)):
            listing.append((stack, cells))
    if as_json:
        click.echo(json.dumps(_document(matrix, listing), indent=2))
    else:
        click.echo("\n".join(_lines(matrix, listing)) or "no stack matches")


def _lines(matrix: Matrix, listing: Listing) -> list[str]:
    lines = []
    for stack, cells in listing:
        marks = [f"Python {stack.python}", *stack.devices]
        marks += ["patched"] * bool(stack.patches) + ["default"] * (
            stack.id == matrix.default_stack
        )
        lines.append(
            f"{click.style(stack.id, bold=True)}  ({', '.join(marks)})  {stack.description}"
        )
        lines.append(f"  locked for: {', '.join(locked_platforms(stack)) or 'no platform yet'}")
        for name in dict.fromkeys(smoke.name for _, smoke in cells):
            long = "  long tier" if matrix.smokes[name].tier == "long" else ""
            bad = f"  known-bad: {stack.expect[name]}" if name in stack.expect else ""
            lines.append(f"  {name}{long}{bad}")
    return lines


def _document(matrix: Matrix, listing: Listing) -> dict[str, object]:
    return {
        "format": 1,
        "default_stack": matrix.default_stack,
        "stacks": [
            {"id": s.id, "python": s.python, "devices": s.devices, "description": s.description}
            | {"platforms": locked_platforms(s)}
            for s, _ in listing
        ],
        "cells": [
            {
                "stack": stack.id,
                "agent": smoke.agent,
                "smoke": smoke.name,
                "device": device,
                "tier": smoke.tier,
                "expect": stack.expect.get(smoke.name),
            }
            for stack, cells in listing
            for device, smoke in cells
        ],
    }
