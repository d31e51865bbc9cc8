"""`rlharness --help` groups the commands by what they are for."""

import os
import subprocess
import sys

from rlharness.cli import GROUPS

SHOW_HELP = """
import sys
from rlharness.cli import COMMANDS, main
main(["--help"], standalone_mode=False)
print("imported:", [name for name in COMMANDS if f"rlharness.cli.{name}" in sys.modules])
"""


def test_each_command_has_one_whole_line_under_its_heading_and_is_not_imported():
    shown = subprocess.check_output(
        [sys.executable, "-c", SHOW_HELP], env=os.environ | {"COLUMNS": "80"}, text=True
    )
    for heading, group in GROUPS.items():
        lines = [f"  {name:11}  {line}\n" for name, line in group.items()]
        assert f"\n{heading}:\n{''.join(lines)}" in shown
    assert max(map(len, shown.splitlines())) < 80
    assert shown.endswith("imported: []\n")


IMPORT_EACH = """
import sys
from rlharness.cli import COMMANDS
for command in COMMANDS:
    for name in [name for name in sys.modules if name.startswith("rlharness")]:
        del sys.modules[name]
    __import__(f"rlharness.cli.{command}")
"""


def test_each_command_can_be_the_first_to_be_imported():
    """The other tests' commands find everything imported, which would hide a circle."""
    subprocess.run([sys.executable, "-c", IMPORT_EACH], check=True)
