"""What `smoke` does with the files that it finds in its way."""

import json
import shutil
import sys

from rlharness import read_results
from support import ROOT, own_smoke, rlharness, tiny_project, write

SMOKE = ("smoke", "--python", sys.executable, "--out", "reports")


def test_the_users_own_results_stop_the_run_before_it_begins(tmp_path):
    own_smoke(tmp_path, "open('ran', 'w')")
    mine = write(tmp_path / "reports/results.json", '{"mine": 1}')
    done = rlharness(*SMOKE, cwd=tmp_path)
    assert (done.returncode, mine.read_text()) == (2, '{"mine": 1}')
    assert "results.json is not from rlharness" in done.stderr
    assert not (tmp_path / "ran").exists()


def test_a_log_with_the_users_notes_stays(tmp_path):
    own_smoke(tmp_path, "")
    assert rlharness(*SMOKE, cwd=tmp_path).returncode == 0
    (log,) = tmp_path.glob("reports/logs/*")
    log.write_text(noted := log.read_text() + "This is the run of figure 2.")
    assert (rlharness(*SMOKE, cwd=tmp_path).returncode, log.read_text()) == (2, noted)


def test_a_committed_report_can_be_written_to_and_keeps_its_tables(tmp_path):
    own_smoke(tmp_path, "")
    shutil.copytree(ROOT / "reports", tmp_path / "reports", ignore=shutil.ignore_patterns("local"))
    badge = write(tmp_path / "reports/badges/stack-of-mine.svg", "<svg/>")
    before = read_results(tmp_path / "reports/results.json")
    done = rlharness(*SMOKE, "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "seed_tables" not in json.loads(done.stdout)  # it prints this run alone
    after = read_results(tmp_path / "reports/results.json")
    assert before.seed_tables
    assert (after.seed_tables, after.checkpoints) == (before.seed_tables, before.checkpoints)
    assert list(badge.parent.glob("stack-*")) == [badge]


def test_a_projects_own_results_file_does_not_stop_a_shard(tmp_path):
    write(tiny_project(tmp_path, [], "") / "reports/results.json", "[1, 2]")
    done = rlharness("smoke", "--all", "--shard=2/2", cwd=tmp_path)
    assert (done.returncode, "no cells to run" in done.stderr) == (0, True), done.stderr
