"""The engine, on tiny wheels."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from msgspec import structs

import support
from rlharness.environments.cached import cached_environment, prefix_of
from rlharness.execution.local import local_executor
from rlharness.knowledge.rules import load_rules
from rlharness.model import errors
from rlharness.model.stacks import Packages, Patch, Smoke, Stack
from rlharness.registries.sources import Sources
from rlharness.search.engine import Budget, BudgetSpent, Engine, Probe
from rlharness.search.journal import Journal

pytestmark = pytest.mark.usefixtures("shared_interpreter")

COUNTED = "open('runs', 'a').write('x')\nimport lib\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    mark = f"# {tmp_path}\n"  # so that no other test has built the same environment
    files = tmp_path / "files"
    support.wheel(files, "lib", "1", {"lib.py": mark})
    support.wheel(files, "lib", "2", {"lib.py": mark + "raise KeyError(__file__)"})
    support.wheel(files, "twin", "1", {"lib.py": "other = 1"})
    support.write(tmp_path / "project/train.py", COUNTED)
    with support.index(files) as url:
        monkeypatch.setenv("UV_DEFAULT_INDEX", url)
        yield tmp_path / "project"


def probe(project, *requirements, **fields):
    packages = Packages(requirements=list(requirements))
    stack = Stack(id="tiny", python=support.PYTHON, folder=project, packages=packages)
    return Probe(stack=stack, smoke=Smoke(name="train", command=["python", "train.py"]), **fields)


def engine_of(project, **options):
    work = project.parent / "work"
    return Engine(work, project, journal=Journal(work / "journal"), **options)


def runs(project):
    return len((project / "runs").read_text())


def test_a_probe_is_locked_run_and_judged(project):
    with engine_of(project) as engine:
        old = engine.lock(probe(project, "lib<2"))
        assert not (project / "runs").exists()
        assert engine.run(probe(project, "lib", like=[old])).passed
        assert engine.run(probe(project, "lib", exactly={"lib": "1"})).resumed  # the same lock
        failed = engine.run(probe(project, "lib"))
    assert (failed.passed, failed.lock.versions, failed.error) == (False, {"lib": "2"}, None)
    assert (failed.cause.type, failed.cause.frames[-1].path[:6]) == ("KeyError", "<env>/")
    assert failed.cause.line == failed.result.detail
    assert failed.cause.line in failed.read_log()


def test_a_failure_is_diagnosed_only_with_rules(project):
    support.write(project / "train.py", "print(learning_rate)")
    for rules, kinds in ((None, []), (load_rules(), ["code"])):
        with engine_of(project, rules=rules) as engine:
            findings = engine.run(probe(project, "lib==1")).result.findings
        assert [finding.kind for finding in findings] == kinds


def test_build_failures_keep_their_types_and_fields_in_the_journal(project):
    support.sdist(project.parent / "files", "unbuildable", "1")  # its backend is not in the index
    plain = probe(project, "lib==1")
    patch = Patch(file="lib.py", old="absent", new="", reason="A test.")
    with engine_of(project) as engine:
        lock = engine.lock(plain)
    forged = structs.replace(lock, pypi=[structs.replace(lock.pypi[0], sha256=["0" * 64])])
    cases = [
        (probe(project, "lib==3"), errors.Unresolvable, {}),
        (probe(project, "unbuildable"), errors.SourceBuildFailed, {"package": "unbuildable"}),
        (probe(project, "lib", "twin"), errors.TwoOwners, {"packages": ("lib", "twin")}),
        (structs.replace(plain, lock=forged), errors.HashMismatch, {"package": "lib"}),
        (
            structs.replace(plain, stack=replace(plain.stack, patches=[patch])),
            errors.PatchDoesNotApply,
            {"file": "lib.py"},
        ),
    ]
    for asked, kind, fields in cases:
        with engine_of(project) as engine:
            first = engine.run(asked)
        with engine_of(project) as engine:
            again = engine.run(asked)
        assert (first.resumed, again.resumed, again.passed) == (False, True, False)
        assert (type(first.error), type(again.error)) == (kind, kind)
        assert str(again.error) == str(first.error)
        assert fields.items() <= vars(again.error).items()
    with engine_of(project) as engine, pytest.raises(errors.Unresolvable):
        engine.lock(cases[0][0])


def test_a_fault_of_the_machine_is_raised_and_not_journaled(project, monkeypatch):
    with engine_of(project) as engine:
        with support.broken_registry(403) as url, monkeypatch.context() as patch:
            patch.setenv("UV_DEFAULT_INDEX", f"{url}/simple")
            with pytest.raises(errors.CannotRun):
                engine.run(probe(project, "lib==1"))
        support.write(project / "train.py", "raise OSError(28, 'No space left on device')")
        with pytest.raises(errors.CannotRun):
            engine.run(probe(project, "lib==1"))
        assert engine.journal.added == 1  # the lock


KILLED = """
import os, pathlib, sys
sys.path[:0] = {path!r}
from test_engine import engine_of, probe
project = pathlib.Path({project!r})
with engine_of(project) as engine:
    engine.run(probe(project, "lib==1"))
    engine.run(probe(project, "lib==1", seed=1))
    os.kill(os.getpid(), 9)
"""


def test_a_killed_experiment_resumes_though_its_last_line_is_cut(project, request):
    code = KILLED.format(path=[str(request.path.parent), *sys.path], project=str(project))
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    journal = project.parent / "work/journal"
    journal.write_bytes(journal.read_bytes()[:-50])
    for expected in ([True, False], [True, True]):
        with engine_of(project) as engine:
            outcomes = [engine.run(probe(project, "lib==1", seed=seed)) for seed in (0, 1)]
        assert [outcome.resumed for outcome in outcomes] == expected
    assert runs(project) == 3


def test_only_the_same_probe_of_the_same_code_is_reused(project):
    asked = probe(project, "lib==1")
    with engine_of(project) as engine:
        first = engine.run(asked)
        support.write(project / "checkpoint.pkl", "written by the training")
        support.write(project / "outputs/2024-01-31/12-00-00/config.yaml", "seed: 0")
        assert engine.run(asked).resumed
        faster = structs.replace(asked.smoke, args=["--fast"])
        for change in ({"smoke": faster}, {"seed": 1}, {"name": "again"}):
            assert not engine.run(structs.replace(asked, **change)).resumed
        first.log.unlink()
        assert not engine.run(asked).resumed
        support.write(project / "train.py", COUNTED + "# edited")
        assert not engine.run(asked).resumed
    assert runs(project) == 6


def test_the_budget_stops_new_probes_and_not_journaled_ones(project):
    probes = [probe(project, "lib==1", seed=seed) for seed in range(4)]
    with engine_of(project, budget=Budget(probes=2)) as engine:
        assert all(engine.run(one).passed for one in probes[:2])
        with pytest.raises(BudgetSpent):
            engine.run(probes[2])
    with engine_of(project, budget=Budget(seconds=0)) as engine:
        assert engine.run(probes[1]).passed
        with pytest.raises(BudgetSpent):
            engine.run(probes[2])
        with pytest.raises(BudgetSpent):
            engine.lock(probe(project, "twin"))
    assert runs(project) == 2


def test_probes_run_at_once(project):
    code = """
        import os, pathlib, time
        pathlib.Path("here" + os.environ["RLHARNESS_SEED"]).touch()
        while not (os.path.exists("here0") and os.path.exists("here1")):
            time.sleep(0.05)
        import lib
    """
    support.write(project / "train.py", code)
    probes = [probe(project, f"lib=={seed + 1}", seed=seed) for seed in (0, 1)]
    with (
        local_executor(2) as executor,
        engine_of(project, executor=executor) as engine,
        ThreadPoolExecutor(2) as pool,
    ):
        reasons = [outcome.result.reason for outcome in pool.map(engine.run, probes)]
    assert reasons == [None, "import"]


def test_it_frees_the_environments_that_it_built_and_no_other(project):
    with engine_of(project) as engine:
        theirs = engine.lock(probe(project, "lib==1"))
        with cached_environment(theirs, Sources(project)):
            pass
        ours = engine.run(probe(project, "lib==2")).lock
        assert prefix_of(ours).exists()
        engine.run(probe(project, "lib==1"))
        assert not prefix_of(ours).exists()
        engine.run(probe(project, "lib==2", seed=1))
    assert (prefix_of(theirs).exists(), prefix_of(ours).exists()) == (True, False)
