"""The limits that a container or a Slurm job sets through control groups."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from rlharness.system import resources
from support import RLHARNESS, needs_namespaces, own_smoke, write

GIB = 2**30
VERSION_1 = {
    "own": "4:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/slurm/job_7\n1:name=systemd:/\n",
    "memory/slurm/job_7/step_0/memory.limit_in_bytes": "9223372036854771712\n",
    "memory/slurm/job_7/step_0/memory.oom_control": "oom_kill_disable 0\noom_kill 2\n",
    "memory/slurm/job_7/memory.limit_in_bytes": f"{GIB}\n",
    "cpu,cpuacct/slurm/job_7/cpu.cfs_quota_us": "-1\n",
    "cpu,cpuacct/slurm/job_7/cpu.cfs_period_us": "100000\n",
    "cpu,cpuacct/slurm/cpu.cfs_quota_us": "300000\n",
    "cpu,cpuacct/slurm/cpu.cfs_period_us": "100000\n",
}
VERSION_2 = {
    "own": "0::/job_7/step_0\n",
    "job_7/step_0/memory.max": "max\n",
    "job_7/step_0/memory.events": "oom 5\noom_kill 2\n",
    "job_7/step_0/cpu.max": "max 100000\n",
    "job_7/memory.max": f"{GIB}\n",
    "job_7/cpu.max": "350000 100000\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2], ids=["v1", "v2"])
def test_the_tightest_limit_above_this_process_counts(tmp_path, monkeypatch, files):
    for name, text in files.items():
        write(tmp_path / name, text)
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    assert (resources.usable_cores(), resources.usable_memory()) == (3, GIB)
    assert (resources.default_jobs(), resources.out_of_memory_kills()) == (1, 2)


@needs_namespaces
def test_a_kill_for_want_of_memory_is_the_machines_fault(tmp_path):
    is_version_1 = ":memory:" in Path("/proc/self/cgroup").read_text()
    counter = "/sys/fs/cgroup/" + ("memory/memory.oom_control" if is_version_1 else "memory.events")
    own_smoke(
        tmp_path, f"import os; open({counter!r}, 'w', 1).write('oom_kill 1\\n'); os.kill(0, 9)"
    )
    setup = 'mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory; exec "$@"'
    command = ["unshare", "-rm", "sh", "-ec", setup, "sh", *RLHARNESS, "smoke", "--json"]
    done = subprocess.run([*command, "--python", sys.executable], cwd=tmp_path, capture_output=True)
    (cell,) = json.loads(done.stdout)["cells"]
    assert (done.returncode, cell["reason"]) == (3, "not-enough-memory")
