"""The grid of stacks by smokes. It is sparse, so each device and framework gets a dense table."""

from collections import defaultdict
from dataclasses import dataclass

from rlharness.reports.cells import AGENTS, FRAMEWORKS, Cell, finish_time, listed_order
from rlharness.reports.text import natural
from rlharness.reports.versions import COLUMNS, headline, stack_order


@dataclass(frozen=True)
class Row:
    stack: str
    external: bool
    versions: dict[str, str]
    cells: dict[str, Cell]  # by smoke


@dataclass(frozen=True)
class Table:
    device: str
    framework: str
    smokes: list[str]
    rows: list[Row]  # newest first

    @property
    def title(self) -> str:
        return FRAMEWORKS.get(self.framework, self.framework)

    @property
    def headings(self) -> list[str]:
        prefix = f"{self.framework}/" if self.framework else ""
        return [smoke.removeprefix(prefix) for smoke in self.smokes]


def version_columns(rows: list[Row]) -> list[str]:
    return [heading for heading in COLUMNS if any(heading in row.versions for row in rows)]


def stack_packages(cells: list[Cell]) -> dict[tuple[str, str], dict[str, str]]:
    """The packages last seen in each stack and device. A cell that was never built saw none."""
    ordered = sorted(cells, key=lambda c: (bool(c.deciding.packages), finish_time(c.deciding)))
    return {(cell.stack, cell.device): cell.packages for cell in ordered}


def build_tables(cells: list[Cell]) -> list[Table]:
    packages = stack_packages(cells)
    groups: dict[tuple[str, str], dict[str, dict[str, Cell]]] = defaultdict(dict)
    for cell in cells:
        groups[cell.device, cell.framework].setdefault(cell.stack, {})[cell.smoke] = cell
    tables = []
    for (device, framework), stacks in groups.items():
        order = {name: stack_order(framework, name, packages[name, device]) for name in stacks}
        rows = [
            Row(
                name,
                any(cell.external for cell in stacks[name].values()),
                headline(packages[name, device]),
                stacks[name],
            )
            for name in sorted(stacks, key=order.__getitem__, reverse=True)
        ]
        rows.sort(key=lambda row: row.external)
        agents = {smoke: cell.agent or "" for row in rows for smoke, cell in row.cells.items()}
        smokes = sorted(agents, key=lambda s: (listed_order(AGENTS, agents[s]), natural(s)))
        tables.append(Table(device, framework, smokes, rows))
    return sorted(tables, key=lambda t: (t.device, listed_order(FRAMEWORKS, t.framework)))
