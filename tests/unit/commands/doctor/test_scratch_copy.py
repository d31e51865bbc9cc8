"""The copies in which `doctor --verify` tries its fixes."""

import random
import subprocess
import sys

from rlharness.commands.doctor.trials import copy_environment
from rlharness.environments.existing import inspect_interpreter


def contents(folder):
    paths = sorted(folder.rglob("*"))
    return {x.relative_to(folder): x.is_file() and x.read_bytes() for x in paths}


def test_copying_again_undoes_any_change_and_leaves_the_original_alone(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    for name in ("a.py", "b/c.py", "b/d.so", "b/e/f.py", "g/h.txt"):
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(name)
    original, expected = inspect_interpreter(tmp_path / "env"), contents(site)
    copy_environment(original, folder := tmp_path / "copy")
    copied, generator = next(folder.glob("lib/*/site-packages")), random.Random(0)
    for change in range(10):
        path = generator.choice(sorted(copied.rglob("*")))
        path.rename(folder / "bin" / "stray")
        match change % 5:
            case 0:
                path.write_text("x" * len(str(path.relative_to(copied))))  # of the same size
            case 1:
                (path / "new").mkdir(parents=True)
            case 2:
                path.symlink_to(site / "b")
            case 3:
                path.symlink_to("nowhere")
        copy_environment(original, folder)
        assert contents(copied) == contents(site) == expected
        assert not (folder / "bin" / "stray").exists()


def test_an_unchanged_file_is_not_copied_again(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (next(tmp_path.glob("env/lib/*/site-packages")) / "a.py").write_text("")
    copy_environment(original := inspect_interpreter(tmp_path / "env"), tmp_path / "copy")
    (tmp_path / "link").hardlink_to(file := next(tmp_path.glob("copy/lib/*/site-packages/a.py")))
    copy_environment(original, tmp_path / "copy")
    assert file.samefile(tmp_path / "link")


def test_no_write_to_the_copy_reaches_the_original(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    for name in ("a.so", "b.pyc", "c.h"):
        (site / name).write_text(name)
    (site / "linked.py").symlink_to(site / "c.h")
    expected = contents(site)
    copy_environment(inspect_interpreter(tmp_path / "env"), tmp_path / "copy")
    copied = next(tmp_path.glob("copy/lib/*/site-packages"))
    assert contents(copied) == expected
    for file in copied.iterdir():
        file.write_text("changed")
    assert contents(site) == expected
