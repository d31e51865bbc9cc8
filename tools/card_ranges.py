"""Write what the committed dry runs say of cards to where the check before a download reads it.

Run `python -m tools.card_ranges` after merging dry runs into reports/results.json.
"""

from pathlib import Path

import msgspec

from rlharness.model.results import Results
from rlharness.system.card_limits import MEASURED
from rlharness.system.stored import read_results


def measurements(results: Results) -> str:
    """One line for each set of packages that a dry run passed with."""
    lines = {
        msgspec.json.encode(run.dry_run.code, order="sorted").decode()
        for run in results.cells
        if run.dry_run and run.dry_run.passed and run.dry_run.code and run.lock_sha256
    }
    return "[\n" + ",\n".join(sorted(lines)) + "\n]\n"


if __name__ == "__main__":
    MEASURED.write_text(measurements(read_results(Path("reports/results.json"))), "utf-8")
