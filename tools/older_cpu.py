"""Measure stored steps of the fingerprints again, with the CPU's newer instructions turned off.

    python -m tools.older_cpu mujoco-gymnasium1==3.5.0 jax-random==0.5.0

It stands in for another CPU, and exits with 1 if a subject gets another verdict than the stored
one. A jaxlib from before 2025 refuses the flag that it is given.
"""

import math
import sys
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from rlharness.commands.atlas.fingerprint_runs import Runner
from rlharness.commands.atlas.fingerprint_steps import measure_release
from rlharness.commands.atlas.fingerprints import open_runner
from rlharness.commands.atlas.measure import surveying
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.fingerprints.readings import compare
from rlharness.knowledge.fingerprints.records import Step
from rlharness.knowledge.fingerprints.store import FingerprintStore
from rlharness.model.targets import HERE

AVX512 = "AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR"
OLDER_CPU = {
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4,-AVX512F",
    "NPY_DISABLE_CPU_FEATURES": f"AVX2 FMA3 X86_V3 X86_V4 {AVX512}",
    "OPENBLAS_CORETYPE": "Nehalem",
    "ATEN_CPU_CAPABILITY": "default",
    "XLA_FLAGS": "--xla_backend_optimization_level=0 --xla_cpu_max_isa=SSE4_2",
}


def verdicts(step: Step) -> dict[str, str]:
    alike = dict.fromkeys([*step.same, *step.rounding], "alike")
    return alike | dict.fromkeys(step.changed, "changed") | dict.fromkeys(step.stopped, "stopped")


def agrees(runner: Runner, steps: list[Step], version: str) -> bool:
    entry = structs.replace(runner.entry, env=runner.entry.env | OLDER_CPU)
    older = replace(runner, entry=entry, digest=f"old{runner.digest}", _runs={})
    place = [step.version for step in steps].index(version)
    release = next(x for x in runner.releases if str(x.version) == version)
    [step] = measure_release(older, steps[:place], release)
    stored, found = verdicts(steps[place]), verdicts(step)
    others = [subject for subject in stored if found.get(subject) != stored[subject]]
    here, there = (side.run(release).reading.values for side in (runner, older))
    gaps = {subject: compare(here[subject], there[subject]) for subject in here.keys() & there}
    print(
        f"{entry.package} {version}: {len(stored) - len(others)} of {len(stored)} verdicts agree.",
        f"The instructions alone move {sum(map(bool, gaps.values()))} subjects.",
        f"Beyond rounding: {[x for x, gap in gaps.items() if not isinstance(gap, float)]}.",
        *filter(None, [step.error, *others]),
        flush=True,
    )
    return not others


if __name__ == "__main__":
    store = FingerprintStore(Path.cwd())
    with surveying(Atlas(Path.cwd()), math.inf, lambda _: None, HERE) as survey:
        outcomes = [
            agrees(open_runner(store, name, survey), store.steps(name), version)
            for name, version in (word.split("==") for word in sys.argv[1:])
        ]
    sys.exit(not all(outcomes))
