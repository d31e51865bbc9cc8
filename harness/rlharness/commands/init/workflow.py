"""A GitHub workflow for a user's repository, with the wheel of rlharness that it installs."""

import sys
from pathlib import Path

from rlharness.environments.archive.wheels import wheel_from
from rlharness.model.progress import silent
from rlharness.model.targets import uv_platform
from rlharness.packages.installed import read_installed
from rlharness.registries.sources import Sources
from rlharness.registries.uv import Uv
from rlharness.system import cache
from rlharness.system.files import create_file

WORKFLOW = ".github/workflows/rlharness.yml"
WHEEL_FOLDER = ".github/rlharness"
_HASH_OF_LOCK = "hashFiles(format('lockfiles/{0}.cpu.toml', matrix.stack))"
_SET_UP = f"""\
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: {WHEEL_FOLDER}/*.whl
      - run: pip install --quiet {WHEEL_FOLDER}/rlharness-*.whl"""
_TEXT = f"""\
name: rlharness

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  stacks:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      ids: ${{{{ steps.list.outputs.ids }}}}
    steps:
{_SET_UP}
      - id: list
        shell: bash
        run: |
          short='[.cells[] | select(.tier == "short") | .stack] | unique'
          ids=$(rlharness list --device cpu --json | jq -c "$short")
          echo "ids=$ids" >> "$GITHUB_OUTPUT"

  smoke:
    needs: stacks
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stack: ${{{{ fromJSON(needs.stacks.outputs.ids) }}}}
    env:
      STACK: ${{{{ matrix.stack }}}}
    steps:
{_SET_UP}
      - uses: actions/cache@v5
        with:
          path: ~/.cache/rlharness/{cache.DOWNLOADS}
          key: rlharness-${{{{ matrix.stack }}}}-${{{{ {_HASH_OF_LOCK} }}}}
          restore-keys: rlharness-${{{{ matrix.stack }}}}-
      # Ubuntu forbids the network namespace in which smokes run, unless it is told otherwise.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: rlharness smoke --stack "$STACK"
        timeout-minutes: 50
      - if: ${{{{ always() }}}}
        run: cat reports/local/report.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{{{ always() }}}}
        uses: actions/upload-artifact@v6
        with:
          name: rlharness-report-${{{{ matrix.stack }}}}
          path: reports/local
          overwrite: true
"""


def write_workflow(project: Path) -> dict[str, bool]:
    """Each file's name, and whether it was written. One that exists is left as it is."""
    folder = project / WHEEL_FOLDER
    if kept := next(folder.glob("rlharness-*.whl"), None):
        written = {f"{WHEEL_FOLDER}/{kept.name}": False}
    else:
        with cache.scratch_folder() as scratch:
            wheel = _own_wheel(scratch)
            written = {
                f"{WHEEL_FOLDER}/{wheel.name}": create_file(folder / wheel.name, wheel.read_bytes())
            }
    return written | {WORKFLOW: create_file(project / WORKFLOW, _TEXT.encode())}


def _own_wheel(scratch: Path) -> Path:
    """rlharness is on no registry, where its name might be a stranger's."""
    installed = read_installed(sys.path)["rlharness"]
    if not (installed.is_editable and installed.folder):
        return wheel_from(installed.distribution, Path(sys.prefix), scratch)
    uv = Uv(Path(sys.executable), uv_platform(), Sources(scratch), scratch, silent)
    uv.build("build a wheel of rlharness", "--wheel", installed.folder, "--out-dir=.")
    return next(scratch.glob("*.whl"))
