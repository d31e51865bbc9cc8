"""How much was run on each target, and which locks and shards are missing."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rlharness.model.errors import BadInput
from rlharness.model.results import PairResult, Results, SeedTable, Shard
from rlharness.model.targets import DEFAULT_PLATFORM, PLATFORMS, Target
from rlharness.reports.cells import Cell, place_name
from rlharness.reports.text import counted


@dataclass(frozen=True)
class Coverage:
    platform: str
    device: str
    cells: list[Cell]
    untried_locks: list[str]  # the stacks that have a lock here, in which nothing ran
    others: list[str]  # what else was run here, in words

    @property
    def place(self) -> str:
        return place_name(self.platform, self.device)

    @property
    def device_title(self) -> str:
        return {"cpu": "CPU", "cuda": "CUDA"}.get(self.device, self.device)

    @property
    def platform_title(self) -> str:
        return PLATFORMS[self.platform].title if self.platform in PLATFORMS else self.platform

    @property
    def title(self) -> str:
        return f"{self.device_title} on {self.platform_title}"

    @property
    def locked(self) -> list[Cell]:
        return [cell for cell in self.cells if not cell.external]

    @property
    def outside(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.external]

    @property
    def ran(self) -> int:
        """Of the locked cells alone."""
        return sum(cell.was_run for cell in self.locked)

    @property
    def has_runs(self) -> bool:
        return bool(self.others) or any(
            run.outcome != "not-run" for cell in self.cells for run in cell.runs
        )

    @property
    def extent(self) -> str:
        cells = counted(len(self.locked), "cell")
        parts = [f"{self.ran:,} of {cells} run" if self.ran else f"{cells}, none run"]
        parts = parts if self.locked else []
        if dry_runs := sum(bool(cell.dry_run_label) for cell in self.cells):
            parts.append(counted(dry_runs, "dry run"))
        if ran := [cell for cell in self.outside if cell.was_run]:
            cards = sorted({cell.deciding.hardware.gpu or "" for cell in ran} - {""})
            where = f", on {' and '.join(cards)}" * bool(cards)
            parts.append(f"{counted(len(ran), 'cell')} run outside any lock{where}")
        parts += [] if self.ran else self.others
        return "; ".join(parts) or ("only controls" if self.has_runs else "nothing was run")

    @property
    def command(self) -> str:
        """What runs its cells, on a machine of its kind."""
        return shlex.join(["rlharness", "smoke", "--all", "--device", self.device])


def cover(
    cells: list[Cell], tables: Sequence[SeedTable], pairs: Sequence[PairResult]
) -> list[Coverage]:
    """One for each target. CUDA is always among them, so that silence is not taken for a pass."""
    groups: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: cell.target_order):
        groups[cell.platform, cell.device].append(cell)
    tables = [x for x in tables if any(run.outcome != "not-run" for run in x.seeds)]
    others = {
        "seed table": Counter((table.platform, table.device) for table in tables),
        "checkpoint pair": Counter((x.platform, "cpu") for x in pairs if x.outcome != "not-run"),
    }
    for target in [*others["seed table"], *((pair.platform, "cpu") for pair in pairs)]:
        groups.setdefault(target, [])
    if cells and "cuda" not in {device for _, device in groups}:
        groups[DEFAULT_PLATFORM, "cuda"] = []
    tried = {(table.stack, table.platform, table.device) for table in tables}
    tried |= {
        (run.stack, run.platform, run.device)
        for cell in cells
        for run in cell.runs
        if run.outcome != "not-run"
    }
    found = []
    for target, group in groups.items():
        locked = dict.fromkeys(cell.stack for cell in group if cell.deciding.lock_sha256)
        untried = [stack for stack in locked if (stack, *target) not in tried]
        more = [counted(at[target], noun) for noun, at in others.items() if at[target]]
        found.append(Coverage(*target, group, untried, more))
    return found


SHARD_LIMIT = 10_000
_NAMED = 20
_ANY_TARGET = Target(platform="")  # a shard with no cells names none


def missing_shards(parts: Sequence[Results]) -> list[Shard]:
    """A run has one platform and device, so the shards of each must be whole by themselves."""
    held: dict[int, dict[Target, set[int]]] = defaultdict(lambda: defaultdict(set))
    for part in parts:
        for count, indexes in _held_by(part).items():
            for target in {c.target for c in part.cells} or {_ANY_TARGET}:
                held[count][target] |= indexes
    missing = []
    for count, by_target in sorted(held.items()):
        empty = by_target.pop(_ANY_TARGET, set())
        whole = empty | (set.intersection(*by_target.values()) if by_target else set())
        missing += [Shard(index=i, count=count) for i in range(1, count + 1) if i not in whole]
    return missing


def _held_by(part: Results) -> dict[int, set[int]]:
    """The indexes for each count. Merged results hold all that they do not name as missing."""
    lacking = defaultdict(set)
    for shard in map(_checked, part.missing_shards):
        lacking[shard.count].add(shard.index)
    held = {count: set(range(1, count + 1)) - indexes for count, indexes in lacking.items()}
    if part.shard:
        held[part.shard.count] = {_checked(part.shard).index}
    return held


def _checked(shard: Shard) -> Shard:
    if not 1 <= shard.index <= shard.count <= SHARD_LIMIT:
        raise BadInput(
            f"the results name shard {shard.index}/{shard.count}: "
            f"a shard is I/N, with I from 1 to N and N at most {SHARD_LIMIT:,}"
        )
    return shard


def describe_missing(missing: Sequence[Shard]) -> str:
    if not missing:
        return ""
    names = ", ".join(f"{shard.index}/{shard.count}" for shard in missing[:_NAMED])
    more = f" and {len(missing) - _NAMED:,} more" if len(missing) > _NAMED else ""
    subject = f"shard {names} is" if len(missing) == 1 else f"shards {names}{more} are"
    return f"Incomplete: {subject} missing."
