"""Files as each release wrote them. They are never edited, and must keep opening whole."""

import json

import msgspec
import pytest

from rlharness import load_matrix, read_results
from rlharness.locking.lockfiles import current_lock
from rlharness.model.locks import render_lock
from rlharness.model.targets import CPU
from support import ROOT

FORMATS = sorted((ROOT / "tests/stored").iterdir())


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_matrix_and_its_locks_are_still_current(folder):
    stacks = load_matrix(folder / "matrix.toml").stacks.values()
    assert len(stacks) == len(list(folder.glob("lockfiles/*"))) > 0
    for stack in stacks:
        assert render_lock(current_lock(stack, CPU)) == stack.lock_path("cpu").read_text()


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_stored_results_lose_no_field(folder):
    stored = json.loads((folder / "results.json").read_text())["cells"]
    read = json.loads(msgspec.json.encode(read_results(folder / "results.json").cells))
    assert stored
    assert without_new_fields(read, stored) == stored


def without_new_fields(now, before):
    if isinstance(before, dict):
        return {key: without_new_fields(now[key], before[key]) for key in before}
    if isinstance(before, list):
        return [without_new_fields(*pair) for pair in zip(now, before, strict=True)]
    return now
