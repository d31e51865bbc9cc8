"""From what a dry run observed to its result. Nothing here reads a file or the machine."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from msgspec.structs import replace
from packaging.version import Version

from rlharness.execution.dry_run.facts import Build, Observed
from rlharness.model.cards import (
    DRY_RUN,
    FRAMEWORK_TITLES,
    USUAL_CARDS,
    DryRun,
    card_title,
    common_range,
    in_order,
)
from rlharness.model.results import CellResult

_NO_CUDA = {
    "jax": "it has no CUDA plugin, which comes with jax[cuda12] or jax[cuda13]",
    "torch": "this build has no CUDA",
    "tensorflow": "this build has no CUDA, unlike tensorflow[and-cuda]",
}


def as_dry_run(
    trained: CellResult, observed: Observed | None, scrub: Callable[[str], str]
) -> CellResult:
    """`trained` is the result on the CPU. What comes back is `not-run`, whatever was found."""
    if trained.outcome == "not-run":
        return trained
    result = replace(trained, outcome="not-run", reason=DRY_RUN, proof=None, rule=None)
    found = DryRun(passed=False)
    if observed:
        found = assess(observed, is_locked=trained.lock_sha256 is not None)
    found.on_cpu, found.problems = trained.outcome, [scrub(text) for text in found.problems]
    if trained.reason == "build":
        found.on_cpu, found.problems = "not-run", [f"it cannot be built: {trained.detail}"]
    elif trained.outcome == "fixed":
        found.problems.append(f"on the CPU it passed, though it should fail by {trained.expect}")
    elif trained.outcome == "fail":
        found.problems.append(f"on the CPU it failed: {trained.reason}: {trained.detail}")
    if found.problems:
        detail = f"failed: {'; '.join(found.problems)}"
        return replace(result, detail=detail[:2000], dry_run=replace(found, passed=False))
    if gap := _left_unchecked(observed):
        return replace(result, reason="dry-run-incomplete", detail=scrub(gap))
    return replace(result, detail=_summary(found), dry_run=found)


def assess(observed: Observed, *, is_locked: bool) -> DryRun:
    """A lock must bring all of CUDA. A user's own interpreter may take it from the system."""
    builds = _in_use(observed)
    problems = [f"the checks {observed.ending}"] if observed.ending else []
    for framework, build in builds.items():
        problems += _build_problems(framework, build, observed)
    if is_locked:
        problems += _taken_from_the_system(observed)
    problems += _card_problems(observed)
    codes, cards = observed.code.values(), in_order([*USUAL_CARDS, *observed.cards])
    served = [card for card in cards if codes and all(code.serves(card) for code in codes)]
    if "jax" in builds:
        served = ready = [card for card in served if observed.compiled.get(card, "untried") is None]
    else:
        ready = [card for card in served if all(code.has_kernels(card) for code in codes)]
    ready, served = ([x for x in cards if x not in observed.dropped] for cards in (ready, served))
    oldest, newest = common_range(codes)
    return DryRun(
        passed=not problems,
        problems=list(dict.fromkeys(problems)),
        frameworks=list(builds),
        loaded={library.name: library.version or "" for library in observed.libraries},
        ptxas=next((build.ptxas_version for build in builds.values() if build.ptxas), None),
        update=observed.update,
        compiled_for=ready,
        ptx_for=[card for card in served if card not in ready],
        oldest_card=oldest,
        newest_card=newest,
        code=observed.code,
    )


def _in_use(observed: Observed) -> dict[str, Build]:
    """Beside JAX, a PyTorch for the CPU only loads data."""
    return {
        framework: build
        for framework, build in observed.builds.items()
        if not (framework == "torch" and "jax" in observed.builds and build == Build())
    }


def _build_problems(framework: str, build: Build, observed: Observed) -> Iterator[str]:
    title = FRAMEWORK_TITLES[framework]
    if build.error:
        yield f"{title} does not load: {build.error}"
        return
    if not build.cuda:
        yield f"{title} would run on the CPU: {build.refusal or _NO_CUDA[framework]}"
        return
    for file, error in build.unloadable.items():
        yield f"{title} cannot load {file}: {error}"
    if build.refusal and not build.unloadable:
        yield f"{title} refuses its CUDA libraries: {build.refusal}"
    loaded = {library.name: library.version for library in observed.libraries}
    if build.cudnn and (cudnn := loaded.get("cudnn")):
        needed, found = Version(build.cudnn), Version(cudnn)
        if found.major != needed.major or found < needed:
            yield f"{title} was built for cuDNN {needed}, and {found} is loaded"
    if framework != "torch":  # its kernels are ready-made
        yield from _compiler_problems(title, build)


def _compiler_problems(title: str, build: Build) -> Iterator[str]:
    if not build.ptxas:
        yield f"{title} finds no ptxas, which is in NVIDIA's cuda-nvcc wheel"
    elif not build.ptxas_targets:
        yield f"{title}'s ptxas does not run: {build.ptxas}"
    if not build.libdevice:
        yield f"{title} finds no libdevice, which is in NVIDIA's cuda-nvcc or nvvm wheel"


def _taken_from_the_system(observed: Observed) -> Iterator[str]:
    paths = [library.path for library in observed.libraries] + observed.compilers
    paths += [x for build in observed.builds.values() for x in (build.ptxas, build.libdevice) if x]
    for path in map(PurePosixPath, paths):
        if not path.is_relative_to(observed.prefix):
            yield f"{path.name} is taken from {path.parent}, and not from the lock"


def _card_problems(observed: Observed) -> Iterator[str]:
    codes = observed.code
    for card in observed.cards:
        if lacking := next((name for name, code in codes.items() if not code.serves(card)), None):
            yield f"{lacking} has no code for {card_title(card)}, only for {codes[lacking].extent}"
        elif card in observed.dropped:
            yield f"{observed.dropped[card]} no longer supports {card_title(card)}"
        elif observed.compiled and observed.is_complete and card not in observed.compiled:
            yield f"JAX's ptxas cannot compile for {card_title(card)}"
    served = [card for card in USUAL_CARDS if all(code.serves(card) for code in codes.values())]
    if not served and not observed.cards:
        yield f"its packages have code for none of the cards {', '.join(USUAL_CARDS)} in common"
    for card, error in observed.compiled.items():
        if error and card in (*served, *observed.cards):
            yield f"{observed.update} does not compile for {card_title(card)}: {error}"


def _left_unchecked(observed: Observed | None) -> str | None:
    if observed is None or not observed.builds:
        return "it used none of JAX, PyTorch and TensorFlow, so nothing of CUDA could be checked"
    if observed.unsaved:
        return f"CUDA loads, but JAX's update could not be saved to compile it: {observed.unsaved}"
    return None


def _summary(found: DryRun) -> str:
    names = " and ".join(FRAMEWORK_TITLES[framework] for framework in found.frameworks)
    code = f"{found.update} compiled" if found.update else "kernels"
    parts = [
        f"CUDA loads in {names}",
        found.compiled_for and f"{code} for {', '.join(found.compiled_for)}",
        found.ptx_for and f"only PTX for {', '.join(found.ptx_for)}",
        "passes on the CPU" if found.on_cpu == "pass" else "fails on the CPU as expected",
    ]
    return f"passed, with no GPU: {'; '.join(part for part in parts if part)}"
