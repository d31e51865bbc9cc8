"""Print the nightly's jobs, one for each stack and device, as a workflow step's outputs."""

import json

from packaging.version import Version

from rlharness.cells.plan import Selection, plan
from rlharness.cells.run import cells_of_shard
from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking.lockfiles import current_lock
from rlharness.model.results import Shard
from rlharness.model.targets import CPU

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

green = [stack for stack in matrix.stacks.values() if not stack.expect]
newest = max(green, key=lambda stack: Version(current_lock(stack, CPU).versions.get("jax", "0")))
print(f"newest={newest.id}")
