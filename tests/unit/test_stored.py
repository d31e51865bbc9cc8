"""Files as each release wrote them. They are never edited, and must keep opening whole."""

import json
import shutil
import zipfile
from pathlib import Path

import msgspec
import pytest

from rlharness import load_matrix, read_results
from rlharness.environments.archive import restore
from rlharness.locking.lockfiles import current_lock
from rlharness.model.locks import render_lock
from rlharness.model.targets import Target
from rlharness.system.stored import parse_lock
from support import ROOT, rlharness

FORMATS = sorted((ROOT / "tests/stored").iterdir())
WITH_RESULTS = [folder for folder in FORMATS if (folder / "results.json").exists()]
WITH_ATLAS = ROOT / "tests/stored/1-seeds-atlas-archive"


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_matrix_and_its_locks_are_still_current(folder):
    stacks = load_matrix(folder / "matrix.toml").stacks.values()
    locks = [(stack, Target(device=device)) for stack in stacks for device in stack.devices]
    assert len(locks) == len(list(folder.glob("lockfiles/*"))) > 0
    for stack, target in locks:
        assert render_lock(current_lock(stack, target)) == stack.lock_path(target).read_text()


@pytest.mark.parametrize("folder", WITH_RESULTS, ids=lambda folder: folder.name)
def test_stored_results_lose_no_field(folder):
    stored = json.loads((folder / "results.json").read_text())
    read = json.loads(msgspec.json.encode(read_results(folder / "results.json")))
    assert stored["cells"]
    assert without_new_fields(read, stored) == stored


def test_a_stored_atlas_keeps_its_measurements(tmp_path):
    shutil.copytree(WITH_ATLAS, tmp_path, dirs_exist_ok=True)
    shown = json.loads(rlharness("atlas", "show", "lib==1", "--json", cwd=tmp_path).stdout)
    assert [(x["version"], x["status"], x["basis"]) for x in shown["squares"]] == [
        ("1", "works", "measured"),
        ("2", "works", "measured"),
        ("3", "fails", "measured"),
    ]


def test_a_stored_archive_passes_the_checks_before_a_restore(tmp_path):
    """The sample and its manifest leave out the interpreter, of 60 MB, and the scripts."""
    sample = WITH_ATLAS / "archive"
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        for path in filter(Path.is_file, sample.rglob("*")):
            archive.write(path, path.relative_to(sample))
        assert "lock.toml" in restore.verified_manifest(archive)["files"]
        assert parse_lock(archive.read("lock.toml").decode(), "").versions["alpha"] == "1.0"


def without_new_fields(now, before):
    if isinstance(before, dict):
        return {key: without_new_fields(now[key], before[key]) for key in before}
    if isinstance(before, list):
        return [without_new_fields(*pair) for pair in zip(now, before, strict=True)]
    return now
