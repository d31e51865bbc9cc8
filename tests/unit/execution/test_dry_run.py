"""Judging a dry run, reading binaries for their cards, and what reports make of the result."""

import random
import struct
from xml.etree.ElementTree import fromstring

import pytest
from msgspec.structs import replace

from rlharness.execution.dry_run.assess import as_dry_run
from rlharness.execution.dry_run.card_code import code_in_files, code_of_targets
from rlharness.execution.dry_run.facts import Build, Library, Observed
from rlharness.model.cards import CardCode
from rlharness.model.results import Results
from rlharness.reports import badges, junit, markdown
from rlharness.reports.merge import merge
from sample_results import report_of, run, saved

JAX = Build(
    cuda="12.3",
    cudnn="9.8",
    ptxas="/env/bin/ptxas",
    ptxas_targets=["sm_75"],
    libdevice="/env/libdevice.10.bc",
)
CUDNN = Library(name="cudnn", path="/env/libcudnn.so.9", version="9.11.0")
UP_TO_HOPPER = CardCode(kernels=["7.5", "8.0", "9.0"])


def dry_run(trained=None, **changes):
    observed = Observed(
        builds={"jax": JAX},
        libraries=[CUDNN],
        update="learn",
        compiled=dict.fromkeys(["7.5", "8.0", "9.0"]),
        code={"nvcc==12.6": UP_TO_HOPPER},
        is_complete=True,
        prefix="/env",
    )
    trained = run(**{"device": "cuda", "lock_sha256": "a"} | (trained or {}))
    return as_dry_run(trained, replace(observed, **changes), str)


def test_a_sound_lock_passes_and_stays_not_run():
    result = dry_run()
    assert (result.outcome, result.reason, result.proof) == ("not-run", "dry-run", None)
    found = result.dry_run
    assert (found.passed, found.loaded) == (True, {"cudnn": "9.11.0"})
    assert (found.compiled_for, found.cards) == (["7.5", "8.0", "9.0"], "7.5 to 9.0")
    assert Results(cells=[result]).exit_code == report_of(result).exit_code == 0


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"libraries": [replace(CUDNN, version="9.6.0")]}, "built for cuDNN 9.8, and 9.6.0"),
        ({"libraries": [replace(CUDNN, version="10.0.0")]}, "built for cuDNN 9.8, and 10.0.0"),
        ({"libraries": [replace(CUDNN, path="/env2/libcudnn.so.9")]}, "taken from /env2"),
        ({"compilers": ["/usr/local/cuda/bin/ptxas"]}, "ptxas is taken from /usr/local/cuda/bin"),
        ({"builds": {"jax": replace(JAX, ptxas=None)}}, "finds no ptxas"),
        ({"builds": {"jax": replace(JAX, libdevice=None)}}, "finds no libdevice"),
        ({"builds": {"jax": replace(JAX, unloadable={"libcufft.so.11": "x"})}}, "libcufft.so.11"),
        ({"builds": {"jax": Build()}}, "JAX would run on the CPU"),
        ({"cards": ["7.0"]}, "no code for 7.0 (V100), only for 7.5 to 9.0"),
        ({"cards": ["7.5"], "dropped": {"7.5": "cudnn 99"}}, "cudnn 99 no longer supports 7.5"),
        ({"cards": ["12.0"]}, "no code for 12.0 (RTX 5090)"),
        ({"compiled": {"7.5": None, "9.0": "bad PTX"}}, "does not compile for 9.0 (H100): bad PTX"),
        ({"ending": "died of signal 6", "is_complete": False}, "the checks died of signal 6"),
        ({"trained": {"outcome": "fail", "reason": "no-learning"}}, "on the CPU it failed"),
        ({"trained": {"outcome": "fail", "reason": "build"}}, "it cannot be built"),
    ],
)
def test_each_fault_fails_it_everywhere(changes, problem):
    result = dry_run(**changes)
    assert (result.outcome, result.dry_run.passed) == ("not-run", False)
    assert problem in result.detail
    report = report_of(result)
    assert Results(cells=[result]).exit_code == report.exit_code == 1
    assert fromstring(junit.render(report)).get("failures") == "1"


@pytest.mark.parametrize("changes", [{"builds": {}}, {"unsaved": "too old", "compiled": {}}])
def test_what_could_not_be_checked_is_no_verdict(changes):
    result = dry_run(**changes)
    assert (result.reason, result.dry_run) == ("dry-run-incomplete", None)
    assert Results(cells=[result]).exit_code == 3


def test_ptx_is_told_apart_from_kernels():
    code = {"tensorflow==2.15.1": code_of_targets(["sm_75", "sm_80", "compute_80"])}
    found = dry_run(builds={"tensorflow": JAX}, update=None, compiled={}, code=code).dry_run
    assert (found.compiled_for, found.ptx_for) == (["7.5", "8.0"], ["9.0", "10.0", "12.0"])
    assert found.cards == "7.5 and newer"


def test_a_dry_run_is_never_green_and_has_its_own_table():
    report = report_of(dry_run())
    assert badges.GREEN not in badges.render(report)["all.svg"]
    assert not any(answer.best for answer in report.answers)
    assert "| passed | cuDNN 9.11.0 | 7.5, 8.0, 9.0 |  | 7.5 to 9.0 | pass |" in markdown.render(
        report
    )


@pytest.mark.parametrize(
    ("later", "outcome", "is_kept"),
    [
        ({"outcome": "not-run", "reason": "no-gpu"}, "not-run", True),
        ({}, "pass", True),
        ({"lock_sha256": "b"}, "pass", False),
    ],
)
def test_a_merge_keeps_a_dry_run_while_its_lock_holds(tmp_path, later, outcome, is_kept):
    real = run(minute=5, **{"device": "cuda", "lock_sha256": "a"} | later)
    folders = [saved(tmp_path / "dry", dry_run()), saved(tmp_path / "real", real)]
    (cell,) = merge(folders).results.cells
    assert (cell.outcome, cell.passed_dry_run) == (outcome, is_kept)


def library(*entries):
    """An ELF file whose one fat binary has these (kind, target, flags)."""
    body = b"".join(
        struct.pack("<H2xIQ12xI8xQ16x", kind, 64, 8, target, flags) + bytes(8)
        for kind, target, flags in entries
    )
    fatbin, names = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body, b"\0.nv_fatbin\0"
    sections = [(0, 192, len(names)), (1, 192 + len(names), len(fatbin))]
    table = b"".join(struct.pack("<I20xQQ24x", *section) for section in sections)
    return struct.pack("<40sQ10xHHH", b"\x7fELF\x02", 64, 64, 2, 0) + table + names + fatbin


@pytest.mark.parametrize(
    ("ptx", "expected"), [((1, 90, 0), "9.0"), ((1, 52, 0), None), ((1, 90, 1 << 20), None)]
)
def test_only_portable_ptx_of_the_last_generation_opens_the_range(tmp_path, ptx, expected):
    (path := tmp_path / "lib.so").write_bytes(library((2, 90, 0), ptx, (2, 75, 0)))
    assert code_in_files([path]) == CardCode(kernels=["7.5", "9.0"], ptx=expected)


def test_a_damaged_library_never_raises(tmp_path):
    chance, whole, path = random.Random(0), library((2, 90, 0), (1, 90, 0)), tmp_path / "lib.so"
    for _ in range(300):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for place in chance.sample(range(len(data)), min(4, len(data))):
            data[place] = chance.randrange(256)
        path.write_bytes(data)
        assert len(code_in_files([path]).kernels) <= 2
