"""Score `doctor` on folders of public failure reports: `python -m benchmarks.reports FOLDER`.

FOLDER has one folder for each report, with its `log.txt`, a `packages.txt` if the report gave
versions, and a label in `case.json`. The label has a `kind`. For `drift`, it also lists the
`culprits`, and `works` gives a working version by package. For any other, `cause` is the kind
of finding that would be right: `setup` or `code`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rlharness.knowledge.diagnosis.installation import Installation


class Score(NamedTuple):
    is_drift: bool
    is_right: bool
    is_confidently_wrong: bool
    seconds: float


def is_right(label: dict[str, Any], findings: list[dict[str, Any]], given: Installation) -> bool:
    """A clash must come first, name each culprit among at most three packages, and have a fix
    that admits a working version and shuts out the installed one. Another fault must not be
    called a clash, not even in a guess."""
    if label["kind"] != "drift":
        return all(finding["kind"] != "drift" for finding in findings)
    if not findings or findings[0]["kind"] != "drift":
        return False
    named = set(map(canonicalize_name, findings[0]["packages"]))
    fixes = [fix for fix in map(Requirement, findings[0]["fix"]) if fix.specifier]
    return (
        len(named) <= 3
        and named >= set(label["culprits"])
        and any(
            fix.specifier.contains(works) and not given.meets(str(fix))
            for fix in fixes
            if (works := label["works"].get(canonicalize_name(fix.name)))
        )
    )


def is_confidently_wrong(label: dict[str, Any], first: dict[str, Any], *, right: bool) -> bool:
    """Any wrong cause that comes first and is not marked as a guess, whatever its kind."""
    if not first or first.get("guess"):
        return False
    return not right or first["kind"] != label.get("cause", first["kind"])


def score(case: Path, flags: list[str], *, is_cold: bool) -> Score:
    label = json.loads((case / "case.json").read_text("utf-8"))
    command = [sys.executable, "-m", "rlharness", "doctor", "--json", *flags]
    command += ["--log", str(case / "log.txt")]
    given = Installation({})
    if (listing := case / "packages.txt").exists():
        command += ["--packages", str(listing)]
        given = Installation.from_listing(listing.read_text("utf-8"), listing.name)
    with tempfile.TemporaryDirectory() as empty:
        variables = os.environ | ({"RLHARNESS_CACHE": empty} if is_cold else {})
        begun = time.monotonic()
        done = subprocess.run(command, env=variables, capture_output=True, check=False)
        seconds = time.monotonic() - begun
    findings = json.loads(done.stdout)["findings"] if done.returncode == 0 else []
    right = is_right(label, findings, given)
    misleads = is_confidently_wrong(label, findings[0] if findings else {}, right=right)
    result = Score(label["kind"] == "drift", right and not misleads, misleads, seconds)
    verdict = "CONFIDENTLY WRONG" if misleads else "right" if right else "wrong"
    print(f"{case.name}: {verdict}, {seconds:.1f} s {done.stderr.decode()[-300:]}", flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("--cold", action="store_true", help="give each report an empty cache")
    asked = parser.parse_args()
    cases = sorted(path.parent for path in asked.folder.glob("*/case.json"))
    scores = [score(one, ["--offline"] * asked.offline, is_cold=asked.cold) for one in cases]
    for name, is_drift in (("clashes", True), ("other faults", False)):
        right = [one.is_right for one in scores if one.is_drift == is_drift]
        print(f"{name}: {sum(right)} of {len(right)} right")
    print(f"confidently wrong: {sum(one.is_confidently_wrong for one in scores)}")
    seconds = [one.seconds for one in scores]
    print(f"seconds: median {median(seconds):.1f}, longest {max(seconds):.1f}")


if __name__ == "__main__":
    main()
