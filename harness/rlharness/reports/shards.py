"""Which shards of a run are not among its results."""

from collections import defaultdict
from collections.abc import Sequence

from rlharness.model.errors import BadInput
from rlharness.model.results import Results, Shard
from rlharness.model.targets import Target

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
