"""The Ray executor, on a real cluster of a head and two workers that share no cache."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from benchmarks.cluster import ADDRESS, ON_RAY, kill, loopback_cluster
from support import (
    RLHARNESS,
    ROOT,
    needs_namespaces,
    rlharness,
    tiny_project,
    wait_until,
    wheel,
    write,
)

TRAIN = """
import os, pathlib, random, sys, time
import alpha, helper
seed = int(os.environ["RLHARNESS_SEED"])
print("score", random.Random(seed).random() * helper.SCALE, os.environ["OMP_NUM_THREADS"])
assert not any(name.startswith("RAY_ADDRESS") for name in os.environ)
assert seed != 1, "this seed crashes"
gate = pathlib.Path(os.environ["GATE"])
while seed == 3 and gate.exists():
    (gate.parent / "waiting").write_text(sys.prefix)
    time.sleep(0.05)
"""
COMPARED = ("seed", "outcome", "reason", "detail", "curve", "packages", "lock_sha256", "isolated")


def cells(folder):
    return json.loads((folder / "results.json").read_text())["cells"]


def download_to(caches, project):
    """The nodes have no network."""
    for cache in caches:
        done = rlharness("download", cwd=project, env={"RLHARNESS_CACHE": str(cache)})
        assert done.returncode == 0


def numbers(folder):
    return [
        ({key: cell[key] for key in COMPARED}, (folder / cell["log"]).read_text())
        for cell in cells(folder)
    ]


@needs_namespaces
@pytest.mark.slow
def test_a_cluster_gives_the_local_results_though_a_worker_and_the_driver_are_killed(tmp_path):
    project, gate = tiny_project(tmp_path / "project", code=TRAIN), tmp_path / "gate"
    write(project / "helper.py", "SCALE = 10")
    wheel(project / "wheels", "alpha", "1.0")
    entry = f"env = {{ GATE = '{gate}' }}\nmetric = {{ pattern = 'score (\\S+)', at-least = 0 }}\n"
    matrix = project / "matrix.toml"
    matrix.write_text(matrix.read_text().replace("[stacks", f"{entry}[stacks"))
    smoke = ["smoke", "--seeds=5", "--offline"]
    assert rlharness("download", cwd=project).returncode == 0
    assert rlharness(*smoke, "--out", tmp_path / "local", cwd=project).returncode == 1
    caches = [tmp_path / "one", tmp_path / "two"]
    download_to(caches, project)

    with loopback_cluster(caches) as cluster:
        out, log, waiting = tmp_path / "ray", tmp_path / "driver.log", tmp_path / "waiting"
        command = [*RLHARNESS, *smoke, *ON_RAY, f"--out={out}", "--resume"]

        def start_and_wait_for_seed_3():
            driver = cluster.start(command, project, {}, log)
            wait_until(lambda: waiting.exists() or driver.poll() is not None)
            assert driver.poll() is None, log.read_text()
            return driver

        gate.touch()
        driver = start_and_wait_for_seed_3()
        wait_until(lambda: sum(cell["outcome"] != "not-run" for cell in cells(out)) == 4)
        # Its log arrives while it still runs.
        wait_until(lambda: "score" in next(out.glob("logs/*3.log")).read_text())
        kill(driver)

        def has_ended():
            waiting.unlink(missing_ok=True)
            return not any(time.sleep(0.1) or waiting.exists() for _ in range(5))

        wait_until(has_ended)
        driver = start_and_wait_for_seed_3()
        where = wait_until(waiting.read_text)
        lost = next(n for n, cache in enumerate(caches) if where.startswith(str(cache)))
        kill(cluster.workers[lost])
        wait_until(lambda: waiting.read_text().startswith(str(caches[1 - lost])))
        gate.unlink()
        assert driver.wait() == 1, log.read_text()

    assert numbers(out) == numbers(tmp_path / "local")
    assert [cell["reused"] for cell in cells(out)] == [True, True, True, False, True]


@needs_namespaces
@pytest.mark.parametrize(
    ("flags", "exit_code", "message"),
    [
        (["--address=127.0.0.1:6379"], 2, "needs --executor ray"),
        (["--executor=ray", "--address=nowhere"], 2, "give HOST:PORT"),
        (ON_RAY, 3, "no Ray cluster answers"),
    ],
)
def test_a_cluster_that_cannot_be_joined_is_named(tmp_path, flags, exit_code, message):
    with loopback_cluster([]) as network:
        command, log = [*RLHARNESS, "smoke", "qrdqn", *flags], tmp_path / "log"
        assert network.start(command, tmp_path, {}, log).wait() == exit_code
    assert message in log.read_text()


@needs_namespaces
@pytest.mark.slow
def test_a_job_goes_to_the_node_that_has_its_stack(tmp_path):
    project = tiny_project(tmp_path / "project")
    wheel(project / "wheels", "alpha", "1.0")
    caches = [tmp_path / "bare", tmp_path / "built"]
    download_to(caches, project)
    shutil.rmtree(caches[0] / "envs")
    with loopback_cluster(caches) as cluster:
        command, log = [*RLHARNESS, "smoke", "--offline", *ON_RAY], tmp_path / "log"
        for _ in range(3):  # one job a run: just after a job, Ray may still count its node as full
            assert cluster.start(command, project, {}, log).wait() == 0, log.read_text()
    assert [len(list(cache.glob("envs/*/bin"))) for cache in caches] == [0, 1]


@needs_namespaces
@pytest.mark.slow
def test_a_job_that_rays_memory_monitor_always_kills_gets_a_verdict(tmp_path):
    project = tiny_project(tmp_path / "project", code="import time; time.sleep(600)")
    wheel(project / "wheels", "alpha", "1.0")
    assert rlharness("download", cwd=project).returncode == 0
    command, log = [*RLHARNESS, "smoke", "--offline", "--executor=ray"], tmp_path / "log"
    with loopback_cluster([]) as network:
        driver = network.start(command, project, {"RAY_memory_usage_threshold": "0.001"}, log)
        assert driver.wait(300) == 3, log.read_text()
    (cell,) = cells(project / "reports/local")
    assert (cell["outcome"], cell["reason"]) == ("not-run", "not-enough-memory")


@needs_namespaces
@pytest.mark.slow
def test_a_driver_that_starts_before_its_workers_gives_a_smoke_all_of_a_node(tmp_path):
    code = """
    import pathlib, time
    mine = pathlib.Path({!r}, str(time.time_ns()))
    mine.touch()
    time.sleep(3)
    assert list(mine.parent.iterdir()) == [mine], "another smoke has the same cores"
    mine.unlink()
    """
    (running := tmp_path / "running").mkdir()
    project = tiny_project(tmp_path / "project", code=code.format(str(running)))
    wheel(project / "wheels", "alpha", "1.0")
    matrix = project / "matrix.toml"
    matrix.write_text(matrix.read_text().replace("[stacks", 'cores = "all"\n[stacks'))
    download_to([cache := tmp_path / "cache"], project)
    command, log = [*RLHARNESS, "smoke", "--offline", "--seeds=2", "--jobs=2"], tmp_path / "log"
    with loopback_cluster([]) as cluster:
        cluster.add_node(["--head", "--num-cpus=0", "--include-dashboard=false"], tmp_path / "head")
        driver = cluster.start([*command, *ON_RAY], project, {}, log)
        wait_until(lambda: "wait for a node" in log.read_text())
        cluster.add_node([f"--address={ADDRESS}", "--num-cpus=2"], cache)
        assert driver.wait(300) == 0, log.read_text()


MEASURE = """
import pathlib, sys, support
files = pathlib.Path(sys.argv[1])
dates = {x.name: f"2023-0{x.name.split('-')[1]}-01" for x in files.iterdir()}
with support.index(files, dates=dates) as url:
    arguments = ["atlas", "measure", "lib", *sys.argv[2:]]
    done = support.rlharness(*arguments, cwd=".", env={"UV_DEFAULT_INDEX": url})
sys.exit(done.returncode and done.stderr)
"""


@needs_namespaces
@pytest.mark.slow
def test_the_atlas_finds_the_same_edge_on_ray(tmp_path):
    files, log = tmp_path / "files", tmp_path / "log"
    for version, code in (("1", "old = 1"), ("2", "old = 1"), ("3", "")):
        wheel(files, "core", version, {"core.py": code})
    wheel(files, "lib", "1", {"lib.py": "import core; core.old"}, ["core"])
    entry = '[libraries]\nlib = { against = ["core"], probe = "atlas/lib.py" }\n'
    for way in ("local", "ray"):
        write(tmp_path / way / "atlas/libraries.toml", entry)
        write(tmp_path / way / "atlas/lib.py", "import lib")
    command, path = [sys.executable, "-c", MEASURE, str(files)], {"PYTHONPATH": str(ROOT / "tests")}
    # This also fetches the interpreter, which cannot be had inside the private network.
    subprocess.run(command, cwd=tmp_path / "local", env=os.environ | path, check=True)
    with loopback_cluster([]) as network:
        on_ray = network.start([*command, "--executor=ray"], tmp_path / "ray", path, log)
        assert on_ray.wait() == 0, log.read_text()
    for way in ("local", "ray"):
        shown = rlharness("atlas", "show", "lib==1", "--json", cwd=tmp_path / way).stdout
        assert [x["status"] for x in json.loads(shown)["squares"]] == ["works", "works", "fails"]


@needs_namespaces
@pytest.mark.slow
def test_nodes_read_the_logs_that_their_runs_write(tmp_path):
    code = """
    import shutil, sys
    shutil.copy("events", sys.argv[2] + "/events.out.tfevents.1")
    print(f"10,{sys.argv[1]}.25\\n20,{sys.argv[1]}.75", file=open("log.csv", "a"))
    """
    project = tiny_project(tmp_path / "project", [], code)
    shutil.copy(ROOT / "tests/unit/logs/samples/pytorch.tfevents", project / "events")
    write(project / "log.csv", "step,return\n1,99\n")
    entry = """"train.py", "{seed}", "{out}"]
    metric = { csv = "log.csv", column = "return", last = 5, at-least = 0 }
    progress = { tensorboard = "charts/return", rising = "step" }"""
    matrix = project / "matrix.toml"
    matrix.write_text(matrix.read_text().replace('"train.py"]', entry))
    download_to(caches := [tmp_path / "cache"], project)
    with loopback_cluster(caches) as cluster:
        command, log = [*RLHARNESS, "smoke", "--seeds=2", "--offline", *ON_RAY], tmp_path / "log"
        assert cluster.start(command, project, {}, log).wait() == 0, log.read_text()
    found = [(x["return_after"], x["updates"]) for x in cells(project / "reports/local")]
    assert found == [(0.5, 1000), (1.5, 1000)]
