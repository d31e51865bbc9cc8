"""tools/system_libraries.py, on a real ELF file that needs a library of the system."""

import runpy
import shutil

from support import ROOT

TOOL = runpy.run_path(str(ROOT / "tools/system_libraries.py"))


def test_a_need_is_listed_until_the_environment_holds_the_library(tmp_path):
    (package := tmp_path / "lib/python3.12/site-packages/package").mkdir(parents=True)
    shutil.copy(shutil.which("bash"), package / "native.so")
    (package / "script.so").write_text("INPUT(libother.so)")  # a linker script is not ELF
    needs = list(TOOL["system_needs"](tmp_path))
    (terminal,) = (need for need in needs if need.library.startswith("libtinfo"))
    assert (terminal.file, terminal.harmless_because) == ("package/native.so", None)
    assert "libc.so.6" not in [need.library for need in needs]

    (tmp_path / "lib" / terminal.library).touch()
    assert terminal not in TOOL["system_needs"](tmp_path)
