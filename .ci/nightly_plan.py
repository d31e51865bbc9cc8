"""Print the nightly's jobs, one for each stack and device, as a workflow step's outputs.

What takes hours runs in rotation.
"""

import json
from datetime import date
from pathlib import Path

from packaging.version import Version

from rlharness.cells.plan import Selection, plan
from rlharness.cells.run import cells_of_shard
from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking.lockfiles import current_lock
from rlharness.model.results import Shard
from rlharness.model.targets import CPU
from rlharness.system.stored import read_results

SEED_TABLES_A_NIGHT = 3
today = date.today()


def turn_of(night: date, jobs: list[dict[str, object]], count: int) -> list[dict[str, object]]:
    return [jobs[(night.toordinal() * count + n) % len(jobs)] for n in range(count)]


matrix = load_matrix()
for device in ("cpu", "cuda"):
    cells = plan(matrix, Selection(all_stacks=True, device=device))
    count = len({cell.stack_id for cell in cells})
    jobs = [
        {
            "stack": cells_of_shard(cells, Shard(index=index, count=count))[0].stack_id,
            "shard": f"{index}/{count}",
        }
        for index in range(1, count + 1)
    ]
    print(f"{device}={json.dumps(jobs)}")

long = [{"stack": x.stack_id, "smoke": x.smoke.name} for x in plan(matrix, Selection(tier="long"))]
runs = [job | {"control": control} for job in turn_of(today, long, 1) for control in ("", "frozen")]
print(f"long={json.dumps(runs)}")

tables = [
    {"stack": table.stack, "smoke": table.smoke, "seeds": len(table.seeds)}
    for table in read_results(Path("reports/results.json")).seed_tables
    if table.device == "cpu" and table.stack in matrix.stacks
]
print(f"seeds={json.dumps(turn_of(today, tables, SEED_TABLES_A_NIGHT))}")

green = [stack for stack in matrix.stacks.values() if not stack.expect]
newest = max(green, key=lambda stack: Version(current_lock(stack, CPU).versions.get("jax", "0")))
print(f"newest={newest.id}")
