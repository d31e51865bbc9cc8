"""Findings about compiled code: a symbol that is missing, and CUDA wheels that do not fit."""

import re
from datetime import timedelta

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure, module_of
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.declared import spelt
from rlharness.knowledge.diagnosis.sources.findings import guessed, inferred
from rlharness.model.results import Finding

_SYMBOL = re.compile(
    r"(?P<path>[^\s(]+\.so[.\d]*)(?:: undefined symbol|, \w+\): [Ss]ymbol not found"
    r"(?: in flat namespace)?):? '?(?P<symbol>\w+)"
)
_SYMBOLS_OF = {"tensorflow": "tensorflow|3tsl|absl|protobuf", "torch": "c10|torch|NK?2at\\d|caffe2"}
_CUDA_FAULT = re.compile(r"(?i)cu(?:solver|blas|dnn|sparse|fft|pti)|nccl|nvjitlink|DNN library")
_FRAMEWORKS = ("jax-cuda12-plugin", "jax-cuda13-plugin", "torch")
_CUDA_WHEEL = re.compile(r"nvidia-(cublas|cudnn|cusolver|cusparse|cufft|nccl|nvjitlink)(-cu\d+)?")
_RIVALS = (
    " {} wants {}. Both frameworks load the same wheel: take releases of them from the same "
    "months, or the CPU build of the one that needs no GPU."
)
_RELEASED_TOGETHER = timedelta(days=3)


def explain_undefined_symbol(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """An extension fits only the release of its framework that it was compiled against."""
    if not (found := _SYMBOL.search(failure.message)):
        return None
    library = module_of(found["path"], knowledge, installation)[0] or failure.raised_by
    owners = (name for name, mark in _SYMBOLS_OF.items() if re.search(mark, found["symbol"]))
    if not library or (owner := next(owners, library)) == library:
        return None
    problem = f"{installation.describe(library)} was compiled for another release of {owner}"
    built, installed = installation.release(library), installation.release(owner)
    fix: list[str | None] = []
    declared = spelt(owner, installation.requirements(library).get(owner) or [])
    then = built and installation.newest_on(owner, built.day + _RELEASED_TOGETHER)
    if installation.meets(declared) is False or "==" in declared:
        fix.append(declared)
    elif then:
        fix.append(f"{owner}=={then.version.major}.{then.version.minor}.*")
    if installed and (own := installation.first_after(library, installed.day - _RELEASED_TOGETHER)):
        fix.append(f"{library}=={own.version.major}.{own.version.minor}.*")
    if not fix:
        explanation = f"{problem}. Give your package list too, to learn which releases fit."
        return guessed([library, owner], explanation, [])
    explanation = f"{problem}. Each fix brings together two that were released for each other."
    return inferred("drift", [library, owner], explanation, fix)


def explain_cuda_wheels(failure: AnalysedFailure, installation: Installation) -> Finding | None:
    """For a fault in a CUDA library: a wheel of NVIDIA's that a framework did not expect."""
    if not _CUDA_FAULT.search(failure.message) or re.search(r"ALLOC|memory", failure.message):
        return None
    wheels = sorted(filter(_CUDA_WHEEL.fullmatch, installation.packages))
    frameworks = list(filter(installation.version, _FRAMEWORKS))
    needs = {name: installation.requirements(name, with_extras=True) for name in frameworks}
    for framework in frameworks:
        for wheel in filter(needs[framework].__contains__, wheels):
            if installation.meets(fix := spelt(wheel, needs[framework][wheel])) is False:
                explanation = (
                    f"{installation.describe(framework)} needs {fix}, and you have "
                    f"{installation.describe(wheel)}."
                )
                if rival := next(
                    (x for x in frameworks if x != framework and wheel in needs[x]), None
                ):
                    explanation += _RIVALS.format(rival, spelt(wheel, needs[rival][wheel]))
                source = f"the metadata of {installation.describe(framework)}"
                return inferred("drift", [framework, wheel], explanation, [fix], source)
    return _lagging_wheel(frameworks[0], wheels, installation) if frameworks else None


def _lagging_wheel(framework: str, wheels: list[str], installation: Installation) -> Finding | None:
    """JAX declares only old minimums, but is tested with the wheels of its day."""
    if framework == "torch" or not (built := installation.release(framework)):
        return None
    for wheel in wheels:
        then, have = installation.newest_on(wheel, built.day), installation.version(wheel)
        if then and have and then.version.release[:2] > have.release[:2]:
            explanation = (
                f"When {installation.describe(framework)} came out, {wheel} was at {then.version}, "
                f"and you have {have}. NVIDIA's wheels work together only within one CUDA release."
            )
            return guessed([framework, wheel], explanation, [f"{wheel}>={then.version}"])
    return None
