"""The user's files that go to another node."""

from rlharness.execution.cluster import parcels
from rlharness.execution.job import Job
from rlharness.model.locks import Lock
from rlharness.model.progress import silent
from rlharness.model.stacks import Smoke
from rlharness.model.targets import CPU
from rlharness.registries.sources import Sources
from support import wheel, write


def test_files_that_a_variable_names_reach_the_node(tmp_path, monkeypatch):
    monkeypatch.setenv("RLHARNESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WHEELS", str(tmp_path / "shelf"))
    monkeypatch.setenv("PAGE", "https://host/links")
    linked, named = wheel(tmp_path / "shelf", "a", "1"), wheel(tmp_path / "project", "b", "1")
    url = "file://${PROJECT_ROOT}/" + named.name
    lock = Lock(format=1, stack="s", device="cpu", inputs="", python="3.12.0", glibc="2.28")
    sources = Sources(named.parent, ["${WHEELS}", "${PAGE}"], [], [url])
    job = Job(smoke=Smoke(), target=CPU, seed=0, project=named.parent, lock=lock, sources=sources)
    parcel = parcels.pack(parcels.files_to_install(job), "digest")
    linked.unlink()
    named.unlink()
    with parcels.unpacked(job, parcels.pack([], ""), parcel, silent) as there:
        assert there.sources.local_path(url).is_file()
        assert (there.sources.local_folders()[0] / linked.name).is_file()
        assert there.sources.find_links[1] == "${PAGE}"


def test_a_command_takes_its_hidden_files_but_not_those_of_tools(tmp_path):
    for name in ("train.py", ".env", ".git/config", ".venv/pyvenv.cfg"):
        write(tmp_path / name, "")
    job = Job(smoke=Smoke(command=["python", "train.py"]), target=CPU, seed=0, project=tmp_path)
    assert [path.name for path in parcels.files_to_run(job)] == [".env", "train.py"]
