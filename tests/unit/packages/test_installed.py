import json
import os
import sys

import pytest

from rlharness.environments.existing import inspect_interpreter
from rlharness.packages.installed import OnDisk, read_installed


def install(site, version, requires="numpy", when=1):
    (folder := site / f"My_Lib-{version}.dist-info").mkdir(parents=True)
    lines = ["Name: My_Lib", f"Version: {version}", f"Requires-Dist: {requires}"]
    (folder / "METADATA").write_text("\n".join(lines))
    os.utime(folder, (when, when))
    return folder


@pytest.mark.parametrize(("left_over", "last"), [("1.0", "2.0"), ("2.0", "1.0")])
def test_every_reader_takes_the_last_install_in_the_first_folder(tmp_path, left_over, last):
    install(tmp_path / "first", left_over)
    install(tmp_path / "first", last, requires="jax", when=2)
    install(tmp_path / "second", "3.0", when=3)
    path = [str(tmp_path / "first"), str(tmp_path / "second")]
    (tmp_path / "python").symlink_to(sys.executable)
    python = inspect_interpreter(tmp_path / "python", variables={"PYTHONPATH": ":".join(path)})
    assert read_installed(path)["my-lib"].version == python.packages["my-lib"] == last
    assert [need.name for need in OnDisk(path).requirements("my-lib")] == ["jax"]


def test_an_editable_project_is_found_in_its_subdirectory(tmp_path):
    origin = {"url": tmp_path.as_uri(), "subdirectory": "lib", "dir_info": {"editable": True}}
    (install(tmp_path, "1.0") / "direct_url.json").write_text(json.dumps(origin))
    package = read_installed([str(tmp_path)])["my-lib"]
    assert (package.folder, package.is_editable) == (tmp_path.resolve() / "lib", True)


@pytest.mark.parametrize("text", ["", "{", "[]", '{"dir_info": {}}'])
def test_a_damaged_origin_is_no_origin(tmp_path, text):
    (install(tmp_path, "1.0") / "direct_url.json").write_text(text)
    assert read_installed([str(tmp_path)])["my-lib"].origin is None
