"""From one attempt to the next, and from one search to the next."""

import json
import subprocess
from pathlib import Path

import pytest

from rlharness.environments.drift import differences
from rlharness.system.stored import read_lock
from support import index, rlharness, wheel, write

pytestmark = pytest.mark.usefixtures("shared_interpreter")

SHARED = {"space/__init__.py": ""}
RELEASES = {
    ("numpy", "1.23.5"): {"numpy/__init__.py": "float = float"},
    ("numpy", "1.24.0"): {"numpy/__init__.py": "", "numpy/late/__init__.py": ""},
    ("beta", "1.0"): None,
    ("pyyaml", "5.0"): {"yaml.py": ""},
}


@pytest.fixture
def revive(tmp_path):
    def run(code, *options, releases=RELEASES):
        counting = f"open({str(tmp_path / 'runs')!r}, 'a').write('x')\n"
        write(tmp_path / "project/train.py", counting + code)
        write(tmp_path / "project/requirements.txt", "numpy==1.24.0\nbeta")
        for (name, version), files in releases.items():
            wheel(tmp_path / "wheels", name, version, files)
        arguments = ["revive", "project", "--json", "--as-of=2025-03-01", "--python=3.12", *options]
        done = rlharness(*arguments, "--", "train.py", cwd=tmp_path, env={"UV_DEFAULT_INDEX": url})
        return json.loads(done.stdout), len((tmp_path / "runs").read_text())

    with index(tmp_path / "wheels") as url:
        yield run


def test_a_rerun_repeats_no_attempt_and_the_next_changes_only_what_differs(tmp_path, revive):
    code = f"""\
import importlib.util, os, beta, numpy
open({str(tmp_path / "times")!r}, "a").write(f"{{os.stat(beta.__file__).st_ctime_ns}} ")
if importlib.util.find_spec("numpy.late"): import numpy.late
getattr(numpy, "float")
assert not importlib.util.find_spec("numpy.late")
__import__("yaml")
"""
    revival, runs = revive(code, "--attempts=1")
    assert (revival["verdict"], revival["lock"], runs) == ("gave up", None, 1)
    assert read_lock(Path(revival["furthest_lock"])).versions["numpy"] == "1.24.0"

    revival, runs = revive(code)
    assert (revival["verdict"], revival["attempts"], runs) == ("revived", 3, 3)
    assert all(Path(run["log"]).exists() for run in revival["runs"])
    _, second, third = (tmp_path / "times").read_text().split()
    assert second == third
    environment = Path(revival["environment"])
    assert {x.name for x in environment.with_name(".revive").iterdir()} == {"account.txt", "logs"}


def test_the_attempt_that_ended_a_search_is_run_again(tmp_path, revive):
    code = f"import os\nif not os.path.exists({str(tmp_path / 'rom')!r}):\n"
    code += "    raise OSError('ROM is missing for pong')"
    assert revive(code)[0]["verdict"] == "gave up"
    (tmp_path / "rom").touch()
    revival, runs = revive(code)
    assert (revival["verdict"], revival["furthest_lock"], runs) == ("revived", None, 2)


def test_a_file_that_two_packages_share_outlives_one_of_them(revive):
    releases = RELEASES | {
        ("numpy", "1.24.0"): {"numpy/__init__.py": ""} | SHARED,
        ("beta", "1.0"): SHARED,
    }
    code = "import numpy, space\nassert space.__file__\ngetattr(numpy, 'float')"
    revival, runs = revive(code, releases=releases)
    assert (revival["verdict"], runs) == ("revived", 2)


@pytest.mark.slow
@pytest.mark.usefixtures("whole_interpreter")
def test_another_build_of_torch_takes_the_place_of_the_first(tmp_path):
    from rlharness.environments.in_place import can_change, change_in_place
    from rlharness.environments.standalone import build_in
    from rlharness.locking.resolve import resolve
    from rlharness.model.progress import silent
    from rlharness.model.stacks import Packages, Stack
    from rlharness.registries.sources import Sources

    def lock(version, *like):
        packages = Packages(conda=[f"pytorch =={version} cpu_generic*"], requirements=["numpy<2"])
        return resolve(Stack(id="x", python="3.10", folder=tmp_path, packages=packages), like=like)

    new = lock("2.0.0", old := lock("2.3.0"))
    build_in(old, Sources(tmp_path), prefix := tmp_path / "env", silent)
    subprocess.run([prefix / "bin/python", "-c", "import torch.export"], check=True)
    assert can_change(prefix, old, new)
    change_in_place(prefix, old, new, Sources(tmp_path), silent)
    assert differences(prefix, new) == []
    code = (
        "import importlib.util as x, torch; print(torch.__version__, x.find_spec('torch.export'))"
    )
    version, spec = subprocess.check_output([prefix / "bin/python", "-c", code], text=True).split()
    assert (version[:5], spec) == ("2.0.0", "None")
