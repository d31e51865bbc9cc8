"""How often `compare` errs, on simulated runs that go through its real procedure.

`python -m benchmarks.verdicts [TRIALS [SEEDS]]` prints a table, and exits with 1 if a rate of
false verdicts reaches 5%.
"""

import random
import sys
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from rlharness.commands.compare.answer import SAME
from rlharness.commands.compare.procedure import Plan, Wanted, decide
from rlharness.execution.judge import bound_fault
from rlharness.model.results import CellResult, Numerics
from rlharness.model.stacks import Metric, Smoke
from rlharness.scores.decision import ERROR_RATE, USUAL_SEEDS

METRIC = Metric(pattern="(.*)", at_least=100)
MARGIN = 10  # the default one, for scores around 200
TRIALS = 2000


class Kind(NamedTuple):
    """A score comes from a generator that the sides share, one of the side's own, and a drop.
    None is a crash."""

    score: Callable[[random.Random, random.Random, float], float | None]
    reads_seed: bool = True
    is_constant: bool = False


def _bimodal(own: random.Random, rate: float) -> float:
    return own.gauss(20, 5) if own.random() < rate else own.gauss(200, 5)


def _crashing(own: random.Random, rate: float, score: float) -> float | None:
    return None if own.random() < rate else score


KINDS = {
    "paired": Kind(lambda both, own, drop: both.uniform(150, 250) + own.gauss(0, 3) - drop),
    "unrelated": Kind(lambda _, own, drop: own.gauss(200, 8) - drop),
    "unrelated, noisy": Kind(lambda _, own, drop: own.gauss(200, 20) - drop),
    "skewed": Kind(lambda _, own, drop: 210 - own.expovariate(0.1) - drop),
    "bimodal": Kind(lambda _, own, drop: _bimodal(own, 0.2) - drop),
    "saturated": Kind(lambda _, own, drop: min(200 - drop, own.gauss(215 - drop, 15))),
    "all saturated": Kind(lambda _, own, drop: min(200, own.gauss(260 - 4 * drop, 10))),
    "crashing": Kind(lambda _, own, drop: _crashing(own, 0.1, own.gauss(200, 8) - drop)),
    "unseeded": Kind(lambda _, own, drop: own.gauss(200, 8) - drop, reads_seed=False),
    "seed ignored": Kind(lambda _, own, drop: _bimodal(own, 0.2) - drop, False, True),
    # Here the drop is in the share of seeds that fail: twice the margin stands for a fifth.
    "B collapses": Kind(lambda _, own, drop: _bimodal(own, drop / 100)),
    "B crashes": Kind(lambda both, own, drop: _crashing(own, drop / 100, both.gauss(200, 8))),
}


def result(seed: int, score: float | None, *, reads_seed: bool = True) -> CellResult:
    fault = None if score is None else bound_fault(METRIC, score)
    reason = "crash" if score is None else fault and fault.reason
    return CellResult(
        stack="simulated",
        smoke="train",
        platform="linux-x86_64",
        device="cpu",
        seed=seed,
        outcome="fail" if reason else "pass",
        reason=reason or None,
        return_after=score,
        curve=[] if score is None else [(0, score)],
        numerics=Numerics(reads_seed=reads_seed),
    )


def rates(name: str, drop: float, trials: int, seeds: int = USUAL_SEEDS) -> dict[str, float]:
    """The percentage of each verdict, where `same` is identical, close or equivalent."""
    kind, plan = KINDS[name], Plan(smoke=Smoke(metric=METRIC), seeds=range(seeds))
    found: Counter[str] = Counter()
    for trial in range(trials):

        def run(one: Wanted, trial: int = trial) -> CellResult:
            key = f"{name} {trial} {0 if kind.is_constant else one.seed}"
            again = one.is_repeat and not (kind.reads_seed or kind.is_constant)
            both, own = random.Random(key), random.Random(f"{key} {one.side} {again}")
            score = kind.score(both, own, drop if one.side == "b" else 0)
            return result(one.seed, score, reads_seed=kind.reads_seed)

        verdict = decide(plan, lambda wanted: list(map(run, wanted))).answer.verdict
        found["same" if verdict in SAME else verdict] += 1
    return {verdict: 100 * found[verdict] / trials for verdict in ("better", "worse", "same")}


def main(trials: int = TRIALS, seeds: int = USUAL_SEEDS) -> int:
    print("| Scores | False change | False same | Same found | Drop found |\n|---|---|---|---|---|")
    worst = 0.0
    for name in KINDS:
        alike, dropped = (rates(name, drop, trials, seeds) for drop in (0, 2 * MARGIN))
        errors = alike["better"] + alike["worse"], dropped["same"]
        powers = alike["same"], dropped["worse"]
        figures = [*(f"{x:.1f}%" for x in errors), *(f"{x:.0f}%" for x in powers)]
        print(f"| {name} | {' | '.join(figures)} |", flush=True)
        worst = max(worst, *errors)
    return int(worst >= 100 * ERROR_RATE)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
