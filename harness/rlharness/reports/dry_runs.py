"""What the dry runs showed of each CUDA cell. No GPU took part, so it stands apart from passes."""

from dataclasses import dataclass

from rlharness.model.cards import DryRun
from rlharness.reports.cells import Cell, finish_time

EXPLANATION = (
    "No GPU took part in these. A dry run loads a lock's CUDA libraries, compiles JAX's update for "
    "each card or reads which cards PyTorch and TensorFlow have kernels for, and trains on the "
    "CPU. Cards are compute capabilities: 7.5 is a T4, 8.0 an A100, 9.0 an H100, and 10.0 and 12.0 "
    "are Blackwell."
)
HEADINGS = [
    "Cell",
    "Dry run",
    "Libraries",
    "Compiled for",
    "Only PTX for",
    "Code for",
    "On the CPU",
]


@dataclass(frozen=True)
class DryRunRow:
    cell: Cell
    found: DryRun

    @property
    def columns(self) -> list[str]:
        """Under all of HEADINGS but the first."""
        found = self.found
        versions = {"CUDA": found.loaded.get("cudart"), "cuDNN": found.loaded.get("cudnn")}
        versions["ptxas"] = found.ptxas
        return [
            "passed" if found.passed else "failed",
            ", ".join(f"{name} {version}" for name, version in versions.items() if version),
            ", ".join(found.compiled_for),
            ", ".join(found.ptx_for),
            found.cards,
            found.on_cpu.replace("-", " "),
        ]


def dry_run_rows(cells: list[Cell]) -> list[DryRunRow]:
    """A cell with several is shown by the latest that failed, or else by the latest."""
    rows = []
    for cell in cells:
        runs = sorted(cell.seeds, key=finish_time, reverse=True)
        if found := [run.dry_run for run in runs if run.dry_run]:
            rows.append(DryRunRow(cell, min(found, key=lambda dry_run: dry_run.passed)))
    return rows
